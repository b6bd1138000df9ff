# SPDX-License-Identifier: MIT
"""Programs that are marked up for Tracy, built with the drop-in."""

import harness
from recorded import Case, builds_programs

HERE = harness.SOURCE / "tests" / "tracy"
ROOT = harness.SOURCE / "include" / "perfzone-tracy"
INCLUDES = [f"-I{folder}" for folder in
            (harness.SOURCE / "include", ROOT, ROOT / "tracy", ROOT / "tracy" / "tracy")]


class Markup(Case):
    def part(self, program, *words):
        self.stream([harness.program(f"tracy_{program}"), *words], env={"PERFZONE_SAMPLE": 0})

    def calls(self):
        return self.sql("select z.name, text, ifnull(colour, 0), depth, complete from zones z "
                        "join sites s on s.id = site_id order by start_ns, depth")

    def test_zones(self):
        self.part("engine", "zones")
        load = ("load", "a.png 18446744073709551615 try 3", 0x123456, 1, 1)
        self.assertEqual(self.calls(), [
            ("zones", "", 0, 0, 1), ("Audio::update", "", 0, 1, 1),
            ("Physics::update", "", 0xff8c00, 1, 1), load, load, ("job mesh", "", 0xff0000, 1, 1),
            ("outer", 1, 0, 1, 1), ("one", "", 0, 1, 1), ("two", "", 0, 1, 1),
            ("stack", "", 0, 1, 1)])
        self.assertEqual(self.sql("select z.name from args a join zones z on z.id = zone_id "
                                  "where a.name = 'stack'"), [("stack",)])

    def test_names_past_the_limit_become_arguments(self):
        self.part("engine", "many_names")
        self.assertEqual(self.sql("select count(*), count(distinct name) from zones"),
                         [(5000, 4097)])
        self.assertEqual(self.sql("select name, text from zones order by start_ns desc limit 1"),
                         [("job", "name=job 4999")])

    def test_source_locations_made_by_the_program(self):
        self.part("engine", "locations")
        self.assertEqual(self.calls(), [
            ("script a", "", 0xff00, 0, 1), ("script b", "", 0xff00, 0, 1),
            ("unnamed", "", 0, 1, 1), ("tick", "", 0xff, 2, 1), ("named", "", 0, 3, 1)])
        self.assertEqual(self.sql("select function, file, line from sites where name = 'tick'"),
                         [("tick", "f.lua", 3)])

    def test_frames_plots_messages_and_memory(self):
        self.part("engine", "marks")
        self.assertEqual(self.sql("select name, count(*) from frames where complete group by 1"),
                         [("audio", 3), ("frame", 2), ("net", 2)])
        plots = self.perfzone_json("report", self.trace)["plots"]
        self.assertIn(("heap size", 2048, "bytes"),
                      [(p["name"], p["max"], p["unit"]) for p in plots])
        self.assertEqual(self.sql("select text, ifnull(colour, 0), group_name from messages "
                                  "join sites s on s.id = site_id order by start_ns"),
                         [("build 7", 0, "app info"), ("50%s", 0, ""), ("red", 0xff0000, ""),
                          ("careful", 0, "warning")])
        self.assertEqual(self.sql("select pool, size_bytes, freed, stack_id is not null "
                                  "from allocations order by 2"),
                         [("heap", 10, 1, 0), ("heap", 20, 1, 1), ("textures", 30, 0, 0)])
        self.assertIn(("100% main", "group 2"), self.sql("select name, group_name from threads"))

    def test_lockables(self):
        self.part("engine", "locks")
        self.assertEqual(self.sql("select name, shared, complete from lock_holds order by 1"),
                         [("spin", 0, 1), ("std::mutex mutex", 0, 1), ("table", 1, 1)])
        self.assertEqual(self.sql("select name from lock_waits where failed"),
                         [("std::mutex mutex",)])

    def test_c_macros(self):
        self.part("binding", "macros")
        self.assertEqual(self.calls(), [("macros", "text", 0, 0, 1)])
        self.assertEqual(self.sql("select pool, freed from allocations"), [("stack", 1)])
        self.assertEqual(self.sql("select value + 0 = 3 from plots where name = 'n'"), [(1,)])

    def test_calls_of_bindings_and_a_zone_that_moves_with_its_fiber(self):
        self.part("binding", "calls")
        self.assertEqual(self.calls(), [("by id", 7, 0, 0, 1), ("old", "", 0, 0, 1),
                                        ("new", "", 0xabcdef, 0, 1), ("moved", "", 0, 0, 1)])
        self.assertEqual(self.sql("select t.name, kind from zones z join threads t "
                                  "on t.id = thread_id where z.name = 'moved'"), [("job", "fiber")])

    def test_a_lock_marked_by_hand_has_only_real_waits_and_whole_holds(self):
        self.part("binding", "locks")
        self.assertEqual(self.sql("select w.name, z.name from lock_waits w join zones z "
                                  "on z.id = holder_zone_id union all select count(*), '' "
                                  "from lock_waits"), [("queue", "first"), (1, "")])
        self.assertEqual(self.sql(
            "select h.complete, m.start_ns between h.start_ns and h.start_ns + h.duration_ns "
            "from lock_holds h, messages m order by h.start_ns"), [(1, 0), (1, 1), (1, 0)])

    def lua(self, script, *words):
        if not harness.program("tracy_lua").exists():
            self.lack("Lua 5.4 is not installed")
        (self.dir / "game.lua").write_text(script)
        self.part("lua", "game.lua", *words)

    def test_lua_table(self):
        self.lua("local function think()\n tracy.ZoneBegin() tracy.ZoneText('hard')\n"
                 "tracy.ZoneBeginN('path') tracy.ZoneName('a-star') tracy.ZoneEnd()\n"
                 "tracy.ZoneEnd() end think() tracy.ZoneEnd() tracy.Message('done')")
        self.assertEqual(self.calls(), [("think", "hard", 0, 0, 1), ("a-star", "", 0, 1, 1)])
        self.assertEqual(self.sql("select distinct file, line from sites where name = 'think'"),
                         [("game.lua", 2)])

    def test_lua_hook_after_an_error(self):
        self.lua("local function bad() error('x') end local function good() end\n"
                 "pcall(function() bad() end) good()", "hook")
        calls = {name: rest for name, _, _, *rest in self.calls()}
        self.assertEqual([calls[name] for name in ("pcall", "bad", "good")],
                         [[1, 1], [3, 0], [1, 1]])

    def test_lua_hook_and_a_tail_call(self):
        self.lua("local function last() end local function first() return last() end first()",
                 "hook")
        self.assertEqual([call[3:] for call in self.calls()], [(0, 1), (1, 1), (1, 1)])

    def test_a_program_that_is_not_recorded_writes_nothing(self):
        for part in "zones", "locations", "marks", "locks":
            self.run_command(harness.program("tracy_engine"), part, status=3)
        self.assertEqual(list(self.dir.iterdir()), [])

    @builds_programs
    def test_without_tracy_enable_nothing_is_linked(self):
        self.run_command("c++", "-std=c++14", *INCLUDES, HERE / "engine.cpp", "-pthread")
        self.run_command("cc", "-Wall", "-Werror", *INCLUDES, HERE / "binding.c")

    @builds_programs
    def test_include_paths_and_strict_warnings(self):
        paths = ["Tracy.hpp", "tracy/tracy/Tracy.hpp", "public/tracy/Tracy.hpp", "TracyC.h",
                 "tracy/public/tracy/TracyC.h", "common/TracyColor.hpp", "client/TracyLock.hpp",
                 "common/TracySystem.hpp", "common/TracyQueue.hpp", "TracyClient.cpp",
                 "tracy/TracyOpenGL.hpp", "common/TracyVersion.hpp"]
        (self.dir / "all.cpp").write_text(
            "".join(f"#include <{path}>\n" for path in paths) +
            "void f() { ZoneScoped; { ZoneScopedN(nullptr); FrameMark; } TracyCZone(z, 1) "
            "TracyCZoneEnd(z) }\n")
        for compiler in "g++", "clang++":
            self.need_tool(compiler)
            self.run_command(compiler, "-std=c++11", "-DTRACY_ENABLE", "-Wall", "-Wextra",
                             "-Wpedantic", "-Wshadow", "-Wconversion", "-Wold-style-cast",
                             "-Werror", "-fsyntax-only", *INCLUDES, "all.cpp")


if __name__ == "__main__":
    harness.main()
