# SPDX-License-Identifier: MIT
"""`sql` answers as plain SQLite does on the same rows, and can do nothing but read."""

import random
import sqlite3

import chrome_json
import harness
from chrome_json import event


def nested_events(rng):
    for tid in (1, 2, 3):
        for call in range(200):
            start = call * 100 + rng.randrange(10)
            yield event("X", rng.choice(["get", "put", "Get", "7"]), start, 60 + rng.randrange(20),
                        tid, n=rng.randrange(5), key=f"k{call}")
            for child in range(rng.randrange(3)):
                yield event("X", "step", start + child * 20, rng.randrange(10), tid)


class Sql(chrome_json.Case):
    def setUp(self):
        super().setUp()
        self.import_events(list(nested_events(random.Random(1))))

    def test_filters_that_go_to_the_store_lose_no_row(self):
        self.perfzone("export", "t.pz", "-o", "t.db")
        plain = sqlite3.connect(self.dir / "t.db")
        self.addCleanup(plain.close)
        rng = random.Random(2)
        rows = plain.execute("SELECT id, parent_id, thread_id, site_id, start_ns, duration_ns "
                             "FROM zones").fetchall()

        def condition():
            if rng.random() < 0.2:
                return "name " + rng.choice(["= 'get'", "= 'get' COLLATE NOCASE", "= 7", "> 'h'",
                                             "IN ('put', 'step', 'none')", "= NULL"])
            column, value = rng.choice(list(zip(
                ("id", "parent_id", "thread_id", "site_id", "start_ns", "duration_ns"),
                rng.choice(rows))))
            value = rng.choice([value or 0] * 6 + [f"'{value}'", f"{value or 0}.5", -1, "1e30",
                                                   "'text'", "-0.5", "4294967297"])
            return f"{column} {rng.choice(['=', '=', '<', '<=', '>', '>=', '!='])} {value}"

        sums = "SELECT count(*), total(id % 9973) FROM "
        queries = [sums + "zones WHERE " + rng.choice([" AND ", " OR "]).join(
            condition() for _ in range(rng.randint(1, 3))) for _ in range(400)]
        queries += [
            sums + "zones JOIN args ON zone_id = id WHERE args.name = 'n' AND value = 3",
            sums + "zones JOIN args ON zone_id = id WHERE zones.name = 'put'",
            sums + "zones LEFT JOIN args ON zone_id = id WHERE value ISNULL",
            sums + "zones p WHERE EXISTS (SELECT 1 FROM zones WHERE parent_id = p.id)",
            sums + "zones c WHERE (SELECT name FROM zones WHERE id = c.parent_id) = 'get'",
            f"SELECT count(*), 0 FROM args WHERE zone_id = {rows[5][0]} OR name = 'key'",
        ]
        for query, answer in zip(queries, self.sql(" UNION ALL ".join(queries)), strict=True):
            self.assertEqual(tuple(answer), plain.execute(query).fetchone(), query)

    def test_the_plan_shows_the_filters(self):
        [row] = self.sql("EXPLAIN QUERY PLAN SELECT * FROM zones WHERE name = 'a' AND thread_id = 1"
                         " AND start_ns >= 2 AND duration_ns < 3 AND id > 4")
        self.assertIn("name= thread_id= start_ns> duration_ns< id>", row[-1])

    def test_a_query_may_start_with_a_comment(self):
        self.assertEqual(self.sql("-- not an option\nSELECT 3"), [[3]])

    def test_only_reading_is_allowed(self):
        for query in ("DELETE FROM threads", "DROP TABLE zones", "ATTACH 'new.db' AS a",
                      "VACUUM INTO 'new.db'", "PRAGMA temp_store_directory = '.'",
                      "UPDATE sqlite_master SET sql = ''", "SELECT load_extension('./none')",
                      "SELECT 1; SELECT 2", "", "SELEKT"):
            with self.subTest(query):
                self.assertEqual(self.perfzone("sql", "t.pz", query, status=1).stdout, "")
        self.assertFalse((self.dir / "new.db").exists())
        self.assertEqual(self.sql("SELECT sum(value) FROM json_each('[1, 2]'); -- three"), [[3]])
        self.assertEqual(self.sql("PRAGMA table_info(args)")[0][1], "zone_id")
        self.assertEqual(self.sql("SELECT count(*) FROM pragma_table_info('zones')"), [[12]])

    def test_each_form_of_output(self):
        query = "SELECT -1 AS n, '-1+2' AS f, NULL AS none, '' AS e, char(27) || 'a,b' AS t"
        self.assertEqual(self.perfzone("sql", "t.pz", query, "--csv").stdout,
                         'n,f,none,e,t\n-1,"\'-1+2",,"","\x1ba,b"\n')
        self.assertEqual(self.perfzone("sql", "t.pz", query).stdout.split()[-4:],
                         ["-1", "-1+2", "NULL", "\\x1ba,b"])
        self.assertEqual(self.sql("SELECT id AS x, tid, 1 << 60 FROM threads LIMIT 1"),
                         [["1", 1, str(1 << 60)]])


if __name__ == "__main__":
    harness.main()
