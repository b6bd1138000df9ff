# SPDX-License-Identifier: MIT
"""Which processes share a stream file, and what becomes of a file that is already there."""

import os
import stat

import harness
from recorded import Case, scenario

PLAIN = scenario("processes", "plain")
ONE = scenario("processes", "exits_with_7")


class Files(Case):
    def work_in(self, name):
        return self.zones(name)["work"]["count"]

    def test_a_scripts_programs_share_the_file(self):
        script = 'yes plain | head -20 | xargs -P4 -n1 "$0"; "$0" plain; exec "$0" plain'
        self.stream(["sh", "-c", script, PLAIN[0]])
        self.assertEqual(os.listdir(self.dir), ["out.pzs"])
        self.assertEqual(self.counts(), {"work": 2200})
        report = self.perfzone_json("report", self.trace)
        self.assertEqual(report["problems"] + [n for n in report["notices"] if "later" in n], [])

    def test_earlier_runs_are_kept(self):
        self.stream(ONE, status=7)
        self.stream(["sh", "-c", '"$0" plain; "$0" plain', PLAIN[0]])
        self.stream(PLAIN)
        self.assertEqual([self.work_in(f"out.pzs{end}") for end in (".old", ".old.2", "")],
                         [1, 200, 100])

    def test_a_link_still_leads_to_the_newest_run(self):
        (self.dir / "out.pzs").symlink_to("real.pzs")
        self.stream(ONE, status=7)
        self.stream(PLAIN)
        self.assertEqual([self.work_in("real.pzs.old"), self.work_in("real.pzs")], [1, 100])

    def test_an_export_is_kept_and_not_added_to(self):
        self.record(ONE, status=7)
        self.perfzone("export", self.trace, "-o", "out.pzs")
        self.stream(PLAIN)
        self.assertEqual([self.work_in("out.pzs.old"), self.work_in("out.pzs")], [1, 100])

    def test_a_file_of_another_kind_is_left_alone(self):
        for text in "x", "precious\n" * 100:
            (self.dir / "out.pzs").write_text(text)
            self.stream(PLAIN)
            self.assertEqual((self.dir / "out.pzs").read_text(), text)
            self.assertEqual(os.listdir(self.dir), ["out.pzs"])

    def test_a_new_file_is_private(self):
        self.stream(PLAIN, umask=0)
        self.assertEqual(stat.S_IMODE((self.dir / self.trace).stat().st_mode), 0o600)

    def test_arguments_are_recorded_only_on_request(self):
        for recorder in self.stream, self.record:
            recorder(PLAIN)
            self.assertEqual(self.sql("select command from processes"), [(str(PLAIN[0]),)])
        self.record(PLAIN, "--command-line")
        self.assertEqual(self.sql("select command from processes"), [(f"{PLAIN[0]} plain",)])


harness.main()
