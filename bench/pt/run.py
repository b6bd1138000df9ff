#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Intel PT import against `perf script --itrace=cr`, on a synthetic cycle-accurate trace."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

BIN = Path(os.environ.get("PZ_BUILD_DIR", "build/release")).resolve() / "bin"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float


def measure(*command: object) -> Cost:
    """GNU time takes the peak: a child of ours would count this interpreter's memory too."""
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.monotonic()
        subprocess.run(["time", "-o", report.name, "-f", "%U %S %M", *map(str, command)],
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        seconds = time.monotonic() - start
        user, system, kilobytes = map(float, report.read().split())
    return Cost(seconds, user + system, kilobytes / 1000)


def make_trace(path: Path, instructions: int) -> dict[str, int]:
    made: dict[str, int] = json.loads(subprocess.check_output(
        [BIN / "pt_make_trace", BIN / "pt_workload", path, str(instructions), "1"]))
    return made


def show(name: str, instructions: int, cost: Cost) -> None:
    print(f"{name:34}{cost.seconds:7.2f} s{cost.cpu_seconds:7.2f} s of CPU"
          f"{instructions / cost.seconds / 1e6:7.1f} M instructions/s{cost.peak_megabytes:6.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="the same as the default")
    parser.add_argument("--quick", action="store_true", help="a tenth of the instructions")
    wanted = 10_000_000 if parser.parse_args().quick else 100_000_000

    with tempfile.TemporaryDirectory(prefix="perfzone-bench-") as name:
        folder = Path(name)
        made = make_trace(folder / "perf.data", wanted)
        print(f"Synthetic trace: {made['instructions']:,} instructions, {made['calls']:,} calls, "
              f"{(folder / 'perf.data').stat().st_size / 1e6:.1f} MB")
        ours = measure(BIN / "perfzone", "import", folder / "perf.data", "-o", folder / "a.pz")
        show("perfzone import", wanted, ours)
        theirs = measure("perf", "script", "-i", folder / "perf.data", "--itrace=cr")
        show("perf script --itrace=cr", wanted, theirs)
        make_trace(folder / "long.data", 4 * wanted)
        show("perfzone import, 4 times as long", 4 * wanted,
             measure(BIN / "perfzone", "import", folder / "long.data", "-o", folder / "b.pz"))
    print(f"Import is {theirs.seconds / ours.seconds:.1f} times as fast as perf (target: 15)")


if __name__ == "__main__":
    main()
