# SPDX-License-Identifier: MIT
"""Importing stack samples: perf.data, pprof, folded stacks and V8's profiles."""

import collections
import gzip
import json
import re
import shutil

import chrome_json
import harness
import protobuf

BUSY_SCRIPT = """function leaf(n) { let s = 0; for (let i = 0; i < n; i++) s += i % 7; return s; }
function outer() { for (let k = 0; k < 30; k++) leaf(1e6); }
outer();"""


class Case(chrome_json.Case):
    def folded(self, trace="t.pz"):
        lines = self.perfzone("export", trace, "--format", "folded").stdout.splitlines()
        return {line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in lines}

    def functions(self):
        return {row["name"]: row for row in self.perfzone_json("report", "t.pz")["functions"]}

    def refuses(self, data, words):
        self.assertIn(words, self.import_events(data, "bad", status=1).stderr)
        self.assertEqual([path.name for path in self.dir.glob("*bad*")], ["bad.json"])


class Folded(Case):
    TEXT = "main;parse;next token 30\nmain 10\nmain;parse;next token 20\n"

    def test_counts_are_not_passed_off_as_times(self):
        self.import_events(self.TEXT)
        self.assertEqual(self.sql("SELECT start_ns, weight_ns, weight FROM samples"),
                         [[None, None, 30], [None, None, 10], [None, None, 20]])
        row = self.functions()["next token"]
        self.assertEqual((row["self_ns"], row["self_weight"], row["samples"]), (None, 50, 50))
        self.assertIn("no times", self.perfzone("report", "t.pz").stdout)
        self.assertIn("no times", self.perfzone("report", "t.pz", "--from", "1s", status=2).stderr)

    def test_however_it_was_saved(self):
        for data in ("\ufeff" + self.TEXT.replace("\n", "\r\n"), "\n# remark\n" + self.TEXT.strip(),
                     gzip.compress(self.TEXT.encode())):
            self.import_events(data)
            self.assertEqual(self.folded(), {"main": 10, "main;parse;next token": 50})

    def test_a_bad_line_is_named(self):
        self.refuses(self.TEXT + "main;parse\n", "line 4")
        self.refuses("a 9999999999999999999\n", "add up")


class Pprof(Case):
    def test_cpu_time_is_kept_but_has_no_place_in_time(self):
        self.import_events(gzip.compress(protobuf.pprof_profile()))
        self.assertEqual(self.folded(), {"main": 10_000_000, "main;parse;next": 30_000_000})
        self.assertEqual(self.sql("SELECT start_ns, count FROM samples"), [[None, 3], [None, 1]])
        self.perfzone("export", "t.pz", "--format", "pprof", "-o", "again.pb.gz")
        self.perfzone("import", "again.pb.gz", "-o", "again.pz")
        self.assertEqual(self.folded("again.pz"), self.folded())

    def test_bytes_are_not_time(self):
        self.assertIn("space (bytes)",
                      self.import_events(protobuf.pprof_profile("space", "bytes")).stderr)
        self.assertEqual(self.sql("SELECT sum(weight_ns), sum(weight) FROM samples"), [[None, 40]])

    def test_a_cut_file_is_refused(self):
        self.refuses(protobuf.pprof_profile()[:-2], "cut short")
        self.refuses(protobuf.pprof_profile()[:-6], "that it lacks")


