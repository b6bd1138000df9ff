# SPDX-License-Identifier: MIT
"""Markup that is unbalanced, deep, plentiful or oddly spelt, and the header under strict flags."""

import re

import harness
from recorded import Case, builds_programs, scenario

AROUND_MAIN = {"constructor": 1, "destructor": 1}
STRICT = ["-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wformat=2",
          "-Werror", "-I", harness.SOURCE / "include"]
COMPILERS = [("gcc", "-std=c11"), ("clang", "-std=c11"),
             ("g++", "-std=c++11", "-xc++", "-Wold-style-cast"),
             ("clang++", "-std=c++11", "-xc++", "-Wold-style-cast")]


class Markup(Case):
    def rows(self, columns):
        return self.sql(f"select {columns} from zones where name not like '%structor' "
                        "order by start_ns, depth")

    def test_zones_before_and_after_main(self):
        for linking in "markup", "markup_shared":
            for recorder in self.record, self.stream:
                recorder(scenario(linking, "nothing"))
                self.assertEqual(self.counts(), AROUND_MAIN)

    def test_an_unbalanced_zone_spoils_only_itself(self):
        self.record(scenario("markup", "unbalanced"))
        self.assertEqual(self.rows("name, depth, complete"),
                         [("outer", 0, 1), ("forgotten", 1, 0), ("after", 0, 0),
                          ("other thread", 0, 1), ("inside", 0, 1)])

    def test_a_longjmp_spoils_only_the_zones_it_leaves(self):
        self.record(scenario("markup", "jumps"))
        self.assertEqual(self.rows("depth, complete"),
                         [(0, 1), (1, 1), (2, 1), (3, 0), (4, 0), (5, 0), (0, 1)])

    def test_deep_recursion(self):
        self.record(scenario("markup", "deep"))
        self.assertEqual(self.counts(), {"deep": 10_000, **AROUND_MAIN})
        self.assertEqual(self.sql("select max(depth) from zones"), [(9999,)])

    def test_100000_sites_pass_through_a_small_buffer(self):
        self.record(scenario("markup", "many_sites"), "--buffer", "2MB")
        self.assertEqual(self.counts(), {**{f"site {i}": 1 for i in range(100_000)}, **AROUND_MAIN})

    def test_odd_strings(self):
        self.record(scenario("markup", "odd_strings"))
        counts = self.counts()
        self.assertEqual((counts["(null)"], sum(counts.values())), (2, 9))
        texts = dict(self.rows("name, text"))
        self.assertEqual(texts["null"], "text=(null)")
        self.assertRegex(texts["bytes"], "^text=caf.+ .+$")
        self.assertEqual(self.sql("select value from args where name = 'n'"), [(5,)])

    @builds_programs
    def test_long_strings_share_the_room_and_stay_distinct(self):
        self.record(self.compile(("gcc",), {"app.c": r"""
            #include <perfzone/perfzone.h>
            #include <string.h>
            #include <wchar.h>
            int main(void) {
                static char text[9001]; static wchar_t wide[3001];
                for (int i = 0; i < 3000; i++) { memcpy(text + 3 * i, "€", 3); wide[i] = L'€'; }
                for (int i = 0; i < 3; i++) {
                    text[8999] = i == 2 ? 0xad : 0xac; wide[2999] = L'€' + (i == 2);
                    { PZ_ZONEF("one", "alone=%s", text); }
                    { PZ_ZONEF("all", "a=%s b=%.9000s w=%ls user=%s", text, text, wide, "alice"); }
                    { PZ_ZONE_NAMED(text); }
                }
                { PZ_ZONEF("fits", "whole=%.1024s", memset(text, 'x', 9000)); }
            }"""}))
        values = dict.fromkeys(("alone", "a", "b", "w"), 2)
        self.assertEqual(dict(self.sql("select name, count(distinct value) from args group by 1")),
                         {**values, "user": 1, "whole": 1})
        whole = {"user": "^alice$", "whole": "^x{1024}$", "alone": "^€{336}…#[0-9a-f]{12}$"}
        for name, value in self.sql("select name, value from args"):
            self.assertRegex(value, whole.get(name, "^€{160,170}…#[0-9a-f]{12}$"))
        self.assertEqual(sorted(n for name, n in self.counts().items() if "…#" in name), [1, 2])

    @builds_programs
    def test_the_cost_of_recording_counts_call_stacks(self):
        app = self.compile(("gcc",), {"app.c": """
            #include <perfzone/perfzone.h>
            int main(void) { for (int i = 0; i < 20000; i++) { PZ_ZONE("call"); } }"""})
        self.record(app, "--stacks", "zones")
        (between,), = self.sql("select min(gap) from (select start_ns - "
                               "lag(start_ns + duration_ns) over (order by id) gap from zones)")
        said = self.perfzone("report", self.trace, "--json").stdout
        # The quickest pause between two calls is one capture of a stack, and little else.
        self.assertGreater(int(re.search(r'"markup_ns": *(\d+)', said)[1]), 20000 * between / 2)

    def test_a_pause_keeps_nesting_whole(self):
        self.record(scenario("markup", "pauses"))
        self.assertEqual(self.rows("name, depth"), [("begun before", 0), ("after", 0)])

    def test_names_survive_dlclose_and_reuse_of_the_address(self):
        # ASan itself crashes when a second copy of a library's globals is unloaded, as d's are.
        plugins = "abc" if "address" in harness.SANITIZE else "abcd"
        names = [f"function_{x}" for x in plugins] + [f"zone_{x}" for x in plugins if x != "c"]
        for recorder in self.record, self.stream:
            recorder(scenario("markup_shared", "unloads", harness.BUILD / "lib/libruntime_plugin"),
                     env={"PLUGINS": plugins})
            self.assertEqual(self.counts(), {**dict.fromkeys(names, 2), **AROUND_MAIN,
                                             "enter_plugin": 2 * len(plugins)})

    def test_durations_are_true_on_either_clock(self):
        for clock in "cpu", "os":
            done = self.record(scenario("markup", "sleeps"), env={"PERFZONE_CLOCK": clock})
            inside, outside = map(int, done.stdout.split())
            (duration,), = self.rows("duration_ns")
            self.assertGreaterEqual(duration, inside - 5000)
            self.assertLessEqual(duration, outside + 5000)

    def test_the_first_start_adopts_the_environments_recording(self):
        for recorder in self.record, self.stream:
            recorder(scenario("markup", "adopts"))
            self.assertEqual(self.counts(), {"first": 1, "second": 1, **AROUND_MAIN})
            self.assertFalse((self.dir / "unused.pzs").exists())
            self.assertIn("game", self.perfzone("report", self.trace).stdout)


