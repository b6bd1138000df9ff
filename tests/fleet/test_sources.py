# SPDX-License-Identifier: MIT
"""report, why and diff on many traces, a folder and a server, against a model of every call."""

import random
import shutil
import sqlite3
import tempfile
import urllib.parse
from pathlib import Path

import fleets
import harness
import servers
from fleets import MINUTE, SECOND

# It runs across midnight in UTC, so that summaries of every length are used.
START, SECONDS, HOSTS = 1_740_787_200 - 4500, 9000, 8


class MadeFleet(servers.Case):
    @classmethod
    def setUpClass(cls):
        cls.home = Path(tempfile.mkdtemp(prefix="perfzone-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.home)
        cls.folder = cls.home / "traces"
        fleets.make(cls.folder, 0, HOSTS, START, SECONDS, 8)
        cls.calls = [call for host in range(HOSTS)
                     for call in fleets.calls_of(cls.folder, host, START, SECONDS)]
        cls.traces = sorted(cls.folder.glob("*.pz"))
        cls.server = servers.serve(cls.home)
        cls.addClassCleanup(cls.server.stop)
        cls.url = f"http://127.0.0.1:{cls.server.http_port}"

    def setUp(self):
        super().setUp()
        self.wait_until(lambda: self.server.api("fleet/state")["summarized_until"], "summarized")

    def check(self, *sources, **question):
        report = self.perfzone_json("report", *sources, *fleets.options(**question))
        self.assertEqual(report["lacks"], [])
        fleets.check_report(self, report, self.calls, **question)

    def test_every_source_agrees_with_the_model(self):
        chance = random.Random(1)
        for turn in range(24):
            since, until = sorted(START * SECOND + chance.randrange(SECONDS * SECOND)
                                  for _ in range(2))
            if turn % 4 == 3:
                since, until = since - since % MINUTE, until - until % MINUTE + MINUTE
            self.check(*[self.traces, [self.folder], [self.url]][turn % 3],
                       where=chance.choice([[], ["region=eu"], ["cmd=get", "region=eu"],
                                            ["cmd=set", "cmd=del"], ["cmd=get", "status=404"]]),
                       by=chance.choice([[], ["build"], ["cmd"], ["host", "status"]]),
                       since=chance.choice([None, since, since]),
                       until=chance.choice([None, until, until]))

    def test_whole_minutes_need_no_trace(self):
        shutil.copytree(self.folder, self.dir / "copy", ignore=shutil.ignore_patterns("summaries*"))
        server = servers.Server(self.dir / "log", "serve", "--dir", self.dir / "copy",
                                "--listen=:0", "--http=:0")
        self.wait_until(lambda: server.api("fleet/state")["summarized_until"], "summarized")
        self.assertEqual(server.stop(), 0)
        for segment in self.dir.glob("copy/*.pz/*.seg"):
            segment.unlink()
        self.check("copy", where=["cmd=get"], by=["build"], since=(START + 420) * SECOND)

    def test_several_sources_merge_and_none_counts_twice(self):
        fleets.make(self.dir / "more", HOSTS, 1, START, SECONDS, 8)
        more = fleets.calls_of(self.dir / "more", HOSTS, START, SECONDS)
        fleets.check_report(self, self.perfzone_json("report", self.url, "more", "--by=region"),
                            self.calls + more, by=["region"])
        self.check(*self.traces, self.traces[0])
        for other in self.folder, self.traces[0]:
            self.assertIn("count twice", self.perfzone("report", self.url, other, status=1).stderr)

    def test_one_trace_is_narrowed_by_time_and_argument(self):
        own = [call for call in self.calls if call.session == "web3"]
        since = (START + 6000) * SECOND + 5
        zones = self.zones(self.traces[3], *fleets.options(["region=eu"], since=since))
        self.assertEqual(zones["query"]["count"], len(fleets.groups(own, since=since)[("query",)]))
        why = self.perfzone_json("why", self.traces[3], "--zone=request", "--where=cmd=set")
        calls = fleets.groups(own, ["cmd=set"])[("request",)]
        self.assertEqual([why["calls"], why["slow_calls"]],
                         [len(calls), sum(call.duration > 5e6 for call in calls)])
        self.assertTrue(all("cmd=set" in call["text"] for call in why["culprits"]))

    def test_why_finds_the_build_and_not_its_region(self):
        requests = [call for call in self.calls if call.zone == "request"]
        for source in self.url, self.folder:
            why = self.perfzone_json("why", source, "--zone=request", "--by=region")
            slow = [call for call in requests if call.duration > why["threshold_ns"]]
            self.assertEqual([why["calls"], why["slow_calls"]], [len(requests), len(slow)])
            self.assertEqual([(each["kind"], each["name"], each["value"])
                              for each in why["findings"][:2]],
                             [("label", "build", "1.5"), ("child", "query", None)])
            self.assertEqual([(group["name"], group["slow_calls"]) for group in why["groups"]],
                             [("region=eu", len(slow)), ("region=us", 0)])
            self.assertEqual(why["culprits"][0]["duration_ns"], max(call.duration for call in slow))
        place = why["slowest"]
        call = self.server.api(f"sessions/{place['session']}/calls/{place['call_id']}")["call"]
        self.assertEqual(call["duration_ns"], why["culprits"][0]["duration_ns"])

    def test_why_finds_one_host_and_nothing_among_equals(self):
        def labels(*words):
            findings = self.perfzone_json("why", *words, "--zone=request")["findings"]
            return [(each["name"], each["value"]) for each in findings if each["kind"] == "label"]
        self.assertEqual(labels(*self.traces[:6]), [("build", "1.5"), ("host", "web3")])
        self.assertEqual(labels(self.url, "--where=build=1.5"), [])
        self.assertEqual(labels(self.url, "--where=build=1.4", "--over=400us"), [])

    def test_why_finds_processes_that_are_slower_in_every_call(self):
        fleets.make(self.dir / "more", -4, 7, START, 600, 8)
        why = self.perfzone_json("why", "more", "--zone=request")
        self.assertEqual([(each["name"], each["value"]) for each in why["findings"][:2]],
                         [("region", "moon"), ("query", None)])

    def test_diff_takes_processes_as_runs(self):
        def diff(*words, status=0):
            answer = self.perfzone_json("diff", *words, "--fail-on-regression", status=status)
            return answer["before_runs"], answer["after_runs"]
        self.assertEqual(diff(self.url, "--by=build", status=3), (6, 2))
        self.assertEqual(
            diff(*self.traces, "--before", "build=1.5", "--after", "build=1.4"), (2, 6)
        )
        self.assertEqual(diff(self.folder, "--by=region", "--where=build=1.4"), (4, 2))
        self.assertEqual(diff(self.url, "--by=host", "--before=web0", "--after=web1"), (1, 1))
        zones = self.perfzone_json("diff", self.url, "--by=build", "--by=cmd", "-zrequest")["zones"]
        self.assertEqual({zone["by"]["cmd"] for zone in zones}, {"get", "set", "del"})
        self.assertIn(
            "host has 8 values", self.perfzone("diff", self.url, "--by=host", status=2).stderr
        )
        self.assertIn("no calls with build=9", self.perfzone(
            "diff", self.url, "--before=build=1.4", "--after=build=9", status=1).stderr)

    def test_chart_has_exact_counts_and_the_deploy(self):
        for step, since in (10 * MINUTE, None), (20 * SECOND, (START + 8000) * SECOND):
            chart = self.server.answer("fleet/chart?" + urllib.parse.urlencode(
                {"name": "request", "by": "build", "step": step, "since": fleets.at(since or 1)}))
            expected = {}
            for (zone, build), calls in fleets.groups(
                self.calls, by=["build"], since=since
            ).items():
                for call in calls if zone == "request" else []:
                    key = build, call.end - call.end % step
                    expected[key] = expected.get(key, 0) + 1
            self.assertEqual({(line["by"]["build"], int(point["time"])): point["count"]
                              for line in chart["lines"] for point in line["points"]}, expected)
            self.assertEqual([(each["build"], int(each["time"]) // MINUTE)
                              for each in chart["deploys"]],
                             [] if since else [("1.5", (START + SECONDS // 2) // 60)])

    def test_sessions_are_chosen_and_grouped_by_label(self):
        answer = self.server.api("sessions", where="region=eu", by="build", limit=3, sort="host")
        self.assertEqual([each["id"] for each in answer["sessions"]], ["web7", "web5", "web3"])
        self.assertEqual([answer["all_count"], answer["count"], answer["label_names"]],
                         [8, 4, ["app", "build", "host", "region"]])
        self.assertEqual([(group["value"], group["sessions"]) for group in answer["groups"]],
                         [("1.5", 2), ("1.4", 2)])

    def test_mistakes_are_named(self):
        for words, status, text in [
            (["--by=regoin"], 1, "did you mean 'region'"),
            (["--where=buld=1"], 1, "'build'"),
            (["--zone=requets"], 1, "did you mean 'request'"),
            (["--where=eu"], 2, "NAME=VALUE"),
            (["--since=yesterday"], 2, "not a time"),
            (["--thread=a"], 2, "--thread"),
            (["--since=1h", "--until=2h"], 2, "before"),
            (["--by=cmd", "--by=status"], 1, "one argument"),
        ]:
            self.assertIn(text, self.perfzone("report", self.url, *words, status=status).stderr)

    def test_times_of_day(self):
        for text in ("2025-03-01", "2025-03-01T01:00+01:00", "2025-03-01 00:00:00Z", "1740787200",
                     "1740787200000"):
            report = self.perfzone_json("report", self.folder, "--since", text, env={"TZ": "UTC"})
            self.assertEqual(report["scope"]["since"], str(1_740_787_200 * SECOND), text)

    def test_summaries_are_private(self):
        self.assertEqual({file.stat().st_mode & 0o777 for file in self.folder.glob("summaries*")},
                         {0o600})


class Upkeep(servers.Case):
    def test_a_hurried_server_says_that_it_widened_the_range(self):
        fleets.make(self.dir / "traces", 0, 220, START, 200, 6)
        server = self.serve()
        self.wait_until(lambda: server.api("fleet/state")["summarized_until"], "summarized")
        report = server.api("fleet/report", since=f"@{START + 170}")
        self.assertEqual([lack["cause"] for lack in report["lacks"]], ["widened"])
        self.assertEqual(report["scope"]["since"], str((START + 120) * SECOND))
        exact = self.zones(*self.dir.glob("traces/*.pz"), f"--since=@{START + 120}")
        self.assertEqual({row["name"]: (row["count"], row["p99_ns"]) for row in report["zones"]},
                         {name: (row["count"], row["p99_ns"]) for name, row in exact.items()})

    def test_summaries_follow_the_folder_and_keep_to_their_space(self):
        folder = self.dir / "traces"
        fleets.make(folder, 0, 3, START, 9000, 8)
        (folder / "summaries.db").write_text("not a database" * 100)
        server = self.serve("--max-size=2MB")

        def stored(sql):
            with sqlite3.connect(folder / "summaries.db") as db:
                return db.execute(sql).fetchone()[0]
        self.wait_until(lambda: server.api("fleet/state")["summarized_until"], "summarized")
        self.wait_until(lambda: stored("SELECT kept_from FROM state") > START // 60, "trimmed")
        shutil.rmtree(folder / "web2.pz")
        self.wait_until(lambda: stored("SELECT count(*) FROM sessions") == 2, "forgotten")
        calls = [call for host in (0, 1) for call in fleets.calls_of(folder, host, START, 9000)]
        fleets.check_report(self, server.api("fleet/report", by="cmd"), calls, by=["cmd"])


if __name__ == "__main__":
    harness.main()
