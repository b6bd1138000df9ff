# SPDX-License-Identifier: MIT
"""The programs that run.py measures: `zones`, `calls` and `mix SECONDS`."""

import difflib
import json
import random
import re
import sys
import textwrap
import time
import zlib
from collections.abc import Callable

BLOCKS, BATCHES = 5000, 100
DEPTH, FIB_CALLS = 18, 8361


class Empty:
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        pass


def least_ns(*jobs: Callable[[], object]) -> list[int]:
    """The jobs take turns, so that a slow spell of the machine falls on all."""
    times: list[list[int]] = [[] for _ in jobs]
    for _ in range(BATCHES):
        for job, own in zip(jobs, times):
            start = time.thread_time_ns()
            job()
            own.append(time.thread_time_ns() - start)
    return [min(own) for own in times]


def zones() -> None:
    import perfzone

    def made() -> None:
        for _ in range(BLOCKS):
            with Empty():
                pass

    def kept() -> None:
        empty = Empty()
        for _ in range(BLOCKS):
            with empty:
                pass

    def marked() -> None:
        for i in range(BLOCKS):
            with perfzone.zone("z", id=i):
                pass

    print(*(ns / BLOCKS for ns in least_ns(made, kept, marked)))


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def calls() -> None:
    print(least_ns(lambda: fib(DEPTH))[0] / FIB_CALLS, BATCHES * FIB_CALLS)


def pack(text: str) -> bytes:
    return zlib.compress(text.encode())


def mix() -> None:
    """Short calls and long ones, in Python and in C, in an order that no sampler can keep to."""
    words = [f"{random.getrandbits(24):x}" for _ in range(3000)]
    text = " ".join(words)
    jobs: list[Callable[[], object]] = [
        lambda: fib(DEPTH), lambda: pack(text), lambda: json.loads(json.dumps(words)),
        lambda: re.findall(r"\w*a\w*", text), lambda: textwrap.wrap(text[:5000]),
        lambda: difflib.SequenceMatcher(None, text[:150], text[150:300]).ratio()]
    while time.thread_time() < float(sys.argv[2]):
        # Seldom, since py-spy would find a thread that lost its CPU mostly at that system call.
        for job in random.choices(jobs, k=500):
            job()


if __name__ == "__main__":
    {"zones": zones, "calls": calls, "mix": mix}[sys.argv[1]]()
