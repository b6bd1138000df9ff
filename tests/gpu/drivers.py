# SPDX-License-Identifier: MIT
"""GPU zones on Mesa's software drivers: lavapipe, under the validation layer, and llvmpipe."""

from pathlib import Path

import harness
from recorded import Case

SLACK_NS = 2_000_000


class Drivers(Case):
    def run_program(self, name, *words):
        drivers = sorted(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
        layer = Path("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json")
        if not (drivers and layer.exists() and harness.program(name).exists()):
            self.lack("Mesa, the validation layer or their headers are not installed")
        done = self.record([harness.program(name), *words], "--no-sample", env={
            "VK_ICD_FILENAMES": drivers[0], "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "EGL_PLATFORM": "surfaceless", "LIBGL_ALWAYS_SOFTWARE": 1})
        self.assertNotIn("Validation", done.stdout + done.stderr)

    def spans(self, name):
        return self.sql("select start_ns, start_ns + duration_ns from zones "
                        f"where name = '{name}' order by 1")

    def assert_frames(self):
        self.assert_includes(self.counts(), **{"pass": 20, "fill": 20, "off": 0})
        self.assertEqual(self.sql(
            "select a.name, t.kind, t.name like 'queue%', count(*) from flows "
            "join zones a on a.id = from_zone_id join zones b on b.id = to_zone_id "
            "join threads t on t.id = b.thread_id where b.name != 'small' group by 1, 2, 3"),
            [("record", "gpu", 1, 40)])
        for run, work in zip(self.spans("run"), self.spans("pass")):
            self.assertLess(run[0] - SLACK_NS, work[0])
            self.assertLess(work[1], run[1] + SLACK_NS)

    def test_vulkan(self):
        for program in "gpu_vulkan", "gpu_vulkan_tracy_linked", "gpu_vulkan_tracy_symbol_table":
            for mode in "plain", "calibrated", "host":
                with self.subTest(program=program, mode=mode):
                    self.run_program(program, mode)
                    self.assert_frames()
                    self.assertEqual(self.sql(
                        "select p.name, count(*) from zones z join zones p on p.id = z.parent_id "
                        "where z.name = 'fill'"), [("pass", 20)])
                    # The CPU does little in `run` but wait for the fill.
                    self.assertGreater(max((b - a) / (d - c) for (a, b), (c, d) in
                                           zip(self.spans("fill"), self.spans("run"))), 0.5)

    def test_vulkan_queries_are_used_again(self):
        for mode in "plain", "host":
            self.run_program("gpu_vulkan", mode, "many")
            self.assert_frames()
            self.assertEqual(self.counts()["small"], 40000)

    def test_opengl(self):
        for words in [], ["tracy"]:
            self.run_program("gpu_opengl", *words)
            self.assert_frames()


if __name__ == "__main__":
    harness.main()
