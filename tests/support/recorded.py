# SPDX-License-Identifier: MIT
"""For tests of the runtime and of `record`: record a scenario, and ask what the trace holds."""

import csv
import io
import subprocess
import unittest

import harness

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def scenario(area, *words):
    return [harness.program(f"runtime_{area}"), *words]


def unless_sanitized(sanitizer, reason):
    return unittest.skipIf(sanitizer in harness.SANITIZE, f"{sanitizer} sanitizer: {reason}")


FORKS = unless_sanitized("thread", "a forked child of a threaded program cannot start threads")
builds_programs = unittest.skipIf(harness.SANITIZE, "these programs are built with no sanitizer")


class Case(harness.Case):
    trace = "out.pz"

    def record(self, command, *options, **more):
        self.trace = "out.pz"
        return self.perfzone("record", "-o", self.trace, *options, "--", *command, **more)

    def compile(self, command, sources, output="app"):
        """Builds `sources`, given as text, with the shared library. Gives the command to run."""
        self.need_tool(command[0])
        for name, text in sources.items():
            (self.dir / name).write_text(text)
        libraries = harness.BUILD / "lib"
        self.run_command(*command, f"-I{harness.SOURCE}/include", *sources, "-o", output,
                         f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lperfzone", "-pthread")
        return [f"./{output}"]

    def start_record(self, command, *options, **more):
        return self.start_command(harness.PERFZONE, "record", "-o", self.trace, *options, "--",
                                  *command, **{**PIPES, "stderr": subprocess.PIPE, **more})

    def stream(self, command, env=None, **more):
        """Records to a file, with no collector."""
        self.trace = "out.pzs"
        return self.run_command(*command, env={"PERFZONE_OUTPUT": self.trace, **(env or {})},
                                **more)

    def report(self):
        """Complete calls by name, and how many events were lost."""
        report = self.perfzone_json("report", self.trace)
        return ({row["name"]: row["count"] for row in report["zones"] if row["count"]},
                report["lost_events"])

    def counts(self):
        counts, lost = self.report()
        self.assertEqual(lost, 0)
        return counts

    def sql(self, query):
        """Rows as tuples, with whole numbers as numbers."""
        text = self.perfzone("sql", self.trace, query, "--csv").stdout
        return [tuple(int(cell) if cell.lstrip("-").isdigit() else cell for cell in row)
                for row in list(csv.reader(io.StringIO(text)))[1:]]

    def assert_includes(self, counts, **expected):
        self.assertEqual({name: counts.get(name, 0) for name in expected}, expected)

    def tell(self, process):
        process.stdin.write("\n")
        process.stdin.flush()
