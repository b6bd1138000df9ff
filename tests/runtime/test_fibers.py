# SPDX-License-Identifier: MIT
"""Fibers and coroutines keep their own zones, and all else follows them from thread to thread."""

import collections
import os
import random

import harness
from recorded import Case, builds_programs, scenario, unless_sanitized


def random_script(seed, steps):
    """Gives the script, and each call's parent, whether it is complete, and its suspensions."""
    pick = random.Random(seed)
    script, calls = [], {}
    stacks = collections.defaultdict(list)
    running = [[("thread", thread)] for thread in range(3)]

    def suspend(context):
        for call in stacks[context] if isinstance(context, int) else ():
            calls[call][3] = 1

    for _ in range(steps):
        thread, fiber = pick.randrange(3), pick.randrange(6)
        contexts = running[thread]
        stack = stacks[contexts[-1]]
        is_free = all(fiber not in others for others in running)
        step = pick.choice("bbbbeeeiiinood")
        if step == "b":
            for _ in range(60 if pick.random() < 0.01 else 1):
                call = len(calls)
                calls[call] = [call, stack[-1] if stack else -1, 0, 0]
                stack.append(call)
                script.append((thread, step, call))
        elif step == "e" and stack:
            calls[stack[-1]][2] = 1
            script.append((thread, step, stack.pop()))
        elif step in "in" and is_free:
            suspend(contexts.pop() if step == "i" and len(contexts) > 1 else contexts[-1])
            contexts.append(fiber)
            script.append((thread, step, fiber))
        elif step == "o" and len(contexts) > 1:
            suspend(contexts.pop())
            script.append((thread, step, 0))
        elif step == "d" and (is_free or contexts[-1] == fiber):
            stacks[fiber if is_free else contexts.pop()].clear()
            script.append((thread, step, fiber))
    return script, [(call, parent, complete, complete and suspended)
                    for call, parent, complete, suspended in calls.values()]


class Scripted(Case):
    def play(self, script):
        self.record(scenario("fibers"), input="".join("%d %s %d\n" % step for step in script))
        rows = self.sql("select id, parent_id, substr(text, 3), complete, "
                        "complete and suspended_ns > 0 from zones")
        numbers = {row[0]: row[2] for row in rows}
        return sorted((call, numbers.get(parent, -1), *rest) for _, parent, call, *rest in rows)

    def test_random_switches_match_a_model(self):
        for seed in range(2):
            script, expected = random_script(seed, 1200)
            self.assertEqual(self.play(script), expected)
            self.assertEqual(self.sql(
                "select count(*) from zones z where complete and suspended_ns != (select "
                "coalesce(sum(s.duration_ns), 0) from fiber_states s where state = 'suspended' and "
                "s.thread_id = z.thread_id and s.start_ns >= z.start_ns and "
                "s.start_ns < z.start_ns + z.duration_ns)"), [(0,)])

    def test_switches_in_a_pause_are_followed(self):
        self.assertEqual(
            self.play([(0, "i", 1), (0, "b", 0), (0, "p", 0), (0, "o", 0), (1, "i", 1), (1, "e", 0),
                       (1, "o", 0), (1, "b", 9), (1, "i", 2), (0, "r", 0), (1, "b", 1), (1, "o", 0),
                       (1, "b", 2), (1, "e", 2), (2, "i", 2), (2, "e", 1)]),
            [(0, -1, 1, 1), (1, -1, 1, 1), (2, -1, 1, 0)])

    def test_a_zone_that_ends_on_the_wrong_side_of_a_switch_adopts_nothing(self):
        self.assertEqual(
            self.play([(0, "b", 0), (0, "i", 1), (0, "e", 0), (0, "b", 1), (0, "o", 0), (0, "e", 1),
                       (0, "b", 2), (0, "e", 2), (0, "i", 1), (0, "b", 3), (0, "e", 3)]),
            [(0, -1, 0, 0), (1, -1, 0, 0), (2, -1, 1, 0), (3, -1, 1, 0)])


