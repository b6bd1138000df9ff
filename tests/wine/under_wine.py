# SPDX-License-Identifier: MIT
"""Windows programs under Wine, with the Linux command at the other end. Run by .ci/tiers/wine."""

import csv
import itertools
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import harness
import servers

WINDOWS = Path(os.environ["PZ_WINDOWS_DIR"])
GCC, CLANG = WINDOWS / "mingw-w64" / "bin", WINDOWS / "clang-windows" / "bin"
BUILDS = list(itertools.product([GCC, CLANG], ["static", "shared"]))
ZONES = {"job": 20000, "wave": 10, "sleep": 1, "in a fiber": 1}
FUNCTIONS = {"main": 1, "fall_asleep": 1, "count_sheep": 7}
SOURCES_KEY = r"HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet\Control\WMI\ProfileSource"


class Case(servers.Case):
    def wine(self, *command, output=None, env=None, **options):
        env = {"LC_ALL": "C.UTF-8", "PERFZONE_OUTPUT": output or "", **(env or {})}
        return self.run_command("wine", *command, env=env, **options)

    def counts(self, trace):
        return {name: row["count"] for name, row in self.zones(trace).items()}

    def rows(self, trace, query):
        return list(csv.reader(self.perfzone("sql", trace, query, "--csv").stdout.splitlines()))[1:]


class Recording(Case):
    def check_trace(self, trace):
        report = self.perfzone_json("report", trace)
        self.assertEqual({row["name"]: row["count"] for row in report["zones"]}, ZONES)
        self.assertEqual(report["lost_events"], 0)
        self.assertEqual([(lock["name"], lock["holds"]) for lock in report["locks"]],
                         [("queue", 20000)])
        self.assertEqual([(plot["name"], plot["points"], plot["max"]) for plot in report["plots"]],
                         [("depth", 20000, 499)])
        self.assertGreater(self.zones(trace)["sleep"]["total_ns"], 30e6)
        self.assertEqual(
            self.rows(trace, "SELECT text, threads.name FROM zones JOIN threads ON threads.id = "
                      "thread_id WHERE zones.name = 'job' ORDER BY 1, 2 LIMIT 1"),
            [["number=0 size=1099511627776 scale=0.5 kind=größe", "worker 0"]])

    def test_every_build_records_to_a_file_and_flushes_at_exit(self):
        for index, (folder, kind) in enumerate(BUILDS):
            with self.subTest(folder=folder, kind=kind):
                name = f"größe 世界 {index}.pzs"
                self.wine(folder / f"zones_{kind}.exe", output=name)
                self.check_trace(name)

    def test_an_earlier_run_is_kept_and_another_kind_of_file_is_left_alone(self):
        (self.dir / "notes.txt").write_text("precious")
        for name in "t.pzs", "t.pzs", "t.pzs", "notes.txt":
            self.wine(GCC / "zones_static.exe", output=name, status=None)
        self.assertEqual((self.dir / "notes.txt").read_text(), "precious")
        for name in "t.pzs", "t.pzs.old", "t.pzs.old.2":
            self.assertEqual(self.counts(name), ZONES)

    def test_every_build_streams_to_the_linux_server(self):
        server = self.serve()
        for folder, kind in BUILDS:
            self.wine(folder / f"zones_{kind}.exe", output=server.output)
        self.wait_until(lambda: [each["state"] for each in server.sessions()] == ["ended"] * 4,
                        "all have ended")
        for session in server.sessions():
            self.assertRegex(session["app"], "^zones_(static|shared)$")
            self.check_trace(self.trace_of(session))

    def test_a_program_waits_for_a_server_that_is_not_there_yet(self):
        with socket.socket() as reserved:
            reserved.bind(("127.0.0.1", 0))
            port = reserved.getsockname()[1]
            program = self.start_command("wine", GCC / "zones_static.exe", stdout=subprocess.PIPE,
                                         env={"PERFZONE_OUTPUT": f"tcp://127.0.0.1:{port}"})
            self.assertIn("nothing is listening there", program.stdout.readline())
        server = self.serve(port=port)
        self.assertEqual(program.wait(harness.PATIENCE_SECONDS), 0)
        self.assertEqual(server.counts(self.session_in_state(server, "ended")["id"]), ZONES)

    def test_the_sender_does_not_outlive_the_programs_threads(self):
        for index, (folder, kind) in enumerate(BUILDS):
            with self.subTest(folder=folder, kind=kind):
                name = f"{index}.pzs"
                self.wine(folder / f"zones_{kind}.exe", "--exit-thread", output=name)
                self.perfzone("check", name)  # fails if the stream has no end
                self.assertEqual(self.counts(name), ZONES)

    def test_a_file_that_cannot_be_made_is_explained(self):
        done = self.wine(GCC / "zones_static.exe", output="absent\\out.pzs", status=1)
        self.assertIn("No such file or directory", done.stdout)

    def test_zones_go_on_where_there_are_no_counters(self):
        self.wine(GCC / "zones_shared.exe", output="out.pzs",
                  env={"PERFZONE_COUNTERS": "instructions"})
        self.assertEqual(self.counts("out.pzs"), ZONES)
        self.assertIn("does not work under Wine", self.perfzone("report", "out.pzs").stdout)


