# SPDX-License-Identifier: MIT
"""Locks, addresses and async spans that pass between two threads are all matched."""

import signal

import harness
from recorded import Case, scenario


class Handover(Case):
    def assert_all_matched(self, rounds):
        self.assertEqual(self.sql("select (select sum(complete) from lock_holds), "
                                  "(select sum(freed) from allocations), "
                                  "(select sum(complete) from async_spans)"),
                         [(2 * rounds, rounds, rounds)])

    def test_at_full_speed_on_either_clock(self):
        rounds = 10_000 if harness.SANITIZE else 100_000
        for clock in "", "os":
            with self.subTest(clock=clock):
                self.stream(scenario("handover", "at_full_speed", rounds),
                            {"PERFZONE_CLOCK": clock})
                self.assert_all_matched(rounds)

    def test_in_a_backlog_of_more_than_ingest_can_hold(self):
        rounds = 100_000  # six events each, on each thread
        record = self.start_record(scenario("handover", "when_told", rounds), "--buffer", "64MB",
                                   "--no-sample", "--no-thread-state")
        self.assertEqual(record.stdout.readline(), "ready\n")
        record.send_signal(signal.SIGSTOP)
        self.tell(record)
        self.assertEqual(record.stdout.readline(), "done\n")
        record.send_signal(signal.SIGCONT)
        self.assertNotIn("lost", record.communicate()[1])
        self.assert_all_matched(rounds)
        self.assertNotIn("put in order", self.perfzone("report", self.trace).stdout)
        [(blamed, handovers)] = self.sql(
            "select (select count(holder_thread_id) from lock_waits), sum(changed) from (select "
            "thread_id != lag(thread_id) over (order by start_ns) as changed from lock_holds)")
        # On a coarse clock a few holds start together, and this query cannot order those.
        self.assertAlmostEqual(blamed, handovers, delta=handovers // 100)


harness.main()
