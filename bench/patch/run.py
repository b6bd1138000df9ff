#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""What `record --function` and `record --pid` cost a program, and whether they are right.

usage: run.py [cost | counts | stops | redis]...
"""

import collections
import contextlib
import json
import os
import platform
import random
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

BIN = Path(os.environ["PZ_BUILD_DIR"]).resolve() / "bin"
PERFZONE = BIN / "perfzone"
RUNS = 3
ATTACHMENTS = 10
REDIS_ROUNDS = 200
SQL = """
CREATE TABLE t(a INTEGER PRIMARY KEY, b TEXT, c REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
INSERT INTO t SELECT i, printf('%x', i * 7919 % 1000), i / 3.0 FROM n;
CREATE INDEX by_b ON t(b);
UPDATE t SET c = -c WHERE b LIKE '1%';
SELECT b, count(*), sum(c), json_group_array(a) FROM t GROUP BY b ORDER BY 3 LIMIT 20;
SELECT a, rank() OVER (ORDER BY b) FROM t JOIN (SELECT max(b) AS b FROM t) USING (b);
SELECT no_such_column FROM t;
"""


class Unavailable(Exception):
    """A tool is missing."""


def need(*tools: str) -> None:
    for tool in tools:
        if not shutil.which(tool):
            raise Unavailable(f"there is no {tool}")


def run(*command: object, check: bool = True, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          check=check, timeout=600, **options)


@contextlib.contextmanager
def running(*command: object, **options: Any) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen([str(word) for word in command], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def zone_counts(trace: object) -> dict[str, int]:
    return dict(json.loads(run(PERFZONE, "sql", trace, "SELECT name, count FROM zone_stats",
                               "--json").stdout)["rows"])


def costs(*tool: object) -> dict[str, tuple[float, float]]:
    """Nanoseconds for each call, and their ratio to the floor."""
    runs = collections.defaultdict(list)
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as folder:
            lines = run(*tool, BIN / "bench_patched_calls", cwd=folder).stdout.splitlines()
        for name, ns, floor in map(str.split, lines):
            runs[name].append((float(ns) / float(floor), float(ns)))
    return {name: sorted(pairs)[RUNS // 2][::-1] for name, pairs in runs.items()}


def cost() -> None:
    """The buffer is large, so that the program does not wait for the collector."""
    ours = costs(PERFZONE, "record", "--buffer", "256M", "--function", "patched_*", "--")
    theirs = costs("uftrace", "record", "--no-libcall", "--no-event", "-P", "^patched_", "-a") \
        if shutil.which("uftrace") else {}
    print("What a patch adds to a call, and as a multiple of the floor (two timestamps)")
    print(f"  {'':<28}{'perfzone':>17}  {'target':<10}{'uftrace -P':>17}")
    for name, title, target in (("empty", "no values", 2),
                                ("integers", "two integers and a result", 2),
                                ("real", "a double and a result", 2), ("string", "a string", None)):
        # uftrace passes over some short functions without a word.
        cells = ["{:7.1f} ns {:6.2f}".format(*each[name]) if each and each[name][1] > 0.5
                 else "not patched"
                 for each in (ours, theirs)]
        goal = f"{target} {verdict(ours[name][1] <= target)}" if target else ""
        print(f"  {title:<28}{cells[0]}  {goal:<10}{cells[1]}")


def callgrind_counts(path: str) -> collections.Counter[str]:
    calls: collections.Counter[str] = collections.Counter()
    callee = ""
    for line in Path(path).read_text().splitlines():
        if line.startswith("cfn="):
            callee = line[4:].split("'")[0]
        elif line.startswith("calls="):
            calls[callee] += int(line[6:].split()[0])
    return calls


def counts() -> None:
    need("sqlite3", "valgrind", "nm", "ldd")
    program = ["sqlite3", "-init", "/dev/null", ":memory:"]
    library = re.findall(r"/\S*libsqlite3\S*", run("ldd", shutil.which("sqlite3")).stdout)[0]
    names = {line.split()[2] for line in run("nm", "-D", library).stdout.splitlines()
             if " T " in line}
    plain = run(*program, input=SQL, check=False)
    patched = run(PERFZONE, "record", "-q", "--function", "libsqlite3.so:*", "--", *program,
                  input=SQL, check=False)
    run("valgrind", "--tool=callgrind", "--compress-strings=no", "--callgrind-out-file=calls",
        *program, input=SQL, check=False)
    ours, theirs = zone_counts("perfzone.pz"), callgrind_counts("calls")
    wrong = {name: (ours.get(name, 0), theirs[name]) for name in names
             if ours.get(name, 0) != theirs[name]}
    is_same = (plain.stdout, plain.returncode) == (patched.stdout, patched.returncode)
    print(f"sqlite3 with all {len(names)} named functions of its library patched: "
          f"{sum(ours.values()):,} calls of {len(ours)}")
    print(f"  counts that differ from callgrind's: {wrong or 0}  {verdict(not wrong)}")
    print(f"  output and exit status are unchanged: {verdict(is_same)}")
    print("".join(f"  {line}\n" for line in patched.stderr.splitlines() if "perfzone" in line),
          end="")


def slowest_answer_ms(service: subprocess.Popen[str], goes_on: Callable[[], bool]) -> float:
    assert service.stdin and service.stdout
    slowest = 0.0
    while goes_on():
        start = time.perf_counter()
        print("x", file=service.stdin, flush=True)
        answer = service.stdout.readline()
        assert answer == "1\n", answer
        slowest = max(slowest, time.perf_counter() - start)
        time.sleep(0.0002)
    return slowest * 1000


def stops() -> None:
    functions = ["handle", "check_shapes", "add_one", "shape_endbr", "shape_tiny", "shape_relative",
                 "shape_branch", "shape_call", "shape_tail", "shape_loop_at_2"]
    held, answers, usual = [], [], []
    for _ in range(ATTACHMENTS):
        with running(BIN / "patch_service", 48, 1, stdin=subprocess.PIPE,
                     stdout=subprocess.PIPE) as service:
            assert service.stdout and service.stdout.readline() == "ready\n"
            end = time.monotonic() + 0.3
            usual.append(slowest_answer_ms(service, lambda: time.monotonic() < end))
            with running(PERFZONE, "record", "--pid", service.pid, "--for", "100ms",
                         *(f"--function={name}" for name in functions),
                         stderr=subprocess.PIPE) as record:
                answers.append(slowest_answer_ms(service, lambda: record.poll() is None))
                number, unit = re.findall(r"at most (\S+) (\S+)", record.communicate()[1])[0]
            held.append(float(number) * {"s": 1000, "ms": 1}.get(unit, 0.001))
    print("The longest stop in attaching and leaving, with 10 functions and 50 threads "
          f"({ATTACHMENTS} processes)")
    for title, figures in (("as `record` times it", held),
                           ("the slowest answer meanwhile", answers),
                           ("the same with no `record`", usual)):
        goal = f"  under 10 {verdict(max(held) < 10)}" if figures is held else ""
        print(f"  {title:<30} median {statistics.median(figures):5.2f} ms, "
              f"worst {max(figures):5.2f} ms{goal}")


def count_up(stop: threading.Event, tally: collections.Counter[str]) -> None:
    """Each answer must be one more than the last."""
    with socket.socket(socket.AF_UNIX) as link:
        link.connect("redis.sock")
        answers = link.makefile("rb")
        while not stop.wait(0.001):
            tally["requests"] += 1
            try:
                link.sendall(b"INCR checked\r\n")
                tally["failed"] += answers.readline() != b":%d\r\n" % tally["requests"]
            except OSError:
                tally["failed"] += 1


def redis() -> None:
    need("redis-server", "redis-benchmark")
    moments = random.Random(1)
    tally: collections.Counter[str] = collections.Counter()
    stop = threading.Event()
    with running("redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", "",
                 stdout=subprocess.DEVNULL) as server:
        while not Path("redis.sock").exists() and server.poll() is None:
            time.sleep(0.05)
        client = threading.Thread(target=count_up, args=(stop, tally))
        client.start()
        with running("redis-benchmark", "-s", "redis.sock", "-l", "-q", "-c", 8, "-t",
                     "set,get,sadd,hset",
                     stdout=subprocess.DEVNULL) as load:
            seconds = 0.0
            for turn in range(REDIS_ROUNDS):
                command = [PERFZONE, "record", "--pid", server.pid, "--for", "30ms", "-o",
                           "round.pz",
                           "-f", "call", "-f", "dict*", "-f", "sds*", "-f", "zmalloc", "-f", "read"]
                start = time.monotonic()
                if turn % 3 == 2:
                    with running(*command, stderr=subprocess.DEVNULL):
                        time.sleep(moments.uniform(0, seconds))
                    tally["killed"] += 1
                else:
                    done = run(*command, check=False)
                    seconds = time.monotonic() - start
                    if done.returncode != 0:
                        print(f"  round {turn}: {done.stderr.strip()}")
                    tally["recorded"] += done.returncode == 0 and "call" in zone_counts("round.pz")
                shutil.rmtree("round.pz", ignore_errors=True)
            tally["failed"] += load.poll() is not None
        stop.set()
        client.join()
        is_alive = server.poll() is None
    rounds = tally["recorded"] + tally["killed"]
    is_met = is_alive and not tally["failed"] and rounds == REDIS_ROUNDS
    print(f"Redis under load: {tally['recorded']} rounds recorded calls, "
          f"and {tally['killed']} ended with kill -9")
    print(f"  it {'runs' if is_alive else 'CRASHED'}; {tally['failed']} of {tally['requests']:,} "
          f"checked requests failed  {verdict(is_met)}")


def main() -> None:
    if platform.machine() != "x86_64":
        print("Not measured: only x86-64 code is patched")
        return
    for part in cost, counts, stops, redis:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            try:
                if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                    part()
            except Unavailable as reason:
                print(f"Not measured ({part.__name__}): {reason}")


if __name__ == "__main__":
    main()
