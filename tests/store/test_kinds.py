# SPDX-License-Identifier: MIT
"""Kinds that no reader knows, and the way that a plain kind takes from the runtime."""

import contextlib
import json
import sqlite3

import harness

TABLES = {
    "SELECT r.name, r.start_ns, r.duration_ns, size_bytes, path, z.name, t.name FROM disk_reads r "
    "LEFT JOIN zones z ON z.id = zone_id JOIN threads t ON t.id = r.thread_id ORDER BY 2":
        [["pread", 2000, 3000, 4096, "index.db", "request", "worker"],
         ["pread", 9200, 500, 512, None, None, "worker"]],
    'SELECT name, start_ns + 0, "order" FROM signals': [["SIGUSR1", 6000, -3]],
    "SELECT degrees FROM temperatures WHERE start_ns > 3000": [[62.5], [63.5]],
    "SELECT c.name, p.name, p.self_ns FROM gc_phases c JOIN gc_phases p ON p.id = c.parent_id":
        [["sweep", "collect", 2000]],
    "SELECT p.name, a.name, value FROM gc_args a JOIN gc_phases p ON p.id = phase_id":
        [["collect", "generation", 2]],
    "SELECT name, kind FROM threads": [["worker", "thread"]],
    "SELECT name, duration_ns FROM kind2_threads": [["throttled", 1100]],
    "SELECT kind FROM sites WHERE name = 'pread'": [["disk_read"]],
    "SELECT name, type FROM pragma_table_info('temperatures')":
        [["id", "INTEGER"], ["name", "TEXT"], ["start_ns", "INTEGER"], ["degrees", "REAL"]],
}


class Case(harness.Case):
    def sql(self, trace, query):
        rows = self.perfzone_json("sql", trace, query)["rows"]
        return [[int(v) if isinstance(v, str) and v.isdigit() else v for v in row] for row in rows]


class UnknownKinds(Case):
    def setUp(self):
        super().setUp()
        self.run_command(harness.program("unknown_kinds"), "t.pz")

    def assert_tables(self, ask):
        for query, rows in TABLES.items():
            self.assertEqual(ask(query), rows, query)

    def test_they_are_no_damage(self):
        self.assertEqual(self.perfzone("check", "t.pz").stderr, "")
        self.assertEqual(set(self.zones("t.pz")), {"start", "request"})

    def test_they_are_in_sql(self):
        self.assert_tables(lambda query: self.sql("t.pz", query))

    def test_they_are_in_the_database(self):
        self.perfzone("export", "t.pz", "-o", "t.db")
        with contextlib.closing(sqlite3.connect(self.dir / "t.db")) as db:
            self.assert_tables(lambda query: [list(row) for row in db.execute(query)])

    def test_a_copy_of_a_range_keeps_them_and_their_references(self):
        self.perfzone("export", "t.pz", "--from", "800ns", "-o", "part.pzs")
        self.assertEqual(set(self.zones("part.pzs")), {"request"})
        self.assert_tables(lambda query: self.sql("part.pzs", query))

    def test_they_are_in_the_chrome_export(self):
        self.perfzone("export", "t.pz", "-o", "t.json")
        events = json.loads((self.dir / "t.json").read_text())["traceEvents"]
        own = {"thread": "worker", "tid": 8}
        self.assertEqual(
            [(e["cat"], e["ph"], e["name"], e["ts"], e.get("args")) for e in events if "cat" in e],
            [("disk_read", "b", "pread", 2, {"size": 4096, "path": "index.db", **own}),
             ("disk_read", "e", "pread", 5, None),
             ("disk_read", "b", "pread", 9.2, {"size": 512, "path": None, **own}),
             ("disk_read", "e", "pread", 9.7, None),
             ("signal", "i", "SIGUSR1", 6, {"order": -3}),
             *[("temperature", "C", "package", 3 * i, {"degrees": 60.5 + i}) for i in (1, 2, 3)],
             ("gc_phase", "b", "sweep", 3, {}), ("gc_phase", "e", "sweep", 6, None),
             ("gc_phase", "b", "collect", 2, {"generation": 2}),
             ("gc_phase", "e", "collect", 7, None),
             ("stall", "X", "throttled", 8, {}), ("stall", "X", "throttled", 9, {})])

    def test_none_comes_back_from_chrome_as_a_zone(self):
        self.perfzone("export", "t.pz", "-o", "t.json")
        self.perfzone("import", "t.json", "-o", "back.pz")
        query = "SELECT name, self_ns FROM zones ORDER BY start_ns"
        self.assertEqual(self.sql("back.pz", query), [["start", 500], ["request", 8000]])


class PlainKinds(Case):
    def test_an_event_becomes_a_row_of_the_kind_that_its_site_names(self):
        self.perfzone("record", "-o", "t.pz", "--", harness.program("runtime_plain_kind"))
        self.assertEqual(self.sql("t.pz", """
            SELECT h.name, shared, lock, z.name, h.duration_ns BETWEEN 1900000 AND z.duration_ns
            FROM lock_holds h JOIN zones z ON z.id = zone_id"""),
                         [["lease", 1, None, "request", 1]])
        self.assertEqual(self.sql("t.pz", "SELECT value FROM plots WHERE name = 'level'"), [[2.5]])
        report = self.perfzone("report", "t.pz")
        self.assertIn("a kind that this perfzone cannot record", report.stdout + report.stderr)
        self.assertEqual(self.perfzone_json("report", "t.pz")["lost_events"], 2)
        self.assertEqual(set(self.zones("t.pz")), {"request"})


if __name__ == "__main__":
    harness.main()
