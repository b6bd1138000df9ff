# SPDX-License-Identifier: MIT
"""A trace too large to read call by call: samples, shortcuts, and queries that are cut short."""

import collections
import socket

import harness
import servers

REQUESTS, THREADS = 48000, 4
ENDLESS = b"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"


class Large(servers.Case):
    def test_answers_come_from_samples_and_summaries(self):
        if "thread" in harness.SANITIZE:
            self.skipTest("it is one thread's arithmetic, and takes minutes under TSan")
        self.run_command(harness.program("synthetic_trace"), "big.pz", REQUESTS * 100, THREADS)
        server = self.watched(servers.view(self.dir, self.dir / "big.pz"))

        def get(route, **parameters):
            return server.api(f"sessions/big/{route}", **{"time_limit": 60000, **parameters})

        plot = get("scatter", name="request", x="arg:id", limit=4000)
        self.assertEqual((plot["count"], plot["duration"][0], plot["partial"]),
                         (REQUESTS, 20_000_000, False))
        sample = plot["x"][plot["slowest"]:]
        for part_of in (lambda id_: id_ * 4 // REQUESTS, lambda id_: id_ // 16 % THREADS):
            for count in collections.Counter(map(part_of, sample)).values():
                self.assertAlmostEqual(count / len(sample), 0.25, delta=0.04)

        (main,) = get("calls", name="main")["calls"]
        self.assertEqual([(child["name"], child["count"], child["longest_id"])
                          for child in get(f"calls/{main['id']}")["children"]],
                         [("request", REQUESTS // THREADS, None)])
        self.assertTrue(get("calls", sort="self", time_limit=1)["partial"])

    def test_queries_stop_when_their_clients_leave(self):
        self.run_command(harness.program("synthetic_trace"), "small.pz", 100)
        server = self.watched(servers.view(self.dir, self.dir / "small.pz"))
        clients = [socket.create_connection(("127.0.0.1", server.http_port)) for _ in range(8)]
        for client in clients:
            self.addCleanup(client.close)
            client.sendall(b"POST /api/v1/sessions/small/sql?time_limit=60000 HTTP/1.1\r\n"
                           b"Host: localhost\r\nContent-Length: %d\r\n\r\n" % len(ENDLESS))
            client.sendall(ENDLESS)

        # They hold every query thread, and still the state of a session can be had.
        self.assertEqual(server.api("sessions/small")["session"]["zones"], 101)
        for client in clients:
            client.shutdown(socket.SHUT_WR)
        for client in clients:
            client.settimeout(50)
            self.assertIn(b" 504 ", client.recv(100))


if __name__ == "__main__":
    harness.main()
