# SPDX-License-Identifier: MIT
"""`record --function` on programs that it starts."""

import json
import re
import subprocess
from pathlib import Path

import harness
import patching

SUBJECT = harness.program("patch_subject")
MARKED = harness.program("patch_marked")
HERE = Path(__file__).parent


class Case(patching.Case):
    def record(self, functions, *command, status=0, options=()):
        words = [word for name in functions for word in ("--function", name)]
        return self.perfzone("record", "--no-sample", "--no-thread-state", *words, *options, "--",
                             *command, status=status)

    def values(self, name):
        """Each call's values, in order."""
        calls = {}
        for zone, key, value in self.rows("SELECT zone_id, a.name, value FROM args a JOIN zones z "
                                          f"ON z.id = zone_id WHERE z.name = '{name}' "
                                          "ORDER BY start_ns"):
            calls.setdefault(zone, {})[key] = value
        return list(calls.values())


class Values(Case):
    def check_values(self, program):
        self.record(["numbers", "records", "greet", "scale"], program, "values")
        numbers = self.values("numbers")
        self.assertIn(numbers[0].pop("huge"), (-1, str(2**64 - 1), 2.0**64))
        numbers[1].pop("huge")
        self.assertEqual(numbers, 2 * [{"tiny": -3, "small": 65535, "negative": -7, "single": 1.5,
                                        "real": 2.25, "flag": 1, "hue": -1, "stacked": -99,
                                        "return": 3.75}])
        self.assertEqual(self.values("records"), 2 * [{"after": 5, "last": 6}])
        self.assertEqual(self.values("scale"),
                         2 * [{"by": -2, "x": 1.25, "y": 8, "a": 1, "b": 2, "c": 3, "d": 4, "e": 5,
                               "stacked": -6, "return": 5.5}])
        greetings = self.values("greet")
        self.assertEqual([call.get("name") for call in greetings],
                         2 * ["world", None, "(unreadable)", "xxx…", "x" * 256 + "…"])
        self.assertEqual({call["return"] for call in greetings}, {"hello"})

    def test_come_from_dwarf_and_bad_pointers_do_no_harm(self):
        self.check_values(SUBJECT)
        self.assertRegex(self.rows("SELECT file FROM sites WHERE name = 'greet'")[0][0],
                         "subject.c$")

    def test_are_the_same_from_clang_unoptimised_and_not_position_independent(self):
        self.need_tool("clang")
        self.run_command("clang", "-g", "-O0", "-no-pie", "-fcf-protection", HERE / "subject.c",
                         HERE / "shapes.c", "-o", "app")
        self.check_values("./app")

    def test_can_be_stated_without_debug_info(self):
        self.run_command("strip", "--strip-debug", SUBJECT, "-o", "app")
        self.record(["numbers(tiny=%hhd, %hu, %d, single=%hf, real=%f) -> %f", "greet"], "./app",
                    "values")
        self.assertEqual(self.values("numbers")[1], {"tiny": -3, "arg1": 65535, "arg2": -7,
                                                     "single": 1.5, "real": 2.25, "return": 3.75})
        self.assertEqual((self.counts()["greet"], self.values("greet")), (10, []))

    def test_a_bad_statement_is_refused_before_the_program_runs(self):
        for text in "f(x=%Lf)", "f(%d", "f -> %d %d", "f(%q)", "", "f(" + "%s " * 5 + ")":
            done = self.record([text], "touch", "ran", status=2)
            self.assertIn("--function", done.stderr)
        self.assertFalse((self.dir / "ran").exists())


