# SPDX-License-Identifier: MIT
"""The hardware path on a real arm64 kernel. .ci/tiers/arm-guest builds the programs and runs it."""

import os
import re
from pathlib import Path

import harness
import recording

PROGRAMS = Path(os.environ["PZ_GUEST_BUILD_DIR"]) / "bin"


class Guest(recording.Case):
    def boot(self, program, *words, status=0, **settings):
        variables = {f"ARM_GUEST_{name.upper()}": value for name, value in settings.items()}
        return self.run_command(harness.SOURCE / "scripts" / "run-in-arm-guest", PROGRAMS / program,
                                *words, status=status, env=variables).stdout

    def test_regions_are_exact_for_an_ordinary_user(self):
        self.boot("hardware_checks", "--exact", "loops", "eight_events", "pre_emption",
                  "too_many_events", "arm_names", "host_prctl", uid=65534)

    def test_a_32_bit_counter_wraps_unnoticed(self):
        self.boot("hardware_checks", "--exact", "wrap")

    def test_regions_are_exact_with_user_access_off(self):
        self.boot("hardware_checks", "--exact", "loops", "eight_events", user_access=0)

    def test_counts_follow_a_thread_between_cpus(self):
        """QEMU's CPUs share one instruction clock, so with two the counts are only near."""
        self.boot("hardware_checks", "migration", cpus=2)

    def test_the_paranoid_level_is_named(self):
        self.assertIn("perf_event_paranoid is 3",
                      self.boot("hardware_checks", status=77, uid=65534, paranoid=3))

    def test_regions_agree_with_perf_stat(self):
        """perf counts the whole process, so only differences can be compared."""
        def count(turns):
            output = self.boot("hardware_checks", "--loop", turns, perf=1,
                               perf_events="instructions:u")
            return [int(re.search(pattern, output)[1])
                    for pattern in (r"region (\d+)", r"(\d+),,instructions")]

        (region_few, perf_few), (region_many, perf_many) = count(1_000_000), count(3_000_000)
        self.assertEqual(region_many - region_few, 4_000_000)
        # Opening a set times a few things, which is not the same from boot to boot.
        self.assertAlmostEqual(perf_many - perf_few, 4_000_000, delta=4000)

    def test_reading_by_mrs_is_cheap(self):
        output = self.boot("hardware_checks", "--overhead")
        print(output)
        self.assertLess(int(re.search(r"^instructions: adds (\d+)", output)[1]), 600)

    def test_recorded_zones_are_exact_under_pre_emption(self):
        (self.dir / "t.pzs").write_bytes(bytes.fromhex(self.boot("counted_zones", "loops")))
        rows = self.rows(
            "select a.value, min(c.value) filter (where c.name = 'instructions'), "
            "min(c.value) filter (where c.name = 'context-switches'), "
            "max(c.value) filter (where c.name = 'rc0') "
            "from args a join zone_counters c using (zone_id) group by 1 order by 1", "t.pzs")
        self.assertEqual([turns for turns, *_ in rows], [10 ** n for n in range(8)])
        self.assertEqual(len({counted - 2 * turns for turns, counted, _, _ in rows}), 1, rows)
        self.assertGreater(rows[-1][2], 0, "the longest loop was never pre-empted")
        self.assertEqual({always_zero for *_, always_zero in rows}, {0})
        print(f"a zone counts {rows[0][1] - 2} instructions of its own")

        report = self.perfzone("report", "t.pzs").stdout
        self.assertRegex(report, r"loop +IPC +1\.00 +1\.00")
        self.assertIn("Not measured: branch-misses: this CPU lacks the event", report)


if __name__ == "__main__":
    harness.main()
