# SPDX-License-Identifier: MIT
"""/metrics against the calls themselves, and /healthz. The tier `telemetry` has Prometheus."""

import re
import shutil
import signal

import harness
import servers
from services import Chain, hop

HISTOGRAM = "perfzone_zone_duration_seconds"


def scrape(server, accept="application/openmetrics-text;version=1.0.0"):
    response = server.request("/metrics", headers={"Accept": accept})
    assert response.status == 200, response.body
    return response.body.decode()


def samples(server):
    return {name: float(value)
            for name, value in re.findall(r"^(\w+(?:\{.*?\})?) (\S+)", scrape(server), re.M)}


class Metrics(servers.Case):
    def test_buckets_are_exact_and_the_exemplar_is_the_slowest_call(self):
        server = self.serve("--metrics-label", "k8s.region")
        chain = Chain(self, hop("query", output=server.output, PERFZONE_BUILD='1"\\',
                                PERFZONE_LABELS="k8s.region=eu,pod=7"))
        for ms in [0] * 50 + [1, 2, 5, 10, 20] * 3:
            chain.ask(ms)
        samples(server)
        chain.one_slow_among_quick(300)
        chain.finish()
        session = self.session_in_state(server, "ended")["id"]
        calls = server.api(f"sessions/{session}/calls", name="query", limit=1000)["calls"]
        durations = [call["duration_ns"] for call in calls]

        labels = re.escape(r'{app="query-app",build="1\"\\",k8s_region="eu",zone="query"')
        text = scrape(server)
        buckets = re.findall(rf'{HISTOGRAM}_bucket{labels},le="(.*?)"}} (\d+)', text)
        self.assertEqual((len(buckets), len(durations)), (29, 126))
        for bound, count in buckets:
            self.assertEqual(int(count), sum(ns / 1e9 <= float(bound) for ns in durations), bound)
        self.assertEqual(float(re.search(rf"{HISTOGRAM}_sum{labels}}} (.*)", text)[1]),
                         sum(durations) / 1e9)
        slowest = max(calls, key=lambda call: call["duration_ns"])
        self.assertIn(f' # {{url="http://127.0.0.1:{server.http_port}/#/{session}/timeline?call='
                      f'{slowest["id"]}"}} {slowest["duration_ns"] / 1e9:.9f}\n', text)
        self.assertTrue(text.endswith("# EOF\n"))
        self.assertNotIn(" # {", scrape(server, "text/plain"))

    def test_counts_outlast_their_trace_and_start_again_with_the_server(self):
        count = f'{HISTOGRAM}_count{{app="p",zone="work"}}'
        server = self.serve()
        lasting = servers.Puppet(self, server.output, PERFZONE_APP="p")
        lasting.deliver(10)
        short = servers.Puppet(self, server.output, PERFZONE_APP="p")
        short.deliver(5)
        short.finish()
        ended = self.session_in_state(server, "ended")
        self.assertEqual(samples(server)[count], 15)
        shutil.rmtree(self.trace_of(ended))
        lasting.deliver(1)
        self.assertEqual(samples(server)[count], 16)
        self.assertEqual(samples(server)['perfzone_sessions{state="live"}'], 1)

        server.stop()
        server = self.serve(port=server.program_port)
        lasting.deliver(3)
        self.assertEqual(samples(server)[count], 3)

    def test_series_stay_within_the_limit_and_no_call_is_left_out(self):
        server = self.serve("--max-series", 100)
        for app in "abcd":
            servers.Puppet(self, server.output, PERFZONE_APP=app).deliver(10)
        found = {name: value for name, value in samples(server).items() if HISTOGRAM in name}
        self.assertEqual(len(found), 93)
        self.assertEqual(found[f'{HISTOGRAM}_count{{zone="(over the limit)"}}'], 20)
        self.assertEqual(sum(value for name, value in found.items() if "_count" in name), 40)

    def test_losses_are_counted(self):
        server = self.serve()
        puppet = servers.Puppet(self, server.output, PERFZONE_BUFFER="1M")
        puppet.deliver(1)
        server.process.send_signal(signal.SIGSTOP)
        puppet.do("zones 3000000")
        server.process.send_signal(signal.SIGCONT)
        puppet.deliver(1)
        puppet.finish()
        lost = self.session_in_state(server, "ended")["lost_events"]
        self.assertGreater(lost, 0)
        self.assertEqual(samples(server)["perfzone_lost_events_total"], lost)

    def test_health_needs_no_token_but_metrics_do(self):
        server = self.serve(env={"PERFZONE_TOKEN": "send", "PERFZONE_READ_TOKEN": "read"})
        health = server.request("/healthz", headers={"Host": "balancer.test"})
        self.assertEqual((health.status, health.body), (200, b"ok\n"))
        for headers in {}, {"Authorization": "Bearer send"}:
            self.assertEqual(server.request("/metrics", headers=headers).status, 401)
        self.assertIn(b"\nperfzone_refusals_total 2\n", server.request("/metrics").body)

    def test_a_full_disk_is_unhealthy(self):
        server = self.serve("--min-free", "1000000GB")
        self.assertEqual(server.request("/healthz").status, 503)
        self.assertEqual(samples(server)["perfzone_collecting"], 0)

    def test_bad_options_are_named(self):
        for words in ("--metrics-label", "le"), ("--max-series", 3), ("--otlp", "jaeger:4317"):
            done = self.perfzone("serve", "--dir", "t", "--listen=0", "--http=0", *words, status=2)
            self.assertIn(words[0], done.stderr)


if __name__ == "__main__":
    harness.main()
