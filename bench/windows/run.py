#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""The ETW accounting: events a second, and how the cost of one grows with open regions."""

import os
import subprocess
from pathlib import Path


def main() -> None:
    program = Path(os.environ["PZ_BUILD_DIR"]) / "bin" / "bench_etw_account"
    lines = subprocess.run([program], check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = [[float(word) for word in line.split()] for line in lines.splitlines()]
    print("ETW accounting, 16 CPUs and 4 counters (target: 10 M events/s, and no growth)")
    print("open regions  M events/s  ns/event  x the first row  x reading the events")
    for open_regions, ns, read_ns in rows:
        print(f"{open_regions:12,.0f}  {1000 / ns:10.1f}  {ns:8.1f}  {ns / rows[0][1]:15.2f}  "
              f"{ns / read_ns:20.1f}")


if __name__ == "__main__":
    main()
