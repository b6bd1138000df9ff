# SPDX-License-Identifier: MIT
"""Real programs streaming to a real server, through all that can happen to either."""

import contextlib
import random
import signal
import socket
import threading
from pathlib import Path

import harness
import servers
import streams
from servers import Puppet

CONNECTING, CONNECTED, REFUSED, FAILED = 1, 2, 3, 4
PERMISSION, TIMEOUT = -9, -11


class Programs(servers.Case):
    def held_port(self):
        """Nothing listens on it, and no one but a server of ours can take it."""
        holder = socket.socket()
        self.addCleanup(holder.close)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def assert_each_once(self, server, session, count):
        """The serial numbers are 0 to count - 1, with none missing and none twice."""
        serials = []
        for low in range(0, count + 1, 5000):
            calls = server.api(f"sessions/{session['id']}/calls", name="work", arg="serial",
                               low=low, high=low + 4999, sort="start", limit=10000,
                               time_limit=60000)["calls"]
            serials += [call["args"][0]["value"] for call in calls]
        self.assertEqual(serials, list(range(count)))
        self.assertEqual(server.sessions()[0]["lost_events"], 0)

    def test_each_session_is_a_trace_that_commands_read_while_it_grows(self):
        server = self.serve()
        puppets = [Puppet(self, server.output) for _ in range(3)]
        for index, puppet in enumerate(puppets):
            self.assertEqual(puppet.do("start 0"), 0)
            puppet.deliver(100 + index)

        sessions = server.sessions()
        self.assertEqual({(s["app"], s["build"], s["host"], s["state"]) for s in sessions},
                         {("puppet", "1.4", socket.gethostname(), "live")})
        self.assertEqual(sorted(self.zones(self.trace_of(s))["work"]["count"] for s in sessions),
                         [100, 101, 102])
        puppets[0].finish()
        puppets[1].process.kill()
        self.assertEqual(self.session_in_state(server, "ended")["zones"], 100)
        self.assertEqual(self.session_in_state(server, "lost")["zones"], 101)
        self.assertEqual(self.session_in_state(server, "live")["zones"], 102)

    def test_a_program_records_before_there_is_a_server(self):
        port = self.held_port()
        puppet = Puppet(self, f"tcp://localhost:{port}")
        puppet.do("zones 500")
        self.assertEqual(puppet.do("wait 30"), TIMEOUT)
        self.assertEqual(puppet.do("state"), CONNECTING)
        server = self.serve(port=port)
        self.assertEqual(puppet.do("wait 0"), 0)
        puppet.deliver(0)
        self.assert_each_once(server, server.sessions()[0], 500)

    def test_a_session_goes_on_in_its_trace_after_the_server_is_killed_or_stopped(self):
        port = self.held_port()
        puppet = Puppet(self, f"tcp://127.0.0.1:{port}")
        for way in ("kill", "terminate", "kill"):
            server = self.serve(port=port)
            puppet.deliver(1000)
            puppet.do("zones 1000")
            getattr(server.process, way)()
            server.process.wait()
            puppet.do("zones 1000")

        server = self.serve(port=port)
        puppet.deliver(0)
        puppet.finish()
        session = self.session_in_state(server, "ended")
        self.assertEqual(len(server.sessions()), 1)
        self.assert_each_once(server, session, 9000)

    def test_a_network_that_cuts_connections_at_any_byte_loses_and_doubles_nothing(self):
        server = self.serve()
        proxy = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(proxy.close)
        dice, cuts = random.Random(5), []

        def carry(source, sink, budget):
            with contextlib.suppress(OSError):
                while budget > 0 and (data := source.recv(budget)):
                    sink.sendall(data)
                    budget -= len(data)
            for each in (source, sink):
                with contextlib.suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)

        def relay():
            for budget in [dice.randrange(1, 9000) for _ in range(6)] + [1 << 24]:
                with proxy.accept()[0] as near, \
                        socket.create_connection(("127.0.0.1", server.program_port)) as far:
                    back = threading.Thread(target=carry, args=(far, near, 1 << 24), daemon=True)
                    back.start()
                    carry(near, far, budget)
                    back.join()
                cuts.append(budget)

        threading.Thread(target=relay, daemon=True).start()
        puppet = Puppet(self, f"tcp://127.0.0.1:{proxy.getsockname()[1]}")
        rounds = 0
        while len(cuts) < 6:
            puppet.deliver(500)
            rounds += 1
        self.assert_each_once(server, server.sessions()[0], 500 * rounds)

    def test_what_does_not_fit_while_the_server_is_away_is_counted(self):
        port = self.held_port()
        puppet = Puppet(self, f"tcp://127.0.0.1:{port}")
        puppet.do("zones 1000000")
        server = self.serve(port=port)
        puppet.deliver(0)
        puppet.finish()
        session = self.session_in_state(server, "ended")
        self.assertGreater(session["lost_events"], 0)
        self.assertEqual(session["zones"] + session["lost_events"], 1000000)

    def test_a_burst_waits_for_a_connected_server_but_not_for_ever(self):
        server = self.serve()
        puppet = Puppet(self, server.output, PERFZONE_BUFFER="1M")
        self.assertEqual(puppet.do("wait"), 0)
        puppet.deliver(1)
        server.process.send_signal(signal.SIGSTOP)
        puppet.do("zones 500000")
        server.process.send_signal(signal.SIGCONT)
        puppet.deliver(0)
        puppet.finish()
        session = self.session_in_state(server, "ended")
        self.assertEqual(session["zones"] + session["lost_events"], 500001)
        cost = self.perfzone_json("report", self.trace_of(session))["overhead"][0]
        self.assertGreater(cost["buffer_wait_ns"], 0)

    def test_a_program_that_exits_sends_all_to_a_server_that_is_slow_to_acknowledge(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(listener.close)
        puppet = Puppet(self, f"tcp://127.0.0.1:{listener.getsockname()[1]}", PERFZONE_BUFFER="1M")
        line = streams.Line(listener.accept()[0])
        self.addCleanup(line.close)
        line.expect(streams.HELLO)
        line.socket.sendall(streams.control(streams.WELCOME))
        self.assertEqual(puppet.do("wait"), 0)

        received = []
        reader = threading.Thread(target=lambda: received.append(line.reader.read()))
        reader.start()
        for _ in range(40):
            puppet.do("zones 10000")
        puppet.finish()
        reader.join()

        server = self.serve()
        stream = streams.HEADER.unpack_from(received[0])[4]
        self.sender(server, stream=stream).welcomed().socket.sendall(received[0])
        self.wait_until(lambda: sum(s["zones"] + s["lost_events"] for s in server.sessions()) ==
                        400000, "each zone is stored or counted as lost")

    def test_a_server_that_lost_its_folder_gets_a_new_recording(self):
        port = self.held_port()
        puppet = Puppet(self, f"tcp://127.0.0.1:{port}")
        server = self.serve(port=port)
        puppet.deliver(10)
        server.stop()
        (self.dir / "traces").rename(self.dir / "gone")

        server = self.serve(port=port)
        session = self.session_in_state(server, "live")
        self.wait_until(lambda: puppet.do("state") == CONNECTED, "it has started over")
        puppet.deliver(7)
        self.assertEqual(server.counts(self.session_in_state(server, "live")["id"]), {"work": 7},
                         session)

    def test_a_full_disk_stops_collecting_until_there_is_room_and_loses_nothing(self):
        (self.dir / "traces").mkdir()
        small_disk = ("unshare", "--map-root-user", "--mount", "sh", "-c",
                      'mount -t tmpfs -o size=2m none "$0" && exec "$@"', self.dir / "traces")
        if self.run_command(*small_disk, "true", status=None).returncode != 0:
            self.skipTest("user namespaces are not allowed here, so there is no small disk")
        server = self.serve("--min-free", "0", wrapper=small_disk)
        puppet = Puppet(self, server.output)
        puppet.deliver(100)

        filler = Path(f"/proc/{server.process.pid}/root{self.dir}/traces/filler")
        with self.assertRaisesRegex(OSError, "No space"):
            filler.write_bytes(bytes(2 << 20))
        puppet.do("zones 8000")
        self.wait_for_log(server, "collecting has stopped")
        self.wait_until(lambda: puppet.do("state") == CONNECTING and puppet.error, "it is told")
        self.assertRegex(puppet.error, "No space left|disk is full")
        self.assertGreaterEqual(server.counts(server.sessions()[0]["id"])["work"], 100)

        filler.unlink()
        puppet.deliver(0)
        self.assert_each_once(server, server.sessions()[0], 8100)

    def test_the_server_pauses_and_resumes_a_program(self):
        server = self.serve()
        puppet = Puppet(self, server.output)
        puppet.deliver(10)
        route = f"sessions/{server.sessions()[0]['id']}"

        for order, recording in (("pause", 0), ("resume", 1)):
            server.api(f"{route}/{order}", "POST")
            self.wait_until(lambda: server.api(route)["session"]["paused"] != recording, order)
            self.assertEqual(puppet.do("recording"), recording)
            puppet.deliver(5)
        puppet.finish()
        self.assertEqual(self.session_in_state(server, "ended")["zones"], 15)
        server.api(f"{route}/pause", "POST", status=409)

    def test_a_child_process_joins_its_parents_trace(self):
        if "thread" in harness.SANITIZE:
            self.skipTest("TSan does not allow threads after a fork")
        server = self.serve()
        puppet = Puppet(self, server.output)
        puppet.deliver(10)
        self.assertEqual(puppet.do("fork 20"), 0)
        puppet.deliver(1)
        (session,) = server.sessions()
        self.assertEqual(server.counts(session["id"]), {"work": 31})
        self.assertEqual(len(server.api(f"sessions/{session['id']}/catalog")["processes"]), 2)

    def test_a_program_that_closes_every_descriptor_is_unharmed(self):
        if "thread" in harness.SANITIZE:
            self.skipTest("closing another thread's descriptor is the very race that TSan reports")
        server = self.serve()
        puppet = Puppet(self, server.output, PERFZONE_THREAD_STATE=0)
        puppet.deliver(10)
        self.assertEqual(puppet.do("daemon 5"), 0)
        self.assert_each_once(server, server.sessions()[0], 15)

    def test_a_program_needs_the_token_and_is_told_so(self):
        server = self.serve(env={"PERFZONE_TOKEN": "sesame"})
        for token, words in (("", "needs its token"), ("sesam", "token is wrong")):
            puppet = Puppet(self, server.output, PERFZONE_TOKEN=token)
            self.assertEqual(puppet.do("wait 0"), PERMISSION)
            self.assertIn(words, puppet.error)
            self.assertEqual((puppet.do("state"), puppet.do("recording")), (REFUSED, 0))
        self.assertEqual(server.sessions(), [])
        puppet = Puppet(self, server.output, PERFZONE_TOKEN="sesame")
        puppet.deliver(3)
        self.assertEqual(server.sessions()[0]["zones"], 3)

    def test_a_malformed_address_is_named(self):
        for output in ("tcp://127.0.0.1:port", "tcp://127.0.0.1:65536", "tcp://[::1:7420"):
            puppet = Puppet(self, output)
            self.assertNotEqual(puppet.do("start 0"), 0)
            self.assertEqual(puppet.error, f"{output}: expected HOST:PORT after the ://")

    def test_a_program_outlives_a_server_that_talks_nonsense(self):
        with socket.create_server(("127.0.0.1", 0)) as mock:
            puppet = Puppet(self, f"tcp://127.0.0.1:{mock.getsockname()[1]}")
            welcome = streams.control(streams.WELCOME)
            for nonsense in (b"HTTP/1.1 400 Bad Request\r\n" * 3,
                             streams.frame(streams.WELCOME, 0, 0, bytes(5000)),
                             welcome + streams.frame(streams.ACK, 0, 0, b"\xff")):
                with contextlib.closing(streams.Line(mock.accept()[0])) as line:
                    line.expect(streams.HELLO)
                    line.socket.sendall(nonsense)
                    line.wait_for_close()
        puppet.do("zones 1")
        self.assertEqual((puppet.do("state"), puppet.do("recording")), (CONNECTING, 1))


if __name__ == "__main__":
    harness.main()
