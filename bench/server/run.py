#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""The server under many programs, with a huge trace, and over 90 days.

By default the traces have 10 and 100 million zones; with --long, 100 million and a billion, which
takes about 5 GB in TMPDIR. Name parts (crowd, syncing, huge, months) to run only those. With
--equal, the crowd's programs run at the server's own priority.
"""

import contextlib
import importlib
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, Callable, Iterator

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests" / "support"))
servers = importlib.import_module("servers")
streams = importlib.import_module("streams")

BIN = Path(os.environ["PZ_BUILD_DIR"]) / "bin"
LONG, QUICK = "--long" in sys.argv, "--quick" in sys.argv
CROWD_NICENESS = 0 if "--equal" in sys.argv else 15
DAY = 86400 * 10**9
STALL_NS = 20_000_000


def row(what: str, value: float, unit: str, under: float | None = None) -> None:
    verdict = "" if under is None else f"under {under:g}: {'met' if value < under else 'MISSED'}"
    print(f"  {what:<52}{value:10.{2 if unit == 'x' else 1}f} {unit:<4}{verdict}", flush=True)


def check(what: str, holds: bool) -> None:
    print(f"  {what:<67}{'met' if holds else 'MISSED'}", flush=True)


def p99(values: list[float]) -> float:
    return sorted(values)[(len(values) * 99 + 99) // 100 - 1]


def peak_mb(server: Any) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


def cpu_seconds(server: Any) -> float:
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def timed_ms(server: Any, target: str) -> float:
    start = time.perf_counter()
    response = server.request(f"/api/v1/{target}")
    assert response.status == 200, response.body
    return (time.perf_counter() - start) * 1000


@contextlib.contextmanager
def running(server: Any) -> Iterator[Any]:
    try:
        yield server
    finally:
        server.stop()


@contextlib.contextmanager
def repeating(action: Callable[[], None], pause_seconds: float) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(pause_seconds):
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class Program:
    def __init__(self, stack: contextlib.ExitStack, output: str, niceness: int = 0,
                 overflow: str = "drop") -> None:
        self.process = stack.enter_context(subprocess.Popen(
            ["nice", f"-n{niceness}", BIN / "server_puppet"],
            env={**os.environ, "PERFZONE_OUTPUT": output, "PERFZONE_OVERFLOW": overflow},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))

    def tell(self, order: str) -> None:
        print(order, file=self.process.stdin, flush=True)

    def wait(self) -> None:
        assert self.process.stdout and self.process.stdout.readline().startswith("0")

    def do(self, order: str) -> None:
        self.tell(order)
        self.wait()


def visible_ms(server: Any, program: Program, session: str) -> float:
    """From asking the program for a zone until a client following the session has counted it."""
    facts = server.api(f"sessions/{session}")["session"]
    start, zones = time.perf_counter(), facts["zones"]
    program.do("zones 1")
    while facts["zones"] == zones:
        facts = server.api(f"sessions/{session}", after=facts["commit"])["session"]
    assert server.counts(session)["work"] == zones + 1
    return (time.perf_counter() - start) * 1000


def crowd(folder: Path) -> None:
    count, rate, seconds = 100, 50_000, 60 if LONG else 3 if QUICK else 12
    print(f"{count} programs at {rate:,} zones a second each for {seconds} s, with 10 viewers")
    with running(servers.serve(folder)) as server, contextlib.ExitStack() as programs_running:
        probe = Program(programs_running, server.output)
        probe.do("flush")
        probed = server.sessions()[0]["id"]
        quiet = [visible_ms(server, probe, probed) for _ in range(40)]
        # They stand for programs on other machines, so they take only what the server leaves.
        programs = [Program(programs_running, server.output, CROWD_NICENESS) for _ in range(count)]
        for program in programs:
            program.do("wait")
        sessions = [each["id"] for each in server.sessions() if each["id"] != probed]
        polls: list[float] = []
        busy: list[float] = []

        def viewer(session: str) -> Callable[[], None]:
            def poll() -> None:
                end = int(server.api(f"sessions/{session}")["session"]["end"])
                for query in (f"timeline?from={end - 2 * 10**9}", "stats"):
                    polls.append(timed_ms(server, f"sessions/{session}/{query}"))
            return poll

        with contextlib.ExitStack() as viewing:
            for session in sessions[:10]:
                viewing.enter_context(repeating(viewer(session), 0.25))
            viewing.enter_context(
                repeating(lambda: busy.append(visible_ms(server, probe, probed)), 0.05))
            start, start_cpu = time.monotonic(), cpu_seconds(server)
            for program in programs:
                program.tell(f"pace {rate} {seconds}")
            for program in programs:
                program.wait()
            elapsed = time.monotonic() - start
            cores = (cpu_seconds(server) - start_cpu) / elapsed
        for program in programs:
            program.do("flush")

        stored = sum(sum(server.counts(session).values()) for session in sessions)
        check(f"all {count * rate * seconds:,} zones are stored, and none is lost",
              stored == count * rate * seconds and
              not any(each["lost_events"] for each in server.sessions()))
        row("time that the programs took, against their pace", elapsed / seconds, "x", 1.05)
        row("server's CPU", 100 * cores, "%")
        row("server's peak memory", peak_mb(server), "MB", 512)
        row("a viewer's query, median", statistics.median(polls), "ms")
        row("event to visible, median, under this load", statistics.median(busy), "ms")
        row("a viewer's query, p99", p99(polls), "ms")
        row("event to visible, p99, on an idle server", p99(quiet), "ms", 200)
        row("event to visible, p99, under this load", p99(busy), "ms", 200)


def intake_costs(folder: Path | str, count: int, zones: int) -> tuple[float, float, float]:
    """Seconds until `count` programs' zones are acknowledged, the server's CPU, and one flush."""
    with tempfile.TemporaryDirectory(dir=folder, prefix="perfzone-bench-") as own, \
            running(servers.serve(own, "--max-symbols", 0)) as server, \
            contextlib.ExitStack() as programs_running:
        programs = [Program(programs_running, server.output, overflow="wait") for _ in range(count)]
        for program in programs:
            program.do("flush")
        start, start_cpu = time.monotonic(), cpu_seconds(server)
        for program in programs:
            program.tell(f"zones {zones // count}\nflush")
        for program in programs * 2:
            program.wait()
        seconds, cpu = time.monotonic() - start, cpu_seconds(server) - start_cpu
        sessions = server.sessions()
        assert sum(each["zones"] for each in sessions) == zones, sessions
        time.sleep(0.1)
        start = time.monotonic()
        programs[0].do("zones 1")
        programs[0].do("flush")
        flush_seconds = time.monotonic() - start
    return seconds, cpu, flush_seconds


def syncing(folder: Path) -> None:
    """The folder's disk against tmpfs, where a sync does nothing. Runs alternate."""
    zones = 4_000_000 if QUICK else 16_000_000
    for count in (1, 8):
        print(f"Syncing: {zones:,} zones from {count} program(s), as fast as they are taken")
        pairs = [(intake_costs(folder, count, zones), intake_costs("/dev/shm", count, zones))
                 for _ in range(5)]
        for index, what in enumerate(("time", "server's CPU")):
            row(f"{what}, against tmpfs, median",
                statistics.median(disk[index] / memory[index] for disk, memory in pairs), "x")
        row("added to a pz_flush(), median",
            1000 * statistics.median(disk[2] - memory[2] for disk, memory in pairs), "ms")


