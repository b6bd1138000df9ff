# SPDX-License-Identifier: MIT
"""The programs' port: its limits, and that a bad connection ends only itself."""

import contextlib
import random
import resource
import socket

import harness
import servers
import streams
from streams import ACK, HELLO, RECORDS, REFUSE, Events, control, frame

OPENING = streams.process() + streams.site(1, "tick") + streams.thread(1, "main")


def ticks(first, count):
    events = Events(1)
    for number in range(first, first + count):
        events.begin(100 * number, 1).end(100 * number + 10 + number * 7919 % 80)
    return events.record()


class Protocol(servers.Case):
    def connect(self, server):
        line = streams.Line(socket.create_connection(("127.0.0.1", server.program_port)))
        self.addCleanup(line.close)
        return line

    def test_junk_and_lies_end_one_connection_with_a_log_line(self):
        server = self.serve()
        honest = self.sender(server, session=1).welcomed().send(OPENING).acknowledged()
        damaged = bytearray(frame(RECORDS, 1, 1, ticks(0, 5)))
        damaged[-1] ^= 1
        strangers = [
            (b"GET / HTTP/1.1\r\n\r\n", "not a perfzone frame"),
            (b"\x89PZS\x01" + random.Random(1).randbytes(100), "damaged header"),
            (frame(RECORDS, 1, 0, OPENING), "did not begin with a greeting"),
            (frame(HELLO, 1, 0, b"", stored=100000, size=100000), "more than 1024 bytes"),
            (control(HELLO, version=3), "of version 3")]
        liars = [
            (frame(RECORDS, 1, 1, b"", stored=1 << 30, size=1 << 30), "more than 1048576 bytes"),
            (frame(RECORDS, 1, 1, bytes(9), flags=1, size=1 << 31), "more than 1048576 bytes"),
            (frame(RECORDS, 1, 1, b"\xff" * 9, flags=1, size=1000), "damaged frame"),
            (bytes(damaged), "damaged frame"),
            (frame(RECORDS, 2, 1, b""), "another stream"),
            (frame(RECORDS, 1, 9, b""), "frame 9 when 1 was next"),
            (frame(RECORDS, 1, 1, b"\x0a\x7f"), "malformed"),
            (control(streams.MODULES, 1, data=b"\x14short"), "malformed list")]

        for number, (bytes_, words) in enumerate(strangers + liars):
            with self.subTest(words):
                logged = len(server.log())
                if number < len(strangers):
                    line = self.connect(server)
                else:
                    line = self.sender(server, session=number).welcomed().send(OPENING)
                line.socket.sendall(bytes_)
                line.wait_for_close()
                self.assertIn(words, server.log()[logged:])
                honest.send(ticks(number, 1)).acknowledged()
        (session,) = [each for each in server.sessions() if int(each["id"][-16:], 16) == 1]
        self.assertEqual(server.counts(session["id"]), {"tick": len(strangers + liars)})

    def test_a_client_that_stalls_is_closed(self):
        server = self.serve("--stall-timeout", "2s")
        silent = self.connect(server)
        halfway = self.sender(server)
        halfway.socket.sendall(frame(RECORDS, 1, 0, OPENING) + frame(RECORDS, 1, 1, bytes(99))[:60])
        silent.wait_for_close()
        halfway.wait_for_close()
        self.assertIn("stalled before its greeting", server.log())
        self.assertIn("closed: it stalled\n", server.log())
        self.session_in_state(server, "lost")

    def test_idle_strangers_do_not_keep_a_program_out(self):
        server = self.serve()
        strangers = [self.connect(server) for _ in range(300)]
        self.sender(server).welcomed().send(OPENING).acknowledged()
        strangers[0].wait_for_close()

    def test_programs_past_the_limit_are_asked_to_come_back(self):
        server = self.serve("--max-programs", "2")
        admitted = [self.sender(server, session=n).welcomed() for n in (1, 2)]
        refusal = self.sender(server, session=3).read()
        self.assertEqual((refusal["kind"], refusal["first"]), (REFUSE, streams.FOR_NOW))
        admitted[0].close()
        self.wait_until(lambda: self.sender(server, session=3).read()["kind"] == streams.WELCOME,
                        "there is room")

    def test_frames_sent_again_count_once_even_after_the_session_has_ended(self):
        server = self.serve()
        frames = [frame(RECORDS, 1, 0, OPENING), frame(RECORDS, 1, 1, ticks(0, 10)),
                  frame(RECORDS, 1, 2, streams.end(5000))]
        for known, sent in ((0, 2), (2, 3), (3, 3)):
            sender = self.sender(server).welcomed()
            self.assertEqual(sender.sequence, known)
            sender.socket.sendall(b"".join(frames[:sent]))
            sender.sequence = sent
            if sent > known:
                sender.acknowledged()
            sender.close()
            session = self.session_in_state(server, "ended" if sent == 3 else "lost")
        self.assertEqual(server.counts(session["id"]), {"tick": 10})
        self.assertEqual(len(server.sessions()), 1)

    def test_a_new_connection_takes_over_from_one_that_went_quiet(self):
        server = self.serve()
        old = self.sender(server).welcomed().send(OPENING, ticks(0, 3)).acknowledged()
        self.sender(server, oldest=1).welcomed().send(ticks(3, 4)).acknowledged()
        old.wait_for_close()
        self.assertEqual(server.counts(server.sessions()[0]["id"]), {"tick": 7})

    def test_a_crowd_of_busy_sessions_takes_turns_and_loses_nothing(self):
        server = self.serve()
        crowd = [self.sender(server, session=n).welcomed().send(OPENING) for n in range(30)]
        for first in range(0, 3000, 1000):
            busy = ticks(first, 1000)
            for sender in crowd:
                sender.send(busy)
            for sender in crowd:
                sender.acknowledged()
        self.assertEqual([each["zones"] for each in server.sessions()], [3000] * len(crowd))

    def test_kinds_from_a_newer_program_are_skipped(self):
        server = self.serve()
        sender = self.sender(server).welcomed().send(OPENING)
        sender.socket.sendall(control(31, 1) + frame(9, 1, 1, b"the future"))
        sender.sequence += 1
        sender.send(ticks(0, 2)).acknowledged()
        (session,) = server.sessions()
        self.assertEqual((session["zones"], session["lost_events"]), (2, 0))

    def test_a_programs_names_never_reach_a_path(self):
        server = self.serve()
        sender = self.sender(server).welcomed()
        sender.send(streams.process("../../up\x1b[2J")).acknowledged().close()
        session = self.session_in_state(server, "lost")
        self.assertEqual(session["app"], "../../up\x1b[2J")
        self.assertRegex(session["id"], r"^\d{8}-\d{6}-[0-9a-f]{16}$")
        self.wait_for_log(server, "is lost")
        self.assertNotIn("\x1b", server.log())

    def test_a_write_that_fails_acknowledges_nothing_and_harms_no_trace(self):
        limit = (1 << 16, resource.RLIM_INFINITY)
        server = self.serve(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
        sender = self.sender(server).welcomed().send(OPENING).acknowledged()
        kept = 0
        with contextlib.suppress(ConnectionError):
            while (reply := sender.send(ticks(kept, 2000)).read())["kind"] == ACK:
                while reply["kind"] == ACK and reply["first"] < sender.sequence:
                    reply = sender.read()
                if reply["kind"] != ACK:
                    break
                kept += 2000
        self.assertEqual((reply["kind"], reply["first"]), (REFUSE, streams.FOR_NOW))
        self.assertGreater(kept, 0)
        session = self.session_in_state(server, "lost")
        self.assertEqual(self.zones(self.trace_of(session))["tick"]["count"], kept)
        self.wait_for_log(server, "collecting has stopped")

        server.stop()
        server = self.serve()
        self.sender(server).welcomed().send(ticks(kept, 2000)).acknowledged()
        self.assertEqual(server.counts(session["id"]), {"tick": kept + 2000})
        self.assertEqual(server.api(f"sessions/{session['id']}/catalog")["problems"], [])

    def test_collecting_stops_before_the_disk_is_full(self):
        server = self.serve("--min-free", "1000TB")
        refusal = self.sender(server).read()
        self.assertEqual((refusal["kind"], refusal["first"]), (REFUSE, streams.FOR_NOW))
        self.assertIn(b"disk is full", refusal["data"])
        self.assertIn("collecting has stopped", server.log())
        self.assertIn("disk is full", server.api("server")["intake_problem"])
        self.assertEqual(server.sessions(), [])

    def test_two_servers_cannot_share_a_folder_or_a_port(self):
        server = self.serve()
        free = "127.0.0.1:0"
        for folder, listen, words in (("traces", free, "another server is using"),
                                      ("other", f":{server.program_port}", "--listen")):
            done = self.perfzone("serve", "--dir", folder, "--listen", listen, "--http", free,
                                 status=1)
            self.assertIn(words, done.stderr)


if __name__ == "__main__":
    harness.main()
