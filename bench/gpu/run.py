#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""What a GPU zone costs the CPU, from its begin to its collection, less the driver's share."""

import os
import subprocess
import tempfile
from pathlib import Path

BIN = Path(os.environ["PZ_BUILD_DIR"]).resolve() / "bin"

with tempfile.TemporaryDirectory() as folder:
    _, ns, floor = subprocess.run([BIN / "perfzone", "record", "--", BIN / "bench_gpu"], cwd=folder,
                                  capture_output=True, text=True, check=True).stdout.split()
print(f"A GPU zone, recorded and collected: {ns} ns, {float(ns) / float(floor):.1f} x floor")
