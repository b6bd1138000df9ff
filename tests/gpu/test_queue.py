# SPDX-License-Identifier: MIT
"""GPU zones from a made-up counter, through the public calls."""

import harness
from recorded import Case

ON_GPU = "from zones z join threads t on t.id = z.thread_id where t.kind = 'gpu'"


class Queue(Case):
    def part(self, *words):
        self.stream([harness.program("gpu_fake"), *words], env={"PERFZONE_SAMPLE": 0})

    def on_gpu(self):
        return self.sql(f"select z.name, t.name, depth, complete {ON_GPU} order by start_ns")

    def spans(self, name):
        return self.sql("select start_ns, start_ns + duration_ns from zones "
                        f"where name = '{name}' order by 1")

    def errors(self):
        """How far each GPU zone is from where the CPU's zones say that it was."""
        spans = [self.spans(name) for name in ("around", "draw", "inside")]
        self.assertEqual([len(each) for each in spans], [100] * 3)
        return [max(outer[0] - gpu[0], gpu[0] - inner[0], inner[1] - gpu[1], gpu[1] - outer[1], 0)
                for outer, gpu, inner in zip(*spans)]

    def test_offset_and_wrap(self):
        for bits in 64, 28:
            self.part("frames", bits)
            self.assertLess(max(self.errors()), 50_000)
            self.assertEqual(self.counts()["draw"], 100)

    def test_drift_is_followed_with_calibration_and_without(self):
        # Left alone, the last zones would be out by at least 1.6 ms, and by 0.3 ms.
        for words in (0.004, "calibrated"), (-0.004, "calibrated"), (0.0008,), (-0.0008,):
            self.part("frames", 64, *words)
            self.assertLess(sorted(self.errors()[-20:])[10], 100_000, words)
            self.assertEqual({row for _, row, _, _ in self.on_gpu()}, {"fake"})

    def test_each_zone_is_linked_to_its_submitter(self):
        self.part("stale")
        self.assertEqual(self.sql(
            "select count(distinct a.id), count(distinct b.id), min(a.start_ns < b.start_ns) "
            "from flows join zones a on a.id = from_zone_id join zones b on b.id = to_zone_id "
            "where a.name = 'submit' and b.name = 'draw'"), [(128, 128, 1)])
        self.assertEqual(self.counts(), {"submit": 128, "draw": 128})

    def test_results_that_come_late_out_of_order_or_never(self):
        self.part("disorder")
        self.assertEqual(self.on_gpu(), [
            ("parent", "renamed", 0, 1), ("child", "renamed", 1, 1), ("late", "renamed (3)", 0, 1),
            ("left", "renamed", 0, 1), ("right", "renamed (2)", 0, 1),
            ("submit (GPU)", "renamed", 0, 1)])
        self.assertEqual(self.report()[1], 1)
        self.assertIn("never came", self.perfzone("report", self.trace).stdout)

    def test_a_counter_that_restarts_loses_only_the_torn_zone(self):
        self.part("restart")
        self.assertEqual((self.on_gpu(), self.report()[1]), ([("after", "fake", 0, 1)], 1))

    def test_a_result_older_than_a_whole_wrap_is_not_guessed_at(self):
        self.part("overslept", 20)
        self.assertEqual((self.on_gpu(), self.report()[1]), ([], 1))

    def test_zones_past_the_last_query_are_counted(self):
        self.part("uncollected")
        self.assertEqual(self.report(), ({"submit": 64, "draw": 32}, 32))

    def test_each_zone_of_several_threads_is_recorded_or_counted(self):
        self.part("threads")
        counts, lost = self.report()
        self.assertEqual(counts["threaded"] + lost, 6000)
        self.assertEqual(self.sql("select count(distinct to_zone_id) from flows"),
                         [(counts["threaded"],)])

    def test_tracys_low_level_calls(self):
        self.part("tracy")
        self.assertEqual(self.on_gpu(), [("outer", "wgpu", 0, 1), ("inner", "wgpu", 1, 1)])


if __name__ == "__main__":
    harness.main()
