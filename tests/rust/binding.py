# SPDX-License-Identifier: MIT
"""The Rust crate, as its users get it. `.ci/run rust` runs this."""

import csv
import functools
import io
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import harness
from harness import BUILD, SOURCE

CRATES = ["bindings/rust", "examples/rust", "bench/rust", "tests/rust/programs"]
DEBIAN_CRATES = ["--config", 'source.crates-io.replace-with="debian"',
                 "--config", 'source.debian.directory="/usr/share/cargo/registry"']
SCRATCH = tempfile.TemporaryDirectory(prefix="perfzone-rust-")
WORK = Path(SCRATCH.name)
COPY, PREFIX = WORK / "perfzone", WORK / "installed here"


def setUpModule():
    for part in ["cmake", "include", "lib", *CRATES]:
        shutil.copytree(SOURCE / part, COPY / part,
                        ignore=shutil.ignore_patterns("target", "Cargo.lock"))
    (COPY / "docs").mkdir()
    for part in ["CMakeLists.txt", "docs/rust.md"]:
        shutil.copy(SOURCE / part, COPY / part)
    subprocess.run(["cmake", "--install", BUILD, "--prefix", PREFIX], check=True,
                   stdout=subprocess.DEVNULL)


def tearDownModule():
    SCRATCH.cleanup()


def cargo(crate, *words, installed=True, **variables):
    """With an empty home, so no registry is known. Gives the folder of what it built."""
    target = WORK / ("target" if installed else "target-alone")
    variables |= {"CARGO_HOME": WORK / "home", "CARGO_TARGET_DIR": target,
                  "PKG_CONFIG_LIBDIR": PREFIX / "lib/pkgconfig" if installed else WORK / "none",
                  "PKG_CONFIG_PATH": "", "CARGO_NET_OFFLINE": "true"}
    done = subprocess.run(["cargo", *words], cwd=COPY / crate, text=True, check=False,
                          env=harness.environment(variables), stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT)
    assert done.returncode == 0, f"{done.args}\n{done.stdout}"
    return target / "release"


@functools.cache
def programs():
    return cargo("tests/rust/programs", "build", "--release", *DEBIAN_CRATES)


class Case(harness.Case):
    def record(self, *command, **options):
        self.perfzone("record", "-o", "t.pz", "--", *command, **options)

    def rows(self, query, trace="t.pz"):
        text = self.perfzone("sql", trace, "--csv", query).stdout
        return [tuple(row) for row in csv.reader(io.StringIO(text))][1:]

    def column(self, query, trace="t.pz"):
        return [row[0] for row in self.rows(query, trace)]


class Lint(Case):
    def test_rustfmt(self):
        for crate in CRATES:
            cargo(crate, "fmt", "--check")

    def test_clippy(self):
        deny = ["--", "--deny", "warnings"]
        for features in "", "disable", "tracing", "tracing,disable":
            cargo("bindings/rust", "clippy", "--features", features, *DEBIAN_CRATES, *deny)
        for crate in CRATES[1:]:
            cargo(crate, "clippy", *DEBIAN_CRATES, *deny)

    def test_the_samples_in_the_docs(self):
        """One of them shows that a guard cannot be sent."""
        cargo("bindings/rust", "test", "--doc", "--features", "tracing", *DEBIAN_CRATES)
        cargo("tests/rust/programs", "test", "--doc", "--release", *DEBIAN_CRATES)


