#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""The viewer in Chromium: time to the first picture, script per frame, and page memory."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PZ_BUILD_DIR", SOURCE / "build" / "release"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="a billion zones, panned for longer")
    parser.add_argument("--quick", action="store_true", help="only enough to show that it runs")
    parser.add_argument("--trace", help="measure this trace instead of making one")
    args = parser.parse_args()
    zones, seconds = ("1e9", "120") if args.long else ("1e6", "6") if args.quick else ("1e8", "24")

    with tempfile.TemporaryDirectory(prefix="perfzone-bench-") as scratch:
        trace = args.trace or f"{scratch}/synthetic.pz"
        if not args.trace:
            subprocess.run([BUILD / "bin" / "synthetic_trace", trace, zones, "16"], check=True)
        subprocess.run([SOURCE / "viewer" / "run", "bench", trace, seconds], check=True)


if __name__ == "__main__":
    main()
