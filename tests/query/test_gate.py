# SPDX-License-Identifier: MIT
"""`diff` as a command: its exit status, added and gone zones, counters and origins."""

import platform
import random

import chrome_json
import harness
from chrome_json import event

STEPPED = """
int next(int n) { if (n % 10 == 7) for (int i = 0; i < 9; i++) n += i; return n; }
int main(void) { for (int n = 0; n < 30; n++) next(n); }
"""


class Gate(chrome_json.Case):
    def runs(self, prefix, count, parse=100, extra="log", faults=10):
        rng = random.Random(prefix)
        for run in range(count):
            events = []
            for call in range(50):
                start, inner = call * 1000, round(parse * rng.gauss(1, 0.02), 3)
                events += [event("X", "request", start, inner + 100,
                                 **{"perfzone.counter.page-faults": faults}),
                           event("X", "parse", start + 1, inner), event("X", extra, start + 500, 5),
                           event("X", "parse", start + 600, 100)]
            self.import_events(events, f"{prefix}{run}")
        return [f"{prefix}{run}.pz" for run in range(count)]

    def test_a_slowdown_fails_the_gate_and_is_traced(self):
        sides = ["--before", *self.runs("a", 4),
                 "--after", *self.runs("b", 4, parse=130, extra="audit", faults=30)]
        self.assertIn("request > parse", self.perfzone("diff", *sides).stdout)
        diff = self.perfzone_json("diff", *sides, "--fail-on-regression", status=3)
        zones = {zone["name"]: zone for zone in diff["zones"]}
        self.assertEqual({name: zone["verdict"] for name, zone in zones.items()},
                         {"request": "regression", "parse": "regression", "log": "gone",
                          "audit": "added"})
        metrics = {metric["name"]: metric for metric in zones["request"]["metrics"]}
        self.assertTrue(metrics["median"]["low"] < 0.15 < metrics["median"]["high"])
        self.assertEqual([metrics["page-faults"][key] for key in ("before", "after", "verdict")],
                         [10, 30, "changed"])
        self.assertEqual(diff["origins"][0]["path"], ["request", "parse"])
        self.perfzone("diff", *sides, "--fail-on-regression", "--min-effect", "40%")

    def test_equal_and_faster_builds_pass(self):
        before = self.runs("a", 3)
        for after in (self.runs("b", 3), self.runs("c", 3, parse=50)):
            self.perfzone("diff", "--before", *before, "--after", *after, "--fail-on-regression")
        self.assertIn("not enough evidence", self.perfzone("diff", "a0.pz", "b0.pz").stdout)

    def test_a_gate_that_checks_nothing_fails(self):
        [trace] = self.runs("a", 1)
        self.import_events([], "empty")
        self.perfzone("diff", trace, "empty.pz", "--fail-on-regression", status=1)
        self.assertIn("prase", self.perfzone("diff", trace, trace, "-z", "prase", status=1).stderr)
        self.perfzone("diff", trace, status=2)

    def test_units_never_mix(self):
        if platform.machine() != "x86_64":
            self.skipTest("single-stepping needs x86-64")
        (self.dir / "a.c").write_text(STEPPED)
        self.run_command("cc", "-O0", "a.c")
        self.perfzone("pt", "record", "--step", "--function", "main", "-o", "p.data", "./a.out")
        self.perfzone("import", "p.data", "-o", "steps.pz")
        done = self.perfzone("diff", *self.runs("a", 1), "steps.pz", status=1)
        self.assertIn("units cannot be mixed", done.stderr)
        self.assertEqual(self.sql("SELECT count(*) > 0, count(start_ns), count(duration_ns) "
                                  "FROM zones", "steps.pz"), [[1, 0, 0]])
        self.assertEqual(self.sql("SELECT count(p50_ns) FROM zone_stats", "steps.pz"), [[0]])
        why = self.perfzone_json("why", "steps.pz", "--zone", "next")
        self.assertEqual([why["slow_calls"], why["culprits"][0]["duration_ns"]], [3, None])
        self.assertEqual([finding["kind"] for finding in why["findings"]], ["path"])
        self.perfzone("export", "steps.pz", "-o", "steps.pzs")
        self.assertEqual(*(self.perfzone_json("pt", "paths", trace, "--function", "next")
                           for trace in ("steps.pz", "steps.pzs")))


if __name__ == "__main__":
    harness.main()
