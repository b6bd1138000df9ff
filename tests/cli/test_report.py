# SPDX-License-Identifier: MIT
"""`report` and `check`, on traces whose every figure is known."""

import json
import os
import random
import re

import harness


def zone(name, start_us, duration_us, tid=1):
    return {"name": name, "ph": "X", "ts": start_us, "dur": duration_us, "pid": 1, "tid": tid}


def thread(tid, name):
    return {"name": "thread_name", "ph": "M", "pid": 1, "tid": tid, "args": {"name": name}}


GAME = [thread(1, "main"), thread(2, "worker 1"), thread(3, "worker 2"),
        zone("frame", 0, 1000), zone("physics", 100, 300), zone("draw", 500, 400),
        zone("frame", 1000, 3000), zone("physics", 1100, 2500),
        zone("job", 0, 10, 2), zone("job", 20, 10, 2), zone("job", 2000, 40, 3)]


class Report(harness.Case):
    def trace(self, events):
        (self.dir / "in.json").write_text(json.dumps(events))
        self.perfzone("import", "in.json", "-o", "t.pz")
        return "t.pz"

    def test_figures_are_exact(self):
        report = self.perfzone_json("report", self.trace(GAME))
        self.assertEqual((report["version"], report["lost_events"]), (1, 0))
        self.assertEqual(
            [[row[key] for key in ("name", "count", "total_ns", "self_ns", "min_ns", "max_ns")]
             for row in report["zones"]],
            [["frame", 2, 4000000, 800000, 1000000, 3000000],
             ["physics", 2, 2800000, 2800000, 300000, 2500000],
             ["draw", 1, 400000, 400000, 400000, 400000], ["job", 3, 60000, 60000, 10000, 40000]])
        self.assertEqual([(node["name"], node["parent"], node["count"])
                          for node in report["call_tree"]],
                         [("frame", -1, 2), ("physics", 0, 2), ("draw", 0, 1), ("job", -1, 3)])

    def test_quantiles_are_within_one_percent(self):
        generator = random.Random(1)
        durations = [round(10 ** generator.uniform(0, 6)) for _ in range(20000)]
        row = self.zones(self.trace([zone("z", i * 10**6, duration)
                                     for i, duration in enumerate(durations)]))["z"]
        for key, rank in (("p50_ns", 10000), ("p99_ns", 19800)):
            exact = sorted(durations)[rank - 1] * 1000
            self.assertAlmostEqual(row[key], exact, delta=exact / 100)

    def test_text_has_units_a_histogram_and_the_tree(self):
        text = self.perfzone("report", self.trace(GAME)).stdout
        self.assertIn("4.00 ms, 3 threads, no lost events", text)
        self.assertRegex(text, r"\nframe +2 +4.00 ms +800 µs +1.00 ms +1.00 ms +3.00 ms +3.00 ms"
                               r" +█ {10}█\n")
        self.assertRegex(text.split("Call tree")[1], r"\n  physics +2 +2.80 ms +2.80 ms +69.0%")

    def test_filters(self):
        trace = self.trace(GAME)

        def counts(*words):
            return {name: row["count"] for name, row in self.zones(trace, *words).items()}

        self.assertEqual(counts("--thread", "worker*", "--thread", "2"), {"job": 3})
        self.assertEqual(counts("--thread", "3"), {"job": 1})
        self.assertEqual(counts("--zone", "draw", "--zone", "p*"), {"draw": 1, "physics": 2})
        self.assertEqual(counts("--from", "900us", "--to", "3.6ms"),
                         {"draw": 1, "frame": 1, "job": 1})
        self.assertEqual(self.perfzone_json("report", trace, "--from", "1ms")["coverage"],
                         {"from": "1000000", "to": "4000001", "widened": False})
        self.assertIn("did you mean 'physics'?",
                      self.perfzone("report", trace, "--zone", "phisics", status=1).stderr)
        self.assertIn("did you mean 'main'?",
                      self.perfzone("report", trace, "--thread", "mian", status=1).stderr)

    def test_a_thread_that_two_patterns_match_counts_once(self):
        why = self.perfzone_json("why", self.trace(GAME), "-z", "job", "--thread", "worker*",
                                 "--thread", "2")
        self.assertEqual(why["calls"], 3)

    def test_a_limit_of_0_shows_all(self):
        trace = self.trace(GAME)
        for words, row in ((["report", "-z", "*"], "\njob "), (["diff", trace], "\njob "),
                           (["why", "-z", "frame", "--over", "2ms"], "\n3.00 ms ")):
            self.assertIn(row, self.perfzone(*words, trace, "--limit", "0").stdout)

    def test_by_site_names_the_place_in_every_table(self):
        events = [{"ph": "M", "name": "perfzone_trace"}]
        for site in (1, 2):
            events += [{"ph": "M", "name": "perfzone_site", "site": site,
                        "args": {"file": "src/a.c", "line": f"{site}0"}},
                       {**zone("step", site, 10 - 2 * site), "site": site, "cat": f"g{site}",
                        "args": {"perfzone.counter.instructions:u": 6,
                                 "perfzone.counter.cpu-cycles:u": 4}}]
        trace = self.trace(events)
        text = self.perfzone("report", trace, "--by-site").stdout
        self.assertEqual([text.count(f"step (a.c:{line})") for line in (10, 20)], [4, 4])
        report = self.perfzone_json("report", trace, "--by-site")
        self.assertEqual([(row["site_id"], row["total"]) for row in report["counter_ratios"]],
                         [(row["site_id"], 1.5) for row in report["zones"]])
        self.assertEqual([(row["name"], row["total_ns"]) for row in report["groups"]],
                         [("g1", 8000), ("g2", 6000)])
        self.assertEqual(self.perfzone_json("report", trace)["groups"], report["groups"])

    def test_sorting_and_limit(self):
        trace = self.trace(GAME)
        for key, first in (("self", "physics"), ("count", "job"), ("name", "draw"),
                           ("min", "frame"), ("p99", "frame")):
            self.assertEqual(next(iter(self.zones(trace, "--sort", key))), first)
        self.assertIn("... and 3 more", self.perfzone("report", trace, "-n", "1").stdout)

    def test_unfinished_calls_are_explained(self):
        events = [zone("walk", 0, 100), {"name": "stuck", "ph": "B", "ts": 50, "pid": 1, "tid": 2}]
        text = self.perfzone("report", self.trace(events)).stdout
        self.assertIn("Not counted: 1 unfinished or incomplete call (stuck)", text)

    def test_names_cannot_drive_the_terminal(self):
        text = self.perfzone("report", self.trace([zone("a\033[2J\nb", 0, 1)])).stdout
        self.assertIn("a\\x1b[2J\\nb", text)

    def test_what_is_not_a_trace_gets_one_line(self):
        (self.dir / "notes.txt").write_text("not a trace, though long enough for a header" * 3)
        (self.dir / "empty").write_text("")
        (self.dir / "folder").mkdir()
        for path, cause in (("notes.txt", "not a perfzone.*import"), ("folder", "not a perfzone"),
                            ("empty", "empty|not a perfzone"), ("absent.pz", "No such file")):
            done = self.perfzone("report", path, status=1)
            self.assertEqual((done.stdout, done.stderr.count("\n")), ("", 1))
            self.assertRegex(done.stderr, cause)

    def test_damage_is_named_and_the_rest_is_shown(self):
        trace = self.trace([zone("z", i * 10, i % 7 + 1) for i in range(40000)])
        self.assertIn("no damage", self.perfzone("check", trace).stdout)
        segment = self.dir / trace / "00000001.seg"
        with open(segment, "r+b") as file:
            file.seek(60)
            file.write(b"damage")

        skipped = re.search(r"00000001.seg: the chunk at byte 16 is damaged; its ([\d,]+) spans",
                            self.perfzone("check", trace, status=1).stderr)
        left = self.perfzone("sql", trace, "select count(*) from zones", "--csv")
        self.assertEqual(int(left.stdout.split()[1]) + int(skipped[1].replace(",", "")), 40000)
        self.assertIn("is damaged", left.stderr)

        os.truncate(segment, segment.stat().st_size // 2)
        self.assertIn("is truncated", self.perfzone("report", trace).stderr)
        self.assertIn("is truncated", self.perfzone_json("report", trace)["problems"][0])

    def test_every_command_tells_of_a_cut_stream(self):
        self.perfzone("export", self.trace(GAME), "-o", "whole.pzs")
        (self.dir / "cut.pzs").write_bytes((self.dir / "whole.pzs").read_bytes()[:-50])
        self.assertIn("cut short", self.perfzone("import", "cut.pzs", "-o", "cut.pz").stderr)
        self.assertIn("cut short", self.perfzone("check", "cut.pz", status=1).stderr)
        self.assertIn("cut short", self.perfzone_json("report", "cut.pz")["problems"][0])

    def test_a_recording_that_was_cut_off_is_a_problem(self):
        self.run_command("sh", "-c", '"$0" record -o t.pz sh -c \'kill -9 $PPID\'; true',
                         harness.PERFZONE)
        self.assertIn("cut off", self.perfzone("check", "t.pz", status=1).stderr)
        self.assertIn("cut off", self.perfzone_json("report", "t.pz")["problems"][0])


if __name__ == "__main__":
    harness.main()
