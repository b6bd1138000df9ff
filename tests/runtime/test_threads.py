# SPDX-License-Identifier: MIT
"""Many threads, signal handlers, and starts and stops that race with both."""

import harness
from recorded import Case, scenario


class Threads(Case):
    trace = "out.pzs"

    def run_threads(self, *words):
        return self.run_command(*scenario("threads", *words))

    def test_short_threads_give_their_memory_back(self):
        count = 2000 if harness.SANITIZE else 10_000
        self.run_threads("short_threads", count)
        self.assertEqual(self.counts(), {"short": count})
        self.assertEqual(self.sql("select count(distinct thread_id) from zones"), [(count,)])

    def test_500_live_threads_fit_in_4_mb(self):
        self.run_threads("live_threads")
        self.assertEqual(self.counts(), {"live": 500 * 400})

    def test_threads_that_do_not_fit_are_counted(self):
        self.run_threads("too_many_threads")
        counts, lost = self.report()
        self.assertGreater(min(lost, counts["live"]), 0)
        self.assertEqual(counts["live"] + lost, 500 * 400)

    def test_names_and_groups(self):
        self.run_threads("names")
        self.assertEqual(self.sql("select name, ifnull(group_name, '') from threads order by 1"),
                         [("audio", "Mixers"), ("named early", ""), ("worker 7", "Workers")])
        self.assertEqual(self.counts(), {"short": 3, "destructor": 1})

    def test_a_reused_id_is_another_thread(self):
        apart = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
        if self.run_command(*apart, "true", status=None).returncode != 0:
            self.skipTest("no pid namespace can be made here")
        done = self.stream([*apart, *scenario("threads", "reuses_an_id")], status=None)
        if done.returncode == 77:
            self.skipTest("the next thread id cannot be chosen here")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(self.sql("select count(*) from threads where tid = 500"), [(2,)])
        # Neither thread has states from the other's life.
        self.assertEqual(self.sql("select z.id, s.thread_id from zones z join "
                                  "thread_states s on z.start_ns between s.start_ns and "
                                  "s.start_ns + s.duration_ns join threads t on t.id = s.thread_id "
                                  "where t.tid = 500 and z.thread_id != s.thread_id"), [])

    def test_starts_and_stops_race_with_markup(self):
        self.run_threads("starts_and_stops")
        for round_number in 0, 12, 24:
            self.trace = f"{round_number}.pzs"
            self.assertEqual(self.report()[0]["round"], round_number + 1)

    def test_a_handlers_zone_is_kept_or_counted(self):
        done = self.record(scenario("threads", "zones_in_handlers"))
        made, handled = map(int, done.stdout.split())
        kept = dict(self.sql("select name, count(*) from zones group by 1"))
        self.assertEqual(kept["interrupted"], made)
        self.assertEqual(kept.get("handler", 0) + self.report()[1], handled)

    def test_markup_keeps_errno_and_allocates_nothing(self):
        # The observer, which samples and thread state need, allocates on the sender thread.
        self.run_command(*scenario("threads", "keeps_errno_and_allocates_nothing"),
                         env={"PERFZONE_SAMPLE": 0, "PERFZONE_THREAD_STATE": 0})
        self.assertEqual(self.counts(), {"plain": 30_000, "values": 30_000, "stack": 3})


harness.main()
