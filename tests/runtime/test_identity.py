# SPDX-License-Identifier: MIT
"""A token names one call: ends that come twice, late or on another thread close no stranger."""

import random

import harness
from recorded import Case, scenario


def model(script):
    """Each call's number, its parent's, and whether it is complete."""
    calls, stack, moved = {}, [], set()
    for step, call in script:
        while stack and stack[-1] in moved:
            stack.pop()
        if step == "b":
            calls[call] = [call, stack[-1] if stack else -1, 0]
            stack.append(call)
        elif step == "o":
            moved.add(call)
        elif call in stack and call not in moved:
            del stack[stack.index(call):]
            calls[call][2] = 1
    return [tuple(row) for row in calls.values()]


class Identity(Case):
    def play(self, script):
        self.record(scenario("scripted_zones"),
                    input="".join(f"{step} {call}\n" for step, call in script))

    def calls(self):
        rows = self.sql("select id, parent_id, substr(text, 3), complete from zones order by id")
        numbers = {row[0]: row[2] for row in rows}
        return [(call, numbers.get(parent, -1), complete) for _, parent, call, complete in rows]

    def test_a_repeated_end_leaves_the_next_zone_open(self):
        self.play([("b", 0), ("e", 0), ("b", 1), ("e", 0), ("b", 2), ("e", 2), ("e", 1)])
        self.assertEqual(self.calls(), [(0, -1, 1), (1, -1, 1), (2, 1, 1)])
        self.assertNotIn("another thread", self.perfzone("report", self.trace).stdout)

    def test_a_zone_ended_elsewhere_adopts_nothing_and_the_trace_says_why(self):
        self.play([("b", 0), ("b", 1), ("o", 0), ("e", 1), ("b", 2), ("e", 2)])
        self.assertEqual(self.calls(), [(0, -1, 0), (1, 0, 1), (2, -1, 1)])
        self.assertIn("another thread", self.perfzone("report", self.trace).stdout)

    def test_random_scripts_agree_with_a_model_at_any_depth(self):
        for seed, depth in enumerate((0, 0, 44, 200)):
            chance, begun = random.Random(seed), depth + 1
            script = [("b", call) for call in range(begun)]
            for _ in range(600):
                step = chance.choice("bbbbeeeeo")
                recent = max(depth, begun - 1 - int(chance.expovariate(0.4)))
                script.append((step, begun if step == "b" else recent))
                begun += step == "b"
            with self.subTest(seed=seed):
                self.play(script)
                self.assertEqual(self.calls(), model(script))

    def test_a_steady_flow_of_moved_zones_does_not_pile_up(self):
        self.play([("b", 0)] + [step for n in range(500) for step in (("b", n + 1), ("o", n))])
        self.assertEqual(self.sql("select count(*), max(depth) from zones"), [(501, 64)])

    def test_zones_past_the_deepest_are_a_gap_with_its_cause(self):
        self.play([("b", call) for call in range(65_010)] + [("e", 0), ("b", 0), ("e", 0)])
        self.assertEqual(self.report(), ({"call": 2}, 10))
        self.assertEqual(self.sql("select count(*) > 0 from gaps"), [(1,)])
        self.assertIn("65,000 zones open", self.perfzone("report", self.trace).stdout)


harness.main()