class Safety(Case):
    def test_awkward_first_bytes_are_moved_or_refused(self):
        done = self.record(["shape_*", "refused_*"], SUBJECT, "shapes")
        names = set(re.findall(r"\bshape_\w+", (HERE / "shapes.c").read_text()))
        self.assertEqual(self.counts("complete"), dict.fromkeys(names, 3), done.stderr)
        self.assertRegex(done.stderr, "refused_entered .*: other code jumps into its first bytes")
        self.assertRegex(done.stderr, "refused_reads_return .*: it uses its own return address")

    def test_recursion_and_tail_calls(self):
        self.record(["descend", "ping", "pong"], SUBJECT, "recursion")
        self.assertEqual({name: row["count"] for name, row in self.zones("perfzone.pz").items()},
                         {"descend": 5000, "ping": 300000, "pong": 300000})
        self.assertEqual(self.rows("SELECT max(depth) FROM zones WHERE name = 'descend'"),
                         [(4999,)])

    def test_longjmp_leaves_its_calls_incomplete_and_later_ones_outside(self):
        self.record(["jumper", "leaf"], SUBJECT, "jumps")
        self.assertEqual(self.counts("NOT complete"), {"jumper": 300})
        self.assertEqual(self.counts("complete AND depth = 0"), {"leaf": 100})

    def test_a_handler_on_another_stack_is_inside_the_call(self):
        self.record(["raiser", "leaf"], SUBJECT, "signals")
        self.assertEqual(self.counts("complete AND depth = (name = 'leaf')"),
                         {"raiser": 50, "leaf": 50})

    def test_calls_in_handlers_are_recorded_or_counted_as_lost(self):
        calls = int(self.record(["leaf"], SUBJECT, "timer").stdout)
        (lost,), = self.rows("SELECT coalesce(sum(lost_events), 0) FROM gaps")
        self.assertEqual(self.zones("perfzone.pz")["leaf"]["count"] + lost, calls)

    def test_recording_goes_on_after_a_handler_jumps_out(self):
        self.record(["leaf", "descend"], SUBJECT, "timeouts")
        self.assertEqual(self.rows("SELECT count(*), min(depth) FROM zones WHERE name = 'descend' "
                                   "AND complete"), [(10, 0)])

    def test_a_fork_child_is_its_own_process(self):
        self.record(["forker", "leaf"], SUBJECT, "forks")
        self.assertEqual(self.rows("SELECT count(*) FROM zones WHERE name = 'leaf' AND complete "
                                   "GROUP BY thread_id ORDER BY 1"), [(5,), (10,)])

    def test_many_threads_that_exit_inside_a_call(self):
        self.record(["leaf", "quitter"], SUBJECT, "threads")
        self.assertEqual(self.counts(), {"leaf": 80000, "quitter": 40})

    def test_all_registers_are_kept(self):
        self.record(["add_one"], SUBJECT, "registers")
        self.assertEqual(self.counts(), {"add_one": 3000})
        if "avx" in Path("/proc/cpuinfo").read_text().split():
            self.record(["add_vectors", "halve"], SUBJECT, "vectors")
            self.assertEqual(self.counts(), {"add_vectors": 3000, "halve": 3000})

    def test_calls_may_return_out_of_order(self):
        self.record(["yielder"], SUBJECT, "fibers")
        self.assertEqual(self.counts(), {"yielder": 200})

    def test_backtrace_and_samples_see_through_a_patch(self):
        record = self.start_command(harness.PERFZONE, "record", "-f", "finds_on_stack", "-f",
                                    "spinner", "-f", "stacks", SUBJECT, "stacks",
                                    stdin=subprocess.PIPE)
        query = ("SELECT (SELECT group_concat(function, ' ') FROM (SELECT function FROM stacks "
                 "WHERE id = stack_id ORDER BY level LIMIT 3)) AS path FROM samples "
                 "WHERE path LIKE 'spinner%'")

        def sampled():
            done = self.perfzone("sql", "perfzone.pz", query, "--json", status=None)
            return done.returncode == 0 and json.loads(done.stdout)["rows"]

        self.assertEqual(self.wait_until(sampled, "there are samples")[0], ["spinner stacks main"])
        record.stdin.close()
        self.assertEqual(record.wait(), 0)

    def test_every_function_of_the_c_library_too(self):
        for scenario in "forks", "threads", "jumps":
            self.record(["*"], SUBJECT, scenario)
            self.assertIn("leaf", self.zones("perfzone.pz"))

    def test_the_program_is_unpatched_once_record_is_killed(self):
        record = self.serve(harness.PERFZONE, "record", "-f", "shape_relative", "--buffer", "512K",
                            "--overflow", "drop", harness.program("patch_service"), 0, 1)
        pid = int(Path(f"/proc/{record.pid}/task/{record.pid}/children").read_text())
        self.assertTrue(patching.changed_code(pid))
        record.kill()
        self.wait_until(lambda: not patching.changed_code(pid), "the patches are out")
        self.assertEqual(self.ask(record, "abc"), "3")


