# SPDX-License-Identifier: MIT
"""Makes every function a zone, in this process's threads and in those of its workers."""

import inspect
import os
import threading
from types import CodeType
from typing import Any

from . import _core
from ._decorators import decorated
from ._imports import when_imported

_OWN_FOLDER = os.path.dirname(__file__) + os.sep
_PLUMBING = ("<frozen runpy>", os.sep + "runpy.py", os.sep + "contextlib.py")


def _wants_zone(code: CodeType) -> bool:
    if code.co_filename.startswith(_OWN_FOLDER) or code.co_filename.endswith(_PLUMBING):
        return False
    # These may leave a marked zone open as they return, and the end of their own would cut it.
    leaves_early = (code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR)
                    or code.co_name in ("__enter__", "__exit__", "__aenter__", "__aexit__"))
    marks = "zone" in code.co_names or "__exit__" in code.co_names
    return code not in decorated and not (leaves_early and marks)


class _TraceOnArrival:
    def __reduce__(self) -> tuple[Any, ...]:
        return trace_all, ()


def _adapt_spawn(module: Any) -> None:
    plain = module.get_preparation_data
    module.get_preparation_data = lambda name: {**plain(name), "perfzone": _TraceOnArrival()}


def trace_all() -> None:
    when_imported("multiprocessing.spawn", _adapt_spawn)
    threading.setprofile(lambda frame, *event: _core.trace_calls(_wants_zone, frame))
    _core.trace_calls(_wants_zone)
