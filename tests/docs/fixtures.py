# SPDX-License-Identifier: MIT
"""Makes the programs and files that the manual's commands name."""

import os
import shutil
import subprocess
from pathlib import Path

import harness

HERE = Path(__file__).resolve().parent
# xperf runs on Windows alone, so this is written in its layout.
XPERF_CSV = """BeginHeader
Pmc, TimeStamp, ThreadID, L1D_CACHE, L1D_CACHE_REFILL
CSwitch, TimeStamp, New Process Name ( PID), New TID, Old Process Name ( PID), Old TID, \
OldState, Wait Reason, CPU
EndHeader
Pmc, 10, 8, 1000, 10
CSwitch, 10, game.exe (  77), 8, Idle (   0), 0, Ready, Executive, 0
Pmc, 25, 0, 1400, 30
CSwitch, 25, Idle (   0), 0, game.exe (  77), 8, Waiting, WrQueue, 0
"""


def as_installed(home):
    """The environment in which the build stands in for an installed perfzone."""
    library = harness.BUILD / "lib"
    return {"HOME": home, "CURL_HOME": home, "PERF_BUILDID_DIR": home / ".debug",
            "PATH": f"{harness.PERFZONE.parent}:{os.environ['PATH']}",
            "CPATH": harness.SOURCE / "include", "LIBRARY_PATH": library,
            "LD_LIBRARY_PATH": library, "CL_SOURCE_REGISTRY": f"{harness.SOURCE}/bindings/lisp/:",
            "XDG_CACHE_HOME": harness.BUILD / "lisp-cache"}


def make(home):
    """Gives the folder of which each page gets a copy."""
    (home / "perfzone").symlink_to(harness.SOURCE)
    (home / ".curlrc").write_text('fail\nnoproxy = "*"\n')
    folder = home / "fixtures"
    folder.mkdir()

    def run(command):
        subprocess.run(command.split(), cwd=folder, env=harness.environment(as_installed(home)),
                       stdout=subprocess.DEVNULL, timeout=harness.PATIENCE_SECONDS, check=True)

    shutil.copy(HERE / "app.c", folder)
    for name in ("app", "game", "server"):
        shutil.copy(harness.program("docs_app"), folder / name)
    for name in ("free_list", "free_list_hardened"):
        shutil.copy(harness.program(name), folder)
    (folder / "input.txt").write_text("one two three\n")
    (folder / "l1.csv").write_text(XPERF_CSV)

    run("perfzone record -q --locks -o app.pz -- ./app --slowly")
    # Every side of a comparison is the same run, so that no gate can fail by chance.
    for name in ("game", "server", "before", "after", "before-1", "before-2", "after-1", "after-2"):
        shutil.copytree(folder / "app.pz", folder / f"{name}.pz")
    run("perfzone export app.pz --format chrome -o build.json")
    run("perfzone pt record --step --function shuffle -o shuffle.data -- ./free_list")
    run("perfzone import shuffle.data -o plain.pz")
    return folder
