# SPDX-License-Identifier: MIT
"""PZ_VALUES, sites made at run time, colours and styles."""

import harness
from recorded import Case, scenario


class LateValues(Case):
    def texts(self):
        return self.sql("select name, text, count(*) from zones where name != 'child' "
                        "group by 1, 2 order by 1")

    def test_each_form_reaches_its_zone(self):
        self.record(scenario("late_values", "forms"))
        self.assertEqual(self.texts(), [
            ("after child", "id=7 status=200 body=a rather long string", 2),
            ("inner", "", 2), ("outer", "hits=3", 2), ("replaced", "n=3", 2),
            ("stack", "a=-1 b= c=0x10 d=4 e=5 f=6 g=7 h=seven77", 2), ("unnamed", "1 2.5", 2)])
        self.assertEqual(self.sql("select distinct a.name from args a join zones z "
                                  "on z.id = zone_id where z.name = 'unnamed'"),
                         [("arg0",), ("arg1",)])
        self.assertEqual(self.sql("select distinct colour from sites where name = 'stack'"),
                         [(0xff8000,)])
        self.assertEqual(self.counts()["after child"], 2)

    def test_values_of_a_zone_that_began_in_a_pause_go_to_no_other(self):
        self.record(scenario("late_values", "paused"))
        self.assertEqual(self.texts(), [("parent", "", 1)])

    def test_values_far_from_their_begin_and_in_a_copy(self):
        self.record(scenario("late_values", "long"))
        self.perfzone("export", self.trace, "--from", "1ns", "-o", "copy.pzs")
        for self.trace in "out.pz", "copy.pzs":
            self.assertEqual(self.sql("select text from zones where name = 'long'"),
                             [("name=first steps=100000 more=20000",)])
            self.assertEqual(self.sql(
                "select count(distinct text) from zones where name = 'step' and text = 'i=' || "
                "(substr(text, 3) + 0) || ' twice=' || (2 * substr(text, 3))"), [(100000,)])
            self.assertEqual(self.counts(), {"long": 1, "step": 100000, "child": 120000})

    def test_why_finds_a_late_value(self):
        self.record(scenario("late_values", "why"))
        said = self.perfzone("why", self.trace, "--zone", "lookup", "--over", "19ms").stdout
        self.assertRegex(said, r"cache.{1,6}miss")

    def test_sites_made_at_run_time(self):
        self.stream(scenario("late_values", "made"))
        self.assertEqual(self.texts(), [
            ("(invalid site)", "", 1), ("renamed", "", 1),
            ("request", "id=-5000000000 the__s_url=/a ratio=0.25 note", 1)])
        self.assertEqual(self.sql("select function, file, line, group_name, colour from sites "
                                  "where name = 'renamed'"),
                         [("main", "shop.lua", 12, "scripts", 0x00ff00)])
        self.assertEqual(self.sql("select text, colour from messages join sites s "
                                  "on s.id = site_id"), [("100%", 0xff0000)])
        self.assertEqual(self.sql("select pool from allocations"), [("lua",)])
        self.assertEqual(self.sql("select name from frames"), [("tick",)])
        plots = self.perfzone_json("report", self.trace)["plots"]
        self.assertEqual([(plot["max"], plot["unit"]) for plot in plots if plot["name"] == "heap"],
                         [(4096, "bytes")])


if __name__ == "__main__":
    harness.main()
