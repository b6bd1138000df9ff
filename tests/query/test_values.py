# SPDX-License-Identifier: MIT
"""`report --by` and `diff`, on zones whose work depends on an argument."""

import json
import random

import harness


class Values(harness.Case):
    def make(self, trace, calls):
        """Each call is (name, start, duration, arguments), in microseconds."""
        events = [{"ph": "X", "name": name, "ts": start, "dur": duration, "pid": 1, "tid": 1,
                   "args": arguments} for name, start, duration, arguments in calls]
        (self.dir / "in.json").write_text(json.dumps(events))
        self.perfzone("import", "in.json", "-o", trace)

    def rows(self, *words):
        return self.perfzone_json("report", "t.pz", *words)["zones"]

    def test_report_agrees_with_a_plain_count(self):
        rng = random.Random(1)
        calls = [("command", i * 1000, rng.randrange(1, 900),
                  {"cmd": rng.choice(["get", "set", "a b"]), "db": rng.randrange(-1, 2)})
                 for i in range(3000)]
        self.make("t.pz", calls + [("command", 4e6, 7, {}), ("idle", 5e6, 9, {})])
        for name in ("cmd", "db"):
            expected = {("command", None): [7], ("idle", None): [9]}
            for _, _, duration, arguments in calls:
                expected.setdefault(("command", arguments[name]), []).append(duration)
            self.assertEqual(
                {(row["name"], row["by"][name]):
                 [row["count"], row["total_ns"], row["min_ns"], row["max_ns"]]
                 for row in self.rows("--by", name)},
                {key: [len(times), sum(times) * 1000, min(times) * 1000, max(times) * 1000]
                 for key, times in expected.items()})
        self.assertIn("command cmd=get", self.perfzone("report", "t.pz", "--by", "cmd").stdout)
        self.assertIn("'cmd'", self.perfzone("report", "t.pz", "--by", "cnd", status=1).stderr)

    def test_a_value_inside_itself_counts_once(self):
        self.make("t.pz", [("walk", start, duration, {"kind": kind}) for start, duration, kind in
                           [(0, 100, "a"), (10, 50, "b"), (20, 30, "a"), (70, 5, "a"),
                            (200, 40, "b"), (210, 10, "a")]])
        self.assertEqual({row["by"]["kind"]: row["total_ns"] for row in self.rows("--by", "kind")},
                         {"a": 110000, "b": 90000})

    def test_the_slowest_has_a_row_among_too_many_values(self):
        self.make("t.pz", [("request", i * 100, 90 if i == 11500 else 2, {"id": i})
                           for i in range(12000)])
        rows = self.rows("--by", "id", "--sort", "max")
        self.assertEqual(rows[0]["by"], {"id": 11500})
        self.assertEqual(sum(row["count"] for row in rows), 12000)
        self.assertEqual([row["count"] for row in rows if row["by"]["id"] == "(other values)"],
                         [2000])

    def compare(self, slowdown, *words, status=0):
        rng = random.Random(2)
        for side in "ab":
            for run in range(5):
                calls = []
                for i in range(2000):
                    cmd = "lrange" if i % 200 == 0 else rng.choice(["get", "set"])
                    time = (10 if cmd == "lrange" else 30) * rng.uniform(0.95, 1.05)
                    calls.append(("command", i * 200, time * (slowdown(cmd) if side == "b" else 1),
                                  {"cmd": cmd, "id": i}))
                self.make(f"{side}{run}.pz", calls)
        diff = self.perfzone_json("diff", "--before", *[f"a{run}.pz" for run in range(5)],
                                  "--after", *[f"b{run}.pz" for run in range(5)],
                                  "--fail-on-regression", *words, status=status)
        return {row["by"] and row["by"]["cmd"]: row["verdict"] for row in diff["zones"]}

    def test_diff_notices_one_rare_value(self):
        self.assertEqual(self.compare(lambda cmd: 2 if cmd == "lrange" else 1, status=3),
                         {"lrange": "regression", None: "unchanged"})

    def test_diff_lists_no_value_when_all_changed_alike(self):
        self.assertEqual(self.compare(lambda cmd: 2, status=3), {None: "regression"})

    def test_diff_by_lists_every_value(self):
        self.assertEqual(self.compare(lambda cmd: 0.5 if cmd == "set" else 1, "--by", "cmd"),
                         {"set": "improvement", "get": "unchanged",
                          "lrange": "not_enough_evidence"})


if __name__ == "__main__":
    harness.main()
