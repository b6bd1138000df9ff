# SPDX-License-Identifier: MIT
"""The API's answers, against a model that is a plain list of the calls that were recorded."""

import random
import shutil
import tempfile
import unittest
from pathlib import Path

import harness
import servers
import streams

REQUEST, PARSE, MAIN, DEPTH, TICK, REBUILD = range(1, 7)
ITEMS = ["sword", "shield", "potion", "<img src=x>", "relic"]
EXTRA_NS = {"relic": 9000, "crown": 50000}
LOCK = 0x1000


def make_recording(path):
    """Two threads take requests inside `main`. Relics, and three crowns, are slow;
    `size` is unrelated noise."""
    dice, calls, records = random.Random(7), [], []
    for thread in (1, 2):
        events, now = streams.Events(thread).begin(0, MAIN), 10
        for _ in range(6000):
            call = {"thread": thread, "start": now, "id": len(calls), "size": dice.randrange(999),
                    "item": dice.choices(ITEMS, (30, 30, 30, 9, 1))[0]}
            if call["id"] % 5000 == 7:
                call["item"] = "crown"
            call["parse"] = dice.randrange(100, 900) + EXTRA_NS.get(call["item"], 0)
            call["duration"] = call["parse"] + dice.randrange(1000, 3000)
            call["instructions"] = 3 * call["size"] + 3
            events.begin(now, REQUEST, call["id"], call["item"], call["size"])
            events.begin(now + 5, PARSE).end(now + 5 + call["parse"])
            now += call["duration"]
            events.end(now, call["instructions"], call["size"] + 1)
            now += dice.randrange(1, 500)
            calls.append(call)
        records.append(events.end(now).record())

    late = 30_000_000
    records += [
        streams.Events(3).plot(1000, DEPTH, 1.5).plot(late, DEPTH, 4).begin(late, REBUILD)
        .lock(late + 10, "acquire", LOCK).lock(late + 9000, "release", LOCK).end(late + 9500)
        .record(),
        streams.Events(4).begin(late + 50, TICK).lock(late + 100, "wait", LOCK)
        .lock(late + 9100, "acquire", LOCK).lock(late + 9200, "release", LOCK).end(late + 9300)
        .record(),
        streams.end(late + 10000)]
    opening = [
        streams.process(), streams.counter(0, "instructions"), streams.counter(1, "cycles"),
        streams.site(REQUEST, "request", "id=%d item=%s size=%d", "net"),
        streams.site(PARSE, "parse", group="net/text"), streams.site(MAIN, "main"),
        streams.site(DEPTH, "depth", kind=1), streams.site(TICK, "tick"),
        streams.site(REBUILD, "rebuild"), *(streams.thread(n, f"t{n}") for n in (1, 2, 3, 4))]
    path.write_bytes(b"".join(streams.frame(streams.RECORDS, 1, number, payload)
                              for number, payload in enumerate([b"".join(opening)] + records)))
    return calls


def end_of(call):
    return call["start"] + call["duration"]


def serials(answer):
    return [call["args"][0]["value"] for call in answer["calls"]]