class Symbols(Case):
    def install(self, *names):
        for name in names:
            shutil.copy(CLANG / name, self.dir)

    def test_functions_resolve_from_an_uploaded_pdb(self):
        self.install("functions_shared.exe", "functions_shared.pdb", "libperfzone.dll")
        server = self.serve()
        program = self.start_command("wine", "functions_shared.exe", stdin=subprocess.PIPE,
                                     env={"PERFZONE_OUTPUT": server.output})
        session = self.session_in_state(server, "live")
        self.wait_until(lambda: "count_sheep" in server.counts(session["id"]), "names resolve")
        program.stdin.close()
        self.session_in_state(server, "ended")

        self.assertEqual(server.counts(session["id"]), FUNCTIONS)
        [[file, line]] = self.rows(self.trace_of(session),
                                   "SELECT file, line FROM sites WHERE name = 'fall_asleep'")
        self.assertEqual(Path(file).resolve(), harness.SOURCE / "tests/wine/functions_windows.c")
        self.assertIn("void fall_asleep", Path(file).read_text().splitlines()[int(line) - 2])

    def test_a_stream_file_finds_its_pdb_by_name_and_refuses_another_builds(self):
        self.install("functions_static.exe", "functions_static.pdb")
        for name in ("right.pzs", "wrong.pzs"):
            self.wine("functions_static.exe", output=name, input="")
        self.assertEqual(self.counts("right.pzs"), FUNCTIONS)
        shutil.copy(CLANG / "zones_static.pdb", self.dir / "functions_static.pdb")
        done = self.perfzone("report", "wrong.pzs")
        self.assertIn("not the build that was recorded", done.stdout + done.stderr)


class Counters(Case):
    def test_the_consumer_against_scripted_records(self):
        for folder in (GCC, CLANG):
            self.wine(folder / "etw_counters.exe")

    def test_chosen_zones_carry_late_counters_into_the_trace(self):
        self.wine(GCC / "zone_counters.exe")
        rows = self.rows("counted.pzs", "SELECT zones.name, text, value FROM zones JOIN "
                         "zone_counters ON zone_id = zones.id WHERE value IS NOT NULL")
        expected = [["chosen", f"units={units}", str(2 * units)] for units in range(1, 51)]
        self.assertCountEqual(rows, 2 * expected)
        self.assertEqual(self.counts("counted.pzs"), {"chosen": 101, "other": 100})

    def test_the_self_test_tells_true_counts_from_false_ones_and_from_none(self):
        def failures(env):
            done = self.wine(GCC / "selftest_on_fake_etw.exe", env=env, status=None)
            self.assertIn("few regions are spoilt", done.stdout)
            self.assertEqual(done.returncode, int("FAILED" in done.stdout))
            # How soon results arrive depends on how busy this machine is.
            return re.findall(r"^FAILED (?!results arrive)(.*?)  ", done.stdout, re.MULTILINE)

        self.assertEqual(failures({}), [])
        self.assertIn("a sleeping thread counts nothing", failures({"MISCOUNT": 1}))
        self.assertIn("Wine", self.wine(CLANG / "perfzone-selftest.exe", status=2).stdout)

    def test_the_examples_run_and_say_what_they_cannot_measure(self):
        for example in (GCC / "overlapping_regions.exe", CLANG / "branch_search.exe"):
            self.assertIn("not measured", self.wine(example).stdout)


class Registry(Case):
    def test_regedit_imports_every_event_and_the_undo_file_removes_them(self):
        data = self.dir / "arm" / "pmu"
        data.mkdir(parents=True)
        (data / "described.json").write_text(
            r'{"events": [{"code": 1, "name": "A", "description": "\"µ\" +//0 [B]\n\\"},'
            r' {"code": 33530, "name": "C"}]}')
        for cpu, count, options in [("neoverse-n1", 109, []), ("cortex-a53", 58, []),
                                    ("described", 2, ["--data", "arm"])]:
            key = f"{SOURCES_KEY}\\{cpu}"
            self.perfzone("pmu", "reg", cpu, "add.reg", "--undo", "undo.reg", "--unnamed", *options)
            self.wine("regedit", "/S", "add.reg")
            listing = self.wine("reg", "query", key, "/s").stdout
            self.wine("regedit", "/S", "undo.reg")
            self.wine("reg", "query", key, status=1)

            found = re.findall(r"\\(\w+)\n +Event +REG_DWORD +0x(\w+)", listing)
            events = self.perfzone_json("pmu", "list", "--cpu", cpu, *options)["events"]
            self.assertEqual({name: int(code, 16) for name, code in found},
                             {e["name"] or f"EVENT_{e['code']:04X}": e["code"] for e in events})
            self.assertEqual(len(found), count)
            self.assertRegex(listing, r"Architecture +REG_DWORD +0x0\n")


if __name__ == "__main__":
    harness.main()
