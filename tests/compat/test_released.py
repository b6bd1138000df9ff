# SPDX-License-Identifier: MIT
"""The two promises: what was written or stored with a released version still works.

Each folder vN has that version's program, the stream and trace it made, every row of every SQL
table as that version read them, and the options of its commands. scripts/freeze-release adds one.
"""

import json
import shutil

import harness

RELEASES = sorted((harness.SOURCE / "tests" / "compat").glob("v[0-9]*"))


class Released(harness.Case):
    def assert_reads_as_before(self, name):
        self.assertTrue(RELEASES)
        for release in RELEASES:
            stored = shutil.copytree(release, self.dir / release.name) / name
            self.assertEqual(self.perfzone("check", stored).stderr, "")
            tables = json.loads((release / f"{name}.json").read_text())
            for table, (columns, *rows) in tables.items():
                with self.subTest(release=release.name, table=table):
                    query = f"select {', '.join(columns)} from {table}"
                    self.assertCountEqual(self.perfzone_json("sql", stored, query)["rows"], rows)

    def test_streams_open_whole(self):
        self.assert_reads_as_before("stream.pzs")

    def test_traces_open_whole(self):
        self.assert_reads_as_before("trace.pz")

    def test_programs_build_and_record(self):
        for release in RELEASES:
            self.run_command(harness.program(f"released_{release.name}"), "new.pzs")
            zones = self.zones("new.pzs")
            for name, row in self.zones(release / "trace.pz").items():
                self.assertEqual((zones[name]["count"], zones[name]["incomplete"]),
                                 (row["count"], row["incomplete"]), name)

    def test_commands_keep_their_options(self):
        for release in RELEASES:
            for line in (release / "options.txt").read_text().splitlines():
                command, options = line.split(":")
                described = self.perfzone(*command.split(), "--help").stdout.replace(",", " ")
                self.assertLessEqual(set(options.split()), set(described.split()), command)


if __name__ == "__main__":
    harness.main()
