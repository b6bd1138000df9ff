# SPDX-License-Identifier: MIT
"""Chrome JSON as Perfetto would lay it out."""

import collections
import json
import struct
from decimal import Decimal

import chrome_json
import harness
import streams

RUNNING, BLOCKED, PREEMPTED = range(3)
MESSAGE_SITE, MESSAGE_OP, SWITCHES, LOCK_NAME = 2, 15, 16, 13
LOCK = 0x5000


def thread_slices(events):
    """Each thread's (path, start, end), by Perfetto's rules: only X events and instants have a
    thread; they are taken by start, then the longest, then in the file's order; they must nest."""
    slices, stacks = collections.defaultdict(list), collections.defaultdict(list)
    for e in sorted((e for e in events if e["ph"] in "Xi"),
                    key=lambda e: (e["ts"], -e.get("dur", 0))):
        start, end = int(e["ts"] * 1000), int((e["ts"] + e.get("dur", 0)) * 1000)
        stack = stacks[e["tid"]]
        while stack and stack[-1][1] <= start:
            stack.pop()
        assert not stack or end <= stack[-1][1], f"{e} crosses {stack[-1]}"
        stack.append((e["name"], end))
        slices[e["tid"]].append(("/".join(name for name, _ in stack), start, end))
    return slices


def switches(thread, *entries):
    return streams.record(SWITCHES, thread, b"".join(
        struct.pack("<QII", streams.ORIGIN + time, state, 0) for time, state in entries))


class Export(chrome_json.Case):
    def export(self, trace, *words):
        self.perfzone("export", trace, "-o", "out.json", *words)
        text = (self.dir / "out.json").read_text()
        return json.loads(text, parse_float=Decimal)["traceEvents"]

    def write_contention(self):
        holder = streams.Events(1).lock(100, "acquire", LOCK).begin(200, 1)
        holder.lock(5000, "release", LOCK).end(6000)
        waiter = streams.Events(2).begin(1000, 1).begin(1000, 2).lock(2000, "wait", LOCK)
        waiter.lock(7000, "acquire", LOCK).lock(7500, "release", LOCK)
        waiter.add(MESSAGE_OP, 7600, struct.pack("<Iq", 3, 404))
        waiter.add(MESSAGE_OP, 7700, struct.pack("<Iq", 3, 500)).end(8000).end(8000)
        records = [streams.process(), streams.record(3, *[streams.ORIGIN + 10000] * 2, 0),
                   streams.site(1, "request"), streams.site(2, "lookup"),
                   streams.site(3, "code=%d", "code=%d", kind=MESSAGE_SITE),
                   streams.thread(1, "holder"), streams.thread(2, "waiter"),
                   streams.record(LOCK_NAME, LOCK, streams.ORIGIN, "cache"),
                   holder.record(), waiter.record(),
                   switches(2, (0, RUNNING), (2100, BLOCKED), (7010, RUNNING), (7900, PREEMPTED),
                            (8300, RUNNING)),
                   streams.watermark(9000), streams.end(9000)]
        (self.dir / "t.pzs").write_bytes(streams.frame(streams.RECORDS, 1, 0, b"".join(records)))

    def test_waits_and_messages_lie_in_the_zones_of_their_thread(self):
        self.write_contention()
        slices = thread_slices(self.export("t.pzs"))
        self.assertEqual(slices[101], [("request", 200, 6000)])
        self.assertEqual(slices[102], [
            ("request", 1000, 8000), ("request/lookup", 1000, 8000),
            ("request/lookup/cache", 2000, 7000), ("request/lookup/cache/blocked", 2100, 7000),
            ("request/lookup/blocked", 7000, 7010),
            ("request/lookup/code=404", 7600, 7600), ("request/lookup/code=500", 7700, 7700),
            ("request/lookup/preempted", 7900, 8000), ("preempted", 8000, 8300)])

    def test_a_range_nests_too(self):
        self.write_contention()
        slices = thread_slices(self.export("t.pzs", "--from", "7950ns"))
        self.assertEqual(slices[102][2:], [("request/lookup/preempted", 7900, 8000),
                                           ("preempted", 8000, 8300)])

    def test_a_hold_names_its_thread(self):
        self.write_contention()
        self.assertEqual([(e["args"]["thread"], e["args"]["tid"]) for e in self.export("t.pzs")
                          if e["ph"] == "b"], [("holder", 101), ("waiter", 102)])

    def test_waits_do_not_come_back_as_zones_nor_texts_as_sites(self):
        self.write_contention()
        self.export("t.pzs")
        self.perfzone("import", "out.json", "-o", "back.pz")
        for query in ("SELECT name, depth, duration_ns, self_ns FROM zones ORDER BY start_ns, 2",
                      "SELECT name, text FROM messages ORDER BY start_ns",
                      "SELECT count(DISTINCT site_id) FROM messages"):
            self.assertEqual(self.sql(query, "back.pz"), self.sql(query, "t.pzs"))
        self.assertEqual(self.sql("SELECT sum(duration_ns) FROM async_spans WHERE name = 'blocked'",
                                  "back.pz"), [[4910]])

    def test_a_real_programs_waits_keep_their_threads_and_their_time(self):
        self.perfzone("record", "-o", "t.pz", "--", harness.program("shop"))
        totals = collections.Counter()
        for tid, slices in thread_slices(self.export("t.pz")).items():
            for path, start, end in slices:
                totals[tid, path.rpartition("/")[2]] += end - start
        waits = self.sql(
            "SELECT tid, w.name, sum(duration_ns) FROM (SELECT thread_id, name, duration_ns "
            "FROM lock_waits UNION ALL SELECT thread_id, state, duration_ns FROM thread_states "
            "WHERE state != 'running') w JOIN threads t ON t.id = thread_id GROUP BY 1, 2")
        self.assertIn("cache", [name for _, name, _ in waits])
        self.assertEqual([[tid, name, totals[tid, name]] for tid, name, _ in waits], waits)


if __name__ == "__main__":
    harness.main()
