# SPDX-License-Identifier: MIT
"""perfzone away from its checkout: from packages, from a clone, and inside other projects."""

import os
import re
import shutil
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import harness

CONSUMER = harness.SOURCE / "tests" / "package" / "consumer"
harness.PATIENCE_SECONDS = 1200


class Installed(harness.Case):
    @classmethod
    def setUpClass(cls):
        cls.shared = Path(tempfile.mkdtemp(prefix="perfzone-packages-"))
        cls.addClassCleanup(shutil.rmtree, cls.shared)
        subprocess.run(["cpack", "--config", harness.BUILD / "CPackConfig.cmake", "-B", cls.shared],
                       check=True, stdout=subprocess.DEVNULL)
        cls.url = f"file://{cls.shared}/perfzone.git"
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", cls.shared / "perfzone.git"],
                       check=True)
        subprocess.run(["git", "-C", cls.shared / "perfzone.git", "fetch", "-q", "--update-shallow",
                        "--depth=1", harness.SOURCE, "HEAD:main"], check=True)

    def unpack_tarball(self):
        prefix = self.dir / "any where"
        prefix.mkdir()
        self.run_command("tar", "-xf", next(self.shared.glob("*.tar.gz")), "-C", prefix,
                         "--strip-components=1")
        return prefix

    def build_consumer(self, *options, env=None):
        self.run_command("cmake", "-S", CONSUMER, "-B", "consumer", "-G", "Ninja", *options,
                         env=env)
        self.run_command("cmake", "--build", "consumer")
        return [self.dir / "consumer" / name for name in ("with_shared", "with_static")]

    def assert_records(self, perfzone, program, env=None):
        self.run_command(perfzone, "record", "--memory", "-o", "t.pz", "--", program, env=env)
        self.assertEqual(self.zones("t.pz")["step"]["count"], 3)
        self.assertRegex(self.run_command(perfzone, "report", "t.pz").stdout,
                         r"\nstep +heap +3 +37.0 kB")

    def assert_does_its_main_job(self, prefix):
        perfzone = prefix / "bin" / "perfzone"
        for program in self.build_consumer(f"-DCMAKE_PREFIX_PATH={prefix}"):
            self.assert_records(perfzone, program)
        viewer = self.start_command(perfzone, "view", "t.pz", "--no-browser", "--http",
                                    "127.0.0.1:0", stdout=subprocess.PIPE)
        url = re.search(r"http://127\.0\.0\.1:\d+/", viewer.stdout.readline())[0]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(url + "viewer.js") as script:
            self.assertGreater(len(script.read()), 100000)

    def assert_unit_starts(self, prefix, command):
        unit = (prefix / "lib/systemd/system/perfzone.service").read_text()
        self.assertEqual(re.findall(r"^ExecStart=(.*) serve ", unit, re.M), [command])

    def test_the_unit_names_the_command_under_any_prefix(self):
        self.assert_unit_starts(self.unpack_tarball(), "/usr/local/bin/perfzone")
        self.run_command("cmake", "--install", harness.BUILD, "--prefix", "/opt/100% mine",
                         env={"DESTDIR": self.dir})
        self.assert_unit_starts(self.dir / "opt/100% mine", '"/opt/100%% mine/bin/perfzone"')

    def test_cmake_links_the_hooks_under_link_time_optimisation(self):
        for program in self.build_consumer(f"-DCMAKE_PREFIX_PATH={self.unpack_tarball()}",
                                           "-DCMAKE_C_FLAGS=-flto -finstrument-functions "
                                           "-DPERFZONE_DISABLE",
                                           "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--as-needed"):
            self.perfzone("record", "-o", "t.pz", "--", program)
            self.assertEqual(self.zones("t.pz")["main"]["count"], 1)

    def test_the_tarball_works_wherever_it_is_put(self):
        self.assert_does_its_main_job(self.unpack_tarball())

    def test_the_deb_works_and_names_its_dependencies(self):
        deb = next(self.shared.glob("*.deb"))
        self.run_command("dpkg-deb", "-x", deb, "root")
        usr = self.dir / "root" / "usr"
        self.assert_does_its_main_job(usr)
        self.assertRegex(self.run_command("dpkg-deb", "-f", deb, "Depends").stdout,
                         r"libipt2.*libzstd1")
        self.run_command("apt-get", "install", "--simulate", deb)
        for name in ("share/bash-completion/completions/perfzone", "share/doc/perfzone/README.md"):
            self.assertTrue((usr / name).is_file(), name)
        self.assert_unit_starts(usr, "/usr/bin/perfzone")
        page = self.run_command("man", "--warnings", "-l", next(usr.glob("share/man/man1/*")),
                                env={"LC_ALL": "C.UTF-8"})
        self.assertEqual(page.stderr, "")
        self.assertIn("perfzone report", page.stdout)

    def test_a_clone_builds_and_installs(self):
        self.run_command("git", "clone", "-q", self.url, "clone")
        self.run_command("cmake", "-S", "clone", "-B", "build", "-DCMAKE_BUILD_TYPE=Release",
                         "-DBUILD_TESTING=OFF", "-DCMAKE_C_FLAGS_RELEASE=-O0")
        self.run_command("cmake", "--build", "build", "--parallel", os.cpu_count())
        self.run_command("cmake", "--install", "build", "--prefix", "first")
        self.assert_unit_starts(self.dir / "first", f"{self.dir}/first/bin/perfzone")
        for name in ("clone", "build"):
            shutil.rmtree(self.dir / name)
        self.assert_does_its_main_job((self.dir / "first").rename(self.dir / "moved"))

    def test_pkg_config(self):
        prefix = self.unpack_tarball().rename(self.dir / "prefix")
        env = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "LD_LIBRARY_PATH": prefix / "lib"}
        for static in ([], ["--static"]):
            flags = self.run_command("pkg-config", "--cflags", "--libs", *static, "perfzone",
                                     env=env).stdout.split()
            if static:
                flags[flags.index("-lperfzone")] = "-l:libperfzone.a"
            self.run_command("cc", "-std=c11", "-Wall", "-Wextra", "-Werror", CONSUMER / "app.c",
                             *flags, "-o", "app")
            self.assert_records(prefix / "bin" / "perfzone", "./app", env=env)

    def test_the_drop_in_for_tracy(self):
        prefix = self.unpack_tarball().rename(self.dir / "prefix")
        env = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "LD_LIBRARY_PATH": prefix / "lib"}
        source = CONSUMER / "tracy_app.c"
        flags = self.run_command("pkg-config", "--cflags", "--libs", "perfzone-tracy", env=env)
        self.run_command("cc", source, *flags.stdout.split(), "-o", "app")
        (self.dir / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.21)\nproject(game C)\n"
            f"find_package(Tracy CONFIG REQUIRED)\nadd_executable(app {source})\n"
            "target_link_libraries(app Tracy::TracyClient)\n")
        self.run_command("cmake", "-B", "game", f"-DTracy_DIR={prefix}/lib/cmake/perfzone/tracy")
        self.run_command("cmake", "--build", "game")
        for program in "./app", "game/app":
            self.perfzone("record", "-o", "out.pz", "--", program, env=env)
            self.assertEqual(list(self.zones("out.pz")), ["marked for Tracy"])

    def test_fetch_content_needs_only_a_c_compiler_and_lz4(self):
        for program in self.build_consumer(f"-DPERFZONE_URL={self.url}",
                                           "-DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON",
                                           env={"CXX": "/bin/false"}):
            self.assert_records(harness.PERFZONE, program)
        cache = (self.dir / "consumer" / "CMakeCache.txt").read_text()
        self.assertEqual(re.findall(r"^(\w+)_LIBRARY:FILEPATH", cache, re.M), ["LZ4"])

    def test_the_shared_library_exports_only_its_own_names(self):
        library = self.unpack_tarball() / "lib" / "libperfzone.so.1"
        dynamic = self.run_command("readelf", "-d", library).stdout
        self.assertIn("soname: [libperfzone.so.1]", dynamic)
        for needed in re.findall(r"NEEDED.*\[(.*)\]", dynamic):
            self.assertRegex(needed, r"^(libc|liblz4|ld-linux.*)\.so")
        names = self.run_command("nm", "-D", "--defined-only", "-j", library).stdout.split()
        self.assertIn("pz_start", names)
        for name in names:
            self.assertRegex(name, r"^(pz_\w+|__cyg_profile_func_(enter|exit))$")


if __name__ == "__main__":
    harness.main()
