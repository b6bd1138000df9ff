# SPDX-License-Identifier: MIT
"""What scripts/install-deps asks apt for on other systems, whose commands are faked."""

import os

import harness

FAKES = {
    "id": "echo 0",
    "uname": 'echo "$MACHINE"',
    "dpkg-query": 'for name in $INSTALLED; do echo "installed $name"; done',
    "apt-cache": 'case " $ABSENT " in *" $2 "*) echo "  Candidate: (none)" ;; '
                 '*) echo "  Candidate: 1.0" ;; esac',
    "apt-get": '[ "$1" != install ] || echo "$@"',
}


class InstallDeps(harness.Case):
    def asked_for(self, *options, machine="x86_64", absent="", installed=()):
        for name, script in FAKES.items():
            (self.dir / name).write_text(f"#!/bin/sh\n{script}\n")
            (self.dir / name).chmod(0o755)
        words = self.run_command(
            harness.SOURCE / "scripts" / "install-deps", *options,
            env={"PATH": f"{self.dir}:{os.environ['PATH']}", "MACHINE": machine, "ABSENT": absent,
                 "INSTALLED": " ".join(installed)}).stdout.split()
        return {word for word in words[1:] if not word.startswith("-")}

    def test_the_build_needs_nothing_of_the_tests(self):
        build = self.asked_for()
        self.assertLess({"cmake", "liblz4-dev", "libipt-dev"}, build)
        self.assertLess({"clang", "g++", "libcmocka-dev", "linux-perf", "sbcl", "valgrind"},
                        self.asked_for("--test") - build)

    def test_arm64_has_no_libipt(self):
        self.assertEqual(self.asked_for() - self.asked_for(machine="aarch64"), {"libipt-dev"})

    def test_ubuntu_has_other_names(self):
        debian = self.asked_for("--bench")
        ubuntu = self.asked_for("--bench", absent="linux-perf chromium")
        self.assertEqual((debian - ubuntu, ubuntu - debian),
                         ({"linux-perf", "chromium"}, {"linux-tools-generic", "chromium-browser"}))
        self.assertEqual(self.asked_for("--bench", installed=ubuntu), set())


if __name__ == "__main__":
    harness.main()