class Many(Case):
    def test_short_fibers_share_rows(self):
        self.record(scenario("fibers", "many", "100000"))
        self.assertEqual(self.counts(), {"job": 100000})
        self.assertLess(self.sql("select count(*) from threads where kind = 'fiber'")[0][0], 600)

    def test_a_full_buffer_gives_no_wrong_zone(self):
        self.stream(scenario("fibers", "many", "200000"),
                    env={"PERFZONE_OVERFLOW": "drop", "PERFZONE_BUFFER": "512K"})
        self.assertEqual(self.sql(
            "select count(*) from zones z join threads t on t.id = thread_id "
            "where depth > 0 or kind != 'fiber' or (complete and suspended_ns = 0)"), [(0,)])


@unless_sanitized("thread", "it cannot follow swapcontext")
class WithStacks(Case):
    def test_all_follows_the_fiber(self):
        self.record(scenario("fibers", "stacks"), "-e", "page-faults")
        self.assertEqual(self.sql(
            "select z.name, t.name, kind, depth, suspended_ns >= 300e6, suspended_ns < duration_ns "
            "from zones z join threads t on t.id = thread_id "
            "where z.name != 'schedule' order by 1"),
            [("job_a", "a", "fiber", 0, 1, 1), ("job_b", "b", "fiber", 0, 0, 1),
             ("load", "a", "fiber", 1, 1, 1)])
        self.assertEqual(self.sql("select t.name, z.name from lock_holds h join threads t "
                                  "on t.id = h.thread_id join zones z on z.id = zone_id"),
                         [("a", "job_a")])

        report = self.perfzone_json("report", self.trace)
        self.assertEqual({row["name"]: row["runs"] for row in report["fibers"]}, {"a": 2, "b": 1})
        self.assertEqual([(row["zone"], row["count"]) for row in report["suspensions"]],
                         [("load", 1)])

        with self.subTest("counters"):
            faults = dict(self.sql("select z.name, value from zone_counters join zones z "
                                   "on z.id = zone_id"))
            if faults.get("job_b", "") == "":
                self.skipTest("page faults cannot be counted here")
            self.assertIn(faults["job_a"], range(200, 390))
        with self.subTest("samples"):
            if not self.sql("select id from samples limit 1"):
                self.skipTest("there are no samples here")
            self.assertEqual(self.sql(
                "select distinct z.name from samples join zones z on z.id = zone_id join stacks s "
                "on s.id = stack_id where function like 'burn_cpu%'"), [("job_a",)])

    def test_why_names_suspended_time(self):
        self.record(scenario("fibers", "stacks"))
        said = self.perfzone("why", self.trace, "--zone", "job_a", "--over", "5ms").stdout
        self.assertIn("suspended in load", said)
        self.assertNotIn("job_b", said)
        self.assertNotIn("blocked", said)


@builds_programs
class Libraries(Case):
    def build(self, *command):
        source = (harness.SOURCE / "tests/runtime/coroutines.cpp").read_text()
        return self.compile([*command, "-Wall", "-Wextra", "-Werror"], {"app.cpp": source})

    def check(self, program):
        self.record(program)
        self.assert_includes(self.counts(), job=2000, step=4000, work=2, main=1)
        self.assertEqual(self.sql(
            "select count(*) from zones s join zones j on j.id = s.parent_id where s.name = 'step' "
            "and j.text = s.text || ' done=1' and j.depth = 0 and s.suspended_ns > 0 and "
            "j.suspended_ns > s.suspended_ns"), [(4000,)])
        self.assertEqual(self.sql("select distinct kind from zones z join threads t on t.id = "
                                  "thread_id where z.name in ('main', 'work')"), [("thread",)])
        self.assertEqual(self.sql("select count(*) from zones where not complete"), [(0,)])

    def test_coroutines(self):
        self.check(scenario("coroutines"))

    def test_coroutines_with_clang(self):
        self.check(self.build("clang++", "-std=c++20", "-O0"))

    def test_boost_context(self):
        if not os.path.exists("/usr/include/boost/context/fiber.hpp"):
            self.need_tool("Boost.Context")
        self.check(self.build("g++", "-DWITH_BOOST", "-Wl,--no-as-needed", "-lboost_context"))


if __name__ == "__main__":
    harness.main()
