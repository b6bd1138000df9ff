#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Questions about a fleet on one server and on two shards, and what summaries cost.

Name parts (server, listing, cluster, shipping) to run only those. --quick has a tenth of the hosts.
"""

import contextlib
import importlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Iterator

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests" / "support"))
clusters = importlib.import_module("clusters")
fleets = importlib.import_module("fleets")
servers = importlib.import_module("servers")

BIN = Path(os.environ["PZ_BUILD_DIR"]) / "bin"
QUICK = "--quick" in sys.argv
HOSTS = 100 if QUICK else 1000
HOUR = 3600
START = 1_740_787_200 + 23 * HOUR
CALLS_A_MINUTE = 100
REPEATS = 5
SHIPPING_SECONDS = 10 if QUICK else 60


def row(what: str, value: float, unit: str, under: float | None = None) -> None:
    verdict = "" if under is None else f"under {under:g}: {'met' if value < under else 'MISSED'}"
    print(f"  {what:<58}{value:10.1f} {unit:<4}{verdict}", flush=True)


def check(what: str, holds: bool) -> None:
    print(f"  {what:<73}{'met' if holds else 'MISSED'}", flush=True)


def milliseconds(ask: Callable[[], object]) -> float:
    began = time.perf_counter()
    ask()
    return 1000 * (time.perf_counter() - began)


def median_ms(ask: Callable[[], object]) -> float:
    return statistics.median(milliseconds(ask) for _ in range(REPEATS))


def wait_for(url: str, member: str) -> Any:
    now = time.time_ns()
    while int((state := clusters.api(url, "fleet/state"))[member] or 0) < now:
        time.sleep(0.2)
    return state


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def figures(report: Any) -> dict[str, list[int]]:
    return {
        json.dumps(zone["by"]): [
            zone[name] for name in ("count", "total_ns", "p50_ns", "p99_ns", "max_ns")
        ]
        for zone in report["zones"]
    }


def from_traces(folder: Path, *words: str) -> dict[str, list[int]]:
    traces = sorted(folder.glob("**/*.pz"))
    done = subprocess.run(
        [BIN / "perfzone", "report", *traces, "-zrequest", "--by=build", "--json", *words],
        check=True,
        capture_output=True,
    )
    return figures(json.loads(done.stdout))


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[tuple[str, int]]:
    server = servers.serve(folder)
    try:
        yield f"http://127.0.0.1:{server.http_port}", server.process.pid
    finally:
        server.stop()


@contextlib.contextmanager
def running(cluster: Any) -> Iterator[None]:
    try:
        cluster.start()
        yield
    finally:
        cluster.stop()


def server(folder: Path) -> None:
    print(f"One server, {HOSTS:,} sessions of an hour")
    fleets.make(folder / "traces", 0, HOSTS, START, HOUR, CALLS_A_MINUTE)
    with serving(folder) as (url, pid):
        state = wait_for(url, "summarized_until")
        chance = random.Random(1)
        times, cpu = [], cpu_seconds(pid)
        for _ in range(30):
            since, until = sorted(chance.sample(range(START, START + HOUR), 2))
            times.append(
                milliseconds(
                    lambda: clusters.api(
                        url,
                        "fleet/report",
                        name="request",
                        by="build",
                        since=f"@{since}",
                        until=f"@{until}",
                    )
                )
            )
        row("a zone's p99 by build, 30 random ranges: median", statistics.median(times), "ms", 200)
        row("the slowest of them", max(times), "ms", 200)
        row("the server's CPU for each", 1000 * (cpu_seconds(pid) - cpu) / len(times), "ms")
        row(
            "the same for cmd=get in region=eu, all the time",
            median_ms(
                lambda: clusters.api(
                    url, "fleet/report", name="request", by="build", where=["cmd=get", "region=eu"]
                )
            ),
            "ms",
            200,
        )
        row(
            "the chart, in 60 steps",
            median_ms(
                lambda: clusters.api(url, "fleet/chart", name="request", by="build", steps=60)
            ),
            "ms",
        )
        row("why", median_ms(lambda: clusters.api(url, "fleet/why", name="request")), "ms")
        row(
            "floor: the p99 from the traces themselves",
            milliseconds(lambda: from_traces(folder, f"--since=@{START + 420}")),
            "ms",
        )
        check(
            "equal to that answer",
            from_traces(folder, f"--since=@{START + 420}")
            == figures(
                clusters.api(
                    url, "fleet/report", name="request", by="build", since=f"@{START + 420}"
                )
            ),
        )
    minutes = HOSTS * 60 * 7 / 8  # one host in four runs for half the time
    row("summarizing, for a process and minute", state["summarizing_cpu_ns"] / minutes / 1000, "us")
    row(
        "summaries on disk, for a process and minute",
        (folder / "traces/summaries.db").stat().st_size / minutes,
        "B",
    )


def listing(folder: Path) -> None:
    print(f"The list of {10 * HOSTS:,} sessions")
    fleets.make(folder / "traces", 0, 10 * HOSTS, START, 120, 6)
    with serving(folder) as (url, pid):
        row(
            "the first time after a start",
            milliseconds(lambda: clusters.api(url, "sessions", limit=200)),
            "ms",
        )
        wait_for(url, "summarized_until")
        cpu = cpu_seconds(pid)
        row("the newest 200", median_ms(lambda: clusters.api(url, "sessions", limit=200)), "ms")
        row("the server's CPU for that", 1000 * (cpu_seconds(pid) - cpu) / REPEATS, "ms")
        row(
            "chosen by label and grouped by another",
            median_ms(
                lambda: clusters.api(url, "sessions", limit=200, where="region=eu", by="build")
            ),
            "ms",
        )
        row(
            "floor: looking at each trace's folder",
            median_ms(lambda: [entry.stat() for entry in os.scandir(folder / "traces")]),
            "ms",
        )


def cluster(folder: Path) -> None:
    print(f"Two shards, {HOSTS:,} hosts, a day of summaries")
    fleet = clusters.new(folder)
    for number, node in enumerate(fleet.collectors):
        fleets.make(
            node.folder / "traces", number * HOSTS // 2, HOSTS // 2, START, HOUR, CALLS_A_MINUTE
        )
    with running(fleet):
        for node in fleet.collectors:
            wait_for(node.url, "shipped_until")
        # The collectors have shipped the last hour. The other 23 are copies of it.
        for shard in fleet.shards:
            columns = [
                line.split("\t")[0]
                for line in clusters.sql(shard.url, "DESCRIBE summaries_local").splitlines()
            ]
            for hours in range(1, 24):
                clusters.sql(
                    shard.url,
                    f"INSERT INTO summaries_local SELECT minute - {hours * HOUR}, "
                    f"{', '.join(columns[1:])} FROM summaries_local "
                    f"WHERE minute >= toDateTime({START})",
                )
        while any(
            clusters.sql(shard.url, "SELECT count() FROM system.merges") != "0\n"
            for shard in fleet.shards
        ):
            time.sleep(1)
        stored = [
            clusters.sql(
                shard.url,
                "SELECT sum(rows), sum(bytes) FROM system.parts "
                "WHERE active AND table = 'summaries_local'",
            ).split()
            for shard in fleet.shards
        ]
        rows, size = (sum(int(each[i]) for each in stored) for i in (0, 1))
        row("summaries", rows / 1e6, "M")
        row("on disk, each", size / rows, "B")

        def ask(**more: object) -> Any:
            return clusters.api(
                fleet.collectors[0].url,
                "fleet/report",
                name="request",
                by="build",
                since=f"@{START}",
                until=f"@{START + HOUR}",
                **more,
            )

        pids = [node.process.pid for node in fleet.shards + fleet.collectors]
        cpu = sum(map(cpu_seconds, pids))
        row("a zone's p99 by build over an hour", median_ms(ask), "ms", 1000)
        row("all servers' CPU for that", 1000 * (sum(map(cpu_seconds, pids)) - cpu) / REPEATS, "ms")
        row(
            "the same for cmd=get in region=eu",
            median_ms(lambda: ask(where=["cmd=get", "region=eu"])),
            "ms",
            1000,
        )
        check(
            "both equal to the answers from the traces themselves",
            figures(ask()) == from_traces(folder)
            and figures(ask(where=["cmd=get", "region=eu"]))
            == from_traces(folder, "--where=cmd=get", "--where=region=eu"),
        )


def shipping(folder: Path) -> None:
    fleet = clusters.new(folder)
    node, sizes = fleet.collectors[0], []
    with running(fleet):
        for rate in 1000, 10_000, 50_000:
            print(f"A collector with 4 programs of {10 * rate:,} zones a second each")
            before, cpu_before = wait_for(node.url, "shipped_until"), cpu_seconds(node.process.pid)
            workers = [
                subprocess.Popen(
                    [BIN / "fleet_worker", str(rate)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    env={"PERFZONE_OUTPUT": fleet.outputs[0], "PERFZONE_OVERFLOW": "wait"},
                )
                for _ in range(4)
            ]
            time.sleep(SHIPPING_SECONDS)
            for worker in workers:
                worker.communicate()
            after, cpu = (
                wait_for(node.url, "shipped_until"),
                cpu_seconds(node.process.pid) - cpu_before,
            )
            grown = {
                name: after[name] - before[name]
                for name in ("shipping_cpu_ns", "summarizing_cpu_ns", "shipped_bytes")
            }
            row("the collector's CPU, of one core", 100 * cpu / SHIPPING_SECONDS, "%")
            row("of that, shipping", grown["shipping_cpu_ns"] / cpu / 1e7, "%", 5)
            row(
                "of that, summarizing, which every server does",
                grown["summarizing_cpu_ns"] / cpu / 1e7,
                "%",
            )
            sizes.append(grown["shipped_bytes"] / SHIPPING_SECONDS / 4)
            row("shipped for a program, each second", sizes[-1], "B")
    row("bytes at 50 times the rate of calls", sizes[-1] / sizes[0], "x", 1.5)


def main() -> None:
    parts = {part.__name__: part for part in (server, listing, cluster, shipping)}
    for name in [word for word in sys.argv[1:] if word in parts] or parts:
        if name in ("cluster", "shipping") and not clusters.script.find_clickhouse():
            print(f"{name}: skipped, as clickhouse-server is not installed")
            continue
        with tempfile.TemporaryDirectory(prefix="perfzone-bench-") as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
