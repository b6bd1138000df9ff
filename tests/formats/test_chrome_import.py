# SPDX-License-Identifier: MIT
"""Chrome JSON as real producers write it, and as it gets broken."""

import gzip
import itertools
import json
import math
import random

import chrome_json
import harness
from chrome_json import event

ZONES = ("SELECT name, depth, start_ns / 1000, duration_ns / 1000, complete FROM zones "
         "ORDER BY start_ns, id")
PARENTS = "SELECT z.name, p.name FROM zones z JOIN zones p ON p.id = z.parent_id ORDER BY 1"
PLAIN = [event("B", "outer", 10), event("X", "inner", 12, 3), event("E", "outer", 20)]
PLAIN_ZONES = [["outer", 0, 0, 10, 1], ["inner", 1, 2, 3, 1]]


class Forms(chrome_json.Case):
    def test_every_form_of_a_file_gives_the_same_zones(self):
        bare = json.dumps(PLAIN, indent=1)
        whole = json.dumps({"otherData": {"traceEvents": [1]}, "traceEvents": PLAIN,
                            "displayTimeUnit": "ns"})
        forms = {
            "bare": bare,
            "object": whole,
            "unclosed": bare[:-1],
            "unclosed after a comma": bare[:-1] + ",\n",
            "comma before the bracket": bare[:-1] + ",\n]",
            "the same in an object": whole.replace("}}]", "}},]"),
            "byte-order mark and CRLF": "\ufeff" + bare.replace("\n", "\r\n"),
            "gzip": gzip.compress(whole.encode()),
            "reversed": PLAIN[::-1],
            "quoted numbers": [{k: v if k == "args" else str(v) for k, v in e.items()}
                               for e in PLAIN],
            "named ids": [{**e, "pid": "browser", "tid": "main"} for e in PLAIN],
            "no tid": [{k: v for k, v in e.items() if k != "tid"} for e in PLAIN],
            "nameless end": PLAIN[:2] + [{"ph": "E", "ts": 20, "pid": 1, "tid": 1}],
            "exponents": bare.replace('"ts": 20', '"ts": 2.0e1'),
            "negative times": [{**e, "ts": e["ts"] - 15} for e in PLAIN],
        }
        for name, form in forms.items():
            with self.subTest(name):
                self.assertNotIn("skipped", self.import_events(form).stderr)
                self.assertEqual(self.sql(ZONES), PLAIN_ZONES)

    def test_an_id_may_be_written_as_a_real(self):
        self.import_events([{**event("B", "a", 0, tid=7.0), "pid": 1.0}, event("E", "a", 1, tid=7)])
        self.assertEqual(self.sql("SELECT pid, tid, threads.name, complete FROM zones JOIN threads "
                                  "ON threads.id = thread_id"), [[1, 7, "", 1]])

    def test_nanoseconds_survive_an_epoch(self):
        self.import_events('[{"ph":"B","name":"a","ts":1798000000000000.001},'
                           '{"ph":"E","ts":1798000000000000.008}]')
        self.assertEqual(self.sql("SELECT duration_ns FROM zones"), [[7]])

    def test_a_stray_end_closes_nothing_and_is_counted(self):
        done = self.import_events(PLAIN + [event("E", "stranger", 11), event("s", "flow", 11),
                                           {"ph": "X", "name": "untimed"}, 7])
        self.assertEqual(self.sql(ZONES), PLAIN_ZONES)
        for words in ("no open begin: 1", "no other joins: 1", '"ts": 1', "not events: 1"):
            self.assertIn(words, done.stderr)

    def test_overlapping_zones_are_both_kept(self):
        self.import_events([event("X", "a", 0, 10), event("X", "b", 5, 10)])
        self.assertEqual(self.sql(ZONES), [["a", 0, 0, 10, 1], ["b", 0, 5, 10, 1]])

    def test_children_follow_a_zone_that_overlaps(self):
        self.import_events([event("X", "root", 0, 100), event("X", "a", 10, 20),
                            event("X", "b", 20, 40), event("X", "child", 40, 5)])
        self.assertEqual(self.sql(PARENTS), [["a", "root"], ["child", "b"]])

    def test_an_overlap_of_one_step_is_rounding(self):
        shapes = {
            "into the next": ([("a", 0, 51), ("a1", 10, 41), ("b", 50, 900), ("b1", 100, 9)],
                              [["a", 0, 50], ["a1", 1, 40], ["b", 0, 900], ["b1", 1, 9]]),
            "past the parent": ([("a", 0, 50), ("a1", 10, 41), ("a2", 21, 31)],
                                [["a", 0, 50], ["a1", 1, 40], ["a2", 2, 29]]),
            "before the parent": ([("a2", 9, 5), ("a1", 9, 21), ("a", 10, 90), ("a3", 50, 5)],
                                  [["a", 0, 91], ["a1", 1, 21], ["a2", 2, 5], ["a3", 1, 5]]),
        }
        for (shape, (zones, expected)), step_ns in itertools.product(shapes.items(), (1000, 10, 1)):
            with self.subTest(shape, step_ns=step_ns):
                done = self.import_events([event("X", name, start * step_ns / 1000,
                                                 duration * step_ns / 1000)
                                           for name, start, duration in zones])
                self.assertEqual(self.sql(f"SELECT name, depth, duration_ns / {step_ns} FROM zones "
                                          "ORDER BY 1"), expected)
                self.assertEqual(self.sql("SELECT count(*) FROM threads"), [[1]])
                self.assertIn("within the rounding", done.stderr)

    def test_a_begin_may_be_rounded_to_before_the_last_end(self):
        self.import_events([event("B", "a", 0), event("E", "a", 51), event("B", "b", 50),
                            event("B", "child", 60), event("E", "child", 70), event("E", "b", 90)])
        self.assertEqual(self.sql(ZONES), [["a", 0, 0, 50, 1], ["b", 0, 50, 40, 1],
                                           ["child", 1, 60, 10, 1]])

    def test_an_overlap_of_more_than_a_step_is_real(self):
        for a, b in (((0, 52), (50, 900)), ((0, 50.501), (50.001, 900.001))):
            self.import_events([event("X", "a", *a), event("X", "b", *b)])
            self.assertEqual(self.sql("SELECT duration_ns FROM zones ORDER BY name"),
                             [[round(a[1] * 1000)], [round(b[1] * 1000)]])
            self.assertEqual(self.sql("SELECT count(*) FROM threads"), [[2]])

    def test_rounded_trees_keep_their_parents(self):
        roundings = {
            "to the nearest": lambda start, end: (round(start), round(end - start)),
            "down": lambda start, end: (int(start), int(end - start)),
            "durations up": lambda start, end: (int(start), math.ceil(end - start)),
            "milliseconds": lambda start, end: (round(start) * 1000, round(end - start) * 1000),
            "a double since 1970": lambda start, end: (1.8e15 + start, round(end - start, 3)),
        }
        rng, zones, parents = random.Random(2), [], []

        def grow(parent, start, end):
            name = f"zone {len(zones):05}"
            zones.append((name, start, end))
            parents.extend([[name, parent]] if parent else [])
            if end - start > 40:
                third = (end - start - 3) / 3
                cuts = [start + 3 + third * (i + rng.uniform(0, 0.3)) for i in range(3)] + [end]
                for child in itertools.pairwise(cuts):
                    grow(name, *child)

        grow(None, 0.3, 9000.3)
        for how, rounded in roundings.items():
            with self.subTest(how):
                self.import_events([event("X", name, *rounded(*times)) for name, *times in zones])
                self.assertEqual(self.sql(PARENTS), parents)
                self.assertEqual(self.sql("SELECT count(*) FROM threads"), [[1]])

    def test_a_begin_with_no_end_is_incomplete(self):
        self.import_events([event("B", "a", 0), event("B", "lost", 1), event("E", "a", 5),
                            event("B", "open", 6), event("X", "last", 7, 2)])
        self.assertEqual(self.sql(ZONES), [["a", 0, 0, 5, 1], ["lost", 1, 1, 4, 0],
                                           ["open", 0, 6, 3, 0], ["last", 1, 7, 2, 1]])

    def test_equal_times_nest_as_the_producer_writes(self):
        self.import_events([event("X", "b", 1, 1), event("X", "a", 0, 3),
                            event("X", "child", 5, 1), event("X", "parent", 5, 1)])
        self.assertEqual(self.sql(ZONES)[2:], [["parent", 0, 5, 1, 1], ["child", 1, 5, 1, 1]])

    def test_shuffled_trees_come_back(self):
        rng, events, expected = random.Random(1), [], []

        def grow(tid, depth, start, end):
            name = f"zone {len(expected)}"
            expected.append([name, depth, end - start])
            events.extend([event("X", name, start, end - start, tid)] if rng.random() < 0.5 else
                          [event("B", name, start, tid=tid), event("E", name, end, tid=tid)])
            cuts = sorted(rng.sample(range(start + 1, end), min(6, (end - start - 1) // 2 * 2)))
            for child in zip(cuts[::2], cuts[1::2]):
                grow(tid, depth + 1, *child)

        for tid in range(3):
            grow(tid, 0, 0, 20000)
        rng.shuffle(events)
        self.import_events(events)
        rows = self.sql("SELECT name, depth, duration_ns / 1000 FROM zones")
        self.assertEqual(sorted(rows), sorted(expected))

    def test_arguments_keep_their_types(self):
        self.import_events([event("B", "a", 0, n=1, x=0.5, s="é\n", flag=True, none=None,
                                  data={"url": "u", "list": [1, {"k": "v"}]}),
                            event("E", "a", 1, n=2)])
        self.assertEqual(dict(self.sql("SELECT name, value FROM args")),
                         {"n": 2, "x": 0.5, "s": "é\n", "flag": "true", "none": None,
                          "data.url": "u", "data.list": '[1,{"k":"v"}]'})

    def test_async_events_counters_instants_and_names(self):
        self.import_events([
            {**event("b", "load", 0, url="a"), "id": "0x1"}, {**event("b", "load", 1), "id": 2},
            {**event("e", "load", 4, tid=2), "id": "0x1"}, {**event("e", "load", 9), "id": 2},
            event("C", "heap", 2, used=5, free=1.5), event("i", "mark", 3, why="x"),
            event("M", "thread_name", 0), {**event("M", "thread_name", 0), "args": {"name": "io"}}])
        self.assertEqual(self.sql("SELECT duration_ns, text FROM async_spans ORDER BY 1"),
                         [[4000, "url=a"], [8000, ""]])
        self.assertEqual(self.sql("SELECT name, value FROM plots ORDER BY 1"),
                         [["heap.free", 1.5], ["heap.used", 5]])
        self.assertEqual(self.sql("SELECT m.name, t.name FROM messages m JOIN threads t "
                                  "ON t.id = thread_id"), [["mark", "io"]])

    def test_thread_groups_survive_an_export(self):
        threads = [[1, "a", "Workers"], [2, "", "Nameless"]]
        self.import_events(
            [{**event("M", "thread_name", 0, tid=tid), "args": {"name": name, "group": group}}
             for tid, name, group in threads] + [event("X", "z", 1, 2, tid) for tid in (1, 2)])
        self.perfzone("export", "t.pz", "-o", "out.json")
        self.perfzone("import", "out.json", "-o", "back.pz")
        self.assertEqual(self.sql("SELECT tid, group_name FROM threads ORDER BY 1", "back.pz"),
                         [[tid, group] for tid, _, group in threads])

    def test_damage_that_goes_into_a_stream_is_named(self):
        self.import_events([event("X", "z", 1000 * i, i * i % 997) for i in range(3000)])
        self.assertNotIn("damaged", self.perfzone("export", "t.pz", "-o", "sound.pzs").stderr)
        segment = max((self.dir / "t.pz").glob("*.seg"), key=lambda path: path.stat().st_size)
        data = bytearray(segment.read_bytes())
        data[len(data) // 2] ^= 0xff
        segment.write_bytes(data)
        warnings = self.perfzone("check", "t.pz", status=1).stderr
        self.assertIn("warning", warnings)
        self.assertIn(warnings, self.perfzone("export", "t.pz", "-o", "damaged.pzs").stderr)

    def test_a_cut_file_keeps_its_whole_events(self):
        done = self.import_events(json.dumps({"traceEvents": PLAIN + PLAIN})[:-200])
        self.assertIn("cut short at line 1", done.stderr)
        self.assertEqual(self.sql(ZONES), PLAIN_ZONES)

    def test_bad_files_are_refused_and_destroy_nothing(self):
        self.import_events(PLAIN)
        refusals = {
            '[\n{"ph": "X",\n "ts" 1}]': "line 3, column 7",
            '{"traceEvents": [{"ph": ': "ends before any event",
            '{"name": "package"}': "not a Chrome trace",
            "[" * 2000: "nests more than",
            json.dumps(PLAIN).encode("utf-16"): "UTF-16",
            gzip.compress(b"[]")[:10] + b"\xff" * 40: "cannot read",
            "hello": "none of the formats",
            "[section]\nkey = 1": "none of the formats",
            b"\n\x02\x50\x01": "no track events",
            b"PK\3\4": "a zip archive",
            gzip.compress(b"hello"): "gzipped, and what it holds is in none of the formats",
            gzip.compress(b"\x89PZS" + bytes(60)): "a .pzs stream, gzipped",
            gzip.compress(b"PERFILE2" + bytes(99)): "perf.data, gzipped",
            gzip.compress(gzip.compress(b"[]")): "what it holds seems to be a gzip file",
            gzip.compress(b""): "empty inside",
            gzip.compress(b'[{"ph" 1}]'): "malformed JSON at line 1",
            "": "empty",
        }
        for data, words in refusals.items():
            with self.subTest(words):
                self.assertIn(words, self.import_events(data, status=1).stderr)
        self.assertEqual(sorted(path.name for path in self.dir.iterdir()), ["t.json", "t.pz"])
        self.assertEqual(self.sql(ZONES), PLAIN_ZONES)


class Producers(chrome_json.Case):
    def test_clang(self):
        self.need_tool("clang")
        (self.dir / "a.c").write_text("#include <stdio.h>\nint f(void) { return puts(\"a\"); }\n")
        self.run_command("clang", "-c", "-ftime-trace", "-ftime-trace-granularity=0", "a.c")
        self.check_against_naive_reader(self.dir / "a.json", 20)
        self.assertEqual(self.sql("SELECT depth FROM zones WHERE name = 'ExecuteCompiler'"), [[0]])

    def test_cmake(self):
        (self.dir / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.18)\nproject(a NONE)\n")
        self.run_command("cmake", "-S.", "-Bb", "--profiling-format=google-trace",
                         "--profiling-output=cmake.json")
        self.check_against_naive_reader(self.dir / "cmake.json", 20)

    def test_node(self):
        self.need_tool("node")
        self.run_command("node", "--trace-events-enabled", "--trace-event-categories",
                         "node,v8,node.console", "-e",
                         "console.time('wait'); setTimeout(() => console.timeEnd('wait'), 1)")
        self.check_against_naive_reader(self.dir / "node_trace.1.log", 2)
        self.assertEqual(self.sql("SELECT complete FROM async_spans WHERE name LIKE '%wait'"),
                         [[1]])

    def test_uftrace(self):
        self.need_tool("uftrace")
        (self.dir / "a.c").write_text("int twice(int n) { return 2 * n; }\n"
                                      "int main(void) { return twice(3) + twice(-3); }\n")
        self.run_command("cc", "-pg", "-O0", "a.c")
        self.run_command("uftrace", "record", "-A", "twice@arg1/i32", "./a.out")
        (self.dir / "a.json").write_text(self.run_command("uftrace", "dump", "--chrome").stdout)
        self.check_against_naive_reader(self.dir / "a.json", 3)
        self.assertEqual(self.sql("SELECT value FROM args WHERE name = 'arg0'"), [[3], [-3]])

    def test_the_stall_in_a_server(self):
        self.check_against_naive_reader(self.shared_data("trace-event/uftrace-server-stall.json"),
                                        2000)
        [[text, duration]] = self.sql("SELECT text, duration_ns FROM zones WHERE name = "
                                      "'handle_request' ORDER BY 2 DESC LIMIT 1")
        self.assertEqual((text[:5], round(duration, -3)), ("(777,", 20056000))
        why = self.perfzone_json("why", "t.pz", "--zone", "handle_request")
        self.assertLessEqual({"rehash", "arg2"}, {finding["name"] for finding in why["findings"]})
        self.assertNotIn("arg0", [finding["name"] for finding in why["findings"]])

        self.perfzone("import", self.shared_data("trace-event/uftrace-server-fixed.json"))
        diff = self.perfzone_json("diff", "t.pz", "uftrace-server-fixed.pz")
        self.assertIn(("handle_request", "gone"), [(z["name"], z["stall"]) for z in diff["zones"]])

    def test_speedscopes_samples(self):
        for path in sorted(self.shared_data("trace-event/speedscope").glob("*.json")):
            with self.subTest(path.name):
                if "partial" in path.name:
                    self.perfzone("import", path, "-o", "t.pz")
                    self.assertEqual(self.sql(ZONES)[0], ["alpha", 0, 0, 14, 1])
                else:
                    self.check_against_naive_reader(path, 0)


if __name__ == "__main__":
    harness.main()
