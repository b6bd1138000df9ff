# SPDX-License-Identifier: MIT
"""The HTTP port: tokens, other sites' pages, junk, and clients that leave."""

import json
import socket
from pathlib import Path

import harness
import servers
import streams

API = "/api/v1/sessions"


class Access(servers.Case):
    def ended_session(self, server):
        sender = self.sender(server).welcomed()
        sender.send(streams.process(), streams.end(1)).acknowledged().close()
        return self.session_in_state(server, "ended")

    def test_any_address_but_loopback_needs_a_token(self):
        for option, other in (("--listen", "--http"), ("--http", "--listen")):
            done = self.perfzone("serve", "--dir", "traces", option, "0.0.0.0:0", other, ":0",
                                 status=2)
            self.assertIn("needs a token", done.stderr)
        self.assertIn("needs a token",
                      self.perfzone("view", "x.pz", "--http", "[::]:0", status=2).stderr)
        self.assertIn("not an address",
                      self.perfzone("view", "x.pz", "--http", "localhost:http", status=2).stderr)

    def test_the_token_comes_as_a_header_or_a_cookie(self):
        (self.dir / "token").write_bytes("\ufeffa+b/c;d= \r\n".encode())
        server = self.serve("--read-token-file", self.dir / "token")
        for headers, status in (({}, 401), ({"Authorization": "Bearer a+b"}, 401),
                                ({"Cookie": f"perfzone-{server.http_port}=no"}, 401),
                                ({"Authorization": "Bearer a+b/c;d="}, 200)):
            self.assertEqual(server.request(API, headers=headers).status, status, headers)
        self.assertEqual(server.request("/?token=wrong").status, 401)

        signed_in = server.request("/?token=a+b/c;d=")
        self.assertEqual((signed_in.status, signed_in.headers["Location"]), (303, "./"))
        cookie, _, attributes = signed_in.headers["Set-Cookie"].partition("; ")
        self.assertEqual(attributes, "HttpOnly; SameSite=Strict")
        self.assertEqual(server.request(API, headers={"Cookie": f"x=y; {cookie}"}).status, 200)

    def test_an_empty_token_file_is_no_token(self):
        (self.dir / "token").write_text("\n")
        done = self.perfzone("serve", "--dir", "traces", "--token-file", "token", status=2)
        self.assertIn("token must have", done.stderr)

    def test_other_sites_are_kept_out(self):
        server = self.serve("--allow-host", "profiles.example")
        here = f"http://127.0.0.1:{server.http_port}"
        for headers, status in (({"Host": "rebound.example"}, 403),
                                ({"Host": "localhost.rebound.example"}, 403),
                                ({"Origin": "http://other.example"}, 403),
                                ({"Origin": "http://127.0.0.1:1"}, 403),
                                ({"Origin": "null"}, 403),
                                ({"Sec-Fetch-Site": "cross-site"}, 403),
                                ({"Origin": here, "Sec-Fetch-Site": "same-origin"}, 200),
                                ({"Host": "localhost:9"}, 200),
                                ({"Host": "[::1]:9"}, 200),
                                ({"Host": "Profiles.Example"}, 200)):
            self.assertEqual(server.request(API, headers=headers).status, status, headers)
        self.assertIn("rebound.example", server.log())

    def test_the_page_is_served_under_a_strict_policy(self):
        server = self.serve()
        page = server.request("/", headers={"Sec-Fetch-Site": "cross-site"})
        self.assertIn(b"<script", page.body)
        self.assertIn("default-src 'none'", page.headers["Content-Security-Policy"])
        self.assertNotIn("unsafe", page.headers["Content-Security-Policy"])
        self.assertEqual(server.request("/", "HEAD").body, b"")

    def test_a_session_id_is_not_a_path(self):
        server = self.serve()
        self.trace_of(self.ended_session(server)).rename(self.dir / "outside.pz")
        for target in (f"{API}/..%2Foutside", f"{API}/../outside/catalog", "/../server.log",
                       f"{API}/symbols"):
            self.assertEqual(server.request(target).status, 404, target)
        self.assertEqual(server.request(f"{API}/a%00b").status, 400)
        self.assertEqual(server.sessions(), [])

    def test_a_trace_that_cannot_be_read_is_listed_with_the_reason(self):
        server = self.serve()
        (self.dir / "traces" / "odd name.pz").mkdir()
        (session,) = server.api("sessions")["sessions"]
        self.assertEqual(session["id"], "odd name")
        self.assertIn("odd name.pz", session["problem"])
        self.assertIn("error", json.loads(server.request(f"{API}/odd%20name/stats").body))

    def test_junk_ends_one_connection_with_a_log_line(self):
        server = self.serve()
        for count, junk in enumerate((b"\x16\x03\x01 \xff\r\n\r\n", b"GET / HTTP/1.1\r\nHost"), 1):
            with socket.create_connection(("127.0.0.1", server.http_port)) as connection:
                connection.sendall(junk)
            self.wait_until(lambda: server.log().count("no valid HTTP request") == count, "a line")
        self.assertEqual(server.sessions(), [])

    def test_a_request_is_dropped_when_its_client_leaves(self):
        server = self.serve()
        session = self.ended_session(server)
        commit = server.api(f"sessions/{session['id']}")["session"]["commit"]

        # Half a close shows the server that the client has left, and still lets us see the end.
        with socket.create_connection(("127.0.0.1", server.http_port)) as connection:
            connection.sendall(f"GET {API}/{session['id']}?after={commit} HTTP/1.1\r\n"
                               "Host: localhost\r\n\r\n".encode())
            connection.shutdown(socket.SHUT_WR)
            self.assertIn(b" 504 ", connection.recv(100))

    def test_connections_past_the_limit_are_closed(self):
        server = self.serve()
        descriptors = Path(f"/proc/{server.process.pid}/fd")
        idle = len(list(descriptors.iterdir()))
        crowd = [socket.create_connection(("127.0.0.1", server.http_port)) for _ in range(520)]
        self.wait_for_log(server, "already 512 HTTP connections")
        for connection in crowd:
            connection.close()
        self.wait_until(lambda: len(list(descriptors.iterdir())) <= idle, "they are all closed")
        self.assertEqual(server.sessions(), [])


if __name__ == "__main__":
    harness.main()
