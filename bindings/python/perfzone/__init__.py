# SPDX-License-Identifier: MIT
"""Zones, plots and counters for the perfzone profiler, and queries of its traces.

    with perfzone.zone("request", id=7) as z:
        z.set(status=200)

Record a program with `perfzone record -- python app.py`, with PERFZONE_OUTPUT, or with start().
"""

import os

from . import _core, _processes, _tasks, _threads
from ._core import (
    Counters,
    Error,
    Region,
    Zone,
    flow_in,
    flow_out,
    flush,
    frame,
    frame_begin,
    frame_budget,
    frame_end,
    is_recording,
    message,
    pause,
    plot,
    resume,
    snapshot,
    stop,
    values,
    zone,
)
from ._trace import Row, Trace, open

__all__ = [
    "Counters", "Error", "Region", "Row", "Trace", "Zone", "flow_in", "flow_out", "flush", "frame",
    "frame_begin", "frame_budget", "frame_end", "is_recording", "message", "open", "pause", "plot",
    "resume", "snapshot", "start", "stop", "values", "zone",
]


def start(output: str | os.PathLike[str] | None = None, *, app: str | None = None,
          build: str | None = None, token: str | None = None, counters: str | None = None,
          buffer_bytes: int = 0) -> None:
    """Record to a .pzs file or to tcp://HOST:PORT. What is left out comes from the environment."""
    _core.start(None if output is None else os.fspath(output), app, build, token, counters,
                buffer_bytes)
    _threads.name_all()


_threads.follow_names()
_tasks.follow_tasks()
_processes.follow_children()
