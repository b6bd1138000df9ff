# SPDX-License-Identifier: MIT
"""Summaries stay right when calls arrive late, and when retention takes the calls away."""

import fleets
import harness
import servers
import streams
from fleets import MINUTE

REQUEST = 1


class Changes(servers.Case):
    def begin(self, server):
        self.ends = []
        sender = self.sender(server).welcomed()
        return sender.send(streams.process(), streams.thread(1, "a"), streams.thread(2, "b"),
                           streams.site(REQUEST, "request", "cmd=%s"))

    def send(self, sender, thread, ends, duration=1000):
        events = streams.Events(thread, ends[0] - duration)
        for end in ends:
            events.begin(end - duration, REQUEST, "get").end(end)
        sender.send(events.record()).acknowledged()
        self.ends += ends

    def summarized(self, server):
        fleets.wait_for(self, lambda: server.api("fleet/state"), "summarized_until")

    def origin(self, server):
        return int(server.sessions()[0]["started"])

    def check(self, server):
        chart = server.api("fleet/chart", name="request", where="cmd=get", step=MINUTE)
        expected, origin = {}, self.origin(server)
        for end in self.ends:
            minute = (origin + end) // MINUTE * MINUTE
            expected[minute] = expected.get(minute, 0) + 1
        self.assertEqual({int(point["time"]): point["count"]
                          for point in chart["lines"][0]["points"]}, expected)
        report = server.api("fleet/report")
        self.assertEqual([report["zones"][0]["count"], report["lacks"], chart["lacks"]],
                         [len(self.ends), [], []])

    def test_late_calls_count_in_their_own_minute(self):
        server = self.serve()
        sender = self.begin(server)
        self.send(sender, 1, [n * MINUTE // 3 for n in range(1, 400)])
        self.send(sender, 2, [MINUTE])
        self.summarized(server)
        self.send(sender, 2, [MINUTE], duration=0)
        self.send(sender, 2, [7 * MINUTE, 90 * MINUTE])
        self.check(server)
        self.summarized(server)
        self.check(server)

    def test_summaries_outlast_the_calls(self):
        server = self.serve()
        sender = self.begin(server)
        for part in range(20):
            self.send(sender, 1, [(part * 10_000 + n + 1) * 10**6 for n in range(10_000)])
        sender.send(streams.end(4 * MINUTE)).acknowledged()
        self.summarized(server)
        server.stop()

        server = self.serve("--max-age=1s")
        self.wait_until(lambda: int(server.sessions()[0]["detail_from"]) > 2 * MINUTE, "thinned")
        self.check(server)
        origin = self.origin(server)
        since = (origin // MINUTE + 1) * MINUTE
        report = server.api("fleet/report", since=fleets.at(since + 10**9))
        self.assertEqual([lack["cause"] for lack in report["lacks"]], ["widened_unevenly"])
        self.assertEqual(report["zones"][0]["count"],
                         sum(origin + end >= since for end in self.ends))
        server.stop()

        # Made again without the calls, they can only say so.
        (self.dir / "traces" / "summaries.db").unlink()
        server = self.serve()
        self.summarized(server)
        self.assertEqual(server.api("fleet/report")["zones"][0]["count"], len(self.ends))
        self.assertIn("retention",
                      [lack["cause"] for lack in server.api("fleet/report", by="cmd")["lacks"]])


if __name__ == "__main__":
    harness.main()
