# SPDX-License-Identifier: MIT
"""`perfzone record`: exit statuses, earlier traces, signals, and what can go wrong."""

import os
import pty
import resource
import signal
import subprocess

import harness
from recorded import Case, scenario, unless_sanitized

PLAIN = scenario("processes", "plain")


class Record(Case):
    def assert_one_line(self, done, *words):
        self.assertEqual(len(done.stderr.splitlines()), 1, done.stderr)
        for word in words:
            self.assertIn(word, done.stderr)

    def test_the_default_name_and_the_programs_own_output(self):
        done = self.perfzone("record", "sh", "-c", f"echo hello; {PLAIN[0]} plain")
        self.assertEqual(done.stdout, "hello\n")
        self.assertIn("100 zones", done.stderr)
        self.assertEqual(self.zones("perfzone.pz")["work"]["count"], 100)

    def test_a_program_that_the_loader_refuses_is_not_said_to_lack_the_library(self):
        (self.dir / "lib.c").write_text("void f(void) {}")
        (self.dir / "app.c").write_text("void f(void); int main(void) { f(); }")

        def build_library(version):
            (self.dir / "lib.map").write_text(version + " { f; };")
            self.run_command("cc", "-shared", "-Wl,--version-script=lib.map", "lib.c", "-o", "f.so")

        build_library("NEEDED")
        self.run_command("cc", "app.c", "./f.so", "-o", "app")
        build_library("OTHER")
        self.assertIn("If the loader refused it", self.record(["./app"], status=1).stderr)
        (self.dir / "f.so").unlink()
        self.assertIn("If the loader refused it", self.record(["./app"], status=127).stderr)

    def test_the_status_is_the_programs(self):
        self.record(scenario("processes", "exits_with_7"), status=7)
        self.assertEqual(self.counts(), {"work": 1})

    def test_earlier_traces_are_kept(self):
        self.record(scenario("processes", "exits_with_7"), status=7)
        self.assertIn("out.pz.old", self.record(PLAIN).stderr)
        self.record(PLAIN)
        self.assertEqual(self.zones("out.pz.old")["work"]["count"], 1)
        self.assertEqual(self.zones("out.pz.old.2")["work"]["count"], 100)

    def test_a_program_that_cannot_run_changes_nothing(self):
        self.record(PLAIN)
        (self.dir / "text").write_text("not executable")
        self.assert_one_line(self.record(["./missing"], status=127), "./missing", "No such file")
        self.assert_one_line(self.record(["./text"], status=126), "./text", "Permission denied")
        self.assertEqual(sorted(os.listdir(self.dir)), ["out.pz", "text"])
        self.assertEqual(self.counts(), {"work": 100})

    def test_an_unwritable_path_is_refused_before_the_program_runs(self):
        (self.dir / "work").mkdir()
        (self.dir / "work" / "precious").write_text("")
        for path in "no/such/folder.pz", "work/precious/x.pz", "work":
            done = self.perfzone("record", "-o", path, "--", "touch", "ran", status=125)
            self.assert_one_line(done, path)
        self.assertEqual(os.listdir(self.dir), ["work"])

    def test_wrong_options(self):
        self.assertIn("512 KiB", self.record(PLAIN, "--buffer", "1kB", status=2).stderr)
        self.assertIn("'lock'", self.record(PLAIN, "--stacks", "zones,lock", status=2).stderr)

    def test_it_says_when_nothing_was_recorded(self):
        # On a busy machine, any program can get enough samples or waits to count.
        unwatched = ("--no-sample", "--no-thread-state")
        self.assert_one_line(self.record(["true"], *unwatched), "recorded nothing", "-lperfzone")
        self.assertEqual(self.counts(), {})
        self.assert_one_line(self.record(["sh", "-c", "exit 127"], "-q", *unwatched, status=127),
                             "rebuild")
        self.assert_one_line(self.record(scenario("processes", "silent"), "-q", *unwatched),
                             "recorded nothing")

    def test_a_full_disk_fails_and_keeps_what_was_recorded(self):
        # A limit on file sizes refuses writes as a full disk does, and needs no privilege.
        record = self.start_record(scenario("processes", "floods"))
        self.assertEqual(record.stdout.readline(), "ready\n")
        self.wait_until(lambda: "work" in self.zones(self.trace), "the first zone is committed")
        resource.prlimit(record.pid, resource.RLIMIT_FSIZE, (200_000, 200_000))
        _, errors = record.communicate()
        self.assertEqual(record.returncode, 125)
        self.assertRegex(errors, r"\Aperfzone: .*out\.pz.*\n\Z")
        self.assertEqual(self.zones(self.trace)["work"]["count"], 1)

    def test_signals_are_passed_on(self):
        record = self.start_record(scenario("processes", "handles_interrupt"))
        self.assertEqual(record.stdout.readline(), "ready\n")
        record.send_signal(signal.SIGINT)
        self.assertEqual(record.wait(), 42)
        self.assertEqual(self.counts(), {"work": 3})

        record = self.start_record(scenario("processes", "idles"))
        self.assertEqual(record.stdout.readline(), "idle\n")
        record.terminate()
        self.assertEqual(record.wait(), 128 + signal.SIGTERM)
        self.assertEqual(self.counts(), {"work": 1})

    def test_ctrl_c_at_a_terminal_still_finishes_the_trace(self):
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        record = self.start_command("setsid", "--ctty", harness.PERFZONE, "record", "-o",
                                    self.trace, *scenario("processes", "handles_interrupt"),
                                    stdin=terminal, stdout=subprocess.PIPE,
                                    stderr=subprocess.DEVNULL)
        self.assertEqual(record.stdout.readline(), "ready\n")
        os.write(keyboard, b"\x03")
        self.assertEqual(record.wait(), 42)
        self.assertEqual(self.counts(), {"work": 3})

    @unless_sanitized("thread", "a forked child of a threaded program cannot start threads")
    def test_processes_that_are_left_behind(self):
        record = self.start_record(scenario("processes", "daemonises"), "--wait-all")
        self.assertEqual(record.stdout.readline(), "orphaned\n")
        record.communicate()
        self.assertEqual(self.counts(), {"work": 20})
        self.assertEqual(self.perfzone_json("report", self.trace)["problems"], [])

        record = self.start_record(scenario("processes", "daemonises"), "-q")
        self.assertEqual(record.wait(), 0)
        self.assertIn("--wait-all", record.stderr.readline())
        self.assertRegex(self.perfzone("sql", self.trace, "select 1").stderr,
                         "1 process is missing.*still running")

    def test_the_command_does_not_record_itself(self):
        self.stream(PLAIN)
        done = self.perfzone_json("report", "out.pzs", env={"PERFZONE_OUTPUT": "out.pzs"})
        self.assertEqual(done["zones"][0]["count"], 100)


harness.main()
