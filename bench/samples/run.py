#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Stack samples: what they cost, how they compare with perf's, and their size on disk.

Costs are medians of 7 runs, each beside a run with no samples. `--quick` makes 3 shorter ones.
"""

import json
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

BIN = Path(os.environ["PZ_BUILD_DIR"]).resolve() / "bin"
PERFZONE = BIN / "perfzone"
RUNS, PIECES, CALLS = (3, 25_000, 300_000) if "--quick" in sys.argv else (7, 100_000, 1_500_000)
FAST_HZ = 4001  # for enough samples that chance moves a share by well under a point


def run(*command: object, **environment: str) -> str:
    return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True,
                          stderr=subprocess.DEVNULL, check=True,
                          env={**os.environ, **environment}).stdout


def record(*words: object) -> str:
    shutil.rmtree("t.pz", ignore_errors=True)
    return run(PERFZONE, "record", "-o", "t.pz", *words)


def sql(query: str) -> list[list[Any]]:
    rows: list[list[Any]] = json.loads(run(PERFZONE, "sql", "t.pz", query, "--json"))["rows"]
    return rows


def show(what: str, figure: str, target: str = "", met: bool = True) -> None:
    print(f"  {what:<58}{figure:>10}  {target}{'' if met else '  MISSED'}")


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def p99(*options: str) -> float:
    record(*options, "--", BIN / "bench_busy_marked", PIECES)
    return float(sql("select p99_ns from zone_stats")[0][0])


def start_ms(rate: str) -> float:
    Path("s.pzs").unlink(missing_ok=True)
    start = time.perf_counter()
    run(BIN / "bench_busy_marked", 0, PERFZONE_OUTPUT="s.pzs", PERFZONE_SAMPLE=rate)
    return 1000 * (time.perf_counter() - start)


def measure_costs() -> None:
    print("The cost of the default rate")
    more = statistics.median(float(record("--", BIN / "bench_busy", PIECES))
                             / float(run(BIN / "bench_busy", PIECES)) - 1 for _ in range(RUNS))
    show("CPU time of a busy program with no markup", f"{more:+.2%}", "at most 2%", more <= 0.02)
    more = statistics.median(p99() / p99("--no-sample") - 1 for _ in range(RUNS))
    show("p99 of a 20 µs zone", f"{more:+.1%}", "at most 10%", more <= 0.1)
    more = statistics.median(start_ms("") - start_ms("0") for _ in range(3 * RUNS))
    show("starting and ending a program that streams to a file", f"{more:+.1f} ms")


def write_chrome_file() -> None:
    with open("calls.json", "w", encoding="utf-8") as file:
        file.write("[" + ",".join(
            f'{{"name":"f{i % 97}","ph":"X","pid":1,"tid":{i % 5},"ts":{i * 7919 % CALLS * 3},'
            f'"dur":2,"args":{{"n":{i}}}}}' for i in range(CALLS)) + "]")


def place(module: str, function: str) -> str:
    """The two tools may choose different aliases for a library's function."""
    return function if Path(module).name == "perfzone" else Path(module).name


def perf_shares() -> Counter[str]:
    counts: Counter[str] = Counter()
    for line in run("perf", "script", "-i", "perf.data", "-F", "ip,sym,dso").splitlines():
        if found := re.fullmatch(r"\s*\w+ (.*) \((.*)\)", line):
            counts[place(found[2], found[1])] += 1
    return counts


def own_shares() -> Counter[str]:
    frames: dict[int, list[tuple[str, str, int]]] = {}
    for stack, module, function, address in sql(
            "select id, module, function, address from stacks order by id, level"):
        frames.setdefault(int(stack), []).append((module, function, address))
    counts: Counter[str] = Counter()
    for stack, count in sql(
            "select stack_id, count(*) from samples s join threads t on t.id = s.thread_id join "
            "processes p on p.id = t.process_id where p.name = 'perfzone' and mode = 'user' and "
            "stack_id is not null group by 1"):
        # perf names the function that was called, and not what was inlined into it.
        inner = frames[int(stack)]
        module, function, _ = [frame for frame in inner if frame[2] == inner[0][2]][-1]
        counts[place(module, function)] += count
    return counts


def measure_real_program() -> None:
    print("A real program: `perfzone import`, with no frame pointers")
    write_chrome_file()
    command = (PERFZONE, "import", "calls.json", "-o")
    record("--sample", FAST_HZ, "--", "perf", "record", "-q", "-N", "-e", "task-clock:u", "-F",
           FAST_HZ - 2, "-o", "perf.data", "--", *command, "first.pz")
    ours, theirs = own_shares(), perf_shares()
    apart = max(abs(ours[name] / ours.total() - theirs[name] / theirs.total())
                for name in ours | theirs)
    show(f"the largest difference from perf's shares, of {len(theirs)}", f"{100 * apart:.1f}",
         "at most 3 points", apart <= 0.03)

    before = children_cpu()
    run(*command, "second.pz")
    alone = children_cpu() - before
    record("--", *command, "third.pz")
    count, weight, whole = sql(
        "select count(*), sum(weight_ns), sum(stack_id in (select id from stacks where function "
        "in ('main', 'start_thread', '_start'))) from samples")[0]
    show(f"stacks that reach main or a thread's start, of {count}", f"{whole / count:.1%}",
         "at least 99%", whole >= 0.99 * count)
    show("the samples' time, against the CPU time of a run alone", f"{weight / 1e9 / alone:.2f}")

    record("--sample", FAST_HZ, "--", *command, "fourth.pz")
    count = sql("select count(*) from samples")[0][0]
    sizes = {path.name: path.stat().st_size for path in Path("t.pz").iterdir()}
    each = (sum(sizes.values()) - sizes["catalog"]) / count
    show(f"bytes on disk for each of {count} samples", f"{each:.1f}", "under 10", each < 10)
    show("  with the names and stacks, which are stored once", f"{sum(sizes.values()) / count:.1f}")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="perfzone-bench-") as folder:
        os.chdir(folder)
        measure_costs()
        measure_real_program()


if __name__ == "__main__":
    main()
