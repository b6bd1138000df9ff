# SPDX-License-Identifier: MIT
"""A recursive zone's total counts each moment once, wherever it is shown."""

import json
import random

import harness
import servers
import streams

SOURCE = """
#include <algorithm>
#include <map>
#include <string>
#include <vector>
int main() { return (int)std::map<std::string, std::vector<int>>{{"a", {1}}}.size(); }
"""


def zone(name, start_us, duration_us, **more):
    return {"name": name, "ph": "X", "ts": start_us, "dur": duration_us, "pid": 1, "tid": 1, **more}


WALK = [zone("walk", 0, 9000, cat="tree"), zone("walk", 1000, 7000, cat="tree"),
        zone("walk", 2000, 5000, cat="tree")]


def covered(intervals):
    """The length of their union."""
    total = reached = 0
    for start, end in sorted(intervals):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


class Recursion(servers.Case):
    def trace(self, events, name="t"):
        (self.dir / "in.json").write_text(json.dumps(events))
        self.perfzone("import", "in.json", "-o", f"{name}.pz")
        return f"{name}.pz"

    def totals(self, trace, *words):
        return {name: row["total_ns"] for name, row in self.zones(trace, *words).items()}

    def test_every_answer_has_the_same_total(self):
        trace = self.trace([*WALK, zone("flat", 10000, 10000)])
        report = self.perfzone_json("report", trace)
        self.assertEqual([(row["name"], row["total_ns"], row["nested_ns"])
                          for row in report["zones"]],
                         [("flat", 10_000_000, 0), ("walk", 9_000_000, 12_000_000)])
        self.assertEqual(report["groups"][0]["total_ns"], 9_000_000)
        self.assertRegex(self.perfzone("report", trace).stdout, r"\nwalk +3 +9.00 ms")
        query = "SELECT total_ns FROM zone_stats WHERE name = 'walk'"
        self.assertEqual(self.perfzone_json("sql", trace, query)["rows"], [[9_000_000]])

        server = self.watched(servers.view(self.dir, trace, cwd=self.dir))
        for answer in (server.api("sessions/t/stats")["rows"][1],
                       server.api("sessions/t/histogram", name="walk"),
                       server.api("sessions/t/search", q="walk")["names"][0],
                       server.api("sessions/t/groups")["groups"][0]):
            self.assertEqual(answer["total_ns"], 9_000_000)

    def test_the_mean_is_still_that_of_all_calls(self):
        trace = self.trace(WALK)
        (walk,) = self.perfzone_json("diff", trace, trace)["zones"]
        self.assertEqual([each["before"] for each in walk["metrics"] if each["name"] == "mean"],
                         [7_000_000])

    def test_calls_inside_one_that_is_not_counted(self):
        self.assertEqual(self.totals(self.trace(WALK), "--to", "8500us"), {"walk": 7_000_000})
        stuck = {"name": "walk", "ph": "B", "ts": 10000, "pid": 1, "tid": 1, "cat": "tree"}
        trace = self.trace([*WALK, stuck, zone("walk", 11000, 2000, cat="tree"),
                            zone("walk", 11500, 1000, cat="tree")], "stuck")
        self.assertEqual(self.totals(trace), {"walk": 11_000_000})

    def test_mutual_recursion_over_many_chunks_and_ranges(self):
        dice, calls, now = random.Random(1), [], 0

        def call(depth):
            nonlocal now
            name, start = dice.choice(("even", "odd", "leaf")), now
            now += dice.randrange(1, 5)
            chance = 0.98 if depth < 3 else 0.3 if depth < 9 else 0
            while len(calls) < 40_000 and dice.random() < chance:
                call(depth + 1)
            now += 1
            calls.append((name, start, now))
            now += 1

        call(0)
        self.assertGreater(len(calls), 35_000)
        trace = self.trace([zone(name, start, end - start) for name, start, end in calls])
        for low, high in [(0, now), *(sorted(dice.sample(range(now), 2)) for _ in range(3))]:
            expected = {name: 1000 * covered((start, end) for own, start, end in calls
                                             if own == name and low <= end < high)
                        for name in ("even", "odd", "leaf")}
            self.assertEqual(self.totals(trace, "--from", f"{low}us", "--to", f"{high}us"),
                             expected)

    def test_async_spans_nest_only_within_one_id(self):
        def span(number, start, end):  # Newer Clangs write their included files so.
            return [{"name": "Source", "cat": "Source", "ph": phase, "id": number, "ts": time,
                     "pid": 1, "tid": 1} for phase, time in (("b", start), ("e", end))]

        trace = self.trace(span(0, 20, 70) + span(0, 10, 80) + span(0, 0, 90) + span(1, 30, 40))
        for words, expected in (((), 90 + 10), (("--to", "85us"), 70 + 10)):
            (row,) = self.perfzone_json("report", trace, *words)["async_spans"]
            self.assertEqual(row["total_ns"], 1000 * expected)

    def test_why_counts_a_recursive_child_once(self):
        events = [zone("request", 1000 * i, 100) for i in range(100)]
        events += [zone("request", 200_000, 10_100), zone("walk", 200_050, 10_000),
                   zone("walk", 200_100, 4000)]
        why = self.perfzone_json("why", self.trace(events), "--zone", "request", "--over", "1ms")
        self.assertIn("Zone walk took 10.0 ms", why["findings"][0]["summary"])

    def test_counters_and_sites_of_one_name(self):
        server = self.serve()
        events = streams.Events(1).begin(0, 1).begin(10, 2).begin(20, 1)
        sender = self.sender(server).welcomed().send(
            streams.process(), streams.thread(1, "main"), streams.counter(0, "page-faults"),
            streams.site(1, "walk"), streams.site(2, "walk", group="other"),
            events.end(30, 1).end(40, 3).end(50, 7).record(), streams.end(60))
        sender.acknowledged().close()
        trace = self.trace_of(self.session_in_state(server, "ended"))
        for words, expected in (((), [(50, 7)]), (("--by-site",), [(50, 7), (30, 3)])):
            self.assertEqual([(row["total_ns"], row["counters"][0]["total"])
                              for row in self.perfzone_json("report", trace, *words)["zones"]],
                             expected)

    def test_totals_are_those_that_clang_gives_itself(self):
        self.need_tool("clang++")
        (self.dir / "a.cpp").write_text(SOURCE)
        self.run_command("clang++", "-c", "-ftime-trace", "-ftime-trace-granularity=0", "a.cpp")
        events = json.loads((self.dir / "a.json").read_text())["traceEvents"]
        self.perfzone("import", "a.json", "-o", "a.pz")
        report = self.perfzone_json("report", "a.pz")
        rows = {row["name"]: row for row in report["zones"] + report["async_spans"]}
        for name in ("Source", "InstantiateClass", "InstantiateFunction", "ParseClass"):
            (own,) = (event for event in events if event["name"] == f"Total {name}")
            self.assertGreater(rows[name]["nested_ns"], 0, name)
            # Clang cuts each event to whole microseconds, but sums the exact times.
            self.assertAlmostEqual(rows[name]["total_ns"] / 1000, own["dur"], msg=name,
                                   delta=own["args"]["count"] + 1)


if __name__ == "__main__":
    harness.main()