class Building(Case):
    def test_the_example_builds_the_library_and_needs_no_registry(self):
        built = cargo("examples/rust", "build", "--release", installed=False)
        self.assertTrue(list(built.glob("build/perfzone-*/out/build/lib/libperfzone-static.a")))
        self.record(built / "shop")
        self.assertEqual(self.zones("t.pz")["request"]["count"], 800)
        finding = self.perfzone_json("why", "t.pz", "--zone", "request")["findings"][0]["summary"]
        for part in "lock shop::PRICES", "shop::handle (main.rs:", "pricer", "shop::reprice":
            self.assertIn(part, finding)

    def test_an_installed_library_is_used(self):
        self.assertFalse(list(programs().glob("build/perfzone-*/out/build")))

    def test_disable_leaves_nothing(self):
        built = cargo("examples/rust", "build", "--release", "--features", "perfzone/disable",
                      installed=False, CARGO_PROFILE_RELEASE_DEBUG="false")
        self.assertNotRegex(self.run_command("nm", built / "shop").stdout, "pz_|perfzone")
        self.run_command(built / "shop", env={"PERFZONE_OUTPUT": "none.pzs"})
        self.assertEqual(os.listdir(self.dir), [])

    def test_c_in_a_shared_library_nests_in_rusts_zones(self):
        (self.dir / "part.c").write_text(
            '#include <perfzone/perfzone.h>\nvoid part(void) { PZ_ZONE("in C"); }\n')
        self.run_command("cc", "-shared", "-fPIC", "part.c", "-o", "libpart.so", "-lperfzone",
                         f"-I{PREFIX}/include", f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib")
        shutil.copytree(COPY / "examples/rust", COPY / "examples/mixed")
        (COPY / "examples/mixed/src/main.rs").write_text(
            '#[link(name = "part")] extern "C" { fn part(); }\n'
            'fn main() { let _zone = perfzone::zone!("in Rust"); unsafe { part() } }\n')
        built = cargo("examples/mixed", "rustc", "--release", "--", "-L", self.dir)
        self.record(built / "shop", env={"LD_LIBRARY_PATH": self.dir})
        self.assertEqual(self.rows("SELECT name, depth FROM zones ORDER BY start_ns"),
                         [("in Rust", "0"), ("in C", "1")])


class Markup(Case):
    def test_everything_arrives(self):
        self.record(programs() / "markup")
        self.assertEqual({name: row["count"] for name, row in self.zones("t.pz").items()},
                         {"request": 3, "inner": 3, "text": 2150, "generic": 150, "deep": 100,
                          "markup::named_after_itself": 1, "panics": 1, "send": 1, "receive": 1,
                          "many": 200_000})
        self.assertEqual(self.column("SELECT count(*) FROM zones WHERE NOT complete"), ["0"])
        self.assertEqual(
            self.column("SELECT text FROM zones WHERE name IN ('request', 'inner') "
                        "ORDER BY start_ns")[2:4],
            [f'id=-1 url=/é"x big={2**64 - 1} ratio=0.5 type=Some(3) status=200',
             "hit=true peer=127.0.0.1 took=2000"])
        letters = "abcdefghijklmnopqrstuvwxyz" * 100
        self.assertEqual(
            self.column("SELECT text FROM zones WHERE name = 'text' AND text NOT LIKE '%=2600 %' "
                        "ORDER BY start_ns"),
            [f"text={letters[:size]} bytes={size} rest=end round={turn}"
             for turn in range(50) for size in [*range(40), 1000, 1024]])
        self.assertEqual(
            self.rows("SELECT typeof(value), count(*) FROM args WHERE name = 'value' GROUP BY 1"),
            [("integer", "50"), ("real", "50"), ("text", "50")])
        self.assertEqual(self.column("SELECT text FROM messages"), ['/é"x is 100%s done'])
        self.assertEqual(self.column("SELECT count(*) FROM flows"), ["1"])
        self.assertEqual(self.column("SELECT value = 5 FROM plots WHERE name = 'length'"), ["1"])
        self.assertEqual(self.rows("SELECT name, budget_ns FROM frames ORDER BY name"),
                         [("frame", ""), ("tick", "1000000000")])
        self.assertIn("100%s of a name too long for the kernel",
                      self.column("SELECT name FROM threads"))

    def test_a_program_records_by_itself_or_not_at_all(self):
        self.run_command(programs() / "markup")
        self.assertEqual(os.listdir(self.dir), [])
        self.run_command(programs() / "markup", "own.pzs")
        self.assertEqual(self.zones("own.pzs")["many"]["count"], 200_000)
        self.assertIn("no/such.pzs",
                      self.run_command(programs() / "markup", "no/such.pzs", status=1).stderr)


class Tasks(Case):
    def check(self, way):
        self.record(programs() / "tasks", way)
        self.assertEqual(
            set(self.rows("SELECT z.name, p.name, count(*) FROM zones z LEFT JOIN zones p "
                          "ON p.id = z.parent_id WHERE z.name != 'part' GROUP BY 1, 2")),
            {("request", "", "200"), ("query", "request", "200"), ("render", "request", "200"),
             ("left", "request", "200"), ("right", "", "200"), ("step", "left", "600"),
             ("step", "right", "600"), ("stuck", "", "1"), ("held", "stuck", "1"),
             ("shared", "", "1")})
        self.assertEqual(self.zones("t.pz")["part"]["count"], 800)
        self.assertEqual(self.column("SELECT count(*) FROM zones WHERE NOT complete"), ["0"])
        self.assertEqual(
            self.rows("SELECT count(*), min(z.duration_ns) >= 20e6, avg(z.suspended_ns) >= 15e6 "
                      "FROM zones z JOIN zones p ON p.id = z.parent_id "
                      "WHERE z.name = 'query' AND p.text = z.text || ' status=200'"),
            [("200", "1", "1")])
        self.assertEqual(self.column("SELECT text FROM zones WHERE name = 'stuck'"),
                         ["cancelled=true"])

    def test_zones_follow_futures(self):
        self.check("zones")

    def test_spans_become_zones(self):
        self.check("spans")
        self.assertEqual(set(self.column("SELECT text FROM messages")),
                         {f"slow page id={number}" for number in range(200)})


class Waits(Case):
    def test_why_names_the_waker(self):
        for way, wait in {"mutex": "lock waits::COUNT in Mutex::lock",
                          "rwlock": "lock waits::TABLE in RwLock::read",
                          "condvar": "condition waits::COUNTED in Condvar::wait",
                          "channel": "a channel in Thread::park"}.items():
            with self.subTest(way):
                self.record(programs() / "waits", way)
                answer = self.perfzone_json("why", "t.pz", "--zone", "request")
                findings = "\n".join(finding["summary"] for finding in answer["findings"])
                self.assertIn(f"waiting on {wait}, called by waits::request (waits), for thread "
                              "worker, which was running waits::Index::grind", findings)
                if way == "mutex":
                    self.assertFalse([call for call in answer["culprits"]
                                      if call["duration_ns"] > 100e6])


if __name__ == "__main__":
    harness.main()
