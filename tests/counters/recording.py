# SPDX-License-Identifier: MIT
"""What the tests of recorded counters and thread state share."""

import csv

import harness


class Case(harness.Case):
    def need_perf(self):
        faults = self.perfzone_json("pmu", "list", "page-faults")["events"][0]
        if not faults["countable"]:
            self.skipTest(faults["reason"])

    def record(self, scene, *options, launcher=(), **more):
        """Records a scene of counted_zones into t.pz."""
        return self.perfzone("record", "-o", "t.pz", *options, "--", *launcher,
                             harness.program("counted_zones"), scene, **more)

    def rows(self, query, trace="t.pz"):
        """A query's rows, with whole numbers as such and NULL as None."""
        lines = self.perfzone("sql", trace, query, "--csv").stdout.splitlines()[1:]
        return [tuple(int(cell) if cell.isdigit() else cell or None for cell in row or [""])
                for row in csv.reader(lines)]
