#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Counts the instructions of each kind of markup, and fails if one has grown past its limit.

Unlike times, these do not depend on what else the machine does. They include the loop around the
markup and the changes of block. The limits are for Debian 12's GCC on x86-64.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

BATCH_SIZE = 10000
SLACK = 1.03
COUNTED = {"PERFZONE_COUNTERS": "page-faults,context-switches", "PERFZONE_COUNTER_ZONES": "counted"}
# After a change that lowers a count, lower it here.
EXPECTED = {"empty": 60, "integer": 73, "values": 105, "long": 187, "six": 134, "late": 41,
            "made": 60, "made_values": 170, "fiber": 191, "nested_fiber": 191, "idle_fiber": 219,
            "function": 171, "lock": 94, "plot": 79, "counted": 472, "paused": 5,
            "paused_values": 6}


def count() -> dict[str, float]:
    program = Path(os.environ["PZ_BUILD_DIR"]).resolve() / "bin" / "bench_hot_path_counted"
    settings = {"PERFZONE_OUTPUT": os.devnull, "PERFZONE_SAMPLE": "0", "PERFZONE_THREAD_STATE": "0"}
    counts = {}
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["valgrind", "--quiet", "--tool=callgrind", "--collect-atstart=no", program],
                       env={"PATH": os.environ["PATH"]} | settings | COUNTED, cwd=folder,
                       check=True, timeout=300)
        for dump in map(Path.read_text, Path(folder).iterdir()):
            name = re.search(r"Trigger: Client Request: (.*)", dump)
            total = re.search(r"^totals: (\d+)", dump, re.MULTILINE)
            if name and total:
                counts[name[1]] = int(total[1]) / BATCH_SIZE
    return {name: total - counts.get(f"{name} baseline", 0)
            for name, total in counts.items() if not name.endswith(" baseline")}


def main() -> None:
    counts = count()
    grown = [name for name in EXPECTED if counts[name] > EXPECTED[name] * SLACK + 1]
    for name in sorted(counts):
        verdict = "  GREW" if name in grown else ""
        print(f"{name:<16}{counts[name]:7.1f}, expected {EXPECTED.get(name, '-')}{verdict}")
    sys.exit(f"The hot path has more instructions: {', '.join(grown)}" if grown else 0)


if __name__ == "__main__":
    main()
