#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""The cost of a region of counters, beside PAPI's and the kernel's own reads.

PZ_PAPI_LIBRARY names a libpapi.so that knows this CPU, such as conda-forge's. Where there is none,
the target is set against a pair of group read() calls.
"""

import os
import subprocess
from pathlib import Path

TARGET = 0.1


def measure() -> dict[str, float]:
    program = Path(os.environ["PZ_BUILD_DIR"]) / "bin" / "bench_regions"
    papi = os.environ.get("PZ_PAPI_LIBRARY", "libpapi.so")
    output = subprocess.run([str(program), papi], stdout=subprocess.PIPE, text=True, check=True)
    return {name: float(ns) for name, ns in map(str.split, output.stdout.splitlines())}


def main() -> None:
    ns = measure()
    peer, peer_name = ((ns["papi_pair"], "two PAPI_read calls") if "papi_pair" in ns
                       else (ns["read_pair"], "two group read() calls (no PAPI here)"))

    print(f"Counting page-faults and context-switches, as a share of {peer_name}")
    for key, title in (("papi_pair", "two PAPI_read calls"),
                       ("read_pair", "two group read() calls"),
                       ("region", "empty region"),
                       ("region_and_result", "  and fetching its result"),
                       ("region_without_ring", "  and with no fault ring")):
        if key in ns:
            print(f"  {title:<28}{ns[key]:8.0f} ns {ns[key] / peer:7.3f}")
    print(f"  target for the empty region: at most {TARGET}:",
          "met" if ns["region"] <= TARGET * peer else "MISSED")

    print("A page fault, as a share of one that is not counted")
    for key, title in (("fault", "not counted"), ("fault_without_ring", "counted, with no ring"),
                       ("fault_with_ring", "counted in the ring")):
        print(f"  {title:<28}{ns[key]:8.0f} ns {ns[key] / ns['fault']:7.3f}")


if __name__ == "__main__":
    main()
