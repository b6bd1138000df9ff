# SPDX-License-Identifier: MIT
"""record --last and --save-on keep detail only where asked, and count every call."""

import harness
from recorded import Case, scenario

GAME = scenario("frames", "hitch")
ALL_CALLS = {"level": 1, "update": 400, "entity": 1200, "load_texture": 1}


class FlightRecorder(Case):
    def frames_with_detail(self):
        return [number for (number,) in self.sql(
            "SELECT a.value FROM zones z JOIN args a ON a.zone_id = z.id WHERE z.name = 'update' "
            "AND (SELECT count(*) FROM zones c WHERE c.parent_id = z.id) >= 3 ORDER BY 1")]

    def test_a_trigger_saves_its_surroundings_and_the_rest_is_counted(self):
        said = self.record(GAME, "--last", "40ms", "--save-on", "load_*>100ms").stderr
        self.assertIn("saved 1 window around 1 trigger, and the last 40.0 ms", said)
        self.assertEqual(self.counts(), ALL_CALLS)
        kept = self.frames_with_detail()
        self.assertLessEqual({100, 400}, set(kept))
        self.assertLess(len(kept), 300)

        report = self.perfzone_json("report", self.trace)
        [window], [series] = report["saved_windows"], report["frames"]
        self.assertEqual((window["name"], series["count"]), ("load_texture", 400))
        self.assertEqual(
            self.sql("SELECT p.text, g.name, g.complete FROM zones z "
                     "JOIN zones p ON p.id = z.parent_id JOIN zones g ON g.id = p.parent_id "
                     f"WHERE z.id = {window['id']}"), [("frame=100", "level", 1)])
        why = self.perfzone_json("why", self.trace, "--zone", "frame", "--over", "150ms")
        self.assertIn("load_texture", " ".join(each["summary"] for each in why["findings"]))

    def test_a_missed_budget_is_a_trigger(self):
        self.record(GAME, "--last", "40ms", "--save-on", "frame>budget")
        self.assertIn(100, self.frames_with_detail())

    def test_a_trigger_that_is_misspelt_is_refused_or_warned_of(self):
        for words, message in ((["--save-on", "frame"], "give it in quotes"),
                               (["--save-on", "frame>33"], "neither a time"),
                               (["--last", "0"], "more than 0")):
            self.assertIn(message, self.record(["true"], *words, status=None).stderr)
            self.assertFalse((self.dir / self.trace).exists())
        said = self.record(scenario("frames", "paused"), "--save-on", "farme>1ms").stderr
        self.assertIn("no zone, frame or async span is named 'farme'", said)


if __name__ == "__main__":
    harness.main()