class V8(Case):
    def test_nodes_profile_against_a_naive_reader(self):
        self.need_tool("node")
        self.run_command("node", "--cpu-prof", "--cpu-prof-name=p.cpuprofile", "-e", BUSY_SCRIPT)
        profile = json.loads((self.dir / "p.cpuprofile").read_text())
        paths, times, expected = {1: []}, [profile["startTime"]], collections.Counter()
        nodes = {node["id"]: node for node in profile["nodes"]}
        for node in profile["nodes"]:
            for child in node.get("children", []):
                name = nodes[child]["callFrame"]["functionName"] or "(anonymous)"
                paths[child] = paths[node["id"]] + [name.replace(";", ":")]
        for delta in profile["timeDeltas"]:
            times.append(times[-1] + delta)
        samples = sorted(zip(times[1:], profile["samples"]), key=lambda sample: sample[0])
        for (time, node), (after, _) in zip(samples, samples[1:] + [(profile["endTime"], 0)]):
            expected[";".join(paths[node]) or "[unknown]"] += max(after - time, 0) * 1000
        expected.pop("(idle)", None)

        self.perfzone("import", "p.cpuprofile", "-o", "t.pz")
        self.assertEqual(self.folded(), dict(expected))
        self.assertIn("outer", self.functions())
        self.refuses(json.dumps(profile)[:-9], "cut short")
        self.refuses(json.dumps({**profile, "timeDeltas": [1]}), "as many")

    def test_pieces_in_nodes_trace_events(self):
        self.need_tool("node")
        self.run_command("node", "--trace-event-categories=disabled-by-default-v8.cpu_profiler",
                         "--cpu-prof", "-e", BUSY_SCRIPT)
        text = (self.dir / "node_trace.1.log").read_text()
        pieces = [e["args"]["data"].get("cpuProfile", {})
                  for e in json.loads(text)["traceEvents"] if e["ph"] == "P"]
        skipped = re.findall(r"skipped samples of .*: ([\d,]+)", self.import_events(text).stderr)
        [[kept]] = self.sql("SELECT count(*) FROM samples")
        self.assertEqual(kept + sum(int(count.replace(",", "")) for count in skipped),
                         sum(len(piece.get("samples", [])) for piece in pieces))
        self.assertIn("outer", self.functions())

    def test_two_profiles_of_a_thread_count_its_time_once(self):
        def profile(number, start):
            data = {"startTime": start, "endTime": start + 30, "timeDeltas": [0, 10, 10],
                    "cpuProfile": {"nodes": [{"id": 1}], "samples": [1, 1, 1]}}
            return {**chrome_json.event("P", "Profile", start, data=data), "id": number}

        self.import_events([profile(1, 100), profile(2, 110)])
        self.assertEqual(self.sql("SELECT sum(weight_ns) FROM samples"), [[40_000]])

    def test_the_trace_formats_own_samples(self):
        self.import_events({
            "traceEvents": [chrome_json.event("X", "frame", 10, 20, tid=5)],
            "samples": [{"tid": 5, "ts": 15, "sf": 2, "weight": 3}, {"tid": 5, "ts": 40, "sf": 1}],
            "stackFrames": {"2": {"name": "draw", "parent": "1"}, "1": {"name": "main"}}})
        self.assertEqual(self.sql("SELECT s.start_ns + 0, weight, z.name FROM samples s "
                                  "LEFT JOIN zones z ON z.id = zone_id"),
                         [[5000, 3, "frame"], [30000, 1, None]])
        self.assertEqual(self.functions()["main"]["total_weight"], 4)


class Perf(Case):
    def perf(self, *words, **options):
        return self.run_command("perf", *words, env={"HOME": str(self.dir)}, **options)

    def record(self, *options, output="perf.data", event="cpu-clock:u"):
        self.need_tool("perf")
        if self.perf("record", "-N", "-e", "cpu-clock:u", "-o", "/dev/null", "-B",
                     "--no-bpf-event", "true", status=None).returncode:
            self.lack("perf may not record here")
        shutil.copy(harness.program("perf_subject"), self.dir / "subject")
        command = ["perf", "record", "-N", "--no-bpf-event", "-e", event, *options, "-o", output]
        self.run_command("sh", "-c", '"$@" ./subject' + (" >perf.data" if output == "-" else ""),
                         "sh", *command, env={"HOME": str(self.dir)})
        return self.perfzone("import", "perf.data", "-o", "t.pz")

    def check_against_perf_script(self):
        text = self.perf("script", "-G", "--ns", "-F", "tid,time,period,ip,sym").stdout
        theirs = sorted((int(time.strip(":").replace(".", "")), int(tid), int(period), name)
                        for tid, time, period, _, name, *_ in map(str.split, text.splitlines()))
        ours = self.sql("SELECT start_ns + 0, tid, weight_ns FROM samples s "
                        "JOIN threads t ON t.id = thread_id ORDER BY 1, 2")
        self.assertEqual([[time - ours[0][0], *rest] for time, *rest in ours],
                         [[time - theirs[0][0], tid, period] for time, tid, period, _ in theirs])
        count = sum(name == "spin" for *_, name in theirs)
        self.assertGreater(count, 5)
        self.assertEqual(self.functions()["spin"]["samples"], count)

    def check_callers(self):
        stacks = [stack for stack in self.folded() if stack.endswith(";spin")]
        self.assertTrue(any("main;work;spin" in stack for stack in stacks), stacks)

    def test_frame_pointers_and_switches(self):
        self.record("-g", "--switch-events")
        self.check_against_perf_script()
        self.check_callers()
        switches = self.perf("script", "--show-switch-events", "-G", "-F", "tid").stdout
        self.assertEqual(self.sql("SELECT count(*) FROM thread_states WHERE state != 'running'"),
                         [[switches.count("PERF_RECORD_SWITCH OUT")]])
        self.assertGreaterEqual(self.sql("SELECT max(duration_ns) FROM waits")[0][0], 19_000_000)

    def test_dwarf_in_a_compressed_pipe(self):
        self.record("--call-graph", "dwarf", "-z", output="-")
        self.check_against_perf_script()
        self.check_callers()

    def test_other_events_are_not_time_and_another_build_lends_no_names(self):
        self.record("-c", "1", event="page-faults:u")
        count = len(self.perf("script", "-F", "tid").stdout.splitlines())
        self.assertEqual(self.sql("SELECT sum(weight_ns), sum(weight) FROM samples"),
                         [[None, count]])
        self.record()
        shutil.copy(harness.program("waiting"), self.dir / "subject")
        self.assertIn("not the file that was recorded",
                      self.perfzone("import", "perf.data", "-o", "t.pz").stderr)
        self.assertIn("[subject]", self.functions())


if __name__ == "__main__":
    harness.main()