class Names(Case):
    def test_cpp_names_values_and_exceptions(self):
        self.record(["shop::Till::add", "Till::receipt", "shop::twice<int>", "shop::fail(int)",
                     "pass_on", "shop::rec*", "shop::Guard::~Guard"],
                    harness.program("patch_classes"))
        self.assertEqual(self.counts("complete"),
                         {"shop::Till::add": 2, "shop::Till::receipt": 1, "shop::twice<int>": 1,
                          "shop::fail": 30, "shop::pass_on": 10, "shop::recover": 10,
                          "shop::Guard::~Guard": 30})
        self.assertEqual(self.counts("depth = 0")["shop::recover"], 10)
        by_name = self.values("shop::Till::add")[1]
        self.assertEqual((by_name["item"][:12], by_name["note"], by_name["return"]),
                         ("a cup of tea", "hot", 56))
        self.assertEqual(self.values("shop::Till::receipt")[0]["copies"], 2)
        self.assertEqual(self.values("shop::fail")[0], {"depth": 2})

    def test_one_overload(self):
        self.record(["shop::Till::add(int)"], harness.program("patch_classes"))
        self.assertEqual([call["cents"] for call in self.values("shop::Till::add")], [5])

    def test_rust_names_values_and_panics(self):
        if self.run_command("sh", "-c", "rustc --version", status=None).returncode != 0:
            self.skipTest("rustc is not installed")
        (self.dir / "app.rs").write_text("""
            use std::hint::black_box;
            struct Till(u32);
            trait Open { fn open(&self) -> u32; }
            impl Open for Till { #[inline(never)] fn open(&self) -> u32 { black_box(self.0) } }
            #[inline(never)] fn price(item: &str, count: i32) -> i64 {
                assert!(count > 0);
                black_box(item).len() as i64 * count as i64
            }
            fn main() {
                black_box(black_box(&Till(3)).open());
                black_box(price(black_box("tea"), black_box(2)));
                assert!(std::panic::catch_unwind(|| price(black_box(""), black_box(0))).is_err());
            }""")
        self.run_command("rustc", "-g", "-O", "app.rs")
        self.record(["app::price", "Till::open"], "./app")
        self.assertEqual(sorted(self.counts("complete").values()), [1, 2])
        self.assertEqual(self.values("app::price"), [{"item": "tea", "count": 2, "return": 6},
                                                     {"item": "", "count": 0}])

    def test_libraries_that_are_loaded_later_and_again(self):
        self.record(["libpatch_plugin.so:plugin_work"], "sh", "-c", '"$0" plugins "$1"', SUBJECT,
                    harness.program("libpatch_plugin.so"))
        self.assertEqual([call["n"] for call in self.values("plugin_work")], 3 * [0, 4])

    def test_a_tail_call_to_dlopen_keeps_the_programs_search_path(self):
        self.record(["patch_subject:load"], SUBJECT, "plugins", "libpatch_plugin.so")
        self.assertEqual(self.counts(), {"load": 3})
        self.record(["patch_subject:load"], SUBJECT, "plugins",
                    harness.program("libpatch_plugin.so"))
        self.assertEqual(self.counts("complete"), {"load": 3})

    def test_what_has_no_call_is_explained(self):
        done = self.record(["patch_subject:desend", "patch_subject:only_inlined", "strle*",
                            "dlsym"],
                           SUBJECT, "values", status=125)
        self.assertIn("no function matches 'desend'; the nearest names are descend", done.stderr)
        self.assertRegex(done.stderr, "only_inlined .*: it was inlined everywhere")
        self.assertRegex(done.stderr, "strlen .*: it only chooses")
        self.assertRegex(done.stderr, "dlsym .*: it uses its own return address")

    def test_a_function_that_the_c_library_chooses_at_load_time(self):
        self.perfzone("record", "-f", "strlen(text=%s) -> %zu", harness.program("patch_service"),
                      input="four\n")
        self.assertIn({"text": "four", "return": 4}, self.values("strlen"))

    def test_a_static_program_is_explained(self):
        (self.dir / "app.c").write_text("int main(void) { return 0; }")
        self.run_command("cc", "-static", "app.c", "-o", "app")
        self.assertIn("statically linked", self.record(["main"], "./app", status=125).stderr)


class Company(Case):
    def test_patched_calls_nest_with_the_programs_own_zones(self):
        self.perfzone("record", "-f", "handle", "--locks", MARKED, input="a\n")
        self.assertEqual(self.rows("SELECT name, depth FROM zones ORDER BY depth"),
                         [("outer", 0), ("handle", 1), ("inner", 2)])

    def test_calls_follow_marked_fibers(self):
        self.perfzone("record", "-f", "yielder", "-f", "schedule", MARKED, input="fibers\n")
        self.assertEqual(self.counts("complete AND depth = 0"),
                         {"yielder": 20, "schedule": 1, "outer": 1})
        self.assertEqual(self.values("yielder")[:4], 2 * [{"fiber": 0, "return": 0},
                                                          {"fiber": 1, "return": 1}])

    def test_an_ordinary_user_needs_no_privilege(self):
        user, programs = self.ordinary_user("patch_subject")
        self.run_command(programs / "perfzone", "record", "-f", "greet", "--memory",
                         programs / "patch_subject", "values", **user)
        self.assertEqual(self.values("greet")[0]["name"], "world")


harness.main()
