# SPDX-License-Identifier: MIT
"""`why`, the tables of `sql` and every export, on the recording of a real program."""

import csv
import io
import json
import sqlite3

import chrome_json
import harness

ZONES = ("SELECT t.name, z.name, depth, start_ns, duration_ns, self_ns, text, complete, s.file, "
         "s.line, s.group_name FROM zones z JOIN threads t ON t.id = thread_id "
         "JOIN sites s ON s.id = site_id ORDER BY 1, start_ns, depth")
ARGUMENTS = ("SELECT start_ns, a.name, quote(value) FROM zones z JOIN args a ON zone_id = z.id "
             "ORDER BY 1, 2, 3")
COUNTERS = ("SELECT start_ns, c.name, value FROM zones z JOIN zone_counters c ON zone_id = z.id "
            "WHERE value NOTNULL ORDER BY 1, 2, 3")
WAITS = ("SELECT w.name, w.duration_ns, z.text, h.name FROM lock_waits w JOIN zones z ON "
         "z.id = w.zone_id JOIN zones h ON h.id = holder_zone_id")


class Recorded(chrome_json.Case):
    def setUp(self):
        super().setUp()
        self.perfzone("record", "-o", "t.pz", "-e", "page-faults", "--", harness.program("shop"))

    def tables(self):
        return [name for [name] in self.sql("SELECT name FROM sqlite_schema WHERE type = 'table'")]

    def test_why_tells_the_culprit_from_the_victim(self):
        why = self.perfzone_json("why", "t.pz", "--zone", "request", "--over", "390ms")
        self.assertLessEqual({("argument", "size"), ("child", "rehash"), ("lock", "cache")},
                             {(f["kind"], f["name"]) for f in why["findings"]})
        self.assertIn("id=777 size=65536", [call["text"] for call in why["culprits"]])
        self.assertIn("id=778 size=16", [call["text"] for call in why["victims"]])
        self.assertIn("first held it", self.perfzone("why", "t.pz", "--zone", "request").stdout)
        self.assertIn("request", self.perfzone("why", "t.pz", "-z", "reqest", status=1).stderr)
        self.perfzone("why", "t.pz", "--zone", "request", "--over", "10", status=2)

    def test_every_kind_of_data_has_a_table(self):
        answers = {
            "SELECT name, waits FROM locks": [["cache", 1]],
            "SELECT z.text FROM lock_waits w JOIN zones z ON z.id = zone_id": [["id=778 size=16"]],
            "SELECT t.name FROM lock_waits JOIN threads t ON t.id = holder_thread_id": [["first"]],
            "SELECT count(*) FROM lock_holds WHERE duration_ns >= 4e8": [[1]],
            "SELECT value FROM plots WHERE name = 'depth'": [[1.5]],
            "SELECT pool, size_bytes, freed FROM allocations": [["heap", 64, 1]],
            "SELECT name, text, async_id + 0 FROM async_spans": [["load", "file=a.txt", 9]],
            "SELECT text, value FROM messages JOIN message_args ON message_id = id":
                [["code=404", 404]],
            "SELECT count(*) FROM frames WHERE complete": [[1]],
            "SELECT count(*) FROM gaps": [[0]],
            "SELECT count(*) FROM processes WHERE command LIKE '%shop'": [[1]],
            "SELECT value FROM args WHERE name = 'big'": [["18446744073709551615"]],
            "SELECT complete FROM zones WHERE name = 'unfinished'": [[0]],
        }
        for query, rows in answers.items():
            with self.subTest(query):
                self.assertEqual(self.sql(query), rows)
        result = self.perfzone_json("sql", "t.pz", "SELECT * FROM zone_stats")
        self.assertEqual(result["rows"], [[row[column] for column in result["columns"]]
                                          for row in self.zones("t.pz").values()])

    def test_chrome_json_comes_back_the_same(self):
        self.perfzone("export", "t.pz", "--format", "chrome", "-o", "out")
        json.loads((self.dir / "out").read_text(), parse_constant=self.fail)
        self.assertNotIn("skipped", self.perfzone("import", "out", "-o", "back.pz").stderr)
        for query in (ZONES, ARGUMENTS, COUNTERS, "SELECT start_ns, text FROM messages",
                      "SELECT start_ns, value FROM plots WHERE name = 'depth'",
                      "SELECT start_ns, duration_ns, text FROM async_spans WHERE name = 'load'"):
            self.assertEqual(self.sql(query, "back.pz"), self.sql(query))

    def test_a_stream_has_everything(self):
        self.perfzone("export", "t.pz", "--format", "stream", "-o", "all.pzs")
        self.perfzone("import", "all.pzs", "-o", "back.pz")
        for table in self.tables():
            query = f"SELECT * FROM {table} ORDER BY 1, 2"
            self.assertEqual(self.sql(query, "back.pz"), self.sql(query), table)
        self.assertEqual(self.zones("all.pzs"), self.zones("t.pz"))

        whole = (self.dir / "all.pzs").read_bytes()
        (self.dir / "cut.pzs").write_bytes(whole[:-50])
        self.assertIn("cut short", self.perfzone("report", "cut.pzs").stderr)
        last = whole.rindex(whole[:4])
        (self.dir / "padded.pzs").write_bytes(whole[:last] + bytes(100) + whole[last:])
        self.assertEqual(self.zones("padded.pzs"), self.zones("t.pz"))

    def test_a_range_has_what_ends_in_it(self):
        [[first], [last]] = self.sql("SELECT start_ns + duration_ns FROM zones WHERE name = "
                                     "'rehash' OR text LIKE 'id=900 %' ORDER BY 1")
        bounds = ("--from", f"{first}ns", "--to", f"{last}ns")
        inside = ZONES.replace("ORDER", f"WHERE start_ns + duration_ns BETWEEN {first} AND "
                                        f"{last - 1} ORDER")
        for name in ("part.json", "part.pzs"):
            self.perfzone("export", "t.pz", "-o", name, *bounds)
            self.perfzone("import", name, "-o", "part.pz")
            self.assertEqual(self.sql(ZONES, "part.pz"), self.sql(inside))
        self.assertEqual(self.sql(WAITS, "part.pz"), self.sql(WAITS))

    def test_the_database_has_every_table(self):
        self.perfzone("export", "t.pz", "-o", "t.db")
        database = sqlite3.connect(self.dir / "t.db")
        self.addCleanup(database.close)
        for query in [ARGUMENTS] + [f"SELECT count(*) FROM {table}" for table in self.tables()]:
            self.assertEqual([[str(cell) for cell in row] for row in database.execute(query)],
                             [[str(cell) for cell in row] for row in self.sql(query)])

    def test_csv_holds_no_formula(self):
        text = self.perfzone("export", "t.pz", "-f", "csv").stdout
        rows = list(csv.DictReader(io.StringIO(text)))
        self.assertEqual([[len(rows)]], self.sql("SELECT count(*) FROM zones"))
        [odd] = [row for row in rows if "odd" in row["name"]]
        self.assertEqual(odd["name"], "'=odd;one")
        self.assertTrue(odd["text"].startswith("'=1+1,\"é\"\n big="), odd["text"])

    def test_folded_stacks_add_up(self):
        lines = self.perfzone("export", "t.pz", "-f", "folded").stdout.splitlines()
        folded = {line.rpartition(" ")[0]: int(line.rpartition(" ")[2]) for line in lines}
        zones = self.zones("t.pz")
        self.assertEqual(folded, {"request": zones["request"]["self_ns"],
                                  "request;rehash": zones["rehash"]["self_ns"],
                                  "=odd:one": zones["=odd;one"]["self_ns"]})

    def test_an_output_that_fails_is_an_error(self):
        for output in ("/dev/full", "absent/t.json"):
            done = self.perfzone("export", "t.pz", "-f", "chrome", "-o", output, status=1)
            self.assertIn(f"cannot write {output}", done.stderr)


if __name__ == "__main__":
    harness.main()
