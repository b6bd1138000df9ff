# SPDX-License-Identifier: MIT
"""pmu list, pmu check, the examples, and the hardware checks where this machine has a PMU."""

import os
import re

import harness

DEVICES = "sys/bus/event_source/devices"


class Commands(harness.Case):
    def countable(self, *words, **options):
        events = self.perfzone_json("pmu", "list", "--all", *words, **options)["events"]
        return {event["name"]: event for event in events}

    def need_perf(self):
        faults = self.countable("page-faults")["page-faults"]
        if not faults["countable"]:
            self.skipTest(faults["reason"])

    def sysroot(self, files):
        for name, text in files.items():
            path = self.dir / "root" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text + "\n")
        return self.dir / "root"

    def checks(self, *words, **options):
        checks = self.perfzone_json("pmu", "check", *words, **options)["checks"]
        return {check["name"]: check for check in checks}

    def test_list_agrees_with_perf_stat(self):
        self.need_perf()
        self.need_tool("perf")
        events = self.countable()
        for name in ("instructions", "branch-misses", "L1-dcache-loads", "task-clock"):
            stat = self.run_command("perf", "stat", "-x,", "-e", name + ":u", "true", status=None)
            works = stat.returncode == 0 and "<not supported>" not in stat.stderr
            self.assertEqual(events[name]["countable"], works, stat.stderr)
            self.assertEqual(events[name]["reason"] is None, works)

    def test_list_shows_only_what_can_be_counted_unless_asked(self):
        self.need_perf()
        events = self.countable()
        shown = {line.split()[0] for line in self.perfzone("pmu", "list").stdout.splitlines()}
        self.assertEqual(shown & set(events), {n for n, e in events.items() if e["countable"]})
        self.assertIn("LLC-load-misses", self.perfzone("pmu", "list", "llc").stdout)
        self.assertIn("no event", self.perfzone("pmu", "list", "xyzzy", status=1).stderr)

    def test_vendor_names_come_with_their_codes(self):
        if os.uname().machine != "x86_64":
            self.skipTest("libpfm4 has Intel's tables only on x86-64")
        events = self.countable("l3_miss", env={"LIBPFM_FORCE_PMU": "spr"})
        self.assertRegex(events["MEM_LOAD_RETIRED:L3_MISS"]["code"], r"^cpu\w*/config=0x20d1/$")

    def test_check_recognises_a_virtual_machine(self):
        root = self.sysroot({"proc/cpuinfo": "flags\t: fpu hypervisor lahf_lm"})
        hardware = self.checks("--sysroot", root)["Hardware counters"]
        self.assertEqual(hardware["verdict"], "blocked")
        self.assertIn("virtual machine", hardware["detail"])
        self.assertIn("pmu=on", hardware["remedy"])
        (root / "proc/cpuinfo").write_text("flags\t: fpu\n")
        self.assertIn("firmware", self.checks("--sysroot", root)["Hardware counters"]["detail"])

    def test_check_finds_the_watchdog_rdpmc_and_hybrid_cores(self):
        root = self.sysroot({f"{DEVICES}/cpu_core/type": "4", f"{DEVICES}/cpu_core/cpus": "0-7",
                             f"{DEVICES}/cpu_atom/type": "10", f"{DEVICES}/cpu_atom/cpus": "8-15",
                             f"{DEVICES}/cpu_core/rdpmc": "0", "proc/sys/kernel/nmi_watchdog": "1"})
        checks = self.checks("--sysroot", root)
        self.assertIn("nmi_watchdog=0", checks["NMI watchdog"]["remedy"])
        self.assertIn("cpu_core/rdpmc", checks["User-space reads"]["remedy"])
        self.assertEqual(checks["Hybrid CPU"]["verdict"], "limited")
        self.assertIn("To mend", self.perfzone("pmu", "check", "--sysroot", root).stdout)

    def test_check_tells_a_container_from_the_paranoid_level(self):
        def access(error, *words):
            return self.run_command(harness.program("refuse_perf"), error, harness.PERFZONE, "pmu",
                                    "check", *words).stdout

        self.assertIn("PERFMON", access("EPERM"))
        root = self.sysroot({"proc/sys/kernel/perf_event_paranoid": "3"})
        self.assertIn("perf_event_paranoid=2", access("EACCES", "--sysroot", root))
        self.assertIn("CAP_SYS_ADMIN", access("EACCES", "--sysroot", root))
        (root / ".dockerenv").touch()
        self.assertRegex(access("EPERM", "--sysroot", root), "(?s)PERFMON.*perf_event_paranoid=2")

    def test_overlapping_regions_example(self):
        self.need_perf()
        output = self.run_command(harness.program("overlapping_regions")).stdout
        filling, _ = map(int, re.findall(r"page-faults +(\d+)", output))
        self.assertGreater(filling, 0)
        self.assertEqual(len(re.findall(r"instructions +(\d+|not measured)", output)), 2)

    def test_branch_search_example(self):
        if harness.SANITIZE:
            self.skipTest("too slow under a sanitizer")
        rows = self.run_command(harness.program("branch_search")).stdout.splitlines()[1:]
        self.assertEqual(len(rows), 16)
        if self.countable("branch-misses")["branch-misses"]["countable"]:
            self.assertGreater(float(rows[-1].split()[2]), float(rows[0].split()[2]) + 1)
        else:
            self.assertTrue(all(row.endswith("not measured") for row in rows), rows)

    def test_this_machines_pmu(self):
        done = self.run_command(harness.program("hardware_checks"), status=None)
        if done.returncode == 77:
            self.skipTest(done.stdout.strip())
        self.assertEqual(done.returncode, 0, done.stdout)


if __name__ == "__main__":
    harness.main()
