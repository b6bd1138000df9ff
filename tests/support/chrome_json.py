# SPDX-License-Identifier: MIT
"""For tests that start from Chrome JSON: writing it, importing it, and a naive reader of it."""

import collections
import json
from decimal import Decimal

import harness


def event(phase, name, time, duration=None, tid=1, **args):
    made = {"ph": phase, "name": name, "ts": time, "pid": 1, "tid": tid, "args": args}
    return made if duration is None else {**made, "dur": duration}


def complete_zones(path):
    """Counts (name, duration in ns) for the X events and the B and E pairs of a file."""
    events = json.loads(path.read_text(errors="replace"), parse_float=Decimal)
    events = events["traceEvents"] if isinstance(events, dict) else events
    zones, stacks = collections.Counter(), collections.defaultdict(list)
    for e in sorted((e for e in events if e.get("ph") in ("X", "B", "E")), key=lambda e: e["ts"]):
        stack = stacks[e["pid"], e.get("tid", e["pid"])]
        if e["ph"] == "X" and e.get("dur", -1) >= 0:
            zones[e["name"], round(e["dur"] * 1000)] += 1
        elif e["ph"] == "B":
            stack.append(e)
        elif e["ph"] == "E":
            matches = [i for i, b in enumerate(stack) if e.get("name", "") in ("", b["name"])]
            if matches:
                begin = stack.pop(matches[-1])
                zones[begin["name"], round((e["ts"] - begin["ts"]) * 1000)] += 1
    return zones


class Case(harness.Case):
    def import_events(self, events, name="t", **options):
        """Imports a list of events, or the text or bytes of a file, as NAME.pz."""
        data = events if isinstance(events, (str, bytes)) else json.dumps(events)
        (self.dir / f"{name}.json").write_bytes(data.encode() if isinstance(data, str) else data)
        return self.perfzone("import", f"{name}.json", "-o", f"{name}.pz", **options)

    def sql(self, query, trace="t.pz"):
        return self.perfzone_json("sql", trace, query)["rows"]

    def check_against_naive_reader(self, path, at_least):
        self.perfzone("import", path, "-o", "t.pz")
        rows = self.sql("SELECT name, duration_ns FROM zones WHERE complete")
        self.assertEqual(collections.Counter(map(tuple, rows)), complete_zones(path))
        self.assertGreaterEqual(len(rows), at_least)
