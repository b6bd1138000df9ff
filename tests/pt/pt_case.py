# SPDX-License-Identifier: MIT
"""What the Intel PT tests share: the maze's addresses, and ways to read what was decoded."""

import functools
import re
import subprocess

import harness
import perf_data

MAZE = harness.program("pt_maze")
MAZE_BASE = 0x400000


@functools.cache
def labels():
    lines = subprocess.check_output(["nm", MAZE], text=True).splitlines()
    return {name: int(address, 16) for address, _, name in map(str.split, lines)}


def encode(script):
    """@name in the script is that label of the maze."""
    return perf_data.encode(re.sub(r"@(\w+)", lambda found: hex(labels()[found[1]]), script))


def maze_recording(**options):
    made = perf_data.Recording(**options)
    made.name(7, "maze", by_exec=True)
    made.map(7, MAZE_BASE, 0x2000, MAZE)
    return made


@harness.needs_intel_pt
class Case(harness.Case):
    def perfzone(self, *words, **options):
        options["env"] = {"PERF_BUILDID_DIR": self.dir / "cache", **options.get("env", {})}
        return super().perfzone(*words, **options)

    def save(self, data, name="perf.data"):
        (self.dir / name).write_bytes(data)
        return name

    def script(self, script, name="perf.data", **options):
        made = maze_recording(**options)
        made.packets(encode(script))
        return self.save(made.as_file(), name)

    def addresses(self, file, *words):
        return self.perfzone("pt", "insns", file, "--addresses", *words).stdout.split()

    def perf_script(self, file, *words):
        self.need_tool("perf")
        return self.run_command("perf", "script", "-i", file, *words,
                                env={"HOME": self.dir, "DEBUGINFOD_URLS": ""}).stdout

    def assert_same_addresses(self, ours, theirs):
        """assertEqual would take minutes to describe two long lists."""
        self.assertGreater(len(ours), 0)
        for at, (one, other) in enumerate(zip(ours, theirs)):
            self.assertEqual(one, other, f"instruction {at}, after {ours[max(at - 5, 0):at]}")
        self.assertEqual(len(ours), len(theirs))

    def assert_perf_agrees(self, file):
        ours = self.addresses(file)
        theirs = self.perf_script(file, "--itrace=i1ie", "-F", "ip")
        self.assert_same_addresses(ours, theirs.split())
        return ours

    def query(self, trace, sql):
        answer = self.perfzone_json("sql", trace, sql)
        return [dict(zip(answer["columns"], row)) for row in answer["rows"]]

    def calls(self, file, *words):
        """Imports the file, and gives its zones in the order in which they began."""
        self.notices = self.perfzone("import", file, "-o", "calls.pz", *words).stderr
        return self.query("calls.pz", """
            SELECT z.name, depth, complete, duration_ns, tid,
              (SELECT value FROM args WHERE zone_id = z.id AND name = 'note') AS note,
              (SELECT value FROM zone_counters WHERE zone_id = z.id AND name = 'instructions')
                AS instructions,
              (SELECT value FROM zone_counters WHERE zone_id = z.id AND name = 'cycles') AS cycles
            FROM zones z JOIN threads t ON t.id = thread_id ORDER BY z.id""")


def outline(calls):
    """A dot for each level of depth, the name, ? if it is incomplete, and its note."""
    return ["." * call["depth"] + call["name"] + "?" * (not call["complete"])
            + (f" ({call['note']})" if call["note"] else "") for call in calls]
