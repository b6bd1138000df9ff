# SPDX-License-Identifier: MIT
"""`pt record` chooses what each generation of CPU accepts. The sysfs trees are made up."""

import os
import shlex

import harness
from pt_case import Case

SUBJECT = harness.program("pt_subject").resolve()
TERMS = {"pt": "0", "cyc": "1", "pwr_evt": "4", "fup_on_ptw": "5", "mtc": "9", "tsc": "10",
         "noretcomp": "11", "ptw": "12", "branch": "13", "mtc_period": "14-17",
         "cyc_thresh": "19-22", "psb_period": "24-27"}
SKYLAKE = {"psb_cyc": "1", "mtc": "1", "mtc_periods": "249", "cycle_thresholds": "3fff",
           "psb_periods": "3f", "cr3_filtering": "1", "topa_multiple_entries": "1"}
GENERATIONS = {
    "broadwell": (0, {"cr3_filtering": "1"}),
    "skylake": (2, SKYLAKE),
    "goldmont": (2, {**SKYLAKE, "cycle_thresholds": "ffff", "ptwrite": "1",
                     "power_event_trace": "1"}),
    "sparse": (1, {**SKYLAKE, "mtc_periods": "240", "psb_periods": "20", "cycle_thresholds": "6"}),
}


class Settings(Case):
    def machine(self, name):
        filters, capabilities = GENERATIONS[name]
        pmu = self.dir / name / "sys/bus/event_source/devices/intel_pt"
        files = {"type": "8", "nr_addr_filters": filters,
                 **{f"caps/{key}": capabilities.get(key, "0")
                    for key in GENERATIONS["goldmont"][1]},
                 **{f"format/{term}": f"config:{bits}" for term, bits in TERMS.items()}}
        for path, text in files.items():
            (pmu / path).parent.mkdir(parents=True, exist_ok=True)
            (pmu / path).write_text(f"{text}\n")
        return name

    def plan(self, name, *words, status=0):
        done = self.perfzone("pt", "record", "--sysroot", self.machine(name), "--dry-run", *words,
                             "--", SUBJECT, "it's two", status=status)
        return done.stderr if status else shlex.split(done.stdout)

    def value(self, words, option):
        return words[words.index(option) + 1]

    def test_defaults_are_valid_on_each_generation(self):
        timed = "intel_pt/tsc=1,noretcomp=0,cyc=1,cyc_thresh={},mtc=1,mtc_period={},psb_period={}/u"
        for name, event in (("broadwell", "intel_pt/tsc=1,noretcomp=0/u"),
                            ("skylake", timed.format(0, 3, 3)), ("sparse", timed.format(1, 6, 5))):
            words = self.plan(name)
            self.assertEqual(self.value(words, "-e"), event)
            self.assertEqual(words[-3:], ["--", str(SUBJECT), "it's two"])

    def test_what_the_cpu_lacks_is_refused_with_what_it_offers(self):
        for name, words, complaint in (
                ("skylake", ["--mtc-period", "4"], "offers 0,3,6,9"),
                ("skylake", ["--cycle-threshold", "99"], "offers 0-13"),
                ("skylake", ["--ptwrite"], "no PTWRITE"),
                ("broadwell", ["--psb-period", "1"], "offers none"),
                ("broadwell", ["--function", "work"], "this CPU has 0"),
                ("sparse", ["--function", "work", "--stop-at", "leaf"], "takes 2 address filters"),
                ("skylake", ["--function", "wrok"], "no function 'wrok'"),
                ("skylake", ["--function", "chosen"], "is an IFUNC"),
                ("skylake", ["--function", "work", "-a"], "not system-wide")):
            self.assertIn(complaint, self.plan(name, *words, status=125))

    def test_filters(self):
        thrower = harness.program("pt_thrower").resolve()
        (self.dir / "link").symlink_to(thrower)
        for words, expected in (
                (["--function", "work", "--stop-at", "leaf"],
                 f"filter work @ {SUBJECT},tracestop leaf @ {SUBJECT}"),
                (["--binary", thrower], rf"filter \* @ {thrower}"),
                (["--binary", "./link"], rf"filter \* @ {thrower}"),
                (["--function", "cloned"], rf"filter 0x\w+ / 0x\w+ @ {SUBJECT}"),
                (["--function", f"game::deep@{thrower}"], rf"filter 0x\w+ / 0x\w+ @ {thrower}"),
                (["--kernel", "--function", "schedule"], "filter schedule")):
            self.assertRegex(self.value(self.plan("skylake", *words), "--filter"), f"^{expected}$")

    def test_kernel_snapshots_and_the_rest(self):
        words = self.plan("goldmont", "--kernel", "--no-user", "-a", "--snapshot", "--no-cycles",
                          "--buffer", "3MB", "--ptwrite", "--power-events",
                          "--no-return-compression")
        self.assertEqual(self.value(words, "-e"), "intel_pt/tsc=1,noretcomp=1,mtc=1,mtc_period=3,"
                         "psb_period=0,ptw=1,fup_on_ptw=1,pwr_evt=1/k")
        self.assertLessEqual({"--kcore", "-a", "--snapshot=e", "-m,1024"}, set(words))

    def test_perf_gets_the_command_that_a_dry_run_prints(self):
        (self.dir / "perf").write_text('#!/bin/sh\nprintf "%s\\n" perf "$@"\nexit 9\n')
        (self.dir / "perf").chmod(0o755)
        done = self.perfzone("pt", "record", "--sysroot", self.machine("skylake"), "--", SUBJECT,
                             "it's two", status=9, env={"PATH": f"{self.dir}:{os.environ['PATH']}"})
        self.assertEqual(done.stdout.splitlines(), self.plan("skylake"))

    def test_with_no_pt_both_commands_point_to_stepping(self):
        self.assertIn("--step", self.perfzone("pt", "record", "--sysroot", self.dir, "--", SUBJECT,
                                              status=125).stderr)
        self.assertIn("--step", self.check(self.dir)["remedy"])

    def check(self, root):
        checks = self.perfzone_json("pmu", "check", "--sysroot", root)["checks"]
        return next(check for check in checks if check["name"] == "Intel PT")

    def test_pmu_check_lists_the_capabilities(self):
        self.assertRegex(self.check(self.machine("goldmont"))["detail"],
                         "(?s)thresholds: 0-15.*MTC periods: 0,3,6,9.*filters: 2.*PTWRITE: yes")
        self.assertEqual(self.check(self.machine("broadwell"))["verdict"], "limited")


if __name__ == "__main__":
    harness.main()