class Header(Case):
    source = harness.SOURCE / "tests/runtime/every_macro.c"

    def test_every_macro_reaches_the_trace(self):
        self.record(scenario("every_macro"))
        self.assertEqual(self.sql("select name, ifnull(text, '') from zones order by depth"), [
            ("zones", ""), ("zones", "n=1"), ("plain", ""), ("none", "no values"),
            ("four", "a=5 b=0.5 c=text d=1"), ("five", "1 2 3 4 text"), ("grouped", ""),
            ("grouped too", "n=5"), ("stack", ""), ("text", ""), ("step", "no values"),
            ("part", "n=1.5 late=1 text=text 1 2 3 4 5 6 7 8 0.5")])
        self.assertEqual(self.sql("select group_name from sites where name = 'grouped'"),
                         [("render/shadows",)])

    def test_it_compiles_strictly_and_disabled_needs_no_library(self):
        for compiler in COMPILERS:
            with self.subTest(compiler[0]):
                self.need_tool(compiler[0])
                self.run_command(*compiler, *STRICT, "-fsyntax-only", self.source)
                self.run_command(*compiler, *STRICT, "-DPERFZONE_DISABLE", self.source)
                self.run_command("./a.out")

    def test_the_compiler_checks_formats(self):
        (self.dir / "wrong.c").write_text(
            '#include <perfzone/perfzone.h>\nint main(void) { PZ_ZONEF("z", "%s", 5); }\n')
        for compiler in COMPILERS:
            self.need_tool(compiler[0])
            done = self.run_command(*compiler, *STRICT, "-fsyntax-only", "wrong.c", status=1)
            self.assertRegex(done.stderr, "-W(error=)?format")


harness.main()
