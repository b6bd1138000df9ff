# SPDX-License-Identifier: MIT
"""What every test of whole programs uses: the build's paths, a scratch folder and processes."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

SOURCE = Path(os.environ.get("PZ_SOURCE_DIR", Path(__file__).resolve().parents[2]))
BUILD = Path(os.environ.get("PZ_BUILD_DIR", SOURCE / "build" / "release"))
SANITIZE = os.environ.get("PZ_SANITIZE", "")
needs_intel_pt = unittest.skipIf(os.environ.get("PZ_INTEL_PT") == "0", "built without libipt")
PERFZONE = BUILD / "bin" / "perfzone"
PATIENCE_SECONDS = 120


def program(name):
    """A program that perfzone_program() built."""
    return BUILD / "bin" / name


def environment(extra=None):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PERFZONE_")}
    return {**inherited, **{k: str(v) for k, v in (extra or {}).items()}}


class Case(unittest.TestCase):
    """Each test runs in a folder of its own, self.dir."""

    def setUp(self):
        self.dir = Path(tempfile.mkdtemp(prefix="perfzone-test-"))
        self.addCleanup(shutil.rmtree, self.dir, ignore_errors=True)

    def lack(self, reason):
        """Skips the test for want of something that CI must have. There it is a failure."""
        if os.environ.get("PZ_REQUIRE_TOOLS"):
            self.fail(reason)
        self.skipTest(reason)

    def need_tool(self, name):
        if not shutil.which(name):
            self.lack(f"{name} is not installed")

    def shared_data(self, relative):
        """Other people's files, which are kept beside the checkout and never in it."""
        path = Path(os.environ.get("PZ_DATA_DIR", SOURCE.parent / "shared" / "data")) / relative
        if not path.exists():
            self.lack(f"{path} is absent; PZ_DATA_DIR names the folder of test data")
        return path

    def run_command(self, *command, status=0, env=None, **options):
        """Runs to the end, and checks the exit status unless `status` is None."""
        options.setdefault("cwd", self.dir)
        done = subprocess.run([str(word) for word in command], env=environment(env),
                              capture_output=True, encoding="utf-8", errors="replace",
                              timeout=PATIENCE_SECONDS, check=False, **options)
        if status is not None:
            self.assertEqual(done.returncode, status, f"{done.args}\n{done.stdout}{done.stderr}")
        return done

    def start_command(self, *command, env=None, **options):
        """Starts a process that is killed when the test ends, if it still runs."""
        options.setdefault("cwd", self.dir)
        process = subprocess.Popen([str(word) for word in command], env=environment(env),
                                   encoding="utf-8", errors="replace", **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def perfzone(self, *words, **options):
        return self.run_command(PERFZONE, *words, **options)

    def perfzone_json(self, *words, **options):
        return json.loads(self.perfzone(*words, "--json", **options).stdout)

    def zones(self, trace, *words):
        """The report's rows, by name."""
        rows = self.perfzone_json("report", trace, *words)["zones"]
        return {row["name"]: row for row in rows}

    def wait_until(self, condition, what):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (result := condition()):
            self.assertLess(time.monotonic(), deadline, f"timed out waiting until {what}")
            time.sleep(0.02)
        return result


def main():
    """Runs the file's tests. Status 77 tells CTest that all of them were skipped."""
    result = unittest.main(exit=False, verbosity=2).result
    if not result.wasSuccessful() or result.testsRun == 0:
        sys.exit(1)
    sys.exit(77 if len(result.skipped) >= result.testsRun else 0)
