# SPDX-License-Identifier: MIT
"""A fully static program runs, and is recorded with its call stacks."""

import unittest

import harness
from recorded import Case


@unittest.skipIf(harness.SANITIZE, "a sanitizer's runtime cannot be linked statically")
class Static(Case):
    def test_zones_and_stacks_from_first_constructor_to_last_destructor(self):
        for linking in "-static", "-static-pie":
            self.run_command("cc", "-g", linking, harness.SOURCE / "tests/runtime/fully_static.c",
                             f"-I{harness.SOURCE}/include", harness.BUILD / "lib/libperfzone.a",
                             "-llz4", "-pthread", "-o", f"app{linking}")
        for program in "./app-static", "./app-static-pie", harness.program("runtime_not_static"):
            for recorder in self.record, self.stream:
                with self.subTest(program=program, recorder=recorder.__name__):
                    recorder([program], env={"PERFZONE_STACKS": "zones"})
                    self.assertEqual(self.counts(), {"early": 1, "work": 1, "late": 1})
                    self.assertIn(("work", "main"), self.sql(
                        "select a.function, b.function from stacks a join stacks b on a.id = b.id "
                        "where a.level = 0 and b.level = 1"))


harness.main()
