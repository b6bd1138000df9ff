#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""What a Rust zone costs beside the same zone in C, in one program under `perfzone record`.

Batches of the two take turns. Each figure is the median of 5 runs.
"""

import os
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

BUILD = Path(os.environ["PZ_BUILD_DIR"]).resolve()
RUNS = 5
TARGET = 1.1
ROWS = {"empty": "empty zone", "integer": "zone with an int", "values": "with int, double, string"}


def build() -> Path:
    target = BUILD / "cargo"
    subprocess.run(["cargo", "build", "--quiet", "--offline", "--release", "--target-dir", target],
                   env=os.environ | {"RUSTFLAGS": f"-Lnative={BUILD / 'lib'}"},
                   cwd=Path(__file__).parent, check=True)
    return target / "release" / "bench_rust"


def run(program: Path) -> dict[str, float]:
    """Each batch's cost, as a multiple of the floor."""
    with tempfile.TemporaryDirectory() as folder:
        output = subprocess.run([BUILD / "bin" / "perfzone", "record", "--", program], cwd=folder,
                                capture_output=True, text=True, check=True, timeout=120).stdout
    rows = map(str.split, output.splitlines())
    return {name: float(ns) / float(floor) for name, ns, floor in rows}


def main() -> None:
    if not shutil.which("cargo"):
        print("Rust was not measured: there is no cargo")
        return
    program = build()
    runs = [run(program) for _ in range(RUNS)]

    def median(name: str) -> float:
        return statistics.median(figures[name] for figures in runs)

    print(f"{'Rust, as a multiple of the floor':<34}{'C':>6}{'Rust':>7}{'x C':>7}  target")
    for name, title in ROWS.items():
        in_c = median(name)
        ratio = 1 + median(f"{name}_more") / in_c
        print(f"  {title:<32}{in_c:6.2f}{in_c * ratio:7.2f}{ratio:7.2f}  {TARGET}",
              "met" if ratio <= TARGET else "MISSED")
    print(f"  {'one poll of a future in a zone':<38}{median('poll'):7.2f}")


if __name__ == "__main__":
    main()
