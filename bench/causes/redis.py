#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""`why` on a real server: Debian's Redis, with one zone around a command.

usage: PZ_BUILD_DIR=build/release bench/causes/redis.py [FOLDER]

It fetches and builds Redis in FOLDER, unless that is there already. That takes minutes, so
`make bench` leaves it out.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from run import BUILD, Bench, names_root, tell

SOURCE = Path(__file__).resolve().parents[2]
FILL_SET = "for i = 1, 600000 do redis.call('sadd', 'big', 'member' .. i) end"

# For each: the server's options, the command that stalls (none for many SETs),
# and what the first finding must name.
STALLS: dict[str, tuple[list[str], list[str], str]] = {
    "KEYS": ([], ["keys", "*none*"], "keysCommand"),
    "DEL": ([], ["del", "big"], "delCommand"),
    "BGSAVE": ([], ["bgsave"], "fork.*bgsaveCommand"),
    "appendfsync always": (["--appendonly", "yes", "--appendfsync", "always"], [],
                           "aof in fdatasync.*flushAppendOnlyFile"),
}


def build(folder: Path) -> None:
    subprocess.run([SOURCE / "scripts" / "fetch-source", "redis", folder, "--skip-patches"],
                   check=True)
    server = folder / "src" / "server.c"
    text = server.read_text().replace(
        '#include "server.h"', '#include "server.h"\n#include <perfzone/perfzone.h>', 1)
    text = text.replace("c->cmd->proc(c);",
                        '{ PZ_ZONEF("command", "cmd=%s", c->cmd->fullname); c->cmd->proc(c); }')
    # Redis syncs its log after the command has returned, but before it replies.
    server.write_text(re.sub(r"(appendfsync=always\. \*/\n.*\n *)(flushAppendOnlyFile\(0\);)",
                             r'\1{ PZ_ZONE("command"); \2 }', text))
    library = (BUILD / "lib").resolve()
    subprocess.run(["make", "-s", "-C", folder / "src", "redis-server", "redis-cli",
                    "redis-benchmark", "MALLOC=libc", "OPTIMIZATION=-O1",
                    f"REDIS_CFLAGS=-I{SOURCE / 'include'}",
                    f"REDIS_LDFLAGS=-L{library} -Wl,--no-as-needed -lperfzone"], check=True)


def explain(bench: Bench, options: list[str], command: list[str]) -> list[dict[str, object]]:
    def ask(*words: str) -> str:
        return bench.run("bin/redis-cli", "-s", "socket", *words)

    with subprocess.Popen(
            ["bin/perfzone", "record", "-q", "-o", "t.pz", "--", "bin/redis-server", "--port", "0",
             "--unixsocket", "socket", "--save", "", "--enable-debug-command", "yes", *options],
            cwd=bench.folder, env=bench.environment, stdout=subprocess.DEVNULL,
            **bench.user) as server:
        while not (bench.folder / "socket").exists() and server.poll() is None:
            time.sleep(0.05)
        try:
            if not options:
                ask("debug", "populate", "1000000", "key", "400")
                ask("eval", FILL_SET, "0")
            ask("ping")  # marks where the loading ends
            bench.run("bin/redis-benchmark", "-s", "socket", "-q", "-t", "get", "-n", "10000")
            if command:
                ask(*command)
            else:
                bench.run("bin/redis-benchmark", "-s", "socket", "-q", "-t", "set", "-n", "10000")
        finally:
            ask("shutdown", "nosave")
    [[loaded]] = json.loads(bench.run(
        "bin/perfzone", "sql", "t.pz", "--json",
        "SELECT max(start_ns) FROM zones WHERE text = 'cmd=ping'"))["rows"]
    findings: list[dict[str, object]] = json.loads(
        bench.run("bin/perfzone", "why", "t.pz", "--from", f"{loaded}ns", "--json"))["findings"]
    return findings


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="perfzone-bench-") as scratch:
        source = Path(sys.argv[1] if len(sys.argv) > 1 else f"{scratch}/redis")
        if not source.exists():
            build(source)
        bench = Bench(Path(scratch))
        for name in ("server", "cli", "benchmark"):
            shutil.copy(source / "src" / f"redis-{name}", bench.folder / "bin")
        shutil.copy(BUILD / "lib" / "libperfzone.so.1", bench.folder / "lib")
        bench.environment["LD_LIBRARY_PATH"] = str(bench.folder / "lib")
        named = 0
        for name, (options, command, root) in STALLS.items():
            findings = explain(bench, options, command)
            named += names_root(findings, root)
            print(name, *(f"    {finding['summary']}" for finding in findings), sep="\n")
        tell("named first", named, len(STALLS), "all", named == len(STALLS))


if __name__ == "__main__":
    main()
