# SPDX-License-Identifier: MIT
"""A lost session shows what its program left open, and takes that back if the program returns."""

import random

import harness
import servers
import streams
from streams import Events

MAIN, JOB, POOL = 1, 2, 3
LOCK = 0x1000


class Lost(servers.Case):
    def leave_things_open(self, server):
        first = (Events(1).begin(0, MAIN).allocate(10, POOL, 0x10, 100)
                 .allocate(20, POOL, 0x20, 5).async_step(30, "begin", JOB, 7)
                 .lock(40, "acquire", LOCK))
        second = Events(2).lock(50, "wait", LOCK)
        return self.sender(server).welcomed().send(
            streams.process(), streams.thread(1, "a"), streams.thread(2, "b"),
            streams.site(MAIN, "main"), streams.site(JOB, "job"), streams.site(POOL, "heap"),
            first.record(), second.record(), streams.watermark(1000)).acknowledged()

    def left_open(self, server):
        """Bytes never freed, async spans and lock waits; False until the trace can tell."""
        route = f"sessions/{server.sessions()[0]['id']}"
        memory = server.api(f"{route}/memory")["memory"]
        spans = server.api(f"{route}/async")["async_spans"]
        locks = server.api(f"{route}/locks")["locks"]
        return memory["final"] and ([pool["never_freed_bytes"] for pool in memory["pools"]],
                                    [(row["count"], row["incomplete"]) for row in spans],
                                    [(row["waits"], row["unfinished_waits"]) for row in locks])

    def assert_can_go_on(self, server):
        sender = self.sender(server, oldest=1).welcomed()
        self.assertFalse(self.left_open(server))
        first = (Events(1).free(2000, POOL, 0x10).async_step(2010, "end", JOB, 7)
                 .lock(5000, "release", LOCK).end(6000))
        second = Events(2).lock(5050, "acquire", LOCK)
        sender.send(first.record(), second.record(), streams.end(9000)).acknowledged().close()
        session = self.session_in_state(server, "ended")
        self.assertEqual(self.left_open(server), ([5], [(1, 0)], [(1, 0)]))
        self.assertEqual(server.counts(session["id"])["main"], 1)
        self.perfzone("check", self.trace_of(session))

    def test_what_was_open_shows_until_the_program_returns(self):
        server = self.serve()
        self.leave_things_open(server).close()
        self.session_in_state(server, "lost")
        self.assertEqual(self.left_open(server), ([105], [(0, 1)], [(0, 1)]))
        self.assert_can_go_on(server)

    def test_also_if_the_server_was_killed_with_it(self):
        server = self.serve()
        self.leave_things_open(server)
        server.process.kill()
        server.process.wait()
        server = self.serve()
        self.wait_until(lambda: self.left_open(server) == ([105], [(0, 1)], [(0, 1)]), "it shows")
        self.assert_can_go_on(server)

    def test_retention_counts_the_ending_and_leaves_the_way_back(self):
        server, dice = self.serve("--max-size", "20MB"), random.Random(1)
        self.leave_things_open(server)
        other = self.sender(server, stream=2).welcomed().send(
            streams.process(), streams.thread(1, "busy"), streams.site(1, "tick"))
        events = Events(1)
        for _ in range(10000):
            events.begin(events.time + dice.randrange(10**6), 1)
            events.end(events.time + dice.randrange(10**6))
        for number in range(30):
            events.base = number * 10**11
            other.send(events.record())
        other.send(streams.end(30 * 10**11)).acknowledged()
        server.stop()

        server = self.serve("--max-size", "1MB")

        def fits():
            (session,) = server.sessions()
            return self.left_open(server) and session["disk_bytes"] <= 900_000
        self.wait_until(fits, "it fits, with its ending")
        self.assertNotEqual(server.sessions()[0]["detail_from"], "0")
        sender = self.sender(server, oldest=1).welcomed()
        sender.send(Events(1).end(6000).record(), streams.end(9000)).acknowledged().close()
        session = self.session_in_state(server, "ended")
        self.assertEqual(server.counts(session["id"]), {"main": 1, "tick": 300000})

    def test_a_stream_that_was_ended_for_it_is_told_to_start_over(self):
        server = self.serve()
        self.leave_things_open(server).close()
        self.assertEqual(self.sender(server, oldest=9).read()["first"], streams.THIS_STREAM)
        sender = self.sender(server, oldest=1).welcomed().send(streams.watermark(2000))
        while (reply := sender.read())["kind"] == streams.ACK:
            pass
        self.assertEqual((reply["kind"], reply["first"]), (streams.REFUSE, streams.THIS_STREAM))


if __name__ == "__main__":
    harness.main()
