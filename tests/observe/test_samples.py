# SPDX-License-Identifier: MIT
"""Stack samples of real programs, as an ordinary user. A scene of subject.c uses 100 ms of CPU."""

import gzip
import json
import os
import re
import shutil
import unittest
from collections import Counter
from pathlib import Path

import harness
import servers

SUBJECT = harness.SOURCE / "tests" / "observe" / "subject.c"
SCENE_NS = 100_000_000
NOBODY = 65534
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def line_of(comment):
    lines = SUBJECT.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {comment} */" in line)


def protobuf_fields(data):
    """A message's fields by number: each a list of numbers and bytes."""
    def varint():
        nonlocal at
        value = shift = 0
        while True:
            at, byte = at + 1, data[at]
            value, shift = value | (byte & 127) << shift, shift + 7
            if byte < 128:
                return value

    at, fields = 0, {}
    while at < len(data):
        tag, value = varint(), varint()
        if tag & 7 == 2:
            at, value = at + value, data[at:at + value]
        fields.setdefault(tag >> 3, []).append(value)
    return fields


@unittest.skipIf(harness.SANITIZE, "a sanitizer's own work is in every stack")
class Samples(servers.Case):
    def setUp(self):
        super().setUp()
        # The build may lie where the ordinary user cannot reach it.
        self.dir.chmod(0o777)
        shutil.copy(harness.PERFZONE, self.dir)
        shutil.copy(harness.program("sampled_plain"), self.dir / "plain")
        shutil.copy(harness.program("sampled_marked"), self.dir / "marked")
        self.trace = "t.pz"

    def record(self, *words, options=("--sample", "1000"), user=None, **more):
        shutil.rmtree(self.dir / "t.pz", ignore_errors=True)
        done = self.run_command("./perfzone", "record", "-o", "t.pz", *options, "--", *words,
                                **(AS_USER if user is None else user), **more)
        if "samples are not recorded" in done.stderr:
            self.lack(done.stderr)
        return done

    def compile(self, *flags):
        self.run_command("gcc", "-D_GNU_SOURCE", "-g", "-pthread", *flags, SUBJECT, "-o", "app")

    def sql(self, query):
        return json.loads(self.perfzone("sql", self.trace, query, "--json").stdout)["rows"]

    def folded(self):
        text = self.perfzone("export", self.trace, "--format", "folded-samples").stdout
        return Counter({line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1])
                        for line in text.splitlines()})

    def assert_spent(self, *patterns, least=0.6, most=1.6):
        """About one scene's time is in the stacks that match each pattern."""
        stacks = self.folded()
        for pattern in patterns:
            spent = sum(ns for stack, ns in stacks.items() if re.search(pattern, stack))
            self.assertTrue(least <= spent / SCENE_NS <= most,
                            f"{pattern}: {spent} ns in {stacks.most_common(12)}")

    def test_a_plain_program_gives_whole_stacks_with_no_frame_pointers(self):
        done = self.record("./plain", "compute", "in_handler", "under_libc", "in_vdso", "deep",
                           "in_jit", "naps")
        Path(done.stdout.strip()).unlink()
        self.assertRegex(done.stderr, r"wrote t.pz: .* \d+ samples")
        self.assert_spent("^_start;.*main;compute;spin;stir$",
                          "^_start;.*main;in_handler;.*raise;.*;on_signal;spin;stir$",
                          "^_start;.*main;under_libc;.*;compare;stir$",
                          r"^_start;.*main;in_vdso;.*clock_gettime;\[vdso\]$",
                          "^_start;.*main;deep;(descend;){101}spin;stir$",
                          r"^_start;.*main;in_jit;JS:\*made at run time;spin;stir$")

    def test_every_thread_and_child_is_sampled(self):
        self.record("sh", "-c", "./plain threads in_child")
        self.assert_spent("^[^[]*;work;spin", "main;in_child;compute;spin")
        rows = self.sql("select t.name, p.name, count(distinct p.id) from samples s join threads t "
                        "on t.id = s.thread_id join processes p on p.id = t.process_id "
                        "where t.name in ('first', 'second') group by 1 order by 1")
        self.assertEqual(rows, [["first", "plain", 1], ["second", "plain", 1]])

    def test_a_thread_with_no_zone_has_the_name_that_the_program_gave_it(self):
        self.record("./marked", "threads")
        self.assertEqual(self.sql("select name from threads where name != 'marked' order by 1"),
                         [["first"], ["second"]])

    def check_kernel_time(self, program, **more):
        for scene, pattern in (("long_reads", r"main;long_reads;read_random;.*read;\[system call"),
                               ("short_reads", r"main;short_reads;read_random;.*read;\[system"),
                               ("faults", r"main;faults;touch_pages(;\[page fault\])?$")):
            self.record(program, "compute", scene, "compute", **more)
            self.assert_spent(pattern, least=0.4, most=2)
            self.assert_spent("main;compute;", least=1.6, most=2.6)

    @unittest.skipIf(os.uname().machine != "x86_64", "only there is a system call found")
    def test_time_in_the_kernel_goes_to_the_call_that_caused_it(self):
        self.check_kernel_time("./plain")
        self.compile("-O0")
        self.check_kernel_time("./app")

    @unittest.skipUnless(os.geteuid() == 0, "needs root")
    def test_with_privilege_the_kernel_is_sampled_itself(self):
        self.check_kernel_time("./plain", user={})

    def test_static_programs_and_compressed_separate_debug_information(self):
        self.compile("-O2", "-static")
        self.run_command("objcopy", "--only-keep-debug", "--compress-debug-sections", "app",
                         "app.debug")
        self.run_command("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", "app")
        self.record("./app", "compute")
        self.assert_spent("^_start;.*main;compute;spin;stir$")

    def test_large_debug_information_is_read_aside_and_still_names_every_sample(self):
        self.compile("-O2")
        (self.dir / "padding").write_bytes(bytes(3 << 20))
        self.run_command("objcopy", "--add-section", ".padding=padding", "app")
        self.record("./app", "compute")
        self.assert_spent("^_start;.*main;compute;spin;stir$")
        self.assertEqual([stack for stack in self.folded() if "app+0x" in stack
                          and "main" not in stack], [])

    def test_a_long_template_name_is_demangled(self):
        self.run_command("g++", "-O1", SUBJECT.with_name("long_name.cpp"), "-o", "app")
        self.record("./app")
        name = self.perfzone_json("report", "t.pz")["functions"][0]["name"]
        self.assertRegex(name, r"^void churn<0, 1, 2, .*, 399>\(")

    def assert_tied_to_zones(self):
        rows = dict(self.sql("select z.name, sum(weight_ns) from samples s join zones z on "
                             "z.id = s.zone_id and z.thread_id = s.thread_id and s.start_ns "
                             "between z.start_ns and z.start_ns + duration_ns group by 1"))
        self.assertGreater(rows["compute"], 0.6 * SCENE_NS)
        self.assertGreater(rows["long_reads"], 0.6 * SCENE_NS)
        self.assert_spent("main;compute;spin")

    def test_samples_join_the_threads_and_zones_of_a_marked_program(self):
        self.record("./marked", "compute", "paused", "restart", "long_reads")
        self.assert_tied_to_zones()
        self.assert_spent(";paused;", least=0, most=0.05)
        self.assertEqual(self.sql("select name, count(*) from threads group by 1"), [["marked", 2]])
        chosen = self.perfzone_json("report", "t.pz", "--zone", "long_reads")["functions"]
        self.assertIn("long_reads", [row["name"] for row in chosen])
        self.assertNotIn("compute", [row["name"] for row in chosen])

    def test_a_stream_file_has_samples_with_names_and_no_stack_memory(self):
        self.run_command("./marked", "compute", "long_reads", "threads", "with_secret", "in_child",
                         env={"PERFZONE_OUTPUT": "t.pzs", "PERFZONE_SAMPLE": 500}, **AS_USER)
        self.trace = "t.pzs"
        self.assert_spent("work;spin", "with_secret;spin;stir", "in_child;compute;spin", least=0.5)
        for path in (self.dir / "t.pzs", *(self.dir / "t.pzs.pz").iterdir()):
            self.assertNotIn(b"ADGJMPS", path.read_bytes())
        self.assertEqual(self.sql("select count(*) from threads where name = 'perfzone'"), [[0]])

        (self.dir / "marked").unlink()
        shutil.rmtree(self.dir / "t.pzs.pz")
        self.assert_spent("main;compute;spin$")

    def test_a_server_gets_samples_and_names_them(self):
        server = self.serve()
        self.run_command("./marked", "compute", "long_reads",
                         env={"PERFZONE_OUTPUT": server.output})
        self.trace = self.trace_of(self.session_in_state(server, "ended"))
        self.wait_until(lambda: any("spin;stir" in stack for stack in self.folded()), "the names")
        self.assert_tied_to_zones()

    def test_the_report_has_the_hottest_function_and_line(self):
        self.record("./plain", "compute", options=())
        self.assertEqual(self.sql("select distinct weight_ns from samples"), [[10**9 // 199]])
        report = self.perfzone_json("report", "t.pz")
        for hottest in report["functions"][0], report["lines"][0]:
            self.assertEqual((hottest["name"], Path(hottest["file"]).name, hottest["line"]),
                             ("stir", "subject.c", line_of("hot line")))
        caller = next(row for row in report["functions"] if row["name"] == "compute")
        self.assertGreaterEqual(caller["total_ns"], report["functions"][0]["self_ns"])
        self.assertIn([line_of("inlined here")],
                      self.sql("select line from stacks where function = 'spin' and level = 1"))
        self.assertRegex(self.perfzone("report", "t.pz").stdout, r"stir .*subject\.c:\d+")

    def test_exports_hold_every_sample(self):
        self.record("./plain", "compute", "short_reads")
        (count, weight), = self.sql("select count(*), sum(weight_ns) from samples")
        self.assertEqual(self.folded().total(), weight)
        self.assertIn("spin;stir ", self.perfzone("export", "t.pz", "--format", "folded").stdout)
        for _ in range(2):
            self.perfzone("export", "t.pz", "-o", "t.pprof")

        profile = protobuf_fields(gzip.decompress((self.dir / "t.pprof").read_bytes()))
        samples, locations, functions = ([protobuf_fields(each) for each in profile[field]]
                                         for field in (2, 4, 5))
        self.assertEqual([sum(sample[2][i] for sample in samples) for i in (0, 1)], [count, weight])
        names = [[profile[6][functions[protobuf_fields(locations[at - 1][4][0])[1][0] - 1][2][0]]
                  for at in sample[1][:4]] for sample in samples]
        self.assertIn([b"stir", b"spin", b"compute", b"main"], names)

    def test_the_rate_is_chosen_and_checked(self):
        for options, env, weights in ((("--no-sample",), {}, []),
                                      ((), {"PERFZONE_SAMPLE": 0}, []),
                                      ((), {"PERFZONE_SAMPLE": 400}, [[2_500_000]]),
                                      (("--sample", "500"), {"PERFZONE_SAMPLE": 0}, [[2_000_000]])):
            self.record("./marked", "compute", options=options, env=env)
            self.assertEqual(self.sql("select distinct weight_ns from samples"), weights)
        for words, env in ((("--sample", "10001"), {}), (("--sample", "9", "--no-sample"), {}),
                           ((), {"PERFZONE_SAMPLE": "fast"})):
            done = self.perfzone("record", *words, "--", "true", env=env, status=2)
            self.assertRegex(done.stderr, "--sample|PERFZONE_SAMPLE")

    def test_where_the_kernel_refuses_the_trace_says_so(self):
        refuse = (harness.program("refuse_perf"), "EPERM")
        self.run_command(*refuse, "./perfzone", "record", "-o", "t.pz", "--", "./marked", "compute")
        self.run_command(*refuse, "./marked", "compute", env={"PERFZONE_OUTPUT": "t.pzs"})
        for trace in "t.pz", "t.pzs":
            report = self.perfzone("report", trace)
            self.assertRegex(report.stdout + report.stderr, "samples.* not recorded: .*PERFMON")
            self.assertEqual(self.zones(trace)["compute"]["count"], 1)


if __name__ == "__main__":
    harness.main()
