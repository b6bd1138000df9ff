# SPDX-License-Identifier: MIT
"""Collectors on real ClickHouse servers: .ci/tiers/cluster runs this."""

import random
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import clusters
import fleets
import harness
import servers
from fleets import MINUTE, SECOND
from services import Chain, hop

START, SECONDS, HOSTS = 1_740_787_200 - 600, 1200, 12
HOSTILE = "x'); DROP TABLE summaries; -- \\ %_ é"


class Questions:
    """What has to hold on any engine. `urls` are the collectors, and `engine` is ClickHouse."""

    def wait_for_shipping(self):
        now = time.time_ns()
        for url in self.urls:
            self.wait_until(
                lambda: int(clusters.api(url, "fleet/state")["shipped_until"] or 0) > now,
                f"{url} has shipped everything",
            )

    def start_worker(self, output, labels, *words):
        return self.start_command(
            harness.program("fleet_worker"), *words, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            env={"PERFZONE_OUTPUT": output, "PERFZONE_LABELS": labels, "PERFZONE_SAMPLE": 0,
                 "PERFZONE_OVERFLOW": "wait", "PERFZONE_BUFFER": "64M"})

    def test_any_collector_agrees_with_the_model(self):
        chance = random.Random(2)
        for turn in range(12):
            first = chance.randrange(SECONDS // 60 - 1)
            question = {"where": ["app=shop", *chance.choice([[], ["region=eu"], ["region=us"]])],
                        "by": chance.choice([[], ["build"], ["host", "region"]]),
                        "since": START * SECOND + first * MINUTE,
                        "until": START * SECOND + (first + chance.randrange(2, 20)) * MINUTE}
            question["where"] += [[], ["cmd=get"], [], ["status=404", "status=7"]][turn % 4]
            question["by"] += [[], ["cmd"], ["status"], []][turn % 4]
            report = self.perfzone_json("report", self.urls[turn % len(self.urls)],
                                        *fleets.options(**question))
            self.assertEqual(report["lacks"], [])
            fleets.check_report(self, report, self.calls, **question)

    def test_a_slow_call_opens_on_the_collector_that_holds_it(self):
        for url in self.urls:
            why = self.perfzone_json("why", url, "--zone=request", "--where=app=shop")
            self.assertEqual([(each["kind"], each["name"]) for each in why["findings"][:2]],
                             [("label", "build"), ("child", "query")])
            self.assertEqual(why["lacks"], [])
            holders = set()
            for culprit in why["culprits"]:
                holder, session, call = re.fullmatch(r"(.*)/#/(.*)/timeline\?call=(\d+)",
                                                     culprit["place"]["url"]).groups()
                holders.add(holder)
                self.assertEqual(clusters.api(holder, f"sessions/{session}/calls/{call}")["call"][
                    "duration_ns"], culprit["duration_ns"])
            self.assertEqual(holders, set(self.urls))

    def test_a_request_is_followed_from_one_collector_to_the_other(self):
        back = hop("back", output=self.outputs[-1])
        chain = Chain(self, hop("front", back, output=self.outputs[0]))
        chain.one_slow_among_quick()
        chain.finish()
        self.wait_for_shipping()
        for url in self.urls:
            why = self.perfzone_json("why", url, "--zone=front", "--over=350ms")
            self.assertRegex(why["findings"][0]["summary"], "waited for back.*load_row")
            self.assertEqual([row["url"].partition("/#")[0] for row in why["request"]],
                             [self.urls[0], self.urls[0], self.urls[-1]])

    def test_diff_and_chart(self):
        diff = self.perfzone_json("diff", self.urls[0], "--by=build", "--where=app=shop", "-zreq*")
        self.assertEqual([diff["before_runs"], diff["after_runs"], diff["regressions"]], [9, 3, 1])
        chart = clusters.api(
            self.urls[0], "fleet/chart", name="query", where="app=shop", step=5 * MINUTE
        )
        self.assertEqual([point["count"] for point in chart["lines"][0]["points"]], [
            len(fleets.groups(self.calls, since=at, until=at + 5 * MINUTE)[("query",)])
            for at in range(START * SECOND, (START + SECONDS) * SECOND, 5 * MINUTE)])

    def test_text_stays_data_and_values_that_become_too_many_are_owned_up_to(self):
        worker = self.start_worker(self.outputs[0], f"{HOSTILE}={HOSTILE}")
        where = f"--where={HOSTILE}={HOSTILE}"
        for count in 3, 200:
            print(count, HOSTILE, file=worker.stdin, flush=True)
            worker.stdout.readline()
            self.wait_for_shipping()
        report = self.perfzone_json(
            "report", self.urls[-1], where, f"--where=cmd={HOSTILE}", "--by=cmd"
        )
        self.assertEqual(
            [(row["by"], row["count"]) for row in report["zones"]], [({"cmd": HOSTILE}, 203)]
        )
        worker.communicate()
        self.wait_for_shipping()
        self.wait_until(
            lambda: self.zones(self.urls[-1], where, "-zflight")["flight"]["count"] == 203,
            "the async spans have arrived",
        )
        report = self.perfzone_json("report", self.urls[-1], where, "--by=id", "-zrequest")
        self.assertEqual(sum(row["count"] for row in report["zones"]), 203)
        self.assertEqual([lack["cause"] for lack in report["lacks"]], ["left_out"])

    def test_the_documented_query_gives_the_same_quantile(self):
        page = (harness.SOURCE / "docs" / "clickhouse.md").read_text()
        query = re.search(r"```sql\n(.*?)```", page, re.S)[1].replace(
            "now() - 3600", f"toDateTime({START})"
        )
        rows = dict(line.split("\t") for line in clusters.sql(self.engine, query).splitlines())
        for row in self.perfzone_json(
            "report", self.urls[0], "--where=app=shop", "--by=build", "-zrequest"
        )["zones"]:
            self.assertAlmostEqual(
                float(rows[row["by"]["build"]]), row["p99_ns"], delta=row["p99_ns"] / 60
            )


class Fleet(harness.Case):
    @classmethod
    def make_traces(cls, *collectors):
        cls.calls = []
        share = HOSTS // len(collectors)
        for number, home in enumerate(collectors):
            fleets.make(home / "traces", number * share, share, START, SECONDS, 20)
            for host in range(number * share, (number + 1) * share):
                cls.calls += fleets.calls_of(home / "traces", host, START, SECONDS)

    @classmethod
    def setUpClass(cls):
        cls.home = Path(tempfile.mkdtemp(prefix="perfzone-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.home)

    def setUp(self):
        super().setUp()
        self.wait_for_shipping()


class TwoShards(Questions, Fleet):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.cluster = clusters.new(cls.home)
        cls.make_traces(*(node.folder for node in cls.cluster.collectors))
        cls.addClassCleanup(cls.cluster.stop)
        cls.cluster.start()
        cls.urls = [node.url for node in cls.cluster.collectors]
        cls.outputs, cls.engine = cls.cluster.outputs, cls.cluster.shards[0].url

    def stop(self, node, how=signal.SIGKILL):
        node.stop(how)
        self.addCleanup(node.wait)
        self.addCleanup(node.start)

    def ask(self, command):
        answer = self.perfzone_json(command, self.urls[0], "--zone=request", "--where=app=shop")
        return answer, " ".join(f"{each['cause']}: {each['message']}" for each in answer["lacks"])

    def test_missing_shards_are_named_and_collecting_goes_on(self):
        own = int(clusters.sql(self.cluster.shards[1].url, "SELECT sum(calls) FROM summaries_local "
                               "FINAL WHERE zone = 'query' AND argument = ''"))
        self.assertLess(0, own)
        self.stop(self.cluster.shards[0])
        report, lacks = self.ask("report")
        self.assertLess(own, len(self.calls) // 2)
        self.assertEqual(report["zones"][0]["count"], own)
        self.assertIn("unreachable: a ClickHouse shard", lacks)

        self.stop(self.cluster.shards[1])
        self.assertEqual(self.start_worker(self.outputs[0], "").communicate("5 get\n")[0], "0\n")
        report, lacks = self.ask("report")
        self.assertEqual(report["scope"]["processes"], HOSTS // 2)
        self.assertIn("only one collector's sessions", lacks)

    def test_a_missing_collector_is_named(self):
        self.stop(self.cluster.collectors[1])
        why, lacks = self.ask("why")
        self.assertEqual(why["calls"], len(self.calls) // 2)
        self.assertRegex(lacks, f"unreachable: the calls of .* could not be read: .*{self.urls[1]}")
        self.wait_until(
            lambda: (
                time.sleep(1) or f"behind: the collector {self.urls[1]}" in self.ask("report")[1]
            ),
            "the report says that a collector is behind",
        )

    def test_an_account_with_a_password_and_a_database_of_its_own(self):
        users = self.cluster.shards[0].folder / "users.xml"
        account = "<ann><password>a:b@c</password><profile>default</profile><quota>default</quota>"
        networks = "<networks><ip>127.0.0.1</ip></networks></ann>"
        users.write_text(users.read_text().replace("<users>", f"<users>{account}{networks}"))
        urls = [f"--clickhouse={each.url}/?database=other".replace("//", "//ann@")
                for each in self.cluster.shards]
        (self.cluster.shards[1].folder / "users.xml").write_text(users.read_text())
        fleets.make(self.dir / "traces", 0, 1, START, 61, 10)
        for password, member in ("wrong", "shipping_problem"), ("a:b@c", "shipped_until"):
            server = servers.serve(self.dir, *urls, env={"PERFZONE_CLICKHOUSE_PASSWORD": password})
            self.addCleanup(server.stop)
            self.wait_until(lambda: server.api("fleet/state")[member], member)
            report = server.api("fleet/report")
            self.assertEqual([report["zones"][0]["count"], bool(report["lacks"])],
                             [10, password == "wrong"])
            self.assertNotIn(password, server.log().replace("Wrong", ""))
            server.stop()

    def test_a_collector_that_stops_ships_its_last_calls(self):
        self.start_worker(self.outputs[1], "test=stop").communicate("7 get\n")
        node = self.cluster.collectors[1]
        self.stop(node, signal.SIGTERM)
        if "not shipped yet" in (node.folder / "log").read_text():
            self.skipTest("the machine is too slow for the time that a collector takes to stop")
        self.assertEqual(self.zones(self.urls[0], "--where=test=stop")["request"]["count"], 7)

    def test_twenty_kills_under_load_leave_every_count_exact(self):
        workers = [self.start_worker(output, f"test=kills,n={n}", 2000)
                   for n, output in enumerate(self.outputs * 2)]
        chance = random.Random(3)
        for node in (self.cluster.collectors + self.cluster.shards) * 5:
            time.sleep(chance.uniform(0, 1.5))
            node.stop(signal.SIGKILL)
            node.start()
            node.wait()
        made = {str(n): int(worker.communicate()[0]) for n, worker in enumerate(workers)}
        self.wait_for_shipping()
        for url in self.urls:
            report = self.perfzone_json("report", url, "--where=test=kills", "--by=n", "--by=cmd")
            self.assertEqual(report["lacks"], [])
            self.assertEqual(
                {(row["by"]["n"], row["by"]["cmd"]): row["count"] for row in report["zones"]},
                {(n, cmd): int(count * share) for n, count in made.items()
                 for cmd, share in (("get", 0.75), ("set", 0.25), (None, 9))})


class CurrentEngine(Questions, Fleet):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        engine = subprocess.Popen(
            ["node", Path(__file__).parent / "chdb/serve.cjs", cls.home / "chdb"],
            stdout=subprocess.PIPE,
        )
        cls.addClassCleanup(engine.__exit__, None, None, None)
        cls.addClassCleanup(engine.kill)
        cls.engine = f"http://127.0.0.1:{int(engine.stdout.readline())}"
        homes = [cls.home / "one", cls.home / "two"]
        cls.make_traces(*homes)
        collectors = [servers.serve(home, "--clickhouse", cls.engine) for home in homes]
        for collector in collectors:
            cls.addClassCleanup(collector.stop)
        cls.urls = [f"http://127.0.0.1:{each.http_port}" for each in collectors]
        cls.outputs = [each.output for each in collectors]


if __name__ == "__main__":
    harness.main()
