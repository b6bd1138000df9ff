# SPDX-License-Identifier: MIT
"""What the tests of --function and --pid share."""

import os
import platform
import shutil
import subprocess
import unittest
from pathlib import Path

import harness

NOBODY = 65534


@unittest.skipIf(harness.SANITIZE, "a sanitized agent cannot go into an ordinary program")
@unittest.skipIf(platform.machine() != "x86_64", "only x86-64 code is patched")
class Case(harness.Case):
    def rows(self, query, trace="perfzone.pz"):
        return [tuple(row) for row in self.perfzone_json("sql", trace, query)["rows"]]

    def counts(self, where="1"):
        return dict(self.rows(f"SELECT name, count(*) FROM zones WHERE {where} GROUP BY name"))

    def ordinary_user(self, *programs):
        """Gives the options that run as a user who is not root, and the folder of the programs."""
        if os.geteuid() != 0:
            return {}, harness.BUILD / "bin"
        (self.dir / "bin").mkdir()
        for name in "perfzone", *programs:
            shutil.copy(harness.program(name), self.dir / "bin")
        shutil.copytree(harness.BUILD / "lib" / "perfzone", self.dir / "lib" / "perfzone")
        os.chown(self.dir, NOBODY, NOBODY)
        return {"user": NOBODY, "group": NOBODY, "extra_groups": []}, self.dir / "bin"

    def serve(self, *command, **options):
        """Starts a program that answers lines."""
        process = self.start_command(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                     bufsize=1, **options)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process

    def ask(self, process, line):
        process.stdin.write(line + "\n")
        return process.stdout.readline().strip()


def changed_code(pid):
    """The addresses at which the process's code differs from its files."""
    changed = []
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, rights, offset, _, _, *path = line.split(maxsplit=5)
            if "x" not in rights or not path or not path[0].startswith("/"):
                continue
            start, end = (int(number, 16) for number in span.split("-"))
            with open(path[0], "rb") as file:
                stored = os.pread(file.fileno(), end - start, int(offset, 16))
            now = os.pread(memory.fileno(), len(stored), start)
            if now != stored:
                changed += [start + i for i, (a, b) in enumerate(zip(now, stored)) if a != b]
    return changed
