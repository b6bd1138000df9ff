# SPDX-License-Identifier: MIT
"""Makes each asyncio task a fiber, which is a stack of zones of its own."""

import functools
from collections.abc import Coroutine
from typing import Any

from ._core import Fiber, Steps
from ._imports import when_imported


def _adapt_loop(loop_class: Any) -> None:
    plain = loop_class.create_task

    @functools.wraps(plain)
    def create_task(self: Any, coro: Any, **options: Any) -> Any:
        if isinstance(coro, Coroutine):
            # Not the numbered name that a task has by default: fibers of one name share rows.
            name = options.get("name") or getattr(coro, "__qualname__", "task")
            coro = Steps(Fiber(str(name)), coro)
        return plain(self, coro, **options)

    loop_class.create_task = create_task


def follow_tasks() -> None:
    when_imported("asyncio.base_events", lambda module: _adapt_loop(module.BaseEventLoop))
    when_imported("uvloop", lambda module: _adapt_loop(module.Loop))
