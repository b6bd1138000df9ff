#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""`why` beside the recording that it reads, and how the import of JSON grows with its size.

The targets are for the sizes of --long: 100 M zones, and 100 MB beside 1 GB. The default is half
of that, and --quick a tenth.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BIN = Path(os.environ["PZ_BUILD_DIR"]) / "bin"
WHY_SHARE, WHY_SECONDS, IMPORT_GROWTH, IMPORT_MB = 0.25, 1, 13, 512


def timed(*words: object) -> tuple[float, float, bytes]:
    """Runs perfzone, and gives its seconds, its peak memory in MB and its output."""
    start = time.monotonic()
    with subprocess.Popen([BIN / "perfzone", *map(str, words)], stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"perfzone {words[0]} failed")
    return time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6, output


def outcome(met: bool) -> str:
    return "met" if met else "MISSED"


def measure_why(folder: Path, calls: int) -> None:
    trace = folder / "requests.pz"
    recording, _, _ = timed("record", "-o", trace, "--", BIN / "bench_requests", calls)
    seconds, megabytes, output = timed("why", trace, "--zone", "request", "--json")
    why = json.loads(output)
    found = [finding["name"] for finding in why["findings"]]
    if why["calls"] != calls or "size" not in found:
        sys.exit(f"why missed the planted cause: {why['headline']} {found}")
    print(f"why on {calls:,} calls among {calls * 100:,} zones; it found {', '.join(found)}")
    print(f"  record {recording:.2f} s; why {seconds:.2f} s in {megabytes:.0f} MB")
    print(f"  share {seconds / recording:.3f}; target under {WHY_SHARE}:",
          outcome(seconds < WHY_SHARE * recording))
    print(f"  with samples and waits; target under {WHY_SECONDS} s:",
          outcome(seconds < WHY_SECONDS))


def write_json(path: Path, size: int) -> None:
    """Eight threads of B, E and X events with arguments, in blocks that come in any order."""
    rng = random.Random(1)
    block = "".join(
        f'{{"ph":"B","name":"request","ts":@{at:06}.250,"pid":1,"tid":{tid},'
        f'"args":{{"size":{rng.randrange(9999)},"url":"/item/{rng.randrange(99999)}"}}}},\n'
        f'{{"ph":"X","name":"step {rng.randrange(40)}","ts":@{at + 1:06}.5,'
        f'"dur":{rng.uniform(1, 40):.3f},"pid":1,"tid":{tid}}},\n'
        f'{{"ph":"E","ts":@{at + rng.randrange(50, 99):06},"pid":1,"tid":{tid}}},\n'
        for at in range(0, 50000, 100) for tid in range(8))
    seconds = list(range(1000, 1000 + size // len(block.replace("@", "1000")) + 1))
    rng.shuffle(seconds)
    with path.open("w") as file:
        file.write("[")
        for second in seconds:
            file.write(block.replace("@", str(second)))


def measure_import(folder: Path, megabytes: int) -> None:
    print("import of unsorted Chrome JSON")
    results = []
    for size in (megabytes // 10, megabytes):
        path = folder / "events.json"
        write_json(path, size * 10**6)
        seconds, peak, _ = timed("import", path, "-o", folder / f"{size}.pz")
        print(f"  {size:5} MB: {seconds:6.2f} s, {size / seconds:4.0f} MB/s, in {peak:.0f} MB")
        results.append(seconds)
    growth = results[1] / results[0]
    print(f"  ten times the size takes {growth:.1f} times as long; target at most {IMPORT_GROWTH}:",
          outcome(growth <= IMPORT_GROWTH))
    print(f"  memory; target under {IMPORT_MB} MB:", outcome(peak < IMPORT_MB))


def main() -> None:
    tenths = 10 if "--long" in sys.argv else 1 if "--quick" in sys.argv else 5
    with tempfile.TemporaryDirectory(prefix="perfzone-bench-") as folder:
        measure_why(Path(folder), 100_000 * tenths)
        measure_import(Path(folder), 100 * tenths)


if __name__ == "__main__":
    main()
