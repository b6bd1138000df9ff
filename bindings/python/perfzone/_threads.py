# SPDX-License-Identifier: MIT
"""Passes on the names of Python's threads, also of those that have no zones."""

import threading
from typing import Any

from . import _core


def _tell_name(thread: threading.Thread) -> None:
    if thread.native_id is not None:
        _core.name_thread(thread.native_id, thread.name.encode(errors="backslashreplace"))


def name_all() -> None:
    for thread in threading.enumerate():
        _tell_name(thread)


def follow_names() -> None:
    thread_class: Any = threading.Thread
    plain_start, plain_name = thread_class._set_native_id, thread_class.name

    def on_start(thread: threading.Thread) -> None:
        plain_start(thread)
        _tell_name(thread)

    def on_rename(thread: threading.Thread, name: str) -> None:
        plain_name.fset(thread, name)
        if thread in threading.enumerate():  # the id of one that has ended may be another's
            _tell_name(thread)

    thread_class._set_native_id = on_start
    thread_class.name = plain_name.setter(on_rename)
    name_all()
