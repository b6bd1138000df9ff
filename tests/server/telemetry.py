# SPDX-License-Identifier: MIT
"""The tier `telemetry`: a real Prometheus and Jaeger, and the library built with TLS."""

import json
import socket
import subprocess
import urllib.parse
import urllib.request

import certificates
import harness
import servers
from services import PARENT, Chain, hop

ALERTS = harness.SOURCE / "packaging" / "perfzone-alerts.yml"
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_addresses(count):
    holders = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    addresses = [f"127.0.0.1:{holder.getsockname()[1]}" for holder in holders]
    for holder in holders:
        holder.close()
    return addresses


def get(address, path, **parameters):
    """The answer's data, or None while there is no good answer."""
    try:
        with OPENER.open(f"http://{address}{path}?{urllib.parse.urlencode(parameters)}") as answer:
            return json.load(answer)["data"]
    except OSError:
        return None


class Telemetry(servers.Case):
    def start_peer(self, *command, **options):
        log = (self.dir / "peer.log").open("a")
        self.addCleanup(log.close)
        self.start_command(*command, stdout=log, stderr=subprocess.STDOUT, **options)

    def call_at(self, server, url):
        """The call that a link to the viewer opens."""
        base, _, page = url.partition("/#/")
        self.assertTrue(base.endswith(f"://127.0.0.1:{server.http_port}"), url)
        session, _, call = page.partition("/timeline?call=")
        return server.api(f"sessions/{session}/calls/{call}")["call"]

    def test_prometheus_scrapes_over_tls_keeps_exemplars_and_alerts(self):
        self.need_tool("prometheus")
        authority = certificates.Authority(self.dir / "ca")
        chain, key = authority.issue(self.dir / "server", "IP:127.0.0.1")
        server = self.serve("--tls-cert", chain, "--tls-key", key, authority=authority.file,
                            env={"PERFZONE_READ_TOKEN": "read"})
        (self.dir / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(ALERTS)],
            "scrape_configs": [{
                "job_name": "perfzone", "scheme": "https", "authorization": {"credentials": "read"},
                "tls_config": {"ca_file": str(authority.file)},
                "static_configs": [{"targets": [f"127.0.0.1:{server.http_port}"]}]}]}))
        address, = free_addresses(1)
        self.start_peer("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                        f"--web.listen-address={address}", "--enable-feature=exemplar-storage")
        service = Chain(self, hop("request", output=server.output, PERFZONE_BUILD='"1\\é',
                                  PERFZONE_CA_FILE=authority.file, program=self.build_with_tls()))

        def has_counted():
            found = get(address, "/api/v1/query",
                        query='perfzone_zone_duration_seconds_count{zone="request"}')
            return found and [(row["metric"]["build"], row["value"][1])
                              for row in found["result"]] == [('"1\\é', str(service.count))]
        service.ask(0)
        self.wait_until(has_counted, "Prometheus has the first call")
        service.ask(300)
        slow = service.one_slow_among_quick(600)
        self.wait_until(has_counted, "Prometheus has every call")

        series = get(address, "/api/v1/query_exemplars",
                     query='perfzone_zone_duration_seconds_bucket{zone="request"}')
        worst = max((each for one in series for each in one["exemplars"]),
                    key=lambda each: float(each["value"]))
        call = self.call_at(server, worst["labels"]["url"])
        self.assertEqual(call["duration_ns"] / 1e9, float(worst["value"]))
        self.assertIn(slow, call["text"])
        self.wait_until(lambda: {alert["labels"]["alertname"]
                                 for alert in get(address, "/api/v1/alerts")["alerts"]}
                        == {"PerfzoneZoneIsSlow", "PerfzoneCertificateExpiresSoon"}, "it alerts")
        self.run_command("promtool", "check", "metrics",
                         input=server.request("/metrics").body.decode())

    def build_with_tls(self):
        """As a user would: install the library, and link a program by pkg-config."""
        build, prefix = harness.BUILD / "with-tls", self.dir / "prefix"
        self.run_command("cmake", "-S", harness.SOURCE, "-B", build, "-G", "Ninja",
                         "-DPERFZONE_TLS=ON", "-DPERFZONE_TOOLS=OFF", "-DPERFZONE_WERROR=ON",
                         "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_INSTALL_LIBDIR=lib")
        self.run_command("cmake", "--build", build)
        self.run_command("cmake", "--install", build, "--prefix", prefix)
        flags = self.run_command("pkg-config", "--cflags", "--libs", "perfzone",
                                 env={"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}).stdout.split()
        self.run_command("cc", "-D_GNU_SOURCE", harness.SOURCE / "tests" / "server" / "service.c",
                         "-o", "service", *flags, f"-Wl,-rpath,{prefix}/lib,--wrap=clock_gettime")
        self.assertIn("libssl", self.run_command("ldd", "service").stdout)
        self.assertNotIn("libssl", self.run_command(
            "ldd", harness.BUILD / "lib" / "libperfzone.so.1").stdout)
        return self.dir / "service"

    def test_jaeger_joins_the_slow_spans_of_two_processes(self):
        listeners = ("query.http-server.", "collector.zipkin.", "collector.http-server.",
                     "collector.grpc-server.", "query.grpc-server.", "admin.http.", "http-server.",
                     "processor.jaeger-binary.server-", "processor.jaeger-compact.server-",
                     "processor.zipkin-compact.server-")
        receiver, *addresses = free_addresses(len(listeners) + 1)
        query, zipkin = addresses[:2]
        self.start_peer("node", harness.SOURCE / "tests/server/otlp_bridge/bridge.js",
                        receiver, zipkin)
        # It starts first, so its first spans wait for Jaeger.
        server = self.serve("--otlp", f"http://{receiver}")
        last = hop("query", output=server.output)
        chain = Chain(self, hop("front", last, output=server.output, PERFZONE_BUILD="1.4"))
        slow = chain.one_slow_among_quick()
        self.wait_for_log(server, "cannot send spans")
        # Jaeger traces itself too, and would send that to a default address.
        self.start_peer("jaeger-all-in-one", f"--reporter.grpc.host-port={addresses[3]}",
                        *(f"--{name}host-port={address}"
                          for name, address in zip(listeners, addresses)),
                        env={"JAEGER_DISABLED": "true"})

        def trace_with(trace_id, count):
            found = get(query, f"/api/traces/{trace_id}")
            return found and len(found[0]["spans"]) == count and found[0]
        trace = self.wait_until(lambda: trace_with(slow, 4), "Jaeger has the slow request")
        spans = {span["operationName"]: span for span in trace["spans"]}
        self.assertEqual([spans[name]["references"][0]["spanID"]
                          for name in ("front", "ask", "query", "load_row")],
                         [PARENT, *(spans[name]["spanID"] for name in ("front", "ask", "query"))])
        self.assertEqual({each["serviceName"] for each in trace["processes"].values()},
                         {"front-app", "query-app"})
        tags = {tag["key"]: tag["value"] for tag in spans["load_row"]["tags"]}
        self.assertEqual((tags["ms"], tags["share"]), ("400", "0.5"))
        self.assertEqual(self.call_at(server, tags["perfzone.url"])["duration_ns"] // 1000,
                         spans["load_row"]["duration"])

        alone = Chain(self, hop("query", output="alone.pzs"))
        alone.count = 1000
        slow = alone.one_slow_among_quick(100)
        alone.finish()
        exported = self.perfzone("export", "alone.pzs", "--format", "otlp").stdout
        OPENER.open(urllib.request.Request(f"http://{receiver}/v1/traces", exported.encode(),
                                           {"Content-Type": "application/json"})).close()
        self.wait_until(lambda: trace_with(slow, 2), "Jaeger has the exported request")


if __name__ == "__main__":
    harness.main()
