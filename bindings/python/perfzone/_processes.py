# SPDX-License-Identifier: MIT
"""Child processes: forks stay quiet, and a child that skips exit() keeps its last events."""

import contextlib
import functools
import os
import re
import sys
import warnings
from typing import Any, NoReturn

from . import _core
from ._imports import when_imported


def _adapt_pool(module: Any) -> None:
    """A pool kills its workers as soon as it has their results, so events must leave first."""
    plain = module.worker

    @functools.wraps(plain)
    def worker(tasks: Any, results: Any, *rest: Any, **options: Any) -> None:
        put = results.put

        def flush_and_put(result: object) -> None:
            if _core.is_connected():
                _core.flush()
            put(result)

        # Threads have queues with no pipe, and `perfzone record` shares a worker's buffer.
        if hasattr(results, "_writer") and "PERFZONE_RECORD" not in os.environ:
            results.put = flush_and_put
        plain(tasks, results, *rest, **options)

    module.worker = worker


def _thread_names() -> list[bytes]:
    names = []
    for tid in os.listdir("/proc/self/task"):
        with open(f"/proc/self/task/{tid}/comm", "rb") as file:
            names.append(file.read())
    return names


def _excuse_own_thread() -> None:
    """Python warns of a fork among threads. That is no news if the only other one is ours."""
    excuse = ("ignore", re.compile(r"This process \(pid=\d+\) is multi-threaded"),
              DeprecationWarning, None, 0)
    filters: Any = warnings.filters
    if excuse in filters:
        filters.remove(excuse)
    with contextlib.suppress(OSError):
        names = _thread_names()
        if len(names) > 1 and names.count(b"perfzone\n") == len(names) - 1:
            filters.insert(0, excuse)


def follow_children() -> None:
    plain = os._exit

    @functools.wraps(plain)
    def stop_and_exit(status: int) -> NoReturn:
        try:
            _core.stop()
        finally:
            plain(status)

    stop_and_exit.__module__ = "os"  # where pickle will look for it
    os._exit = stop_and_exit
    when_imported("multiprocessing.pool", _adapt_pool)
    if sys.version_info >= (3, 12):
        os.register_at_fork(before=_excuse_own_thread)
