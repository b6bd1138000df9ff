#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""The flight recorder: a zone in the ring, pz_snapshot() of 8 MiB, and `record --last`."""

import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

BIN = Path(os.environ["PZ_BUILD_DIR"]).resolve() / "bin"
PROGRAM, PERFZONE = BIN / "bench_ring", BIN / "perfzone"
RING = ("env", "PERFZONE_OUTPUT=ring", "PERFZONE_BUFFER=8M")
RUNS = 5


def run(folder: str, *command: object) -> str:
    return subprocess.run([str(word) for word in command], cwd=folder, capture_output=True,
                          text=True, check=True, timeout=300).stdout


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def zone_cost(*recorder: object) -> float:
    """As a multiple of the floor."""
    with tempfile.TemporaryDirectory() as folder:
        _, ns, floor = run(folder, *recorder, PROGRAM, "zones").split()
    return float(ns) / float(floor)


def print_zones() -> None:
    ways = {"record": (PERFZONE, "record", "--"), "ring": RING,
            "record --last": (PERFZONE, "record", "--last", "100ms", "--save-on", "empty>1s", "--")}
    runs = [{name: zone_cost(*way) for name, way in ways.items()} for _ in range(RUNS)]
    costs = {name: statistics.median(each[name] for each in runs) for name in ways}
    print("An empty zone, as a multiple of the floor and of one under `record`")
    for name, cost in costs.items():
        ratio = cost / costs["record"]
        target = f"1.05 {verdict(ratio <= 1.05)}" if name == "ring" else ""
        print(f"  {name:<16}{cost:6.2f}{ratio:6.2f}  {target}".rstrip())


def print_snapshots() -> None:
    with tempfile.TemporaryDirectory() as folder:
        *times, stalls = map(int, run(folder, *RING, PROGRAM, "snapshots").split())
        size = (Path(folder) / "snapshot.pzs").stat().st_size
        query = "SELECT count(*), max(value) - min(value) + 1 FROM args WHERE name = 'i'"
        [[kept, spanned]] = json.loads(
            run(folder, PERFZONE, "sql", "snapshot.pzs", query, "--json"))["rows"]
    print(f"{len(times)} snapshots in a row of an 8 MiB ring, while another thread records")
    print(f"  each takes      {statistics.median(times) / 1e6:.1f} ms, for {size / 1e6:.1f} MB "
          f"and {kept:,} zones with an integer")
    print(f"  stalls          {stalls}  0 {verdict(stalls == 0)}")
    print(f"  zones lost      {spanned - kept}  0 {verdict(spanned == kept)}")


if __name__ == "__main__":
    print_zones()
    print_snapshots()
