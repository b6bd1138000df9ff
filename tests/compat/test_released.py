# SPDX-License-Identifier: MIT
"""The two promises: what was written or stored with a released version still works.

Each folder vN has that version's program, its streams and traces, every row of every SQL table as
that version read them, the options of its commands and the outlines of their answers and the API's.
scripts/freeze-release adds one.
"""

import json
import shutil

import harness
import outlines
import servers

RELEASES = sorted((harness.SOURCE / "tests" / "compat").glob("v[0-9]*"))
SESSION = "20260101-000000-0000000000000001.pz"


class Released(servers.Case):
    def copies(self):
        self.assertTrue(RELEASES)
        return [shutil.copytree(release, self.dir / release.name) for release in RELEASES]

    def assert_reads_as(self, stored, tables_file):
        for table, (columns, *rows) in json.loads(tables_file.read_text()).items():
            with self.subTest(tables=tables_file, table=table):
                query = f"select {', '.join(columns)} from {table}"
                self.assertCountEqual(self.perfzone_json("sql", stored, query)["rows"], rows)

    def assert_outlines_hold(self, outlines_file, answer):
        for asked, old in json.loads(outlines_file.read_text()).items():
            self.assertEqual(outlines.lost(old, outlines.outline(answer(asked))), [], asked)

    def test_streams_and_traces_open_whole(self):
        for release in self.copies():
            for stored in [*release.glob("*.pz"), *release.glob("*.pzs")]:
                is_cut_off = stored.stem in ("interrupted", "lost")
                said = self.perfzone("check", stored, status=int(is_cut_off)).stderr.splitlines()
                self.assertEqual(["was cut off" in line for line in said], [True] * is_cut_off)
                self.assert_reads_as(stored, release / f"{stored.name}.json")

    def test_a_new_server_takes_over_an_interrupted_session(self):
        for release in self.copies():
            session = release / "traces" / SESSION
            shutil.copytree(release / "interrupted.pz", session)
            server = self.watched(servers.serve(release))
            route = f"sessions/{session.stem}/memory"
            self.wait_until(lambda: server.answer(route)["memory"]["final"], "it is concluded")
            self.assert_reads_as(session, release / "lost.pz.json")

    def test_routes_keep_their_members(self):
        for release in self.copies():
            server = self.watched(servers.view(release, "trace.pz", "stepped.pz", cwd=release))
            self.assert_outlines_hold(release / "routes.json", server.answer)

    def test_commands_keep_their_members(self):
        for release in self.copies():
            self.assert_outlines_hold(release / "commands.json",
                                      lambda asked: self.perfzone_json(*asked.split(), cwd=release))

    def test_an_outline_may_gain_members_but_not_lose_or_retype_one(self):
        old = outlines.outline({"rows": [{"id": "1", "n": None}, {"n": 3}], "more": True})
        new = outlines.outline({"rows": [{"id": 1, "n": 2.5, "added": 0}]})
        self.assertEqual(outlines.lost(old, new), [".rows[].id", ".more"])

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
