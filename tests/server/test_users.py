# SPDX-License-Identifier: MIT
"""With no token, a server is for its own user and root."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess

import harness
import servers
import streams
from recorded import FORKS

API = "/api/v1/sessions"
OWNER, STRANGER = 60001, 60002


@contextlib.contextmanager
def as_user(uid):
    """Sockets that are made meanwhile are that user's."""
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)


class Users(servers.Case):
    def setUp(self):
        super().setUp()
        if os.geteuid() != 0:
            self.skipTest("only root can act as other users")
        "".encode("idna")  # another user may be unable to import it

    def status(self, server, uid, target=API, **options):
        with as_user(uid):
            return server.request(target, **options).status

    def sender_of(self, uid, server, **hello):
        with as_user(uid):
            return self.sender(server, **hello)

    def test_viewers_of_other_users_are_refused(self):
        server = self.serve()
        sender = self.sender(server).welcomed()
        sender.send(streams.process(), streams.end(1)).acknowledged().close()
        trace = self.trace_of(self.session_in_state(server, "ended"))
        for each in (server, self.watched(servers.view(self.dir, trace))):
            for target in (API, "/", "/?token=any"):
                self.assertEqual(self.status(each, 0, target), 200)
                self.assertEqual(self.status(each, STRANGER, target), 403)
        self.assertIn(f"--allow-user {STRANGER}", server.log())

    def test_an_ordinary_users_server_admits_that_user_and_root(self):
        os.chown(self.dir, OWNER, OWNER)
        command = shutil.copy(harness.PERFZONE, self.dir)  # the build may be out of its reach
        for host in ("127.0.0.1", "127.0.0.2", "[::1]"):
            with self.subTest(host):
                process = self.start_command(
                    command, "serve", "--dir", host, "--listen", ":0", "--http", f"{host}:0",
                    user=OWNER, group=OWNER, umask=0o022, stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT)
                if "cannot listen on ::1" in process.stdout.readline():
                    self.skipTest("this machine has no IPv6")
                port = int(process.stdout.readline().rsplit(":", 1)[1].strip("/\n"))
                for uid, status in ((OWNER, b"200"), (0, b"200"), (STRANGER, b"403")):
                    with as_user(uid), socket.create_connection((host.strip("[]"), port)) as line:
                        line.sendall(f"GET {API} HTTP/1.0\r\nHost: localhost\r\n\r\n".encode())
                        self.assertEqual(line.recv(100).split()[1], status, uid)
                for folder in (self.dir / host, self.dir / host / "symbols"):
                    self.assertEqual(folder.stat().st_mode & 0o777, 0o700)

    def test_a_token_or_allow_user_admits_others(self):
        server = self.serve("--allow-user", OWNER, "--allow-user", "nobody")
        self.assertEqual([self.status(server, uid) for uid in (OWNER, 65534, STRANGER)],
                         [200, 200, 403])
        self.sender_of(OWNER, server).welcomed()
        self.assertIn("no user 'no one'",
                      self.perfzone("view", "x.pz", "--allow-user", "no one", status=2).stderr)

        server.stop()
        server = self.serve(env={"PERFZONE_TOKEN": "secret", "PERFZONE_READ_TOKEN": "other"})
        self.assertEqual(self.status(server, STRANGER), 200)
        self.assertEqual(self.status(server, 0, headers={}), 401)
        self.sender_of(STRANGER, server, session=2, token="secret").welcomed()

    def test_another_users_program_may_join_a_session_but_not_begin_one(self):
        server = self.serve()
        refusal = self.sender_of(STRANGER, server).expect(streams.REFUSE)
        self.assertIn(b"--allow-user", refusal["data"])
        self.assertEqual(server.sessions(), [])
        self.sender(server).welcomed().send(streams.process()).acknowledged()
        self.sender_of(STRANGER, server, stream=2).welcomed()

        server.stop()
        self.sender_of(STRANGER, self.serve(), stream=3).welcomed()

    def test_a_worker_may_greet_just_before_its_parent(self):
        server = self.serve()
        parent = streams.Line(socket.create_connection(("127.0.0.1", server.program_port)))
        self.addCleanup(parent.close)
        server.process.send_signal(signal.SIGSTOP)
        worker = self.sender_of(STRANGER, server, stream=2)
        parent.socket.sendall(streams.control(streams.HELLO, 1, 1, 0))
        server.process.send_signal(signal.SIGCONT)
        worker.welcomed()

    def test_a_closed_socket_is_not_taken_for_roots(self):
        server = self.serve()
        server.process.send_signal(signal.SIGSTOP)
        self.sender_of(STRANGER, server).close()
        server.process.send_signal(signal.SIGCONT)
        self.wait_for_log(server, "cannot tell which local user")
        self.assertEqual(server.sessions(), [])

    @FORKS
    def test_a_daemon_that_drops_root_is_recorded(self):
        server = self.serve()
        process = self.start_command(harness.program("server_drops_root"),
                                     env={"PERFZONE_OUTPUT": server.output})
        self.assertEqual(process.wait(harness.PATIENCE_SECONDS), 0)
        session = self.session_in_state(server, "ended")
        self.assertEqual(server.counts(session["id"]), {"master": 1, "worker": 1})


if __name__ == "__main__":
    harness.main()
