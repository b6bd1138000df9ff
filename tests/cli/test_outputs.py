# SPDX-License-Identifier: MIT
"""What a command writes is whole or absent, is private, and destroys nothing else."""

import os
import platform
import resource
import sqlite3

import harness

EVENT = '{"ph":"X","name":"tick%d","pid":1,"tid":1,"ts":%d,"dur":1}'
SUFFIXES = {"chrome": "json", "folded": "folded", "csv": "csv", "sqlite": "db", "stream": "pzs"}
STEP = ("pt", "record", "--step", "--no-cache", "--function", "shuffle")


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))


class Outputs(harness.Case):
    def setUp(self):
        super().setUp()
        self.addCleanup(os.umask, os.umask(0o022))
        (self.dir / "t.json").write_text(f"[{','.join(EVENT % (i, 2 * i) for i in range(2000))}]")
        self.perfzone("import", "t.json")

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.dir.rglob("*")}

    def assert_fails_and_changes_nothing(self, cause, *words, **options):
        before = self.contents()
        done = self.perfzone(*words, status=None, **options)
        self.assertIn(done.returncode, (1, 125), words)
        self.assertIn(cause, done.stderr, words)
        self.assertEqual(self.contents(), before, words)

    def writers(self, path):
        """Every command that writes a file."""
        yield from (("export", "t.pz", "-f", name, "-o", path) for name in SUFFIXES)
        yield "import", "t.json", "-o", path
        yield "record", "-o", path, "--", "true"
        yield "pmu", "wprp", "--preset", "l1-cache", path
        yield "pmu", "reg", "neoverse-n1", path
        if platform.machine() == "x86_64":
            yield *STEP, "-o", path, "--", harness.program("free_list")

    def test_an_input_is_refused_under_any_name(self):
        self.perfzone("export", "t.pz", "-o", "t.pzs")
        self.perfzone("report", "t.pzs")
        (self.dir / "soft.pzs").symlink_to("t.pzs")
        os.link(self.dir / "t.pzs", self.dir / "hard.pzs")
        (self.dir / "t.pz" / "empty").touch()
        for name in ("t.pzs", "./t.pz/../t.pzs", "soft.pzs", "hard.pzs"):
            self.assert_fails_and_changes_nothing("input", "export", "t.pzs", "-o", name)
            self.assert_fails_and_changes_nothing("input", "import", "t.pzs", "-o", name)
        self.assert_fails_and_changes_nothing("input", "export", "t.pz", "-f", "csv", "-o",
                                              "t.pz/empty")
        before = self.contents()
        self.run_command("sh", "-c", '"$0" export t.pzs -f csv >> t.pzs', harness.PERFZONE,
                         status=1)
        self.assertEqual(self.contents(), before)

    def test_a_file_of_another_kind_is_refused(self):
        (self.dir / "notes").write_text("precious\n")
        undo = ("pmu", "reg", "neoverse-n1", "a.reg", "--undo", "notes")
        for words in (*self.writers("notes"), undo):
            self.assert_fails_and_changes_nothing("notes exists and is not", *words)
        for part in (self.dir / "t.pz").iterdir():
            self.assert_fails_and_changes_nothing("name", "export", "t.pz", "-f", "csv", "-o", part)

    def test_anothers_file_with_our_suffix_is_kept(self):
        database = sqlite3.connect(self.dir / "t.db")
        database.execute("CREATE TABLE accounts (name)")
        database.close()
        for name in ("t.json", "t.db"):
            theirs = (self.dir / name).read_bytes()
            self.assertIn(f"is now {name}.old", self.perfzone("export", "t.pz", "-o", name).stderr)
            self.assertEqual((self.dir / f"{name}.old").read_bytes(), theirs)

    def test_perf_is_given_only_a_free_name(self):
        pmu = self.dir / "sys/bus/event_source/devices/intel_pt"
        pmu.mkdir(parents=True)
        (pmu / "type").write_text("8\n")
        (self.dir / "notes").write_text("precious\n")
        (self.dir / "earlier").write_text("PERFILE2")
        for name, said in (("notes", "notes exists and is not"), ("earlier", "is now earlier.old")):
            self.assert_fails_and_changes_nothing(said, "pt", "record", "--sysroot", ".", "-o",
                                                  name, "--", "true", env={"PATH": self.dir})

    def test_an_earlier_export_is_replaced_and_is_private(self):
        for name in SUFFIXES:
            (self.dir / name).touch()
            for _ in range(2):
                self.perfzone("export", "t.pz", "-f", name, "-o", name)
            self.assertEqual([path.name for path in self.dir.glob(f"{name}*")], [name])
            self.assertEqual((self.dir / name).stat().st_mode & 0o777, 0o600)
        self.assertEqual((self.dir / "t.pz").stat().st_mode & 0o777, 0o700)

    def test_a_failed_write_leaves_what_was_there(self):
        for words in self.writers("out"):
            if words[0] == "record":
                continue  # a recording that is cut short is worth keeping
            for _ in ("no earlier output", "an earlier output"):
                self.assert_fails_and_changes_nothing("File too large", *words,
                                                      preexec_fn=limit_file_size)
                self.perfzone(*words)
            self.run_command("sh", "-c", "rm -r out*")

    def test_a_full_device_and_a_limited_standard_output_are_errors(self):
        for name in set(SUFFIXES) - {"sqlite"}:
            self.assert_fails_and_changes_nothing("No space left", "export", "t.pz", "-f", name,
                                                  "-o", "/dev/full")
        done = self.run_command("sh", "-c", '"$0" report t.pz --json > out', harness.PERFZONE,
                                status=1, preexec_fn=limit_file_size)
        self.assertIn("File too large", done.stderr)

    def test_standard_output_by_name_is_appended_to(self):
        (self.dir / "log").write_text("before\n")
        self.run_command("sh", "-c", '"$0" export t.pz -f csv -o /dev/stdout >> log',
                         harness.PERFZONE)
        self.assertTrue((self.dir / "log").read_text().startswith("before\nid,"))


if __name__ == "__main__":
    harness.main()
