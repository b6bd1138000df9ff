# SPDX-License-Identifier: MIT
"""Symbols travel from programs to the server, once, and nothing else does."""

import contextlib
import re
import shutil
import socket
import subprocess

import harness
import servers
import streams

FUNCTION = "known_by_symbols_alone"
NO_SYMBOL_UPLOAD = 2


class Symbols(servers.Case):
    def setUp(self):
        super().setUp()
        self.need_tool("objcopy")
        self.program = self.dir / "program"
        shutil.copy(harness.program("server_unmarked"), self.program)

    def build_id(self, path):
        notes = self.run_command("readelf", "-n", path).stdout
        return bytes.fromhex(re.search(r"Build ID: (\w+)", notes)[1])

    def start(self, program, output):
        return self.start_command(program, env={"PERFZONE_OUTPUT": output},
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def resolved(self, server, session):
        def row():
            rows = server.api(f"sessions/{session['id']}/stats")["rows"]
            return [row for row in rows if row["name"] == FUNCTION]
        return self.wait_until(row, "the function has its name")[0]

    def test_a_stripped_program_sends_its_debug_file_once_for_all_sessions(self):
        self.run_command("objcopy", "--only-keep-debug", "program", "its.symbols")
        self.run_command("objcopy", "--strip-all", "--add-gnu-debuglink=its.symbols", "program")
        server = self.serve()
        for _ in range(2):
            self.start(self.program, server.output)
        self.wait_until(lambda: len(server.sessions()) == 2, "both have connected")

        for session in server.sessions():
            row = self.resolved(server, session)
            self.assertTrue(row["file"].endswith("unmarked.c"), row)
            self.assertIn(row["line"], (5, 6))
        name = self.build_id(self.program).hex()
        self.assertEqual((self.dir / "traces" / "symbols" / name).read_bytes(),
                         (self.dir / "its.symbols").read_bytes())
        self.wait_for_log(server, f"stored the symbols of build {name}")
        self.assertEqual(server.log().count(f"stored the symbols of build {name}"), 1)

    def test_symbols_that_come_later_name_a_session_that_has_ended(self):
        hidden = self.dir / "hidden"
        shutil.copy(self.program, hidden)
        server = self.serve()
        holder = self.sender(server, session=99).welcomed()
        holder.send(streams.process(), streams.module(self.build_id(hidden), "")).expect(
            streams.WANT_FILE)

        # The file is claimed by a connection that is slow to send it.
        self.start(self.program, server.output).stdin.close()
        session = self.session_in_state(server, "ended")
        self.assertNotIn(FUNCTION, server.counts(session["id"]))
        holder.close()
        self.start(hidden, server.output)
        self.resolved(server, session)

    def test_the_server_reads_no_path_that_a_program_names_and_keeps_no_wrong_file(self):
        server = self.serve()
        sender = self.sender(server).welcomed()
        claimed = bytes(range(20))
        sender.send(streams.process(), streams.module(claimed, str(self.program)))
        self.assertEqual(sender.expect(streams.WANT_FILE)["id"], claimed)

        other_build = self.program.read_bytes()
        for offset in range(0, len(other_build), 1 << 18):
            if offset:
                sender.expect(streams.WANT_FILE)
            sender.socket.sendall(streams.control(streams.FILE_PART, 1, offset, len(other_build),
                                                  claimed, other_build[offset:offset + (1 << 18)]))
        self.wait_for_log(server, "is not of build")
        self.assertEqual(list((self.dir / "traces" / "symbols").iterdir()), [])
        sender.send().acknowledged()

    def test_an_upload_past_the_limit_is_called_off(self):
        server = self.serve("--max-symbols", "1MB")
        for number, (size, words) in enumerate(((1 << 40, "2 GiB"), (2 * 10**6, "--max-symbols"))):
            sender = self.sender(server, session=number).welcomed()
            sender.send(streams.process(), streams.module(bytes([number] * 20), ""))
            wanted = sender.expect(streams.WANT_FILE)["id"]
            sender.socket.sendall(streams.control(streams.FILE_PART, 1, 0, size, wanted, b"x"))
            self.assertEqual(sender.expect(streams.WANT_FILE)["second"], 0)
            self.assertIn(words, server.log())

    def ask_program(self, program, wanted, first_line=None, before_asking=lambda: None):
        """Plays a server that asks for a file; gives the size that the program says it has."""
        with socket.create_server(("127.0.0.1", 0)) as mock:
            process = self.start(program, f"tcp://127.0.0.1:{mock.getsockname()[1]}")
            if first_line:
                print(first_line, file=process.stdin, flush=True)
                process.stdout.readline()
            with contextlib.closing(streams.Line(mock.accept()[0])) as line:
                line.expect(streams.HELLO)
                line.socket.sendall(streams.control(streams.WELCOME))
                line.expect(streams.RECORDS)
                before_asking()
                line.socket.sendall(streams.control(streams.WANT_FILE, 0, 0, 4096, wanted))
                return line.expect(streams.FILE_PART)["second"]

    def test_a_program_sends_only_its_own_modules(self):
        own, size = self.build_id(self.program), self.program.stat().st_size
        self.assertEqual(self.ask_program(self.program, own), size)
        self.assertEqual(self.ask_program(self.program, self.build_id(harness.PERFZONE)), 0)
        self.assertEqual(self.ask_program(self.program, bytes(self.program)[-64:]), 0)

        def put_another_file_in_its_place():
            (self.dir / "private").write_text("not for the server")
            (self.dir / "private").rename(self.program)
        self.assertEqual(
            self.ask_program(self.program, own, before_asking=put_another_file_in_its_place), size)

    def test_the_host_can_turn_uploads_off(self):
        puppet = harness.program("server_puppet")
        self.assertEqual(
            self.ask_program(puppet, self.build_id(puppet), f"start {NO_SYMBOL_UPLOAD}"), 0)


if __name__ == "__main__":
    harness.main()
