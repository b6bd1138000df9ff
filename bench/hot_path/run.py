#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""What markup costs the thread that runs it, beside the floor and other tracers.

Each figure is the median of 5 runs, and a run's is the median of its batches of 10,000.
`--quick` measures perfzone alone. Tracy is measured if the build found an installed client, as with
CMAKE_FLAGS=-DTracy_DIR=PREFIX/lib/cmake/Tracy.
"""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

BIN = Path(os.environ["PZ_BUILD_DIR"]).resolve() / "bin"
RUNS = 5
COUNTED = ["--events", "page-faults,context-switches", "--counter-zones", "counted"]
# A row's targets are for a quiet core, and for one whose other hardware thread is at work.
ROWS: list[tuple[str, str, list[float]]] = [
    ("empty", "empty zone", [1.0, 1.1]),
    ("empty_2", "empty zone, 2 threads", [1.15]),
    ("integer", "zone with an int", []),
    ("values", "with int, double, string", [1.1, 1.5]),
    ("long", "with int, 40-byte string", []),
    ("six", "with six values", [1.8]),
    ("late", "PZ_VALUES, one int", [0.5]),
    ("made", "zone of a run-time site", [1.15]),
    ("made_values", "the same, three values", [1.5]),
    ("fiber", "fiber switch, out and in", [1.5]),
    ("nested_fiber", "the same, as a task", [1.5]),
    ("idle_fiber", "the same, no zone open", [1.5]),
    ("function", "instrumented function", [1.3]),
    ("lock", "lock and unlock, added", [1.5]),
    ("counted", "two counters, x empty zone", [2.5]),
    ("plot", "plot point", [1.0]),
    ("paused", "paused", [0.05]),
    ("paused_values", "paused, with values", [0.05]),
    ("off", "not recording", [0.05])]

Figures = dict[str, tuple[float, float]]  # nanoseconds, and their ratio to the floor


class Unavailable(Exception):
    """A peer cannot be measured here."""


def run(*command: object) -> str:
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run([str(word) for word in command], cwd=folder, capture_output=True,
                              text=True, check=True, timeout=120).stdout


def measure(*command: object) -> Figures:
    runs: dict[str, list[tuple[float, float]]] = {}
    for _ in range(RUNS):
        for name, ns, floor in map(str.split, run(*command).splitlines()):
            runs.setdefault(name, []).append((float(ns), float(ns) / float(floor)))
    return {name: (statistics.median(ns for ns, _ in pairs),
                   statistics.median(ratio for _, ratio in pairs)) for name, pairs in runs.items()}


def need(*programs: object) -> None:
    for program in programs:
        if not shutil.which(str(program)):
            raise Unavailable(f"there is no {Path(str(program)).name}")


def perfzone() -> Figures:
    program = BIN / "bench_hot_path"
    figures = measure(BIN / "perfzone", "record", *COUNTED, "--", program) | measure(program)
    figures["counted"] = (figures["counted"][0], figures["counted"][1] / figures["empty"][1])
    return figures


def perfzone_like_tracy() -> Figures:
    """As Tracy runs below: a shared library, no sampling, and a thread that compresses the events
    for a collector that keeps nothing."""
    figures = measure("env", f"PERFZONE_OUTPUT={os.devnull}", "PERFZONE_SAMPLE=0",
                      "PERFZONE_THREAD_STATE=0", BIN / "bench_hot_path_shared")
    del figures["counted"]  # it has no counters here
    return figures


@contextlib.contextmanager
def lttng_session() -> Iterator[None]:
    """A session in a daemon of our own, which refuses to start if someone else's is running."""
    with tempfile.TemporaryDirectory() as home:
        os.environ["LTTNG_HOME"] = home
        pid_file = Path(home) / "pid"
        with subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet", "--pidfile", pid_file],
                              stderr=subprocess.DEVNULL) as daemon:
            try:
                while not pid_file.exists():
                    if daemon.poll() is not None:
                        raise Unavailable("its session daemon would not start")
                    time.sleep(0.05)
                for words in (f"create bench --output {home}/trace",
                              "enable-channel -u big --subbuf-size 4M --num-subbuf 8",
                              "enable-event -u -c big bench:*", "start"):
                    run("lttng", "--no-sessiond", *words.split())
                yield
            finally:
                daemon.terminate()


def lttng() -> Figures:
    program = BIN / "bench_lttng"
    need(program, "lttng", "lttng-sessiond")
    with lttng_session():
        recording = measure(program)
        run("lttng", "--no-sessiond", "destroy")
        return recording | measure(program)


def uftrace() -> Figures:
    need("uftrace")
    return measure("uftrace", "record", "--no-libcall", "--no-event", "-A",
                   "function_with_values@arg1/i32,fparg1,arg2/s", BIN / "bench_uftrace")


def tracy() -> Figures:
    """The program moves to a network namespace of its own, and collects from its client there."""
    program = BIN / "bench_tracy"
    need(program)
    # Sampling would interrupt the thread, which is no cost of the markup.
    return measure("env", "TRACY_NO_SYS_TRACE=1", program)


def cell(figures: Figures, name: str) -> str:
    return "{:7.1f} ns {:6.2f}".format(*figures[name]) if name in figures else " " * 17


def print_drop_in() -> None:
    figures = measure(BIN / "perfzone", "record", "--", BIN / "bench_drop_in")
    print("Tracy's markup through the drop-in, as a multiple of PZ_ZONE in the same program")
    for name, title, target in [("drop_in", "ZoneScoped", 1.05), ("drop_in_c", "TracyCZone", None),
                                ("drop_in_located", "a SourceLocationData", None)]:
        ratio = figures[name][1] / figures["drop_in_own"][1]
        verdict = f"{target} {'met' if ratio <= target else 'MISSED'}" if target else ""
        print(f"  {title:<26}{figures[name][0]:7.1f} ns {ratio:6.2f}  {verdict}".rstrip())


def main() -> None:
    peers: dict[str, Callable[[], Figures]] = {
        "LTTng-UST": lttng, "uftrace": uftrace, "perfzone as Tracy": perfzone_like_tracy,
        "Tracy": tracy}
    ours = perfzone()
    theirs = {}
    notes = []
    for peer, measure_peer in () if "--quick" in sys.argv else peers.items():
        try:
            theirs[peer] = measure_peer()
        except (Unavailable, subprocess.SubprocessError) as reason:
            notes.append(f"  {peer} was not measured: {reason}")

    floor = ours["empty"][0] / ours["empty"][1]
    print(f"Cost on the thread, and as a multiple of the floor (two timestamps: {floor:.1f} ns)")
    print(f"  {'':<26}{'perfzone':>17}  {'target':<22}" + "".join(f"{p:>19}" for p in theirs))
    for name, title, targets in ROWS:
        verdict = "; ".join(f"{target} {'met' if round(ours[name][1], 2) <= target else 'MISSED'}"
                            for target in targets)
        others = "".join(f"  {cell(figures, name)}" for figures in theirs.values())
        print(f"  {title:<26}{cell(ours, name)}  {verdict:<22}{others}".rstrip())
    print(*notes, sep="\n", end="\n" if notes else "")
    print_drop_in()


if __name__ == "__main__":
    main()
