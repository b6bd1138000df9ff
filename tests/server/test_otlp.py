# SPDX-License-Identifier: MIT
"""Spans that are exported, and sent to a receiver that fails. The tier `telemetry` has Jaeger."""

import http.server
import json
import threading

import harness
import servers
from services import PARENT, Chain, hop


class Receiver(http.server.HTTPServer):
    """Answers with each of `statuses` in turn, and then with 200."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status = self.server.statuses.pop(0) if self.server.statuses else 200
            if status == 200:
                self.server.taken.append((self.path, self.headers["api-key"], body))
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    def __init__(self, case, *statuses):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.statuses, self.taken = list(statuses), []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        case.addCleanup(self.server_close)
        case.addCleanup(self.shutdown)


def attributes(holder):
    return {each["key"]: next(iter(each["value"].values())) for each in holder["attributes"]}


class Otlp(servers.Case):
    def export(self, trace, *words):
        request = json.loads(self.perfzone("export", trace, "--format", "otlp", *words).stdout)
        return [{**span, "resource": attributes(batch["resource"])}
                for batch in request["resourceSpans"] for span in batch["scopeSpans"][0]["spans"]]

    def test_the_slow_calls_are_exported_in_their_trace_with_a_link(self):
        chain = Chain(self, hop("query", output="db.pzs", PERFZONE_LABELS="region=eu"))
        slow = chain.one_slow_among_quick(100)
        chain.ask(100, "none")
        chain.finish()
        spans = self.export("db.pzs", "--public-url", "https://profiler.test/")
        self.assertTrue(all(int(span["endTimeUnixNano"]) - int(span["startTimeUnixNano"]) > 1e6
                            for span in spans))
        inner, outer = [span for span in spans if span["traceId"] == slow]
        self.assertEqual((inner["name"], inner["parentSpanId"]), ("load_row", outer["spanId"]))
        self.assertEqual((outer["name"], outer["parentSpanId"]), ("query", PARENT))
        self.assertLessEqual({"ms": "100", "share": 0.5, "table": 'caf\ufffd "x"'}.items(),
                             attributes(inner).items())
        self.assertRegex(attributes(inner)["perfzone.url"],
                         r"^https://profiler.test/#/[^/]+/timeline\?call=\d+$")
        self.assertLessEqual({"service.name": "query-app", "region": "eu"}.items(),
                             inner["resource"].items())

        inner, outer = spans[-2:]  # of the request that had no header
        self.assertEqual((inner["traceId"], inner["parentSpanId"], outer.get("parentSpanId")),
                         (outer["traceId"], outer["spanId"], None))
        self.assertEqual(len(self.export("db.pzs", "--zone", "load*", "--over", 0)), 62)
        self.assertEqual(self.export("db.pzs", "--over", "1h"), [])

    def test_each_call_is_sent_once_though_the_receiver_fails(self):
        receiver = Receiver(self, 200, 503)
        server = self.serve("--otlp", receiver.url, "--otlp-over", 0,
                            env={"OTEL_EXPORTER_OTLP_HEADERS": "api-key=a%20b"})
        puppet = servers.Puppet(self, server.output)
        puppet.deliver(1200)
        self.wait_for_log(server, "sending spans goes on")
        puppet.deliver(100)
        puppet.finish()
        self.assertEqual(server.stop(), 0)

        self.assertEqual({taken[:2] for taken in receiver.taken}, {("/v1/traces", "a b")})
        (self.dir / "all.pb").write_bytes(b"".join(taken[2] for taken in receiver.taken))
        self.perfzone("import", "all.pb", "-o", "back.pz")
        done = self.perfzone("sql", "back.pz", "--csv", "SELECT count(*), count(DISTINCT value) "
                             "FROM args WHERE name = 'serial'")
        self.assertEqual(done.stdout.split()[-1], "1300,1300")

    def test_rejected_spans_are_counted_and_hold_up_no_others(self):
        receiver = Receiver(self, 400)
        server = self.serve("--otlp", f"{receiver.url}/own/path", "--otlp-over", 0)
        servers.Puppet(self, server.output).deliver(7)
        self.wait_for_log(server, "rejected")
        servers.Puppet(self, server.output).deliver(1)
        self.wait_until(lambda: receiver.taken, "the next is sent")
        self.assertEqual(receiver.taken[0][0], "/own/path")
        self.assertRegex(server.request("/metrics").body, rb"otlp_rejected_spans_total [1-7]\n")


if __name__ == "__main__":
    harness.main()
