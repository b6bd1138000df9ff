# SPDX-License-Identifier: MIT
"""Recording goes on until the last library's destructors have run."""

import unittest

import harness
from recorded import Case

MAIN = """#include <perfzone/perfzone.h>
void fill(void);
int main(void) { PZ_ZONE("main"); fill(); }
"""
LIB = harness.BUILD / "lib"


@unittest.skipIf(harness.SANITIZE, "a sanitizer has its own malloc")
class Exit(Case):
    def test_what_a_library_frees_at_exit_has_not_leaked(self):
        (self.dir / "main.c").write_text(MAIN)
        for linking in (["-DPERFZONE_DISABLE"], [LIB / "libperfzone.a", "-llz4"],
                        ["-lperfzone"]):
            with self.subTest(linking[0]):
                self.run_command("cc", "main.c", f"-I{harness.SOURCE}/include", f"-L{LIB}",
                                 *linking, "-lruntime_late_free", f"-Wl,-rpath,{LIB}", "-pthread",
                                 "-o", "app")
                self.record(["./app"], "--memory")
                self.assertEqual(
                    self.sql("select size_bytes, freed from allocations "
                             "where size_bytes between 777001 and 777003 order by 1"),
                    [(777001, 1), (777002, 1), (777003, 0)])


harness.main()
