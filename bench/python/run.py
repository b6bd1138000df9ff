#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Python: the cost of a zone and of making every function one, and shares against py-spy's.

Costs are of the program's own thread, and the least of several runs. Python and the peers come
from conda-forge.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PERFZONE = Path(os.environ["PZ_BUILD_DIR"]).resolve() / "bin" / "perfzone"
PYTHON, WORKLOAD = "venv/bin/python", HERE / "workload.py"
RUNS, SECONDS = (2, 15) if "--quick" in sys.argv else (5, 40)


def run(*command: object, **environment: str) -> str:
    return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True,
                          check=True, env={**os.environ, **environment}).stdout


def record(*command: object) -> str:
    shutil.rmtree("t.pz", ignore_errors=True)
    return run(PERFZONE, "record", "-q", "-o", "t.pz", "--", *command)


def sql(query: str) -> list[list[Any]]:
    rows: list[list[Any]] = json.loads(run(PERFZONE, "sql", "t.pz", query, "--json"))["rows"]
    return rows


def show(what: str, figure: str, target: str = "", met: bool = True) -> None:
    print(f"  {what:<58}{figure:>10}  {target}{'' if met else '  MISSED'}")


def install() -> Path:
    tools = Path(run(ROOT / "scripts/conda-env", "python=3.11", "pip", "setuptools", "viztracer",
                     "py-spy").strip(), "bin")
    run(tools / "python", "-m", "venv", "--system-site-packages", "--without-pip", "venv")
    run(PYTHON, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation",
        ROOT / "bindings/python")
    return tools


def measure_zone() -> None:
    print("A zone with one argument")
    made, kept, zone = map(float, record(PYTHON, WORKLOAD, "zones").split())
    assert sql("select count(*) from gaps") == [[0]]
    show("`with Empty():`, on a Python class", f"{made:.0f} ns")
    show("`with empty:`, on an instance made beforehand", f"{kept:.0f} ns")
    show('`with perfzone.zone("z", id=i):`, while recording', f"{zone:.0f} ns")
    show("  against the first", f"{zone / made:.2f} x", "at most 1.5 x", zone <= 1.5 * made)
    show("  against the second", f"{zone / kept:.2f} x", "at most 1.5 x", zone <= 1.5 * kept)


def measure_calls() -> None:
    print("Every function a zone: more time for each call")
    tools: dict[str, list[str]] = {
        "alone": [], "cProfile": ["-m", "cProfile", "-o", "t.prof"],
        "VizTracer": ["-m", "viztracer", "--quiet", "--tracer_entries", "100000", "--"]}
    costs: dict[str, list[float]] = {name: [] for name in (*tools, "perfzone")}
    for _ in range(RUNS):
        for name, words in tools.items():
            costs[name].append(float(run(PYTHON, *words, WORKLOAD, "calls").split()[0]))
        ns, calls = record(PYTHON, "-m", "perfzone", WORKLOAD, "calls").split()
        assert sql("select count from zone_stats where name = 'fib'") == [[int(calls)]]
        costs["perfzone"].append(float(ns))
    viztracer, cprofile, ours = (min(costs[name]) - min(costs["alone"])
                                 for name in ("VizTracer", "cProfile", "perfzone"))
    show("VizTracer", f"{viztracer:.0f} ns")
    show("cProfile", f"{cprofile:.0f} ns")
    show("perfzone", f"{ours:.0f} ns", "less than both", ours < min(viztracer, cprofile))


def largest_difference(a: Counter[str], b: Counter[str]) -> float:
    return 100 * max(abs(a[name] / a.total() - b[name] / b.total()) for name in a | b)


def measure_shares(py_spy: Path) -> None:
    print("Shares of time by innermost Python function, both tools sampling one run")
    record(py_spy, "record", "--nonblocking", "--rate", 251, "--format", "raw", "--output",
           "spy.txt", "--", PYTHON, WORKLOAD, "mix", SECONDS)
    theirs: Counter[str] = Counter()
    for line in Path("spy.txt").read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        if "mix (" in stack:
            theirs[stack.split(";")[-1].split(" (")[0]] += int(count)
    ours: Counter[str] = Counter()
    for function, _, count in sql(
            "select function, min(level), n from stacks join (select stack_id, count(*) as n from "
            "samples group by 1) on stack_id = id where module = '[python]' and file != '' and id "
            "in (select id from stacks where function = 'mix') group by id"):
        ours[function.rpartition(".")[2]] += int(count)
    apart = largest_difference(ours, theirs)
    show(f"the largest difference from py-spy, of {len(theirs)} functions", f"{apart:.1f}",
         "at most 3 points", apart <= 3)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="perfzone-bench-") as folder:
        os.chdir(folder)
        tools = install()
        measure_zone()
        measure_calls()
        measure_shares(tools / "py-spy")


if __name__ == "__main__":
    main()
