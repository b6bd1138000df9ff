# SPDX-License-Identifier: MIT
"""Labels of real programs, and answers about sessions that are still growing."""

import http.server
import ssl
import subprocess
import threading

import fleets
import harness
import servers

WORKER = harness.program("fleet_worker")
QUIET = {"PERFZONE_SAMPLE": 0, "PERFZONE_THREAD_STATE": 0}


class Labels(servers.Case):
    def labels(self, *command, **env):
        self.perfzone("record", "-q", "-o", "a.pz", "--", *command, env=env, input="1 get\n")
        return dict(self.perfzone_json("sql", "a.pz", "SELECT name, value FROM labels")["rows"])

    def test_come_from_the_environment(self):
        env = {"PERFZONE_APP": "shop", "PERFZONE_BUILD": "1.4",
               "PERFZONE_LABELS": "\ufefftier=a, region = eu ,url=a=b,tier=b,none=,host=web1\r"}
        expected = {"app": "shop", "build": "1.4", "host": "web1", "region": "eu", "tier": "b",
                    "url": "a=b"}
        self.assertEqual(self.labels("sleep", "0.2", **env), expected)
        self.assertEqual(self.labels(WORKER, **env), expected)
        report = self.perfzone_json("report", "a.pz")
        self.assertEqual([report["app"], report["build"], report["host"]], ["shop", "1.4", "web1"])

    def test_a_part_that_is_no_label_is_pointed_out(self):
        self.assertEqual(
            set(self.labels(WORKER, PERFZONE_LABELS="canary,a=1")), {"app", "host", "a"}
        )
        self.assertIn("not NAME=VALUE", self.perfzone("report", "a.pz").stdout)

    def test_each_process_has_its_own(self):
        self.perfzone("record", "-q", "-o", "a.pz", "--", "sh", "-c",
                      f"echo 2 | PERFZONE_LABELS=tier=a {WORKER}; echo 3 | {WORKER}")
        self.perfzone("export", "a.pz", "-o", "copy.pzs")
        for trace in "a.pz", "copy.pzs":
            rows = self.perfzone_json("report", trace, "--by=tier", "--zone=request")["zones"]
            self.assertEqual({row["by"]["tier"]: row["count"] for row in rows}, {"a": 2, None: 3})
        self.assertEqual(self.zones("a.pz", "--where=tier=a")["request"]["count"], 2)
        self.assertEqual(self.zones("a.pz", "--where=tier=")["request"]["count"], 3)


class LiveServer(servers.Case):
    def test_counts_are_exact_before_and_after_summarizing(self):
        secret = {"PERFZONE_TOKEN": "to-send", "PERFZONE_READ_TOKEN": "to-read"}
        server = self.serve(env=secret)
        url = f"http://127.0.0.1:{server.http_port}"
        worker = self.start_command(
            WORKER,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={
                "PERFZONE_OUTPUT": server.output,
                "PERFZONE_LABELS": "tier=canary",
                **secret,
                **QUIET,
            },
        )

        def counts(*words):
            rows = self.perfzone_json("report", url, "-zrequest", *words, env=secret)["zones"]
            return {next(iter(row["by"].values())): row["count"] for row in rows}

        expected = {}
        # The ids are few enough to have summaries at first, and later too many.
        for count, command in (3, "get"), (200, "it's"):
            print(count, command, file=worker.stdin, flush=True)
            self.assertEqual(worker.stdout.readline(), "0\n")
            expected[command] = count
            for summarized in False, True:
                if summarized:
                    fleets.wait_for(self, lambda: server.api("fleet/state"), "summarized_until")
                self.assertEqual(counts("--by=cmd", "--where=tier=canary", "--since=1h"), expected)
                self.assertEqual(counts("--by=id"), dict.fromkeys(range(sum(expected.values())), 1))
        worker.communicate()
        self.session_in_state(server, "ended")
        fleets.wait_for(self, lambda: server.api("fleet/state"), "summarized_until")
        self.assertEqual(self.perfzone_json("why", url, "-zflight", env=secret)["calls"], 203)
        self.assertIn("PERFZONE_READ_TOKEN", self.perfzone("report", url, status=1).stderr)

    def test_certificates_are_verified(self):
        self.need_tool("openssl")
        self.run_command("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                         "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key", "-out", "cert",
                         "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
        fleets.make(self.dir / "traces", 0, 1, 1_740_787_200, 61, 10)
        server = self.serve()

        class Proxy(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                body = server.request(self.path).body
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        proxy = http.server.HTTPServer(("127.0.0.1", 0), Proxy)
        self.addCleanup(proxy.server_close)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.dir / "cert", self.dir / "key")
        proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, args=[0.02], daemon=True).start()
        self.addCleanup(proxy.shutdown)

        url = f"https://127.0.0.1:{proxy.server_port}"
        self.assertIn("certificate", self.perfzone("report", url, status=1).stderr)
        report = self.perfzone_json("report", url, env={"SSL_CERT_FILE": "cert"})
        self.assertEqual([row["count"] for row in report["zones"]], [10, 10])


if __name__ == "__main__":
    harness.main()
