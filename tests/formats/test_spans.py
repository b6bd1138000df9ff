# SPDX-License-Identifier: MIT
"""Importing Perfetto's protobuf, OTLP, and Chrome JSON's flows. The tiers have real producers."""

import gzip
import json
import struct

import chrome_json
import harness
import protobuf
from chrome_json import event

ZONES = "SELECT name, depth, start_ns + 0, duration_ns FROM zones ORDER BY start_ns, depth"
FLOWS = """SELECT a.name, b.name FROM flows LEFT JOIN zones a ON a.id = from_zone_id
           LEFT JOIN zones b ON b.id = to_zone_id ORDER BY 1, 2"""


class Perfetto(chrome_json.Case):
    def test_clocks_interning_tracks_and_loss(self):
        done = self.import_events(gzip.compress(protobuf.perfetto_trace()))
        self.assertEqual(self.sql(ZONES), [["outer", 0, 0, 10000], ["inner", 1, 2000, 3000],
                                           ["work", 0, 15000, 1]])
        self.assertEqual(self.sql("SELECT name FROM threads ORDER BY 1"), [["main"], ["queue"]])
        self.assertEqual(self.sql("SELECT name, value FROM args"), [["size", -3], ["o.k", "v"]])
        self.assertEqual(self.sql("SELECT name, start_ns + 0, duration_ns FROM async_spans"),
                         [["load", 1000, 3000]])
        self.assertEqual(self.sql("SELECT name, value FROM plots"), [["bytes", 40], ["bytes", 50]])
        self.assertEqual(self.sql(FLOWS), [["inner", "work"]])
        self.assertIn("lost packet defined: 1", done.stderr)

    def test_a_cut_trace_keeps_its_events_and_a_damaged_one_is_refused(self):
        whole = protobuf.perfetto_trace()
        self.assertIn("cut short", self.import_events(whole + b"\n\x09\x08").stderr)
        self.assertEqual(len(self.sql(ZONES)), 3)
        self.assertIn("damaged", self.import_events(whole + b"\n\x01\x0f", "bad", status=1).stderr)
        self.assertFalse((self.dir / "bad.pz").exists())


def request(service, *spans):
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]}
    made = [{"traceId": "ab" * 16, "spanId": f"{own:016x}", "name": name,
             "parentSpanId": f"{parent:016x}" if parent else "",
             "startTimeUnixNano": str(17 * 10**17 + start), "endTimeUnixNano": 17 * 10**17 + end}
            for name, own, parent, start, end in spans]
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": made}], "resource": resource}]})


class Otlp(chrome_json.Case):
    def test_a_zones_parent_is_the_spans_parent(self):
        lines = [request("db", ("query", 5, 2, 9, 31)),
                 request("web", ("a", 2, 1, 10, 50), ("b", 3, 1, 20, 30), ("c", 4, 1, 50, 100)),
                 request("web", ("root", 1, 0, 0, 100), ("c", 4, 1, 50, 100))]
        self.assertIn("twice: 1", self.import_events("\ufeff" + "\r\n".join(lines)).stderr)
        self.assertEqual(self.sql(ZONES), [["root", 0, 0, 100], ["query", 0, 9, 22],
                                           ["a", 1, 10, 40], ["b", 0, 20, 10], ["c", 1, 50, 50]])
        self.assertEqual(self.sql(FLOWS), [["a", "query"], ["root", "b"]])
        self.assertEqual(self.sql("SELECT name FROM processes ORDER BY 1"), [["db"], ["web"]])

    def test_spans_that_are_their_own_ancestors_are_kept(self):
        self.import_events(request("s", ("a", 1, 2, 0, 5), ("b", 2, 1, 0, 5), ("c", 3, 3, 6, 7)))
        self.assertEqual(len(self.sql(ZONES)), 3)

    def test_protobuf_bare_and_with_the_collectors_lengths(self):
        data = protobuf.otlp_request()
        for form in (data, struct.pack(">I", len(data)) + data):
            self.import_events(form)
            self.assertEqual(self.sql(ZONES),
                             [[f"span {i + 1}", i, i, 98 - 2 * i] for i in range(3)])
            self.assertEqual(self.sql("SELECT sum(value) FROM args WHERE name = 'k[0]'"), [[6]])
            self.assertIn("cut short", self.import_events(form[:-3], "bad", status=1).stderr)


class ChromeFlows(chrome_json.Case):
    def test_each_way_of_binding(self):
        def flow(phase, time, tid, **more):
            return {**event(phase, "job", time, tid=tid), "id": 7, **more}

        self.import_events([
            event("X", "outer", 0, 20), event("X", "post", 1, 4), flow("s", 2, 1),
            event("X", "route", 10, 5, tid=2), flow("t", 11, 2),
            event("X", "idle", 15, 10, tid=3), flow("f", 20, 3), event("X", "run", 30, 5, tid=3),
            flow("s", 18, 1, id=8), flow("f", 21, 3, id=8, bp="e"),
            {**event("X", "send", 40, 1), "bind_id": "0x9", "flow_out": True},
            {**event("X", "receive", 50, 1, tid=2), "bind_id": "0x9", "flow_in": True}])
        self.assertEqual(self.sql(FLOWS), [["outer", "idle"], ["post", "route"], ["route", "run"],
                                           ["send", "receive"]])
        self.assertEqual(self.sql("SELECT count(*) FROM args"), [[0]])


if __name__ == "__main__":
    harness.main()
