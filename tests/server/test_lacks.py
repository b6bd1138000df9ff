# SPDX-License-Identifier: MIT
"""After retention, and while it works, every answer is right or says what it lacks."""

import contextlib
import json
import random
import shutil
import sqlite3
import subprocess

import harness
import servers
import streams

HOUR = 3600 * 10**9
HOURS, CALLS_AN_HOUR = 16, (12000, 7000)
ALL_CALLS = 2 * HOURS * sum(CALLS_AN_HOUR)


def one_hour(thread, count):
    """Each call of `walk` has another inside."""
    dice, events = random.Random(thread), streams.Events(thread)
    for number in range(count):
        events.begin(number * HOUR // count + dice.randrange(1, 10**6), 1, number)
        events.begin(events.time + 10, 1, -1).end(events.time + dice.randrange(1000, 9000))
        events.end(events.time + 10)
    return events


def causes(answer):
    return [lack["cause"] for lack in answer["lacks"]]


class Lacks(servers.Case):
    def record(self):
        """Gives a trace that a server may thin, and leaves a copy of it as whole.pz."""
        server = self.serve("--max-size", "40MB")
        sender = self.sender(server).welcomed()
        sender.send(streams.process(), streams.thread(1, "a"), streams.thread(2, "b"),
                    streams.site(1, "walk", "n=%d"))
        hours = [one_hour(thread, count) for thread, count in enumerate(CALLS_AN_HOUR, 1)]
        for hour in range(HOURS):
            for events in hours:
                events.base = hour * HOUR
                sender.send(events.record())
        sender.send(streams.end(HOURS * HOUR)).acknowledged().close()
        trace = self.trace_of(self.session_in_state(server, "ended"))
        server.stop()
        shutil.copytree(trace, self.dir / "whole.pz")
        return trace

    def thin(self):
        size = sum(file.stat().st_size for file in (self.dir / "whole.pz").iterdir())
        server = self.serve("--max-size", str(size // 2))
        self.wait_until(lambda: server.sessions()[0]["disk_bytes"] <= size // 2, "it fits")
        server.stop()

    def test_answers_from_what_is_left_say_so_and_whole_ones_do_not(self):
        trace = self.record()
        self.thin()
        server = self.watched(servers.view(self.dir, trace))
        (session,) = server.sessions()
        route, late = f"sessions/{session['id']}", int(session["detail_from"]) + HOUR

        count = "SELECT count(*) FROM zones"
        for answer in (server.api(f"{route}/sql", q=count), self.perfzone_json("sql", trace, count),
                       server.api(f"{route}/calls", name="walk", arg="n", value=5),
                       server.api(f"{route}/calls", sort="start"),
                       server.api(f"{route}/search", q="n=5"),
                       server.api(f"{route}/scatter", name="walk"),
                       server.api(f"{route}/why", name="walk"),
                       self.perfzone_json("why", trace, "--zone", "walk")):
            self.assertEqual([(lack["cause"], lack["to"]) for lack in answer["lacks"]],
                             [("retention", session["detail_from"])])
            self.assertTrue(answer.get("partial", True))
        groups = server.api(f"{route}/arguments", name="walk")
        self.assertEqual((causes(groups), groups["partial"]), (["retention", "sampled"], True))
        self.assertEqual(causes(server.api(f"{route}/stats", limit=0)), ["row_limit"])

        recent = f"{count} WHERE start_ns >= {late}"
        for query in (recent, "SELECT count, total_ns FROM zone_stats"):
            expected = self.perfzone_json("sql", "whole.pz", query)
            self.assertEqual(server.api(f"{route}/sql", q=query), expected)
            self.assertEqual(expected["lacks"], [])
            self.assertEqual(self.perfzone("sql", trace, query).stderr, "")
        for answer in (server.api(f"{route}/calls", from_=late), server.api(f"{route}/stats"),
                       self.perfzone_json("report", trace)):
            self.assertEqual((answer["lacks"], answer.get("partial", False)), ([], False))

    def test_exports_carry_what_they_lack(self):
        trace = self.record()
        self.thin()
        for name in ("part.csv", "part.db", "part.json", "part.pzs"):
            said = self.perfzone("export", trace, "--to", "1h", "-o", name).stderr
            self.assertIn("retention has dropped", said)
            self.assertEqual("summaries" in said, name == "part.db", "only it has totals")
        with contextlib.closing(sqlite3.connect(self.dir / "part.db")) as database:
            self.assertIn(("retention",), database.execute("SELECT cause FROM lacks").fetchall())
        self.perfzone("import", "part.json", "-o", "part.pz")
        for copy in ("part.pz", "part.pzs"):
            self.assertEqual(causes(self.perfzone_json("sql", copy, "SELECT * FROM zone_stats")),
                             ["retention"])

    def test_a_widened_range_has_exact_totals_and_is_the_same_for_both_sides_of_a_diff(self):
        trace = self.record()
        self.thin()
        asked = ("--from", "2h", "--to", "3h")
        report = self.perfzone_json("report", trace, *asked)
        self.assertEqual(causes(report)[0], "widened")
        whole = self.zones("whole.pz", "--from", report["coverage"]["from"] + "ns",
                           "--to", report["coverage"]["to"] + "ns")["walk"]
        self.assertEqual(report["zones"][0]["count"], whole["count"])
        # Only the calls that are open at the end of the range can put the total in doubt.
        self.assertAlmostEqual(report["zones"][0]["total_ns"], whole["total_ns"],
                               delta=2 * whole["max_ns"] * ("estimate" in causes(report)))

        for sides in ((trace, "whole.pz"), ("whole.pz", trace)):
            diff = self.perfzone_json("diff", *sides, *asked)
            self.assertEqual(("widened" in causes(diff), diff["origins"]), (True, []))
            metrics = diff["zones"][0]["metrics"]
            self.assertEqual([each["before"] for each in metrics],
                             [each["after"] for each in metrics])
            self.assertEqual(metrics[0]["before"], whole["count"])

    def test_commands_that_retention_overtakes_give_all_that_there_was(self):
        trace = self.record()
        query = "SELECT depth FROM zones WHERE depth = 0"
        with contextlib.ExitStack() as stack:
            readers = [stack.enter_context(subprocess.Popen([harness.PERFZONE, *words],
                                                            stdout=subprocess.PIPE))
                       for words in (("sql", trace, "--json", query),
                                     ("export", trace, "--format", "stream"))]
            for reader in readers:
                reader.stdout.peek(1)  # It has begun, and will stop when the pipe is full.
            self.thin()
            rows, packed = (reader.stdout.read() for reader in readers)
        self.assertEqual([reader.returncode for reader in readers], [0, 0])
        answer = json.loads(rows)
        self.assertEqual((len(answer["rows"]), answer["lacks"]), (ALL_CALLS // 2, []))
        (self.dir / "copy.pzs").write_bytes(packed)
        self.perfzone("check", "copy.pzs")
        answer = self.perfzone_json("sql", "copy.pzs", "SELECT count(*) FROM zones")
        self.assertEqual(answer["rows"], [[ALL_CALLS]])


if __name__ == "__main__":
    harness.main()
