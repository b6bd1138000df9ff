# SPDX-License-Identifier: MIT
"""Counters on zones, from a real program through record to SQL and the report."""

import os
import statistics

import harness
import recording

# A sanitizer's shadow memory faults too.
STRAY = 60 if harness.SANITIZE else 0


class ZoneCounters(recording.Case):
    def setUp(self):
        super().setUp()
        self.need_perf()

    def counts(self, zone, event="page-faults", trace="t.pz"):
        return [value for value, in self.rows(
            "select value from zones z join zone_counters c on c.zone_id = z.id "
            f"where z.name = '{zone}' and c.name = '{event}' and value is not null "
            "order by start_ns", trace)]

    def assert_faults(self, counts, calls, each):
        """The first call on a thread may also page in code and stack."""
        self.assertEqual(len(counts), calls)
        self.assertGreaterEqual(min(counts), each)
        self.assertLessEqual(statistics.median(counts), each + STRAY, counts)

    def test_every_call_has_its_own_count_and_the_report_its_total_and_self(self):
        self.record("threads", "-e", "page-faults", "-e", "task-clock,major-faults")
        outer, large, small = (self.counts(z) for z in ("outer", "inner large", "inner small"))
        self.assert_faults(outer, 80, 111)
        self.assert_faults(large, 80, 100)
        self.assert_faults(small, 80, 1)
        self.assertGreater(min(self.counts("outer", "task-clock")), 0)

        faults = self.zones("t.pz")["outer"]["counters"][0]
        own = sum(outer) - sum(large) - sum(small)
        self.assertEqual((faults["total"], faults["self"]), (sum(outer), own))
        self.assertRegex(self.perfzone("report", "t.pz").stdout,
                         f"outer +page-faults +80 +{sum(outer):,} +{own:,} ")

    def test_the_variables_work_without_record(self):
        self.run_command(harness.program("counted_zones"), "nested",
                         env={"PERFZONE_OUTPUT": "t.pzs", "PERFZONE_COUNTERS": "page-faults",
                              "PERFZONE_FAULT_RING": 0})
        self.assert_faults(self.counts("inner large", trace="t.pzs"), 20, 100)

    def test_the_variables_narrow_the_counters_of_a_start_that_adopts(self):
        self.record("adopting",
                    env={"PERFZONE_COUNTER_ZONES": "outer", "PERFZONE_COUNTER_EVERY": 3})
        self.assert_faults(self.counts("outer"), 7, 111)
        self.assertEqual(self.counts("inner large"), [])

    def test_chosen_zones(self):
        self.record("nested", "-e", "page-faults", "--counter-zones", "inner , o*t*r")
        self.assert_faults(self.counts("outer"), 20, 111)
        self.assertEqual(self.counts("inner large"), [])
        self.assert_faults(self.counts("inner small"), 20, 1)  # its markup asks for counters
        self.assertIsNone(self.zones("t.pz")["outer"]["counters"][0]["self"])
        self.assertRegex(self.perfzone("report", "t.pz").stdout, r"outer +page-faults +20 +\S+ +- ")

    def test_every_nth_call_of_each_zone(self):
        self.record("nested", "-e", "page-faults", "--counter-every", 3)
        for zone, each in (("outer", 111), ("inner large", 100), ("inner small", 1)):
            self.assert_faults(self.counts(zone), 7, each)
        self.assertIn("7 of 20", self.perfzone("report", "t.pz").stdout)

    def test_missing_events_are_explained_and_the_rest_recorded(self):
        done = self.record("nested", "-e", "nosuchpmu/event=1/,page-faults")
        self.assertIn("will not count nosuchpmu/event=1/: this machine has no PMU", done.stderr)
        self.assert_faults(self.counts("inner large"), 20, 100)
        self.assertEqual(self.counts("inner large", "nosuchpmu/event=1/"), [])
        self.assertIn("Not measured: nosuchpmu/event=1/: this machine has no PMU",
                      self.perfzone("report", "t.pz").stdout)

    def test_hardware_events_are_counted_or_explained(self):
        self.record("nested", "-e", "cycles,instructions")
        report = self.perfzone_json("report", "t.pz")
        self.assertEqual(len(report["zones"]), 3)
        if self.perfzone_json("pmu", "list", "instructions")["events"][0]["countable"]:
            self.assertGreater(min(self.counts("inner large", "instructions")), 100)
            self.assertEqual(report["counter_ratios"][0]["name"], "ipc")
        else:
            self.assertEqual([(c["name"], c["measured"]) for c in report["counters"]],
                             [("cycles", False), ("instructions", False)])
            self.assertEqual(report["counter_ratios"], [])

    def test_ratios(self):
        """Software events under hardware names, since their counts are known."""
        if harness.SANITIZE:
            self.skipTest("a sanitizer's own page faults would skew the ratios")
        named = {"cpu-cycles": 2, "instructions": 5, "branches": 2, "branch-misses": 6,
                 "LLC-load-misses": 2}
        self.record("nested", "-e", ",".join(f"software/config={config},name={name}/"
                                             for name, config in named.items()))
        ratios = {r["name"]: r["total"] for r in
                  self.perfzone_json("report", "t.pz")["counter_ratios"]
                  if r["zone"] == "inner large"}
        self.assertEqual({name: round(value, 1) for name, value in ratios.items()},
                         {"ipc": 1, "branch-misses/branches": 0, "LLC-load-misses/instructions": 1})
        self.assertRegex(self.perfzone("report", "t.pz").stdout,
                         r"inner large +IPC +1\.00 +1\.00\n"
                         r"inner large +branch-misses +0\.00% +0\.00%\n"
                         r"inner large +LLC-load-misses per 1k instr\. +1000\.00")

    def test_vendor_names_reach_the_program_as_codes(self):
        if os.uname().machine != "x86_64":
            self.skipTest("libpfm4 has Intel's tables only on x86-64")
        done = self.perfzone("record", "-e", "cs,MEM_LOAD_RETIRED:L3_MISS", "--", "printenv",
                             "PERFZONE_COUNTERS", env={"LIBPFM_FORCE_PMU": "spr"})
        self.assertRegex(done.stdout, r"^cs,cpu\w*/config=0x20d1,name=MEM_LOAD_RETIRED:L3_MISS/$")

    def test_mistakes_stop_record_before_the_program_runs(self):
        for options, complaint in ((["-e", "page-fualts"], "did you mean 'page-faults'"),
                                   (["-e", "cpu/event=1"], "closing '/'"),
                                   (["-e", ""], "no event"),
                                   (["-e", "cs", "--counter-every", "0"], "from 1"),
                                   (["--counter-zones", "outer"], "with -e")):
            self.assertIn(complaint, self.record("nested", *options, status=2).stderr)
            self.assertFalse((self.dir / "t.pz").exists())

    def test_a_fork_child_counts_its_own_zones(self):
        if "thread" in harness.SANITIZE:
            self.skipTest("TSan lets no thread start after a fork")
        self.record("fork", "-e", "page-faults")
        self.assert_faults(self.counts("inner large"), 60, 100)

    def test_longjmp_leaves_the_enclosing_zone_right(self):
        self.record("longjmp", "-e", "page-faults")
        self.assert_faults(self.counts("outer"), 20, 30)
        self.assertEqual(self.counts("left"), [])

    def test_zones_past_the_depth_limit_are_marked_with_the_cause(self):
        self.record("deep", "-e", "page-faults")
        second_descent = self.counts("level")[256:]
        self.assertEqual(len(second_descent), 256)
        for depth, count in enumerate(second_descent):
            self.assertIn(count - (300 - depth), range(1 + 10 * STRAY))
        report = self.perfzone("report", "t.pz")
        self.assertIn("in some calls, page-faults was not measured", report.stdout + report.stderr)


if __name__ == "__main__":
    harness.main()
