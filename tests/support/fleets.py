# SPDX-License-Identifier: MIT
"""A made-up fleet, and a naive model of the answers about it that knows every call."""

import collections
import json
import math
import subprocess
import time

import harness

SECOND = 10**9
MINUTE = 60 * SECOND
CALLS_SQL = "SELECT name, start_ns + duration_ns, duration_ns, self_ns, id, text FROM zones"

Call = collections.namedtuple("Call", "zone end duration self id session names")


def make(folder, first, count, start, seconds, calls_a_minute):
    subprocess.run([str(word) for word in (harness.program("fleet_traces"), folder, first, count,
                                           start, seconds, calls_a_minute)], check=True)


def calls_of(folder, host, start, seconds):
    """Reads a host's calls one by one, through SQL. `names` has their labels and arguments."""
    origin = (start + (seconds // 2 if host % 4 == 3 else 0) + host % 50) * SECOND + 123456789
    labels = {"app": "shop", "host": f"web{host}", "build": "1.5" if host % 4 == 3 else "1.4",
              "region": "eu" if host % 2 else "us"}
    out = subprocess.run([harness.PERFZONE, "sql", f"{folder}/web{host}.pz", CALLS_SQL, "--json"],
                         check=True, capture_output=True).stdout
    return [Call(zone, origin + end, duration, self, call_id, f"web{host}",
                 {**labels, **dict(pair.split("=") for pair in (text or "").split())})
            for zone, end, duration, self, call_id, text in json.loads(out)["rows"]]


def at(ns):
    return f"@{ns // SECOND}.{ns % SECOND:09}"


def options(where=(), by=(), since=None, until=None):
    return ([f"--where={each}" for each in where] + [f"--by={name}" for name in by]
            + ([f"--since={at(since)}"] if since else [])
            + ([f"--until={at(until)}"] if until else []))


def groups(calls, where=(), by=(), since=None, until=None):
    wanted = collections.defaultdict(set)
    for name, value in (each.split("=", 1) for each in where):
        wanted[name].add(value)
    found = collections.defaultdict(list)
    for call in calls:
        if ((since or 0) <= call.end < (until or math.inf)
                and all(call.names.get(name) in values for name, values in wanted.items())):
            found[(call.zone, *(call.names.get(name) for name in by))].append(call)
    return found


def check_report(case, report, calls, **question):
    expected = groups(calls, **question)
    rows = {(row["name"], *(value if value is None else str(value)
                            for value in (row["by"] or {}).values())): row
            for row in report["zones"]}
    case.assertEqual({key: row["count"] for key, row in rows.items()},
                     {key: len(own) for key, own in expected.items()}, question)
    for key, own in expected.items():
        row, durations = rows[key], sorted(call.duration for call in own)
        case.assertEqual(
            [row["total_ns"], row["self_ns"], row["min_ns"], row["max_ns"]],
            [sum(durations), sum(call.self for call in own), durations[0], durations[-1]], question)
        for name, percent in ("p50_ns", 50), ("p99_ns", 99):
            exact = durations[-(-percent * len(durations) // 100) - 1]
            case.assertAlmostEqual(row[name], exact, delta=0.008 * exact)
        slowest = row["slowest"]
        case.assertIn((slowest["session"].split("/")[-1].removesuffix(".pz"), slowest["call_id"]),
                      [(call.session, str(call.id)) for call in own
                       if call.duration == durations[-1]])


def wait_for(case, state_of, member):
    """Waits until all that has arrived by now is summarized, or shipped."""
    now = time.time_ns()
    case.wait_until(lambda: int(state_of()[member] or 0) > now, f"{member} is now")
