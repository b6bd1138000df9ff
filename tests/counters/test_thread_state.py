# SPDX-License-Identifier: MIT
"""Running, blocked and pre-empted time, against the scheduler's own figures."""

import os
import shutil

import harness
import recording

MS = 1_000_000


class ThreadState(recording.Case):
    def setUp(self):
        super().setUp()
        self.need_perf()

    def splits(self, zone, trace="t.pz"):
        """For each call: its duration, and {state: (spans, nanoseconds)}."""
        calls = []
        for thread, start, duration in self.rows(
                f"select thread_id, start_ns, duration_ns from zones where name = '{zone}' "
                "order by start_ns", trace):
            end = start + duration
            calls.append((duration, {state: (spans, ns) for state, spans, ns in self.rows(
                f"select state, count(*), sum(min(start_ns + duration_ns, {end}) - "
                f"max(start_ns, {start})) from thread_states where thread_id = {thread} and "
                f"start_ns < {end} and start_ns + duration_ns > {start} group by 1", trace)}))
        return calls

    def assert_covered(self, duration, split):
        self.assertAlmostEqual(sum(ns for _, ns in split.values()), duration, delta=20_000)

    def check_states(self, output, trace):
        (duration, asleep), = self.splits("asleep", trace)
        self.assert_covered(duration, asleep)
        self.assertIn(asleep["blocked"][0], range(10, 14))
        self.assertGreater(asleep["blocked"][1], 8 * MS)

        pre_emptions, cpu_ns = map(int, output.split())
        (duration, competing), = self.splits("competing", trace)
        self.assert_covered(duration, competing)
        self.assertIn(competing["preempted"][0] - pre_emptions, range(4))
        # Running time also holds what the hypervisor and interrupts took.
        self.assertGreater(competing["running"][1], 0.8 * cpu_ns)
        self.assertGreater(competing["preempted"][1], 0.1 * duration)

    def test_a_calls_time_splits_into_the_three_states(self):
        self.check_states(self.record("states").stdout, "t.pz")
        threads = self.perfzone_json("report", "t.pz")["thread_states"]
        totals = tuple(sum(row[key] for row in threads) for key in ("blocked_ns", "preempted_ns"))
        self.assertEqual([totals], self.rows(
            "select sum(duration_ns * (state = 'blocked')), "
            "sum(duration_ns * (state = 'preempted')) from thread_states"))
        self.assertIn("pre-empted", self.perfzone("report", "t.pz").stdout)

    def test_the_programs_prctl_does_not_stop_it(self):
        self.check_states(self.record("disabling").stdout, "t.pz")

    def run_unprivileged(self, scene, *launcher):
        """Gives the program's output, and the report's. The user is one that nothing else is,
        since locked memory is shared out by user."""
        if os.geteuid() != 0:
            self.skipTest("needs root, to change user")
        self.dir.chmod(0o777)
        program = shutil.copy(harness.program("counted_zones"), self.dir)
        done = self.run_command(*launcher, program, scene, env={"PERFZONE_OUTPUT": "t.pzs"},
                                user=50000 + os.getpid() % 5000)
        report = self.perfzone("report", "t.pzs")
        if "paranoid" in report.stdout + report.stderr:
            self.skipTest("this kernel keeps perf for root")
        return done.stdout, report.stdout + report.stderr

    def test_it_needs_no_privilege(self):
        self.check_states(self.run_unprivileged("states")[0], "t.pzs")

    def test_many_threads_need_no_more_locked_memory(self):
        self.run_unprivileged("storm", "prlimit", "--memlock=0")
        (threads,), = self.rows("select count(distinct thread_id) from thread_states", "t.pzs")
        self.assertGreater(threads, 64)
        self.assertEqual(self.rows("select count(*) from zones", "t.pzs"), [(72,)])

    def test_where_perf_is_refused_it_says_so_and_goes_on(self):
        self.run_command(harness.program("refuse_perf"), "EPERM", harness.PERFZONE, "record", "-o",
                         "t.pz", "--", harness.program("counted_zones"), "states")
        report = self.perfzone("report", "t.pz")
        self.assertRegex(report.stdout + report.stderr, "thread state are not recorded: .*seccomp")
        self.assertEqual(self.splits("asleep")[0][1], {})

    def test_it_can_be_turned_off(self):
        for words in ("states", "--no-thread-state"), ("declining",):
            self.record(*words)
            self.assertEqual(self.splits("asleep")[0][1], {})
            self.assertEqual(self.rows("select count(*) from waits where zone_id"), [(0,)])

    def test_a_pause_is_left_out_and_the_rest_is_whole(self):
        self.record("pausing")
        for duration, split in self.splits("asleep"):
            self.assert_covered(duration, split)
        (blocks,), = self.rows("select count(*) from thread_states where state = 'blocked'")
        self.assertLess(blocks, 4000)

    def test_switches_that_died_with_the_program_are_unknown(self):
        self.record("vanishing")
        _, (duration, last) = self.splits("asleep")
        if sum(ns for _, ns in last.values()) > duration - 20_000:
            self.assertIn("blocked", last)

    def test_a_ring_that_overflows_gives_unknown_and_never_a_wrong_state(self):
        self.record("storm")
        spans = self.rows("select start_ns, start_ns + duration_ns from thread_states s join "
                          "threads t on t.id = s.thread_id where t.name = 'yielder' and "
                          "state = 'running' order by 1")
        self.assertGreater(len(spans), 50)
        # They share one CPU, so they cannot both have been running.
        self.assertEqual([(a, b) for a, b in zip(spans, spans[1:]) if b[0] < a[1] - 1000], [])


if __name__ == "__main__":
    harness.main()
