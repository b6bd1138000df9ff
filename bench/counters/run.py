#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""The cost of a region of counters, beside PAPI's and the kernel's own reads; and of zone counters
and thread state.

PZ_PAPI_LIBRARY names a libpapi.so that knows this CPU, such as conda-forge's. Where there is none,
the target is set against a pair of group read() calls.
"""

import os
import subprocess
from pathlib import Path

TARGET = 0.1


def measure(name: str, *words: str) -> dict[str, float]:
    program = Path(os.environ["PZ_BUILD_DIR"]) / "bin" / name
    output = subprocess.run([str(program), *words], stdout=subprocess.PIPE, text=True, check=True)
    return {key: float(ns) for key, ns in map(str.split, output.stdout.splitlines())}


def show(heading: str, ns: dict[str, float], unit: str, **titles: str) -> None:
    print(f"{heading}, as a multiple of {titles[unit]}")
    for key, title in titles.items():
        if key in ns:
            print(f"  {title:<34}{ns[key]:8.0f} ns {ns[key] / ns[unit]:7.3f}")


def main() -> None:
    ns = measure("bench_regions", os.environ.get("PZ_PAPI_LIBRARY", "libpapi.so"))
    peer = "papi_pair" if "papi_pair" in ns else "read_pair"
    show("Counting page-faults and context-switches", ns, peer,
         papi_pair="two PAPI_read calls", read_pair="two group read() calls",
         region="an empty region", region_and_result="  and fetching its result",
         region_without_ring="  and with no fault ring")
    print(f"  target for the empty region, at most {TARGET}:",
          "met" if ns["region"] <= TARGET * ns[peer] else "MISSED")
    show("A page fault", ns, "fault", fault="one not counted",
         fault_without_ring="counted, with no ring", fault_with_ring="counted in the ring")

    ns = measure("bench_probes")
    show("An empty zone with those two counters", ns, "zone", zone="one with none",
         zone_counted="on every call", zone_every_100="on every 100th call")
    show("A context switch", ns, "switch", switch="one not recorded",
         switch_recorded="with thread state")


if __name__ == "__main__":
    main()
