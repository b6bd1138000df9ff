# SPDX-License-Identifier: MIT
"""The runtime survives what a program does to its process, and what befalls its collector."""

import os
import signal
import subprocess

import harness
from recorded import FORKS, PIPES, Case, scenario, unless_sanitized

FLOOD = scenario("processes", "floods")
FLOOD_ZONES = 400_000


class Deaths(Case):
    def test_a_death_loses_no_finished_zone(self):
        for how, status in ("kill", 137), ("segv", 139), ("_exit", 5):
            with self.subTest(how):
                self.record(scenario("processes", "dies", how), status=status)
                self.assertEqual(self.counts(), {"work": 50_000})
                self.assertEqual(self.sql("select name from zones where not complete order by 1"),
                                 [("inner",), ("outer",)])

    @unless_sanitized("thread", "its own thread keeps the process alive")
    def test_the_sender_does_not_outlive_the_programs_threads(self):
        self.stream(scenario("processes", "main_thread_exits"))
        self.assertEqual(self.counts(), {"work": 20})


class Children(Case):
    def processes_of(self, name):
        return self.sql("select count(distinct pid) from zones join threads on "
                        f"thread_id = threads.id where zones.name = '{name}'")[0][0]

    @FORKS
    def test_a_fork_repeats_nothing(self):
        for recorder in self.record, self.stream:
            with self.subTest(recorder.__name__):
                busy = int(recorder(scenario("processes", "forks")).stdout)
                self.assertEqual(self.counts(),
                                 {"busy": busy, "forking": 8, "work": 80, "child": 8000})
                self.assertEqual((self.processes_of("child"), self.processes_of("forking")), (8, 1))
                # One timeline: each child ran while its parent waited for it.
                self.assertEqual(self.sql(
                    "select count(*) from zones p join zones c on c.start_ns between p.start_ns "
                    "and p.start_ns + p.duration_ns where p.name = 'forking' and c.name = 'child'"),
                    [(8000,)])

    @FORKS
    def test_a_fork_that_skips_the_handlers_does_no_harm(self):
        self.record(scenario("processes", "forks_raw"))
        self.assertEqual(self.counts(), {"forking": 1, "work": 5})

    def test_an_exec_is_a_new_process(self):
        for recorder in self.record, self.stream:
            with self.subTest(recorder.__name__):
                recorder(scenario("processes", "execs"))
                self.assertEqual(self.counts(), {"work": 110})
                self.assertEqual(self.sql("select count(distinct thread_id) from zones"), [(2,)])

    def test_a_scripts_programs_share_the_trace(self):
        self.record(["sh", "-c", '"$0" plain; "$0" plain & "$0" plain; wait', FLOOD[0]])
        self.assertEqual(self.counts(), {"work": 300})
        self.assertEqual(self.processes_of("work"), 3)


class Manners(Case):
    def test_with_no_output_nothing_happens(self):
        idle = self.start_command(*scenario("processes", "idles"), **PIPES)
        idle.stdout.readline()
        self.assertEqual(len(os.listdir(f"/proc/{idle.pid}/task")), 1)
        self.assertEqual(os.listdir(self.dir), [])

    def test_an_unwritable_output_is_no_concern_of_the_programs(self):
        done = self.stream(scenario("processes", "plain"), {"PERFZONE_OUTPUT": "no/such.pzs"})
        self.assertEqual(done.stdout + done.stderr, "")

    def test_signals_stay_the_programs(self):
        self.stream(scenario("processes", "leaves_signals_alone", harness.SANITIZE))

    @unless_sanitized("thread", "it reports the program's own race on descriptors")
    def test_a_reused_descriptor_is_not_written_to(self):
        self.stream(scenario("processes", "closes_descriptors"))
        self.assertEqual((self.dir / "own.txt").read_bytes(), b"mine")
        self.assertEqual(self.counts(), {"work": 20})
        self.record(scenario("processes", "closes_descriptors"))
        self.assertEqual(self.counts(), {"work": 20})

    @unless_sanitized("thread", "it knows of only one table of descriptors")
    def test_the_librarys_passing_descriptors_never_meet_the_programs(self):
        if tuple(map(int, os.uname().release.split(".")[:2])) < (5, 9):
            self.skipTest("this kernel has no close_range")
        self.stream(scenario("processes", "reopens_descriptors"))
        self.assertEqual(self.counts(), {"work": 10})

    def test_an_idle_threads_last_zone_arrives(self):
        record = self.start_record(scenario("processes", "idles"))
        record.stdout.readline()
        self.wait_until(lambda: self.counts() == {"work": 1}, "the zone is in the trace")
        record.communicate()


