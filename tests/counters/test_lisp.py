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
        words = ["env", f"PERFZONE_LIBRARY={harness.BUILD}/lib/libperfzone.so.1",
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

    def test_zones_reach_the_trace_with_their_counters(self):
        work = """(dotimes (i 3)
                    (perfzone:with-zone ("outer")
                      (catch 'away (perfzone:with-zone ((format nil "in~a" "ner"))
                                     (throw 'away nil)))))"""
        self.perfzone("record", "-o", "t.pz", "-e", "page-faults", "--",
                      *self.sbcl("perfzone", work))
        self.run_command(*self.sbcl("perfzone", '(perfzone:start-recording :output "t.pzs")', work,
                                    "(perfzone:stop-recording)", work))

        for trace in ("t.pz", "t.pzs"):
            zones = self.zones(trace)
            self.assertEqual({name: row["count"] for name, row in zones.items()},
                             {"outer": 3, "inner": 3})
        self.assertEqual(self.zones("t.pz")["inner"]["counters"][0]["calls"], 3)


if __name__ == "__main__":
    harness.main()
