# SPDX-License-Identifier: MIT
"""`why`, `diff` and `sql` over HTTP answer as the commands do, within their limits."""

import json
import urllib.request

import chrome_json
import harness
import servers
from chrome_json import event

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


class Routes(chrome_json.Case, servers.Case):
    def setUp(self):
        super().setUp()
        (self.dir / "traces").mkdir()
        for name, stall in (("a", 900), ("b", 800), ("c", 5)):
            self.import_events([event("X", "get", i * 1000, stall if i == 77 else 5 + i % 2,
                                      size=9999 if i == 77 else i * 37 % 100) for i in range(500)],
                               f"traces/{name}")
        self.server = self.serve()

    def test_why_and_diff_match_the_commands(self):
        why = self.server.api("sessions/a/why", name="get", over=100000.5)
        self.assertEqual(why, self.perfzone_json("why", "traces/a.pz", "-z", "get",
                                                 "--over", "100us"))
        self.assertEqual(why["findings"][0]["name"], "size")
        self.server.api("sessions/a/why", name="none", status=404)
        self.server.api("sessions/a/why", name="get", over=-1, status=400)

        diff = json.loads(self.server.request("/api/v1/diff?before=a&before=b&after=c").body)
        self.assertEqual(diff, self.perfzone_json("diff", "--before", "traces/a.pz", "traces/b.pz",
                                                  "--after", "traces/c.pz"))
        self.assertEqual(diff["zones"][0]["stall"], "gone")
        self.server.api("diff", before="a", status=400)
        self.server.api("diff", before="a", after="c", name="get")
        self.server.api("diff", before="a", after="c", name="none", status=404)
        self.server.api("diff", before="a", after="none", status=404)

    def test_sql_is_bounded_and_reaches_no_file(self):
        def ask(query, status=200, time_limit=60000):
            return self.server.api("sessions/a/sql", q=query, status=status, time_limit=time_limit)

        ask(ENDLESS + "SELECT count(*) FROM n", 504, time_limit=20)
        ask("SELECT count(*) FROM zones a, zones b, zones c, zones d", 504, time_limit=20)
        answer = ask(ENDLESS + "SELECT i FROM n")
        self.assertEqual((len(answer["rows"]), answer["truncated"]), (10000, True))
        self.assertIn("memory", ask(ENDLESS + "SELECT zeroblob(99999) || i FROM n ORDER BY 1",
                                    400)["error"]["message"])
        for query in ("ATTACH '{}' AS a", "VACUUM INTO '{}'", "SELECT load_extension('{}')"):
            ask(query.format(self.dir / "new.db"), 400)
        self.assertFalse((self.dir / "new.db").exists())

        url = f"http://127.0.0.1:{self.server.http_port}/api/v1/sessions/a/sql?time_limit=60000"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url, b"SELECT count(*) FROM zones") as response:
            self.assertEqual(json.load(response)["rows"], [[500]])


if __name__ == "__main__":
    harness.main()
