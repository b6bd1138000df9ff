# SPDX-License-Identifier: MIT
"""examples/job_system.c: fibers, late values, a frame's budget and a snapshot together."""

import harness
from recorded import Case


class JobSystem(Case):
    def test_the_snapshot_holds_the_hitch_and_its_cause(self):
        self.run_command(harness.program("job_system"), env={"PERFZONE_OUTPUT": "ring"})
        self.trace = "hitch.pzs"
        self.assertEqual(self.sql(
            "select f.number, z.text, t.kind, z.suspended_ns > 0 from zones d "
            "join zones z on z.id = d.parent_id join threads t on t.id = z.thread_id "
            "join frames f on d.start_ns between f.start_ns and f.start_ns + f.duration_ns "
            "where d.name = 'decompress' and f.complete order by 1 limit 1"),
            [(40, "tile=5 cache=miss", "fiber", 1)])
        self.assertEqual(self.sql("select count(*) from zones where not complete"), [(0,)])


if __name__ == "__main__":
    harness.main()