def measure_trace(folder: Path, zones: int) -> dict[str, list[float]]:
    print(f"One trace of {zones:,} zones over 16 threads")
    trace = folder / f"{zones}.pz"
    subprocess.run([BIN / "synthetic_trace", trace, str(zones)], check=True, capture_output=True)
    start = time.perf_counter()
    with running(servers.view(folder, trace)) as server:
        route = f"sessions/{zones}"
        end = int(server.api(f"{route}/catalog")["session"]["end"])
        opened_ms = (time.perf_counter() - start) * 1000
        row("from starting the command to the catalog", opened_ms, "ms", 100)

        # Widths are spread evenly over the zoom levels, from 10 us to the whole trace.
        dice, times = random.Random(1), dict[str, list[float]]()
        for _ in range(1000 if LONG else 50 if QUICK else 300):
            for name, query in (("viewport", "timeline?cells=640&"), ("statistics", "stats?")):
                width = int(10**4 * (end / 10**4) ** dice.random())
                low = dice.randrange(end - width + 1)
                times.setdefault(name, []).append(
                    timed_ms(server, f"{route}/{query}from={low}&to={low + width}"))
        for name, values in times.items():
            row(f"{name}, median", statistics.median(values), "ms")
            row(f"{name}, p99", p99(values), "ms", 50)
        for name in ("flame", "histogram", "calls", "scatter", "arguments"):
            row(f"{name}, of the whole trace",
                timed_ms(server, f"{route}/{name}?name=request"), "ms", 100)
        row("server's peak memory", peak_mb(server), "MB", 256)
    return times


