# SPDX-License-Identifier: MIT
"""The server's policy for the disk: old detail goes, and the numbers stay."""

import random
import time

import harness
import servers
import streams

DAY = 86400 * 10**9
CALLS_A_DAY = 10000
TICK, STALL, MAIN = 1, 2, 3


def ordinary_day():
    dice, events = random.Random(3), streams.Events(1)
    for _ in range(CALLS_A_DAY):
        events.begin(events.time + dice.randrange(DAY // CALLS_A_DAY), TICK)
        events.end(events.time + dice.randrange(1000, 60000))
    return events


def size_on_disk(folder):
    return sum(file.stat().st_size for file in folder.glob("*.pz/*"))


class Retention(servers.Case):
    def record_days(self, server, days, session=1):
        """One zone is open throughout, and one call on the third day takes 20 ms."""
        sender, day = self.sender(server, session=session).welcomed(), ordinary_day()
        sender.send(streams.process(), streams.thread(1, "main"), streams.site(TICK, "tick"),
                    streams.site(STALL, "tick", "cause=%s"), streams.site(MAIN, "main"),
                    streams.Events(1).begin(0, MAIN).record())
        for number in range(days):
            if number == 2:
                sender.send(streams.Events(1).begin(2 * DAY - 10**8, STALL, "cold cache")
                            .end(2 * DAY - 8 * 10**7).record())
            day.base = number * DAY
            sender.send(day.record()).acknowledged()
        return sender

    def facts(self, server, number):
        return next(each for each in server.sessions() if int(each["id"][-16:], 16) == number)

    def assert_numbers_are_whole(self, server, session, days):
        route = f"sessions/{session['id']}"
        self.assertEqual(server.counts(session["id"])["tick"], days * CALLS_A_DAY + 1)
        (slowest,) = server.api(f"{route}/calls", name="tick", limit=1)["calls"]
        self.assertEqual((slowest["duration_ns"], slowest["text"]),
                         (20_000_000, "cause=cold cache"))
        self.assertEqual(server.api(f"{route}/calls/{slowest['id']}")["rank"]["position"], 1)
        (track,) = server.api(f"{route}/timeline", kind="zone")["tracks"]
        self.assertIn(20_000_000, track["longest"])

    def test_a_live_session_is_kept_under_the_size(self):
        server = self.serve("--max-size", "4MB")
        self.record_days(server, 90)
        self.wait_until(lambda: server.sessions()[0]["disk_bytes"] <= 3_600_000, "it fits")
        session = server.sessions()[0]
        self.assertGreater(int(session["detail_from"]), 3 * DAY)
        self.assert_numbers_are_whole(server, session, 90)
        server.stop()
        self.assertLessEqual(size_on_disk(self.dir / "traces"), 4_000_000)

    def test_the_oldest_detail_goes_first_and_other_peoples_traces_are_left_alone(self):
        server = self.serve("--max-size", "100MB")
        for session, days in ((1, 60), (2, 6), (3, 60)):
            self.record_days(server, days, session).send(streams.end(days * DAY)).acknowledged()
        own = self.trace_of(self.facts(server, 3))
        server.stop()
        own.rename(own.with_name("mine.pz"))

        server = self.serve("--max-size", "3MB")
        self.wait_until(lambda: sum(each["disk_bytes"] for each in server.sessions()
                                    if each["id"] != "mine") <= 3_000_000, "they fit")
        cut = {each["id"][-1]: each for each in server.sessions() if each["detail_from"] != "0"}
        self.assertEqual(list(cut), ["1"])
        self.assertEqual(cut["1"]["state"], "ended")
        self.assert_numbers_are_whole(server, cut["1"], 60)

    def test_detail_goes_by_age(self):
        server = self.serve("--max-age", "10d", "--max-size", "50MB")
        self.record_days(server, 40)
        self.wait_until(lambda: int(server.sessions()[0]["detail_from"]) > 25 * DAY, "it has gone")
        session = server.sessions()[0]
        self.assertLessEqual(int(session["detail_from"]), int(session["end"]) - 10 * DAY)
        self.assert_numbers_are_whole(server, session, 40)

    def test_a_session_that_is_over_ages_by_the_servers_clock(self):
        server = self.serve("--max-age", "1s")
        self.record_days(server, 3).send(streams.end(4 * DAY)).acknowledged().close()
        self.wait_until(lambda: int(server.sessions()[0]["detail_from"]) > 2 * DAY, "it has gone")
        self.assertEqual(server.counts(server.sessions()[0]["id"])["tick"], 3 * CALLS_A_DAY + 1)

    def test_files_that_vanish_under_a_query_give_no_short_count(self):
        server = self.serve()
        self.record_days(server, 3)
        self.wait_until(lambda: int(server.sessions()[0]["end"]) > 2 * DAY, "it is committed")
        (session,) = server.sessions()
        segments = list(self.trace_of(session).glob("*.seg"))
        for segment in segments:
            segment.rename(self.dir / segment.name)
        asked = time.monotonic()
        answer = server.api(f"sessions/{session['id']}/stats", status=503)
        self.assertGreater(time.monotonic() - asked, 0.2, "the server tries again by itself")
        self.assertIn("ask again", answer["error"]["message"])
        self.assertEqual(server.api(f"sessions/{session['id']}/sql", "POST", 503,
                                    q="SELECT count FROM zone_stats"), answer)
        for segment in segments:
            (self.dir / segment.name).rename(segment)
        self.wait_until(lambda: server.counts(session["id"])["tick"] == 3 * CALLS_A_DAY + 1,
                        "all are counted")

    def test_commands_say_what_is_gone(self):
        server = self.serve("--max-age", "10d", "--max-size", "50MB")
        self.record_days(server, 40)
        self.wait_until(lambda: int(server.sessions()[0]["detail_from"]) > 25 * DAY, "it has gone")
        trace = self.trace_of(server.sessions()[0])
        server.stop()
        old = ("--from", "47h", "--to", "49h")

        why = self.perfzone_json("why", trace, "--zone", "tick", "--over", "1ms", *old)
        self.assertIn("Only summaries are left", why["headline"])
        self.assertEqual([call["text"] for call in why["culprits"]], ["cause=cold cache"])
        self.assertEqual(why["findings"], [])
        self.assertIn("No normal call is left", " ".join(why["not_measured"]))
        self.assertIn("Only summaries are left", self.perfzone("diff", trace, trace, *old).stdout)
        self.assertIn("only summaries of that time",
                      self.perfzone("export", trace, "--format", "folded", *old).stderr)
        for words in (("export", trace, "--format", "csv", *old),
                      ("sql", trace, "SELECT count(*) FROM zones")):
            self.assertIn("retention has dropped", self.perfzone(*words).stderr)
        self.perfzone("export", trace, "-o", "old.pzs", *old)
        self.assertIn("retention had dropped", self.perfzone("report", "old.pzs").stdout)

    def test_an_old_serial_number_is_not_taken_for_a_cause(self):
        server, dice = self.serve("--max-age", "4d", "--max-size", "4MB"), random.Random(5)
        sender = self.sender(server).welcomed()
        sender.send(streams.process(), streams.thread(1, "main"),
                    streams.site(TICK, "tick", "id=%d"))
        for number in range(24):
            events = streams.Events(1)
            for call in range(number * 5000, (number + 1) * 5000):
                events.begin(call * DAY // 5000 + dice.randrange(10**9), TICK, call)
                events.end(events.time + (10**8 if call in (7, 9, 20) else dice.randrange(10**4)))
            sender.send(events.record()).acknowledged()
        self.wait_until(lambda: int(server.sessions()[0]["detail_from"]) > 14 * DAY, "it has gone")
        trace = self.trace_of(server.sessions()[0])
        server.stop()
        why = self.perfzone_json("why", trace, "--zone", "tick", "--over", "1ms")
        self.assertEqual([call["text"] for call in why["culprits"]], ["id=7", "id=9", "id=20"])
        self.assertNotIn("id", [finding["name"] for finding in why["findings"]])

    def test_a_limit_that_summaries_alone_exceed_deletes_nothing(self):
        server = self.serve("--max-size", "1000")
        self.record_days(server, 3).close()
        self.wait_for_log(server, "more than --max-size")
        self.assertEqual(server.counts(server.sessions()[0]["id"])["tick"], 3 * CALLS_A_DAY + 1)


if __name__ == "__main__":
    harness.main()
