# SPDX-License-Identifier: MIT
"""serve --last and --save-on, against the calls that were sent, and across a restart."""

import random

import harness
import servers
import streams

SECOND = 10**9
REQUEST, QUERY, MAIN, JOB = 1, 2, 3, 4
SLOW_SECONDS = (20, 21, 70)


class FlightRecorder(servers.Case):
    OPTIONS = ("--last", "2s", "--save-on", "request>8ms")

    def second_of_calls(self, second):
        """A hundred requests on one thread; on another, a job of 30 seconds now and then."""
        dice, events, jobs = random.Random(second), streams.Events(1), streams.Events(2)
        for number in range(100):
            start = second * SECOND + number * 10**7
            slow = second in SLOW_SECONDS and number == 50
            duration = 9 * 10**6 if slow else dice.randrange(10**5, 10**6)
            events.begin(start, REQUEST).begin(start + 10, QUERY).end(start + 50)
            events.end(start + duration)
            self.requests.append((start, duration))
        if second in (10, 60):
            jobs.begin(second * SECOND, JOB)
        if second in (40, 90):
            jobs.end(second * SECOND)
        return events.record(), jobs.record()

    def send(self, sender, seconds):
        for second in seconds:
            sender.send(*self.second_of_calls(second)).acknowledged()

    def test_windows_are_whole_and_totals_exact(self):
        self.requests = []
        server = self.serve(*self.OPTIONS)
        sender = self.sender(server).welcomed()
        sender.send(streams.process(), streams.thread(1, "main"), streams.thread(2, "worker"),
                    streams.site(REQUEST, "request"), streams.site(QUERY, "query"),
                    streams.site(MAIN, "main"), streams.site(JOB, "job"),
                    streams.Events(1).begin(0, MAIN).record())
        self.send(sender, range(23))
        server.process.kill()
        server.process.wait()
        server = self.serve(*self.OPTIONS)
        sender = self.sender(server).welcomed()
        self.send(sender, range(23, 100))

        [session] = server.sessions()
        route = f"sessions/{session['id']}"
        row = next(row for row in server.api(f"{route}/stats")["rows"] if row["name"] == "request")
        self.assertEqual((row["count"], row["total_ns"]),
                         (10000, sum(duration for _, duration in self.requests)))
        windows = server.api(f"{route}/saved_windows")["saved_windows"]
        self.assertEqual([(int(each["from"]) / SECOND, int(each["to"]) / SECOND, each["triggers"])
                          for each in windows], [(18.5, 22.009, 2), (68.5, 71.009, 1)])

        def ask(query):
            return server.api(f"{route}/sql", q=query)

        for window in windows:
            start, end = int(window["from"]), int(window["to"])
            during = f"start_ns <= {end} AND start_ns + duration_ns >= {start}"
            self.assertEqual(
                ask(f"SELECT start_ns, duration_ns FROM zones WHERE name = 'request' AND {during} "
                    "ORDER BY 1")["rows"],
                [[str(at), took] for at, took in self.requests if at <= end and at + took >= start])
            self.assertEqual(
                ask(f"SELECT duration_ns FROM zones WHERE name = 'job' AND {during}")["rows"],
                [[30 * SECOND]])
            exact = server.api(f"{route}/stats", from_=start, to=end)
            self.assertEqual(exact["lacks"], [])
            self.assertFalse(server.api(f"{route}/calls/{window['id']}")["partial"])
        [[kept]] = ask("SELECT count(*) FROM zones WHERE name = 'request'")["rows"]
        self.assertLess(kept, 2500)


if __name__ == "__main__":
    harness.main()