def huge(folder: Path) -> None:
    largest = 10**9 if LONG else 10**7 if QUICK else 10**8
    small, large = (measure_trace(folder, zones) for zones in (largest // 10, largest))
    print("Query time, with ten times the zones")
    for name in small:
        row(f"{name}, mean", statistics.mean(large[name]) / statistics.mean(small[name]), "x", 1.5)
        row(f"{name}, p99", p99(large[name]) / p99(small[name]), "x", 1.5)


def bytes_in(folder: Path) -> int:
    total = 0
    for file in folder.glob("*.pz/*"):
        with contextlib.suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def months(folder: Path) -> None:
    calls_a_frame, frames = 50_000, 9000 if LONG else 180 if QUICK else 900
    cap, step = frames * calls_a_frame * 2, 90 * DAY // frames
    print(f"90 days and {frames * calls_a_frame:,} calls, kept under {cap / 1e6:g} MB")
    dice, events = random.Random(1), streams.Events(1)
    for _ in range(calls_a_frame):
        events.begin(events.time + dice.randrange(step // calls_a_frame * 19 // 10), 1)
        events.end(events.time + dice.randrange(1000, 60000))

    sizes: list[int] = []
    with running(servers.serve(folder, "--max-size", cap)) as server, \
            contextlib.closing(streams.Sender(server.program_port).welcomed()) as sender:
        sender.send(streams.process(), streams.thread(1, "main"), streams.site(1, "tick"),
                    streams.site(2, "main"), streams.Events(1).begin(0, 2).record())
        with repeating(lambda: sizes.append(bytes_in(folder / "traces")), 0.02):
            for number in range(frames):
                events.base = number * step
                if number == frames // 9:
                    sender.send(streams.Events(1).begin(events.base - STALL_NS, 1)
                                .end(events.base).record())
                sender.send(events.record()).acknowledged()

        (session,) = server.sessions()
        route = f"sessions/{session['id']}"
        (track,) = server.api(f"{route}/timeline", kind="zone")["tracks"]
        _, longest = max((duration, id_) for duration, id_, depth
                         in zip(track["longest"], track["longest_id"], track["depth"]) if depth)
        call = server.api(f"{route}/calls/{int(track['id_base']) + longest}")["call"]
        check("the count is exact",
              server.counts(session["id"])["tick"] == frames * calls_a_frame + 1)
        check("the full view leads to the one 20 ms call, whose day has no detail",
              call["duration_ns"] == STALL_NS and int(call["start"]) < int(session["detail_from"]))
        row("most on disk at any time", max(sizes) / 1e6, "MB", cap / 1e6)
        row("detail that is left", 90 - int(session["detail_from"]) / DAY, "days")
        row("the full view", timed_ms(server, f"{route}/timeline"), "ms", 50)


def main() -> None:
    parts = (crowd, syncing, huge, months)
    for part in [each for each in parts if each.__name__ in sys.argv] or parts:
        with tempfile.TemporaryDirectory(prefix="perfzone-bench-") as folder:
            part(Path(folder))


if __name__ == "__main__":
    main()