class Answers(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = Path(tempfile.mkdtemp(prefix="perfzone-test-"))
        cls.addClassCleanup(shutil.rmtree, folder)
        cls.calls = make_recording(folder / "shop.pzs")
        cls.server = servers.view(folder, folder / "shop.pzs")
        cls.addClassCleanup(lambda: cls().assertEqual(cls.server.stop(), 0, cls.server.log()))
        cls.session = cls.server.sessions()[0]
        tracks = cls.get("catalog")["tracks"]
        cls.track = {track["name"]: track["id"] for track in tracks if track["name"]
                     and track["kind"] in ("zone", "plot")}

    @classmethod
    def get(cls, route, **parameters):
        return cls.server.api(f"sessions/{cls.session['id']}/{route}", **parameters)

    def listed(self, **parameters):
        return self.get("calls", name="request", time_limit=60000, **parameters)

    def test_the_session_and_its_catalog(self):
        self.assertEqual(self.server.api("server")["mode"], "view")
        self.assertEqual([self.session[key] for key in ("app", "host", "state", "zones")],
                         ["test", "far-host", "ended", 2 * len(self.calls) + 4])
        catalog = self.get("catalog")
        self.assertEqual(catalog["session"], self.session)
        self.assertEqual([counter["name"] for counter in catalog["counters"]],
                         ["instructions", "cycles"])
        self.assertEqual(catalog["ipc"], {"instructions": "instructions", "cycles": "cycles"})
        (first,) = [track for track in catalog["tracks"] if track["id"] == self.track["t1"]]
        self.assertEqual((first["spans"], first["depths"]), (12001, 3))

    def test_statistics_of_any_range_and_thread(self):
        dice = random.Random(1)
        for _ in range(10):
            low, high = sorted(dice.sample(range(17_000_000), 2))
            thread = dice.choice((1, 2))
            inside = [call["duration"] for call in self.calls
                      if low <= end_of(call) < high and call["thread"] == thread]
            chosen = {"from_": low, "to": high, "threads": self.track[f"t{thread}"]}
            row = {r["name"]: r for r in self.get("stats", **chosen)["rows"]}["request"]
            self.assertEqual((row["count"], row["total_ns"], row["max_ns"]),
                             (len(inside), sum(inside), max(inside)))
            shape = self.get("histogram", name="request", **chosen)
            self.assertEqual(shape["calls"], [sum(a <= each <= b for each in inside)
                                              for a, b in zip(shape["low"], shape["high"])])
            self.assertEqual(sum(shape["calls"]), len(inside))
        self.assertEqual([each["name"] for each in shape["arguments"]], ["id", "item", "size"])
        self.assertEqual(shape["counters"], ["instructions", "cycles", "ipc"])

    def test_groups_and_the_flame_graph(self):
        total, parse = (sum(call[key] for call in self.calls) for key in ("duration", "parse"))
        groups = {group["name"]: group for group in self.get("groups")["groups"]}
        self.assertEqual((groups["net"]["total_ns"], groups["net/text"]["total_ns"]),
                         (total, parse))
        self.assertIsNone(groups["net"]["counters"][0]["self"])
        self.assertEqual([(node["name"], node["total_ns"])
                          for node in self.get("flame", min_fraction=0.01)["nodes"]][1:],
                         [("request", total), ("parse", parse)])

    def test_a_close_tile_has_each_call_with_its_text_and_counter(self):
        low, high = 5_000_000, 5_020_000
        tile = self.get("timeline", from_=low, to=high, tracks=self.track["t2"], counter="ipc")
        (track,) = tile["tracks"]
        rows = [i for i, depth in enumerate(track["depth"]) if depth == 1]
        self.assertEqual(
            [(low + track["start"][i], track["length"][i], track["text"][i], track["counter"][i])
             for i in rows],
            [(c["start"], c["duration"], f"id={c['id']} item={c['item']} size={c['size']}", 3)
             for c in self.calls if c["thread"] == 2 and c["start"] < high and end_of(c) >= low])
        self.assertEqual((track["start"][0], track["counter"][0]), (-low, None))
        call = self.get(f"calls/{int(track['id_base']) + track['longest_id'][rows[0]]}")["call"]
        self.assertEqual(call["text"], track["text"][rows[0]])

    def test_a_far_tile_counts_every_call_and_shows_the_slowest(self):
        tile = self.get("timeline", cells=64, tracks=f"{self.track['t1']},{self.track['t2']}")
        boxes = [(track["count"][i], track["longest"][i]) for track in tile["tracks"]
                 for i, depth in enumerate(track["depth"]) if depth == 1]
        self.assertEqual(sum(count for count, _ in boxes), len(self.calls))
        self.assertEqual(max(longest for _, longest in boxes),
                         max(call["duration"] for call in self.calls))
        overview = self.get("overview", cells=30)
        self.assertAlmostEqual(sum(overview["calls"]), self.session["zones"], delta=15)
        self.assertEqual((overview["busy"][5], overview["busy"][25]), (2, 0))

    def test_a_plot_keeps_its_value_between_points(self):
        (plot,) = self.get("timeline", from_=5000, to=6000, tracks=self.track["depth"])["tracks"]
        self.assertEqual((plot["before"], plot["last"]), (1.5, []))

    def test_calls_in_every_order(self):
        for sort, key in (("duration", "duration"), ("start", "start"), ("arg:size", "size"),
                          ("arg:item", "item"), ("counter:instructions", "instructions")):
            for order in ("asc", "desc"):
                answer = self.listed(sort=sort, order=order, offset=5, limit=40, from_=2_000_000)
                values = sorted((call[key] for call in self.calls if end_of(call) >= 2_000_000),
                                reverse=order == "desc")
                self.assertEqual([self.calls[n][key] for n in serials(answer)], values[5:45])
                self.assertTrue(answer["more"])

    def test_calls_through_every_filter(self):
        for parameters, passes in (
                ({"min_duration": 3800, "max_duration": 11000},
                 lambda c: 3800 <= c["duration"] <= 11000),
                ({"q": "ITEM=<IMG"}, lambda c: c["item"] == "<img src=x>"),
                ({"arg": "item", "value": "relic"}, lambda c: c["item"] == "relic"),
                ({"arg": "size", "low": 5, "high": 9}, lambda c: 5 <= c["size"] <= 9),
                ({"start_from": 9000, "start_to": 200000}, lambda c: 9000 <= c["start"] < 200000)):
            for sort in ("duration", "start"):
                answer = self.listed(sort=sort, limit=10000, **parameters)
                self.assertEqual(sorted(serials(answer)),
                                 [c["id"] for c in self.calls if passes(c)])
                self.assertFalse(answer["more"] or answer["partial"])

    def test_search_finds_names_and_argument_text(self):
        names = self.get("search", q="P")["names"]
        self.assertEqual([(each["name"], each["kind"]) for each in names],
                         [("parse", "zone"), ("depth", "plot")])
        self.assertEqual(serials(self.get("search", q="id=777 ", time_limit=60000)), [777])

    def test_every_term_of_a_search_must_hold(self):
        for text, passes in (
                ("id=3", lambda c: c["id"] == 3),
                ("  requ   size = 0x10 ", lambda c: c["size"] == 16),
                ("item=relic size<=500", lambda c: c["item"] == "relic" and c["size"] <= 500),
                ('item="<img src=x>" id<99', lambda c: c["item"] == ITEMS[3] and c["id"] < 99),
                ("item=reli", lambda c: False),
                ("id<40 item!=sword", lambda c: c["id"] < 40 and c["item"] != "sword"),
                ("name=request duration > 12 us", lambda c: c["duration"] > 12000),
                ("CROWN thread=t2", lambda c: c["item"] == "crown" and c["thread"] == 2),
                ("id>=0 start<9us", lambda c: c["start"] < 9000),
                ("request instructions=30", lambda c: c["instructions"] == 30)):
            with self.subTest(text):
                self.assertEqual(sorted(serials(self.get("search", q=text, limit=10000))),
                                 [c["id"] for c in self.calls if passes(c)])
        self.assertIn("unit", self.get("search", q="duration>10", status=400)["error"]["message"])

    def test_a_search_covers_all_kinds(self):
        found = self.get("search", q="thread=t4")["calls"]
        self.assertEqual([call["kind"] for call in found], ["zone", "lock_wait", "lock_hold"])
        self.assertEqual(len(self.get("search", q="kind=plot value>2")["calls"]), 1)
        self.assertEqual(len(self.get("search", q="VALUE 1.5")["calls"]), 1)
        self.assertEqual(self.get("search", q="kind=plot worth")["calls"], [])

    def test_pages_of_a_search_neither_skip_nor_repeat_calls_of_one_duration(self):
        text = "name=parse duration<110ns"
        whole = [call["id"] for call in self.get("search", q=text, limit=10000)["calls"]]
        self.assertGreater(len(whole), 100)
        self.assertEqual([call["id"] for offset in range(0, len(whole), 7) for call in
                          self.get("search", q=text, limit=7, offset=offset)["calls"]], whole)

    def test_a_scatter_has_the_slowest_and_an_even_sample(self):
        plot = self.get("scatter", name="request", x="arg:id", limit=1000, time_limit=60000)
        self.assertEqual(plot["duration"], [self.calls[n]["duration"] for n in plot["x"]])
        self.assertEqual(plot["duration"][:plot["slowest"]],
                         sorted((call["duration"] for call in self.calls), reverse=True)[:100])
        self.assertTrue(plot["sampled"])
        self.assertAlmostEqual(sum(n < 3000 for n in plot["x"][100:]), 225, delta=50)
        starts = sorted(call["start"] for call in self.calls if end_of(call) < 100000)
        few = self.get("scatter", name="request", to=100000, time_limit=60000)
        self.assertEqual((few["x_type"], few["sampled"], sorted(few["x"])),
                         ("time", False, starts))

    def test_only_the_values_that_are_slower_are_marked(self):
        arguments = self.get("arguments", name="request", time_limit=60000)["arguments"]
        crown, relic = [group for each in arguments for group in each["groups"] if group["slower"]]
        self.assertEqual((crown["value"], crown["count"]), ("crown", 3))
        durations = sorted(call["duration"] for call in self.calls if call["item"] == "relic")
        self.assertEqual((relic["value"], relic["count"], relic["p50_ns"]),
                         ("relic", len(durations), durations[(len(durations) - 1) // 2]))
        for each in arguments:
            self.assertEqual(sum(group["count"] for group in each["groups"]), len(self.calls))

    def test_a_call_has_its_rank_parents_and_children(self):
        for listed in self.listed(limit=30)["calls"][::7]:
            call = self.calls[listed["args"][0]["value"]]
            full = self.get(f"calls/{listed['id']}")
            self.assertEqual((full["rank"]["position"], full["rank"]["exact"]),
                             (1 + sum(c["duration"] > call["duration"] for c in self.calls), True))
            self.assertEqual([(c["name"], c["total_ns"]) for c in full["children"]],
                             [("parse", call["parse"])])
            self.assertEqual((full["ipc"], full["time"]["running_ns"]), (3, None))
        (main,) = full["ancestors"]
        children = self.get(f"calls/{main['id']}")["children"]
        self.assertEqual([(c["name"], c["count"]) for c in children], [("request", 6000)])

    def test_a_lock_wait_leads_to_the_holder(self):
        (tick,) = self.get("calls", name="tick")["calls"]
        (wait,) = self.get(f"calls/{tick['id']}")["lock_waits"]
        self.assertEqual((wait["call"]["duration_ns"], wait["holder"]["thread_name"],
                          wait["holder"]["call"]["name"]), (9000, "t3", "rebuild"))
        self.assertEqual(self.get(f"calls/{wait['call']['id']}")["holder"], wait["holder"])
        self.assertEqual(self.get("locks")["locks"][0]["wait_ns"], 9000)

    def test_bad_requests_are_told_why(self):
        for route, status, words, parameters in (
                ("stats", 400, "from: '1.5'", {"from_": "1.5"}),
                ("stats", 400, "before from", {"from_": 2, "to": 1}),
                ("stats", 400, "lock_wait", {"kind": "lock"}),
                ("stats", 404, "no id 999", {"threads": "999"}),
                ("timeline", 400, "cells", {"cells": 10**6}),
                ("timeline", 400, "70 years", {"from_": -2**63 + 1, "to": 2**63 - 2}),
                ("timeline", 404, "no counter", {"counter": "heat"}),
                ("histogram", 400, "which zone", {}),
                ("histogram", 404, "request", {"name": "reqest"}),
                ("calls", 400, "offset", {"limit": 9000, "offset": 9000}),
                ("calls", 400, "arg:NAME", {"sort": "size"}),
                ("calls/5", 404, "no call 5", {}),
                ("calls/x", 400, "not the id", {}),
                ("pause", 405, "POST", {}),
                ("nothing", 404, "no route", {})):
            self.assertIn(words, self.get(route, status=status, **parameters)["error"]["message"])


if __name__ == "__main__":
    harness.main()
