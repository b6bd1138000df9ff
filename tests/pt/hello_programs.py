# SPDX-License-Identifier: MIT
"""Decodes two hardware recordings with their own programs, which are not in the test data.

usage: PYTHONPATH=tests/support python3 tests/pt/hello_programs.py FOLDER

FOLDER holds c/hello and cxx/hello. They are in DynamoRIO's repository, under
clients/drcachesim/drpt2trace/test_simple.tracedir: hello at f80d7df00b08, and tmp/hello at
af553eb75c22. The figures are those that perf and libipt give.
"""

import sys
from pathlib import Path

import harness
import pt_case

FOLDER = Path(sys.argv.pop() if len(sys.argv) == 2 else sys.exit(__doc__)).resolve()


class HelloPrograms(pt_case.Case):
    def test_instructions_calls_and_cycles(self):
        for name, instructions, calls, cycles in (("c", 59225, 232, 91867),
                                                  ("cxx", 91452, 1506, 150093)):
            file, symfs = self.shared_data(f"intel-pt/hello-{name}.perf.data"), FOLDER / name
            self.assertEqual(len(self.addresses(file, "--symfs", symfs)), instructions)
            listing = self.perfzone("pt", "insns", file, "--symfs", symfs).stdout
            self.assertEqual(listing.count("[call]"), calls)
            root = self.calls(file, "--symfs", symfs)[0]
            self.assertEqual((root["instructions"], root["cycles"]), (instructions, cycles))
        self.assertEqual(self.zones("calls.pz")["__btowc"]["count"], 256)


harness.main()
