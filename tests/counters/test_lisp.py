# SPDX-License-Identifier: MIT
"""The Lisp system under SBCL: its own tests, and its zones in a real trace."""

import harness


class Lisp(harness.Case):
    def sbcl(self, system, *forms):
        """The command that loads a system and evaluates some forms."""
        self.need_tool("sbcl")
        if harness.SANITIZE:
            self.skipTest("SBCL cannot load a library that was built with a sanitizer")
        if not self.perfzone_json("pmu", "list", "page-faults")["events"][0]["countable"]:
            self.skipTest("perf_event_open is refused here")
        words = ["env", f"PERFZONE_LIBRARY={harness.BUILD}/lib/libperfzone.so",
                 f"CL_SOURCE_REGISTRY={harness.SOURCE}/bindings/lisp/:",
                 f"XDG_CACHE_HOME={harness.BUILD}/lisp-cache",
                 "sbcl", "--noinform", "--no-userinit", "--non-interactive"]
        for form in ("(require :asdf)", f'(asdf:load-system "{system}")', *forms):
            words += ["--eval", form]
        return words

    def test_counters(self):
        done = self.run_command(*self.sbcl("perfzone/tests", '(asdf:test-system "perfzone")'))
        self.assertIn("tests passed", done.stdout)
        self.assertNotIn("caught WARNING", done.stdout + done.stderr)


if __name__ == "__main__":
    harness.main()
