# SPDX-License-Identifier: MIT
"""`pt record --step` on real programs: perf decodes the same addresses, and calls match."""

import collections
import re
import shutil
import signal
import subprocess

import harness
from pt_case import Case, outline

SUBJECT = harness.program("pt_subject")


class Stepping(Case):
    def step(self, functions, *command, status=0):
        """Records, and checks that every step that was taken is decoded."""
        chosen = [word for name in functions for word in ("--function", name)]
        said = self.perfzone("pt", "record", "--step", *chosen, "--", *command, status=status,
                             env={"LD_LIBRARY_PATH": ""}).stderr
        steps = int(re.search(r"([\d,]+) instructions", said)[1].replace(",", ""))
        decoded = self.perfzone("pt", "insns", "perf.data", "--addresses")
        self.assertEqual((len(decoded.stdout.split()), decoded.stderr), (steps, ""))
        return said

    def test_a_whole_dynamic_program_with_the_vdso(self):
        self.step([], SUBJECT, "library")
        self.assert_perf_agrees("perf.data")
        self.perfzone("import", "perf.data", "-o", "whole.pz")
        zones = self.zones("whole.pz")
        for name in ("main", "library", "clock_gettime@plt", "getppid@plt"):
            self.assertEqual(zones[name]["count"], 1, name)
        self.assertTrue(any("vdso" in name for name in zones), list(zones))
        self.assertIsNone(zones["main"]["total_ns"])

        early, late = (self.zones("whole.pz", option, 1000) for option in ("--to", "--from"))
        self.assertEqual(("main" in early, "main" in late), (False, True))
        self.assertIn("instructions", self.perfzone("report", "whole.pz", "--to", "1ms",
                                                    status=2).stderr)

    def test_a_repeated_string_instruction_counts_once_and_source_is_shown(self):
        self.step(["library"], SUBJECT, "library")
        listing = self.perfzone("pt", "insns", "perf.data").stdout
        self.assertEqual(listing.count("rep stosb\n"), 1)
        self.assertRegex(listing, r"subject.c:\d+  sink \+= getppid\(\);")
        self.assertNotIn("IPC", listing)
        calls = self.calls("perf.data")
        stub = [call["name"] for call in calls].index("getppid@plt")
        self.assertEqual([call["name"].lstrip("_").replace("GI_", "") for call in calls[stub:]
                          if call["depth"] == 2][-1], "getppid")
        self.assertTrue(all(call["complete"] and call["cycles"] is None for call in calls))
        (path,) = self.perfzone_json("pt", "paths", "calls.pz", "--function", "getppid")["paths"]
        self.assertEqual(path["callers"], [{"name": "library", "calls": 1}])

    def test_longjmp_and_a_tail_call(self):
        self.step(["jumps"], SUBJECT, "jumps")
        self.assert_perf_agrees("perf.data")
        own = ("jumps", "doomed", "escape", "tail", "leaf")
        self.assertEqual(outline(call for call in self.calls("perf.data") if call["name"] in own),
                         ["jumps", ".doomed? (unwound)", "..escape? (unwound)", ".tail",
                          "..leaf (tail call)"])

    def test_stepping_ends_when_longjmp_leaves_the_function(self):
        self.step(["doomed"], SUBJECT, "jumps")
        calls = self.calls("perf.data")
        self.assertEqual(outline(calls)[0], "doomed? (unwound)")
        self.assertNotIn("tail", [call["name"] for call in calls])

    def test_an_exception(self):
        self.step(["game::catcher"], harness.program("pt_thrower"))
        calls = [call for call in self.calls("perf.data") if call["name"].startswith("game::")]
        self.assertEqual([line.replace("game::", "") for line in outline(calls)], [
            "catcher(int)", ".middle(int)", "..deep(int)", ".after()",
            "catcher(int)", ".middle(int)? (unwound)", "..deep(int)? (unwound)", ".after()"])

    def test_signals_handled_ignored_and_restarting_a_system_call(self):
        self.step(["signals"], SUBJECT, "signals")
        self.assert_perf_agrees("perf.data")
        calls = self.calls("perf.data")
        self.assertEqual([call["name"] for call in calls if call["depth"] == 0], ["signals"])
        self.assertEqual([call["note"] for call in calls if call["name"] == "on_signal"],
                         ["handler"] * 3)
        self.assertTrue(all(call["complete"] for call in calls), outline(calls))

    def test_threads_each_have_their_own_calls(self):
        self.assertIn("in 60 calls", self.step(["work"], SUBJECT, "threads"))
        by_thread = collections.defaultdict(list)
        for line in self.perf_script("perf.data", "--itrace=i1ie", "-F", "tid,ip").splitlines():
            by_thread[line.split()[0]].append(line.split()[1])
        for tid, theirs in by_thread.items():
            self.assert_same_addresses(self.addresses("perf.data", "--tid", tid), theirs)
        counts = collections.Counter(call["tid"] for call in self.calls("perf.data")
                                     if call["name"] == "work")
        self.assertEqual((sorted(counts.values()), len(by_thread)), ([10, 20, 30], 3))

    def test_a_library_that_is_loaded_twice(self):
        self.step(["plugin_work"], SUBJECT, "plugin", harness.program("libpt_plugin.so"))
        self.assertEqual(outline(self.calls("perf.data")), ["plugin_work"] * 2)

    def test_fork_and_exec(self):
        self.assertIn("in 402 calls", self.step(["work"], SUBJECT, "family"))

    def test_a_function_is_found_as_its_clone_and_in_the_file_that_is_named(self):
        for name in ("cloned", "cloned@pt_subject", f"cloned@{SUBJECT}"):
            self.assertIn("in 1 call\n", self.step([name], SUBJECT, "names"))
        self.assertIn("in 0 calls", self.step(["cloned@libc.so.6"], SUBJECT, "names"))

    def test_an_ifuncs_resolver_is_not_passed_off_as_the_function(self):
        self.assertRegex(self.step(["chosen"], SUBJECT, "names"), "(?s)is an IFUNC.*in 0 calls")
        self.step(["choose"], SUBJECT, "names")
        self.assertEqual(outline(self.calls("perf.data")), ["chosen [IFUNC resolver]"])

    def test_after_a_signal_the_processes_that_are_left_go_on_unrecorded(self):
        for function in ("waits", "work"):  # one is being stepped, the other is watched for
            recorder = self.start_command(
                harness.PERFZONE, "pt", "record", "--step", "--no-cache", "--function", function,
                "-o", f"{function}.data", "--", SUBJECT, "linger", stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            self.assertEqual(recorder.stdout.readline(), "waiting\n")
            recorder.terminate()
            self.assertEqual(recorder.wait(harness.PATIENCE_SECONDS), 128 + signal.SIGTERM)
            recorder.stdin.close()
            self.assertEqual(recorder.stdout.read(), "unharmed\n")
        self.assertRegex(outline(self.calls("waits.data"))[0], r"waits\? .*unfinished")

    def test_code_outlives_a_rebuild(self):
        shutil.copy(SUBJECT, self.dir / "app")
        self.step(["jumps"], "./app", "jumps")
        shutil.copy(harness.program("pt_thrower"), self.dir / "app")
        self.assertEqual(outline(self.calls("perf.data"))[0], "jumps")

    def test_exit_statuses_and_mistakes(self):
        self.assertIn("no function 'wrok'", self.step(["wrok"], SUBJECT, status=7))
        self.step(["work"], SUBJECT, "crash", status=128 + signal.SIGKILL)
        kept = (self.dir / "perf.data").read_bytes()
        self.perfzone("pt", "record", "--step", "--", "./absent", status=127)
        self.assertEqual((self.dir / "perf.data").read_bytes(), kept)
        self.perfzone("pt", "record", "--step", "-o", "no/such", "--", SUBJECT, status=125)
        self.perfzone("pt", "record", "--step", "--kernel", "--", SUBJECT, status=2)

    def test_paths_and_why(self):
        self.step(["work"], SUBJECT, "work")
        self.perfzone("import", "perf.data", "-o", "work.pz")
        common, slow = self.perfzone_json("pt", "paths", "work.pz", "--function", "work",
                                          "--limit", "0")["paths"]
        self.assertEqual((common["calls"], slow["calls"], common["parts_at"]), (180, 20, None))
        self.assertEqual(slow["parts_at"]["source"], "if (n % 10 == 9) {")
        self.assertEqual([(loop["trips"]["min"], loop["trips"]["max"]) for loop in common["loops"]],
                         [(1, 3)])
        self.assertIn(100, [loop["trips"]["mean"] for loop in slow["loops"]])
        (leaf,) = self.perfzone_json("pt", "paths", "work.pz", "--function", "leaf")["paths"]
        self.assertEqual(leaf["callers"], [{"name": "work", "calls": 399}])

        listing = self.perfzone_json("pt", "paths", "work.pz", "--function", "work", "--path", "2")
        self.assertEqual([insn["address"] for insn in listing["instructions"]
                          if insn["is_parting"]], [slow["parts_at"]["address"]])
        misspelt = self.perfzone("pt", "paths", "work.pz", "--function", "wrok", status=1)
        self.assertIn("did you mean 'work'", misspelt.stderr)
        why = self.perfzone_json("why", "work.pz", "--zone", "work")
        self.assertEqual((why["slow_calls"], why["findings"][0]["kind"]), (20, "path"))


if __name__ == "__main__":
    harness.main()
