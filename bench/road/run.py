#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""The whole road, from a program's zones to a finished trace and its report.

Times are medians of 5 runs of 100 M zones, each beside its own measure of the floor.
`--quick` makes 3 runs of 20 M. `--long` also records 1,000 M zones, for the collector's memory.
Name `speed`, `sizes` or `burst` to run only those.
"""

import importlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests" / "support"))
servers = importlib.import_module("servers")

BIN = Path(os.environ["PZ_BUILD_DIR"]).resolve() / "bin"
WORKLOAD = BIN / "bench_workload"
PERFZONE = BIN / "perfzone"
RUNS, ZONES = (3, 20_000_000) if "--quick" in sys.argv else (5, 100_000_000)
REFERENCE_ZONES = 500_000 if "--quick" in sys.argv else 2_000_000
BURST_ZONES = 5_000_000
BUFFER_MB = 8 * 2**20 / 1e6  # PZ_BUFFER_DEFAULT_BYTES


@dataclass
class Run:
    seconds: float
    output: str
    peak_mb: float


def run(*command: object, **environment: str) -> Run:
    start = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True,
                          stderr=subprocess.DEVNULL, env={**os.environ, **environment}) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return Run(time.perf_counter() - start, output, usage.ru_maxrss * 1024 / 1e6)


def record(trace: Path, mode: str, zones: int) -> Run:
    shutil.rmtree(trace, ignore_errors=True)
    return run(PERFZONE, "record", "-o", trace, "--", WORKLOAD, mode, zones)


def zones_in(trace: Path) -> int:
    report = json.loads(run(PERFZONE, "report", trace, "--json").output)
    if report["lost_events"]:
        sys.exit(f"{report['lost_events']} events were lost")
    return sum(int(row["count"]) for row in report["zones"])


def row(title: str, figure: str, value: float, target: float) -> None:
    print(f"  {title:<42}{figure:<28}target {target:<5g}{'met' if value <= target else 'MISSED'}",
          flush=True)


def program_mb(finished: Run) -> float:
    return int(finished.output.split()[0]) * 1024 / 1e6


def throughput(trace: Path, mode: str, title: str, target: float) -> Run:
    ratios, runs = [], []
    for _ in range(RUNS):
        floor_ns = float(run(WORKLOAD, "floor", 0).output.split()[-1])
        runs.append(record(trace, mode, ZONES))
        if zones_in(trace) != ZONES:
            sys.exit("the trace does not have every zone")
        ratios.append(runs[-1].seconds * 1e9 / ZONES / floor_ns)
    middle = sorted(runs, key=lambda one: one.seconds)[RUNS // 2]
    ratio = statistics.median(ratios)
    row(title, f"{ratio:.2f} x floor ({middle.seconds * 1e9 / ZONES:.0f} ns)", ratio, target)
    return middle


def report_and_memory(trace: Path, recorded: Run) -> None:
    seconds = statistics.median(run(PERFZONE, "report", trace).seconds for _ in range(RUNS))
    share = 100 * seconds / recorded.seconds
    row("report, as % of the recording", f"{share:.2f} % ({seconds * 1e3:.0f} ms)", share, 1)
    added = program_mb(recorded) - program_mb(run(WORKLOAD, "empty", 1)) - BUFFER_MB
    row("program's memory beyond its buffer, MB", f"{added:.2f}", added, 1)
    other = ZONES * 10 if "--long" in sys.argv else ZONES // 10
    for zones, peak in sorted([(ZONES, recorded.peak_mb),
                               (other, record(trace, "empty", other).peak_mb)]):
        row(f"collector's memory at {zones / 1e6:,.0f} M zones, MB", f"{peak:.1f}", peak, 64)


def sizes(trace: Path) -> None:
    step_ns = float(record(trace, "reference", REFERENCE_ZONES).output.split()[1])
    on_disk = sum(file.stat().st_size for file in trace.iterdir()) / zones_in(trace)
    stream = trace.with_suffix(".pzs")
    run(WORKLOAD, "reference", REFERENCE_ZONES, PERFZONE_OUTPUT=str(stream))
    sent = stream.stat().st_size / zones_in(stream)
    row("reference workload, bytes a zone sent", f"{sent:.2f}", sent, 3.2)
    row("reference workload, bytes a zone on disk", f"{on_disk:.2f} (clock step {step_ns:g} ns)",
        on_disk, 2.2)


def speed(trace: Path) -> None:
    print(f"Wall time a zone, over {ZONES:,} zones")
    report_and_memory(trace, throughput(trace, "empty", "empty zones", 1.15))
    throughput(trace, "counting", "with an integer that counts up", 1.6)
    throughput(trace, "random", "with a random integer", 1.6)


def burst(trace: Path) -> None:
    for mode in ("empty", "random"):
        server = servers.serve(Path(tempfile.mkdtemp(dir=trace.parent)))
        try:
            sent = run(WORKLOAD, mode, BURST_ZONES, PERFZONE_OUTPUT=server.output)
            while not (ended := [one for one in server.sessions() if one["state"] != "live"]):
                time.sleep(0.05)
            missing = BURST_ZONES - ended[0]["zones"]
        finally:
            server.stop()
        row(f"burst to a server, {mode}: zones dropped",
            f"{missing:,} ({sent.seconds * 1e9 / BURST_ZONES:.0f} ns a zone)", missing, 0)


def main() -> None:
    print("From the program to a finished trace")
    parts = (speed, sizes, burst)
    with tempfile.TemporaryDirectory() as folder:
        for part in [part for part in parts if part.__name__ in sys.argv] or parts:
            part(Path(folder) / "road.pz")


if __name__ == "__main__":
    main()
