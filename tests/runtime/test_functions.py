# SPDX-License-Identifier: MIT
"""Programs built with -finstrument-functions, and zlib's enough.c against uftrace."""

from pathlib import Path

import harness
from recorded import Case, scenario

ENOUGH = Path("/usr/share/doc/zlib1g-dev/examples/enough.c")


class Functions(Case):
    def calls_of(self, name):
        return self.sql(f"select depth, complete from zones where name like '{name}%' order by 1")

    def test_static_and_template_functions_are_named(self):
        self.record(scenario("functions", "names"))
        counts = self.counts()
        self.assert_includes(counts, main=1, names=1, leaf=1)
        self.assertEqual(sum("shapes::area<" in name for name in counts), 2)

    def test_an_exception_ends_every_zone(self):
        self.record(scenario("functions", "throws"))
        self.assert_includes(self.counts(), marked=4, leaf=1, throws=1, main=1)
        self.assertEqual(self.calls_of("leaf"), [(2, 1)])

    def test_a_longjmp_within_a_recursion(self):
        self.record(scenario("functions", "jumps"))
        self.assertEqual(self.calls_of("jumper"), [(2, 1), (3, 1), (4, 1), (5, 0), (6, 0), (7, 0)])
        self.assertEqual(self.calls_of("leaf"), [(2, 1)])

    def test_longjmps_in_a_loop_do_not_pile_up(self):
        self.record(scenario("functions", "jumps_in_a_loop"))
        self.assertEqual(self.calls_of("escapes"), [(2, 0)] * 1000)
        self.assert_includes(self.counts(), leaf=1000, jumps_in_a_loop=1)

    def test_deep_recursion_with_alloca(self):
        self.record(scenario("functions", "deep"))
        self.assert_includes(self.counts(), recurse=10_000, leaf=10_000, main=1)

    def test_a_recursion_too_deep_for_the_buffer_is_counted(self):
        self.record(scenario("functions", "deep"), "--buffer", "512KiB")
        counts, lost = self.report()
        self.assertGreater(min(lost, counts["recurse"]), 0)
        self.assertEqual((counts["recurse"] + counts["leaf"] + lost, counts["main"]), (20_000, 1))

    def test_a_pause_within_a_recursion(self):
        self.record(scenario("functions", "pauses"))
        self.assertEqual([depth for depth, _ in self.calls_of("toggles")], [2, 3, 4, 5])
        self.assert_includes(self.report()[0], main=1)

    def test_counts_equal_uftraces_on_a_real_program(self):
        self.need_tool("uftrace")
        if not ENOUGH.exists():
            self.lack("zlib1g-dev's examples are not installed")
        sanitize = [f"-fsanitize={harness.SANITIZE}"] if harness.SANITIZE else []
        self.run_command("gcc", "-O2", "-finstrument-functions", "-c", ENOUGH)
        self.run_command("gcc", "enough.o", "-o", "theirs")
        self.run_command("gcc", *sanitize, "enough.o", harness.BUILD / "lib/libperfzone.a", "-llz4",
                         "-o", "ours")

        expected = self.run_command("uftrace", "record", "--no-libcall", "--no-event", "./theirs",
                                    100, 8, 12).stdout
        table = self.run_command("uftrace", "report", "-f", "call").stdout.splitlines()[2:]
        theirs = {name: int(calls) for calls, name in map(str.split, table)}
        self.assertEqual(self.record(["./ours", 100, 8, 12]).stdout, expected)
        (self.dir / "ours").unlink()
        self.assertEqual(self.counts(), theirs)
        self.assert_includes(theirs, map=424_710, examine=286_719)


harness.main()
