# SPDX-License-Identifier: MIT
"""TLS on both ports, against Python's client and the library's, and the two tokens."""

import http.client
import shutil
import socket
import ssl

import certificates
import harness
import servers
import streams

CONNECTING, REFUSED = 1, 3


class Tls(servers.Case):
    def setUp(self):
        super().setUp()
        self.need_tool("openssl")
        self.authority = certificates.Authority(self.dir / "ca")

    def serve_tls(self, names="IP:127.0.0.1,DNS:localhost,DNS:profiler.test", days=1, **options):
        self.chain, self.key = self.authority.issue(self.dir / "server", names, days)
        return self.serve("--tls-cert", self.chain, "--tls-key", self.key,
                          authority=self.authority.file, **options)

    def puppet(self, output, program="server_puppet_tls", **env):
        return servers.Puppet(self, output, program,
                              **{"PERFZONE_CA_FILE": self.authority.file, **env})

    def wait_for_error(self, puppet, words):
        self.wait_until(lambda: puppet.do("state") >= 0 and words in puppet.error,
                        f"it says '{words}'")

    def test_a_program_and_its_child_stream_and_a_viewer_reads(self):
        server = self.serve_tls(env={"PERFZONE_TOKEN": "send", "PERFZONE_READ_TOKEN": "read"})
        self.assertTrue(server.output.startswith("tls://"))
        puppet = self.puppet(f"tls://localhost:{server.program_port}", PERFZONE_TOKEN="send",
                             PERFZONE_OVERFLOW="wait", PERFZONE_SYMBOL_UPLOAD=1)
        puppet.deliver(200000)
        self.wait_until(lambda: any(path.is_file() and path.stat().st_size > 100000
                                    for path in self.dir.glob("traces/symbols/**/*")),
                        "symbols have come")
        self.assertEqual(puppet.do("daemon 5"), 0)
        session = server.sessions()[0]
        self.assertEqual(server.counts(session["id"]), {"work": 200005})
        self.assertEqual(session["lost_events"], 0)
        report = ("report", f"https://localhost:{server.http_port}")
        reader = {"PERFZONE_READ_TOKEN": "read", "SSL_CERT_FILE": self.authority.file}
        self.assertEqual(self.perfzone_json(*report, env=reader)["zones"][0]["count"], 200005)
        self.assertIn("; Secure", server.request("/?token=read").headers["Set-Cookie"])

    def test_nothing_is_lost_when_the_server_restarts(self):
        server = self.serve_tls()
        puppet = self.puppet(server.output)
        puppet.deliver(10)
        server.process.kill()
        server.process.wait()
        puppet.do("zones 10")
        server = self.serve_tls(port=server.program_port)
        puppet.deliver(10)
        puppet.finish()
        self.assertEqual(server.counts(self.session_in_state(server, "ended")["id"]), {"work": 30})

    def test_a_host_that_uses_openssl_itself_and_exits_at_once_loses_nothing(self):
        server = self.serve_tls()
        self.run_command(harness.program("server_openssl_host"), server.output,
                         env={"PERFZONE_CA_FILE": self.authority.file})
        self.assertEqual(server.counts(self.session_in_state(server, "ended")["id"]), {"work": 1})

    def test_a_certificate_must_be_trusted_current_and_for_that_name(self):
        stranger = certificates.Authority(self.dir / "stranger")
        for options, env, words in (({}, {"PERFZONE_CA_FILE": ""}, "unable to get local issuer"),
                                    ({}, {"PERFZONE_CA_FILE": stranger.file}, "local issuer"),
                                    ({"names": "DNS:other.test"}, {}, "IP address mismatch"),
                                    ({"days": -1}, {}, "expired")):
            server = self.serve_tls(**options)
            puppet = self.puppet(server.output, **env)
            puppet.do("zones 1")
            self.wait_for_error(puppet, words)
            self.assertEqual(puppet.do("state"), CONNECTING)
            self.assertEqual(list(self.dir.glob("traces/*.pz")), [])
            puppet.process.kill()
            server.stop()

    def test_a_renewed_certificate_is_used_without_a_restart(self):
        server = self.serve_tls(names="DNS:other.test")
        puppet = self.puppet(f"tls://localhost:{server.program_port}")
        puppet.do("zones 3")
        self.wait_for_error(puppet, "hostname mismatch")
        chain, key = self.authority.issue(self.dir / "renewed", "IP:127.0.0.1,DNS:localhost")
        shutil.move(chain, self.chain)
        self.wait_for_log(server, "the earlier certificate stays in use")
        shutil.move(key, self.key)
        puppet.deliver(1)
        self.assertEqual(server.sessions()[0]["zones"], 4)

    def test_a_mix_of_tls_and_plain_is_named_on_each_side(self):
        server = self.serve_tls()
        plain = self.puppet(server.output.replace("tls:", "tcp:"))
        self.wait_for_error(plain, "takes only TLS")
        self.assertEqual(plain.do("state"), REFUSED)
        self.wait_for_error(self.puppet(server.output, "server_puppet"), "-DPERFZONE_TLS=ON")
        self.wait_for_error(self.puppet(server.output, PERFZONE_CA_FILE="absent"), "unreadable")

        browser = http.client.HTTPConnection("127.0.0.1", server.http_port)
        self.addCleanup(browser.close)
        with self.assertRaises((OSError, http.client.HTTPException)):
            browser.request("GET", "/")
            browser.getresponse()
        self.wait_for_log(server, "TLS failed: http request")

        server.stop()
        server = self.serve()
        self.wait_for_error(self.puppet(server.output.replace("tcp:", "tls:")), "--tls-cert")

    def test_the_certificates_names_are_the_servers(self):
        server = self.serve_tls()
        for host, status in (("profiler.test", 200), ("rebound.test", 403)):
            answer = server.request("/api/v1/server", headers={"Host": host})
            self.assertEqual(answer.status, status)

    def test_an_unfinished_handshake_holds_up_no_one(self):
        server = self.serve_tls()
        for port in (server.program_port, server.http_port):
            for start in (b"", b"\x16\x03\x01\x02", b"\x16\x03\x01\x00\x04junk"):
                idle = socket.create_connection(("127.0.0.1", port))
                self.addCleanup(idle.close)
                idle.sendall(start)
        self.puppet(server.output).deliver(1)
        self.assertEqual(server.sessions()[0]["zones"], 1)

    def test_a_viewer_refuses_an_unknown_authority(self):
        server = self.serve_tls()
        server.authority = certificates.Authority(self.dir / "stranger").file
        with self.assertRaises(ssl.SSLCertVerificationError):
            server.sessions()

    def test_bad_files_are_named(self):
        chain, key = self.authority.issue(self.dir / "one", "DNS:one.test")
        _, other_key = self.authority.issue(self.dir / "two", "DNS:two.test")
        for words, status, message in (
                (("--tls-cert", chain), 2, "go together"),
                (("--tls-cert", "absent", "--tls-key", key), 1, "No such file"),
                (("--tls-cert", key, "--tls-key", key), 1, "PEM certificate"),
                (("--tls-cert", chain, "--tls-key", other_key), 1, "must be the key of")):
            done = self.perfzone("serve", "--dir", "t", *words, status=status)
            self.assertIn(message, done.stderr)


class Tokens(servers.Case):
    def status(self, server, token):
        headers = {"Authorization": f"Bearer {token}"}
        return server.request("/api/v1/sessions", headers=headers).status

    def test_each_token_opens_only_its_own_port(self):
        server = self.serve(env={"PERFZONE_TOKEN": "send", "PERFZONE_READ_TOKEN": "read"})
        self.assertEqual((self.status(server, "send"), self.status(server, "read")), (401, 200))
        self.assertEqual(server.request("/?token=send").status, 401)
        self.sender(server, token="read").expect(streams.REFUSE)
        self.sender(server, token="send").welcomed()

    def test_the_programs_token_alone_lets_no_one_read(self):
        server = self.serve(env={"PERFZONE_TOKEN": "send"})
        self.assertEqual(self.status(server, "send"), 401)
        self.assertEqual(server.sessions(), [])  # as the server's own user

    def test_one_token_cannot_be_both(self):
        done = self.perfzone("serve", "--dir", "traces", status=2,
                             env={"PERFZONE_TOKEN": "same", "PERFZONE_READ_TOKEN": "same"})
        self.assertIn("must differ", done.stderr)


if __name__ == "__main__":
    harness.main()
