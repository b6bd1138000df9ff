# SPDX-License-Identifier: MIT
"""`why` and `diff` name causes that were never marked, in recordings of real programs."""

import harness

# Those of bench/causes whose root is named however crowded the machine is.
PLANTED = {"rare-path": ("function", "rebuild_index"),
           "sleep": ("wait", "back_off"),
           "condition": ("chain", "compress_block"),
           "sleeping-holder": ("chain", "refresh_token")}


class Causes(harness.Case):
    def record(self, trace, *command):
        self.perfzone("record", "-o", trace, "--", *command)

    def need_samples(self, trace):
        if self.perfzone_json("sql", trace, "SELECT count(*) FROM samples")["rows"] == [[0]]:
            self.skipTest("the kernel gives no samples")

    def test_planted_causes_are_named(self):
        for cause, root in PLANTED.items():
            with self.subTest(cause):
                self.record("t.pz", harness.program("planted_causes"), cause)
                self.need_samples("t.pz")
                why = self.perfzone_json("why", "t.pz", "--over", "25ms")
                roots = [(finding["kind"], finding["name"]) for finding in why["findings"]
                         if finding["kind"] in ("function", "wait", "chain")]
                self.assertIn(root, roots[:2], why["findings"])
                for call in why["culprits"] + why["victims"]:
                    for key in ("parts", "critical_path"):
                        self.assertEqual(sum(row["duration_ns"] for row in call[key]),
                                         call["duration_ns"])

    def test_frames_and_async_spans_are_explained(self):
        self.record("t.pz", harness.program("dispatch"))

        def findings(zone, over):
            why = self.perfzone_json("why", "t.pz", "--zone", zone, "--over", over)
            return {(finding["kind"], finding["name"]) for finding in why["findings"]}

        self.assertIn(("child", "load_texture"), findings("frame", "240ms"))
        query = "SELECT DISTINCT f.thread_id = z.thread_id FROM frames f, zones z"
        self.assertEqual(self.perfzone_json("sql", "t.pz", query)["rows"], [[1]])
        self.assertIn(("argument", "url"), findings("fetch", "140ms"))
        why = self.perfzone_json("why", "t.pz")
        self.assertEqual(why["zone"], "frame")
        self.assertLessEqual({"fetch", "update"}, {row["name"] for row in why["other_zones"]})
        self.assertIn("no thread", self.perfzone("why", "t.pz", "-z", "fetch", "--thread", "*",
                                                 status=1).stderr)

    def test_diff_names_the_new_function_and_not_its_helper(self):
        for build in ("old", "new"):
            self.record(f"{build}.pz", harness.program("dispatch"), build)
        self.need_samples("new.pz")
        functions = self.perfzone_json("diff", "old.pz", "new.pz")["functions"]
        self.assertEqual([(row["zone"], row["name"]) for row in functions[:1]],
                         [("command", "validate")])


if __name__ == "__main__":
    harness.main()
