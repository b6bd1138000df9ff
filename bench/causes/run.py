#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""How often `why` names a planted cause first, with one zone, default options and no privilege.

Each program runs once with its stalls and once with none. Names of causes as arguments choose
those, and print their findings. --quick leaves out the runs with no stalls.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

BUILD = Path(os.environ["PZ_BUILD_DIR"])
NAMED_SHARE, FALSE_SHARE = 0.9, 0.05
NOBODY = 65534
PEER_DELAY_SECONDS = 0.03

Finding = dict[str, Any]


def serve_slowly(listener: socket.socket) -> None:
    """A peer that is not recorded, as one on another machine would be."""
    while True:
        with listener.accept()[0] as client:
            while request := client.recv(1):
                time.sleep(PEER_DELAY_SECONDS)
                client.send(request)


def has_ipv6() -> bool:
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


class Bench:
    """Runs copies of the programs in a folder that an ordinary user can reach."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "bin").mkdir()
        for name in ("perfzone", "planted_causes"):
            shutil.copy(BUILD / "bin" / name, folder / "bin")
        shutil.copytree(BUILD / "lib" / "perfzone", folder / "lib" / "perfzone")
        self.user: dict[str, Any] = {}
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
            self.user = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        listener = socket.create_server(("127.0.0.1", 0))
        threading.Thread(target=serve_slowly, args=(listener,), daemon=True).start()
        self.environment = {**os.environ, "HOME": str(folder), "TMPDIR": str(folder),
                            "PLANTED_PEER_PORT": str(listener.getsockname()[1])}

    def run(self, *words: str) -> str:
        return str(subprocess.run(words, cwd=self.folder, env=self.environment, check=True,
                                  text=True, stdout=subprocess.PIPE, **self.user).stdout)

    def causes(self) -> dict[str, str]:
        """For each, a regular expression for its root."""
        lines = self.run("bin/planted_causes", "--list").splitlines()
        return {name: root for name, root in map(str.split, lines) if name != "ipv6" or has_ipv6()}

    def explain(self, cause: str, *options: str) -> Any:
        self.run("bin/perfzone", "record", "-q", "-o", "t.pz", "--", "bin/planted_causes", cause,
                 *options)
        return json.loads(self.run("bin/perfzone", "why", "t.pz", "--json"))


def names_root(findings: list[Finding], root: str) -> bool:
    return bool(findings) and findings[0]["kind"] in ("function", "wait", "chain") and bool(
        re.search(root, findings[0]["summary"]))


def blames_bystander(findings: list[Finding]) -> bool:
    return any("bystander" in finding["name"] + finding["summary"] for finding in findings)


def tell(what: str, count: int, runs: int, target: str, met: bool) -> None:
    print(f"  {what}: {count} of {runs}; target {target}: {'met' if met else 'MISSED'}")


def measure(bench: Bench, chosen: list[str], runs_clean: bool) -> None:
    causes = {name: root for name, root in bench.causes().items() if name in chosen or not chosen}
    named = blamed = false = 0
    for name, root in causes.items():
        findings = bench.explain(name)["findings"]
        clean = bench.explain(name, "--clean")["findings"] if runs_clean else []
        is_named, blames = names_root(findings, root), blames_bystander(findings + clean)
        named, blamed, false = named + is_named, blamed + blames, false + bool(clean)
        first = f"{findings[0]['kind']} {findings[0]['name']}" if findings else "nothing"
        print(f"  {name:20}{'named' if is_named else 'MISSED':8}{first}", flush=True)
        for finding in findings if chosen or blames or not is_named else []:
            print(f"      {finding['summary']}")
        for finding in clean:
            print(f"      with nothing planted: {finding['summary']}")
    runs = len(causes)
    tell("named first", named, runs, f"{NAMED_SHARE:.0%}", named >= runs * NAMED_SHARE)
    tell("a bystander blamed", blamed, runs, "none", blamed == 0)
    if runs_clean:
        tell("a finding with nothing planted", false, runs, f"at most {FALSE_SHARE:.0%}",
             false <= runs * FALSE_SHARE)


def main() -> None:
    print("planted causes")
    with tempfile.TemporaryDirectory(prefix="perfzone-bench-") as folder:
        measure(Bench(Path(folder)), [word for word in sys.argv[1:] if not word.startswith("-")],
                "--quick" not in sys.argv)


if __name__ == "__main__":
    main()
