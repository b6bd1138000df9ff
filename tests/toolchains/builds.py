# SPDX-License-Identifier: MIT
"""perfzone, and a program that uses it, built with other compilers, libraries and CPUs.

.ci/tiers/toolchains runs this. Every build treats warnings as errors.
"""

import itertools
import json
import os
import shutil
from pathlib import Path

import harness

harness.PATIENCE_SECONDS = 1200
BUILDS = harness.SOURCE / "build" / "toolchains"
NEWEST = Path(os.environ["PZ_NEWEST_COMPILERS"]) / "bin"
WORKERS = harness.SOURCE / "tests" / "toolchains" / "workers.c"
INCLUDE = f"-I{harness.SOURCE}/include"
STRICT = ["-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]

# These come with a C library of their own; the flags make them use the system's.
GCC = [NEWEST / "x86_64-conda-linux-gnu-gcc", "--sysroot=/", "-B/usr/lib/x86_64-linux-gnu"]
GXX = [NEWEST / "x86_64-conda-linux-gnu-g++", *GCC[1:]]
CLANG = [NEWEST / "clang", "--no-default-config", "--sysroot=/"]
CLANGXX = [NEWEST / "clang++", *CLANG[1:]]
# Debian's musl has no kernel headers of its own.
MUSL = ["musl-gcc", "-idirafter/usr/include", "-idirafter/usr/include/x86_64-linux-gnu"]
LANGUAGES = ([*GCC, "-std=c11"], [*GCC, "-std=c23"], [*CLANG, "-std=c11"], [*CLANG, "-std=c23"],
             *([*compiler, "-xc++", standard, "-Wold-style-cast"]
               for compiler in (GXX, CLANGXX) for standard in ("-std=c++17", "-std=c++23")))
STATIC_LZ4 = "/usr/lib/x86_64-linux-gnu/liblz4.a"


def listed(words):
    return ";".join(map(str, words))


def shared(build):
    return [f"-L{build}/lib", f"-Wl,-rpath,{build}/lib", "-lperfzone"]


def static(build, lz4=STATIC_LZ4):
    return [f"{build}/lib/libperfzone.a", lz4]


class Builds(harness.Case):
    def build(self, name, *options):
        folder = BUILDS / name
        self.run_command("cmake", "-S", harness.SOURCE, "-B", folder, "-G", "Ninja",
                         "-DCMAKE_BUILD_TYPE=Release", "-DBUILD_TESTING=OFF",
                         "-DPERFZONE_WERROR=ON", *options)
        self.run_command("ninja", "-C", folder, "-k0", "--quiet")
        return folder

    def compile(self, compiler, *flags):
        self.run_command(*compiler, "-O2", "-g", "-pthread", INCLUDE, WORKERS, "-xnone", *flags,
                         "-o", "workers")

    def rows(self, command, trace, query):
        return json.loads(self.run_command(*command, "sql", trace, query, "--json").stdout)["rows"]

    def assert_holds_the_workers(self, trace, command=(harness.PERFZONE,)):
        self.assertEqual(
            self.rows(command, trace, "select name, count(distinct thread_id), sum(complete), "
                      "count(distinct text) from zones where name in ('request', 'parse') "
                      "group by 1 order by 1 desc")[0], ["request", 4, 4000, 1000])
        self.assertEqual(
            self.rows(command, trace, "select count(*) from zones child join zones parent on "
                      "parent.id = child.parent_id where child.name = 'parse' and "
                      "parent.text like 'number=% kind=get'"), [[4000]])

    def assert_records(self, command=(harness.PERFZONE,), *options):
        """Both ways: through a buffer shared with the command, and by the program's own sender."""
        self.run_command(*command, "record", *options, "-o", "t.pz", "--", "./workers")
        self.assert_holds_the_workers("t.pz", command)
        stream = self.dir / "t.pzs"
        stream.unlink(missing_ok=True)
        self.assertEqual(self.run_command("./workers", env={"PERFZONE_OUTPUT": stream}).stderr, "")
        self.assert_holds_the_workers(stream, command)

    def assert_opens_stored_files(self, command):
        release = shutil.copytree(harness.SOURCE / "tests" / "compat" / "v1", self.dir / "v1")
        for stored in ("trace.pz", "stream.pzs", "stepped.pz"):
            columns, *rows = json.loads((release / f"{stored}.json").read_text())["zones"]
            query = f"select {', '.join(columns)} from zones"
            self.assertCountEqual(self.rows(command, release / stored, query), rows)
        return release

    def test_everything_with_the_newest_gcc(self):
        build = self.build("gcc", f"-DCMAKE_C_COMPILER={listed(GCC)}")
        self.compile(GCC, *shared(build))
        self.assert_records([build / "bin" / "perfzone"], "--locks", "--memory")
        self.assert_opens_stored_files([build / "bin" / "perfzone"])

    def test_everything_with_the_newest_clang_and_no_react_on_the_system(self):
        # Clang's warnings do not depend on optimisation.
        build = self.build("clang", f"-DCMAKE_C_COMPILER={listed(CLANG)}",
                           "-DCMAKE_C_FLAGS_RELEASE=-O0", "-DCMAKE_IGNORE_PATH=/usr/share/nodejs")
        self.compile(CLANG, *shared(build))
        self.assert_records([build / "bin" / "perfzone"], "--locks", "--memory")
        self.assertTrue((build / "viewer" / "node_modules" / "react-dom").is_dir())
        self.assertIn("react.element", (build / "viewer" / "viewer.js").read_text())

    def test_the_headers_compile_strictly_as_c_and_cpp(self):
        source = harness.SOURCE / "tests" / "runtime" / "every_macro.c"
        for compiler, state in itertools.product(LANGUAGES, ("-U", "-D")):
            with self.subTest(compiler=compiler, state=state):
                self.run_command(*compiler, *STRICT, "-D_GNU_SOURCE", f"{state}PERFZONE_DISABLE",
                                 INCLUDE, "-c", source)

    def test_static_and_sanitized_programs(self):
        links = [["-static", *static(harness.BUILD)]]
        for sanitizers in ("address,undefined", "thread"):
            links.append([f"-fsanitize={sanitizers}", "-fno-sanitize-recover=all",
                          *shared(harness.BUILD)])
        for compiler, link in itertools.product((GCC, [*CLANGXX, "-xc++"]), links):
            with self.subTest(compiler=compiler, link=link):
                self.compile(compiler, *link)
                self.assert_records()

    def test_link_time_optimisation_across_the_library(self):
        build = self.build("lto", f"-DCMAKE_C_COMPILER={listed(GCC)}", "-DPERFZONE_TOOLS=OFF",
                           "-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON")
        for link in (shared(build), static(build)):
            with self.subTest(link=link):
                self.compile(GCC, "-flto", "-finstrument-functions", "-Wl,--as-needed", *link)
                self.assert_records()
                self.assertEqual(self.zones("t.pz")["handle"]["count"], 4000)

    def test_musl(self):
        build = self.build("musl", f"-DCMAKE_C_COMPILER={listed(MUSL)}", "-DPERFZONE_TOOLS=OFF",
                           f"-DLZ4_LIBRARY={STATIC_LZ4}")
        for link in (shared(build), ["-static", *static(build)]):
            with self.subTest(link=link):
                self.compile(MUSL, "-finstrument-functions", *link)
                self.assert_records()
                self.assertEqual(self.zones("t.pz")["handle"]["count"], 4000)
        self.run_command(*MUSL, "-D_GNU_SOURCE", "-Wall", "-Werror", "-fsyntax-only", INCLUDE,
                         f"-I{harness.SOURCE}/lib", *harness.SOURCE.glob("lib/preload/**/*.c"))

    def test_the_command_for_arm64(self):
        scripts = harness.SOURCE / "scripts"
        packages = self.run_command(scripts / "install-deps", "--libraries", "arm64").stdout.split()
        root = self.run_command(scripts / "run-in-arm-guest", "--package", *packages).stdout.strip()
        emulator = ["qemu-aarch64", "-L", root]
        build = self.build("arm64", "--toolchain", "cmake/toolchains/linux-arm64.cmake",
                           f"-DCMAKE_SYSROOT={root}", "-DPERFZONE_TOOLS=ON",
                           f"-DCMAKE_CROSSCOMPILING_EMULATOR={listed(emulator)}",
                           "-DCMAKE_C_FLAGS_RELEASE=-O0")
        command = [*emulator, build / "bin" / "perfzone"]
        self.compile(["aarch64-linux-gnu-gcc", f"--sysroot={root}"], *shared(build))
        self.run_command(*emulator, "./workers", env={"PERFZONE_OUTPUT": self.dir / "arm.pzs"})
        self.assert_holds_the_workers("arm.pzs", command)

        # With no libipt it reads what was imported elsewhere, and says why it cannot decode.
        stepped = self.assert_opens_stored_files(command) / "stepped.pz"
        paths = ["pt", "paths", stepped, "--function", next(iter(self.zones(stepped)))]
        self.assertEqual(self.run_command(*command, *paths).stdout, self.perfzone(*paths).stdout)
        self.perfzone("pt", "record", "--step", "--no-cache", "--function", "shuffle", "--",
                      harness.program("free_list"))
        for words in (["import", "perf.data"], ["pt", "insns", "perf.data", "--addresses"],
                      ["pt", "packets", "perf.data"], ["pt", "record", "--step", "--", "true"]):
            done = self.run_command(*command, *words, status=None)
            self.assertGreater(done.returncode, 0)
            self.assertIn("built without libipt", done.stderr)


if __name__ == "__main__":
    harness.main()