class Collectors(Case):
    def flood_while_stalled(self, process, stall):
        self.assertEqual(process.stdout.readline(), "ready\n")
        stall()
        self.tell(process)
        growth_kb = int(process.stdout.readline())
        if not harness.SANITIZE:
            self.assertLess(growth_kb, 1024)

    def assert_all_accounted_for(self):
        counts, lost = self.report()
        self.assertGreater(min(lost, counts["flood"]), 0)
        self.assertEqual(counts["flood"] + lost, FLOOD_ZONES)

    def open_pipe(self):
        os.mkfifo(self.dir / "pipe")
        reader = open(os.open(self.dir / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb")
        self.addCleanup(reader.close)
        return reader

    def test_a_stalled_collector_costs_only_counted_loss(self):
        for policy in "drop", "wait":
            with self.subTest(policy):
                record = self.start_record(FLOOD, "--overflow", policy, "--buffer", "1MB")
                self.flood_while_stalled(record, lambda: record.send_signal(signal.SIGSTOP))
                record.send_signal(signal.SIGCONT)
                self.assertIn("lost", record.communicate()[1])
                self.assert_all_accounted_for()

    def test_a_dead_collector_does_not_hold_the_program(self):
        record = self.start_record(FLOOD, "--buffer", "1MB")
        self.flood_while_stalled(record, record.kill)
        # The pipes close when the program has exited.
        self.assertEqual(record.communicate(timeout=harness.PATIENCE_SECONDS), ("", ""))

    def test_a_stalled_file_costs_only_counted_loss(self):
        reader = self.open_pipe()
        flood = self.start_command(*FLOOD, **PIPES, env={
            "PERFZONE_OUTPUT": "pipe", "PERFZONE_OVERFLOW": "drop", "PERFZONE_BUFFER": "1M"})
        self.flood_while_stalled(flood, lambda: None)
        self.trace = "out.pzs"
        os.set_blocking(reader.fileno(), True)
        with open(self.dir / self.trace, "wb") as file:
            copy = self.start_command("cat", stdin=reader, stdout=file)
        flood.communicate()
        copy.wait()
        self.assert_all_accounted_for()

    def test_exit_does_not_wait_for_a_stalled_file(self):
        self.open_pipe()
        self.stream(FLOOD, {"PERFZONE_OUTPUT": "pipe", "PERFZONE_OVERFLOW": "drop"},
                    stdin=subprocess.DEVNULL)

    def test_a_broken_pipe_raises_no_signal(self):
        reader = self.open_pipe()
        process = self.start_command(*scenario("processes", "reports_failure"), **PIPES,
                                     env={"PERFZONE_OUTPUT": "pipe"})
        process.stdout.readline()
        reader.close()
        self.assertIn("Broken pipe", process.communicate()[0])
        self.assertEqual(process.returncode, 0)

    def test_a_full_disk_is_reported_to_the_program(self):
        done = self.stream(scenario("processes", "reports_failure"),
                           {"PERFZONE_OUTPUT": "/dev/full"}, stdin=subprocess.DEVNULL)
        self.assertIn("/dev/full: No space left", done.stdout)


harness.main()
