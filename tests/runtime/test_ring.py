# SPDX-License-Identifier: MIT
"""PERFZONE_OUTPUT=ring keeps the newest events, and a snapshot of them is true."""

import os

import harness
from recorded import PIPES, Case, scenario, unless_sanitized

FLOOD = 400000
SMALL_RING = {"PERFZONE_OUTPUT": "ring", "PERFZONE_BUFFER": "1M"}


class Ring(Case):
    trace = "out.pzs"

    def run_ring(self, name, **env):
        return self.run_command(*scenario("ring", name), env={**SMALL_RING, **env})

    def arguments(self, name):
        return dict(self.sql("SELECT a.name, a.value FROM zones z JOIN args a ON a.zone_id = z.id "
                             f"WHERE z.name = '{name}' AND a.name != 'stack'"))

    def assert_newest_ticks(self, last):
        [(first, final, count)] = self.sql(
            "SELECT min(value), max(value), count(*) FROM args WHERE name = 'i'")
        self.assertEqual((final, count), (last, last - first + 1))
        self.assertTrue(1000 < count < FLOOD / 2, count)
        self.assertEqual(self.report()[1], 0)

    def test_what_was_open_keeps_its_name_values_and_duration(self):
        for size in ("512K", "1M"):
            with self.subTest(size):
                least, most = map(int, self.run_ring("open_zones", PERFZONE_BUFFER=size)
                                  .stdout.split())
                self.assert_newest_ticks(FLOOD - 1)
                rows = {name: rest for name, *rest in self.sql(
                    "SELECT name, depth, complete, duration_ns, self_ns FROM zones "
                    "WHERE name != 'tick'")}
                self.assertEqual({name: row[:2] for name, row in rows.items()},
                                 {"level": [0, 1], "flood": [1, 1], "saving": [0, 0]})
                duration, own = rows["level"][2:]
                self.assertTrue(least * 0.999 <= duration <= most * 1.001, (least, duration, most))
                self.assertLess(own, duration - rows["flood"][2] - 29e6)
                self.assertEqual(self.arguments("level"), {"map": "harbour", "frames": 3})
                self.assertEqual(self.arguments("flood"), {"count": FLOOD})

        self.assertEqual(self.sql("SELECT number, complete FROM frames"), [(3, 1)])
        self.assertEqual(self.sql("SELECT text, complete FROM async_spans"), [("url=/a", 1)])
        self.assertEqual(self.sql("SELECT value + 0 = 4 FROM plots WHERE name = 'players'"), [(1,)])
        self.assertEqual(self.sql("SELECT cause FROM gaps"), [("overwritten",)])
        self.assertIn(("game",), self.sql("SELECT name FROM threads"))
        self.assertFalse((self.dir / "ring").exists())

    def test_zones_that_find_no_room_are_left_out_and_no_other_takes_their_ends(self):
        self.run_ring("too_deep", PERFZONE_BUFFER="512K")
        self.assert_newest_ticks(FLOOD - 1)
        self.assertEqual(self.counts().keys(), {"tick"})
        self.run_ring("too_deep", PERFZONE_BUFFER="3M")
        self.assertEqual(self.sql("SELECT count(*) FROM zones WHERE complete AND text = "
                                  "'depth=' || (500 - depth) || ' ended=' || (500 - depth)"),
                         [(500,)])

    def test_fibers_that_moved_between_threads_keep_their_own_zones(self):
        self.run_ring("moving_fibers", PERFZONE_BUFFER="2M")
        rows = self.sql("SELECT id, coalesce(parent_id, 0), text, complete, duration_ns, "
                        "suspended_ns FROM zones WHERE name = 'call'")
        calls = {row[0]: dict(pair.split("=") for pair in row[2].split()) for row in rows}
        for zone, parent, _, complete, duration, suspended in rows:
            call = calls[zone]
            self.assertEqual((complete, call["ended"], call["parent"]),
                             (1, call["call"], calls[parent]["call"] if parent else "0"))
            if not parent:  # eight fibers share three threads
                self.assertTrue(duration / 2 < suspended <= duration, (suspended, duration))
        self.assertEqual(sum(row[1] == 0 for row in rows), 8)
        self.assertLess(len(rows), max(int(call["call"]) for call in calls.values()) * 0.8)

    def test_threads_and_locks_that_are_gone_take_no_room(self):
        self.run_ring("passing_threads", PERFZONE_BUFFER="512K", PERFZONE_SAMPLE=0,
                      PERFZONE_THREAD_STATE=0)
        self.assertNotIn("no room", self.perfzone("report", self.trace).stdout)
        self.assertGreater(self.counts()["tick"], 200)

    def test_a_file_that_takes_nothing_holds_up_no_other_thread(self):
        os.mkfifo(self.dir / "pipe")
        descriptor = os.open(self.dir / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        with open(descriptor, "rb", buffering=0) as pipe:
            program = self.start_command(*scenario("ring", "slow_file"), env=SMALL_RING, **PIPES)
            first = self.wait_until(lambda: pipe.read(1), "the snapshot begins")
            self.tell(program)
            self.assertEqual(program.stdout.readline(), "flooded\n")
            os.set_blocking(descriptor, True)
            (self.dir / "first.pzs").write_bytes(first + pipe.read())
        self.assertEqual(program.wait(), 0)
        self.assert_newest_ticks(FLOOD)
        self.trace = "first.pzs"
        self.assert_newest_ticks(FLOOD - 1)

    @unless_sanitized("thread", "a fork child may start no thread")
    def test_a_fork_child_has_a_ring_of_its_own(self):
        self.run_ring("forked")
        self.assertEqual(self.counts(), {"tick": 7})
        self.assertEqual(self.sql("SELECT * FROM gaps"), [])
        self.trace = "parent.pzs"
        self.assertEqual(self.counts(), {"tick": 5})

    def test_a_snapshot_that_cannot_be_taken_says_why_and_harms_no_file(self):
        (self.dir / "notes.txt").write_text("mine")
        self.run_command(*scenario("ring", "misuse"))
        self.assertEqual((self.dir / "notes.txt").read_text(), "mine")
        self.assertEqual(self.counts(), {"tick": 2})
        self.assertEqual(self.zones("out.pzs.old")["tick"]["count"], 1)


if __name__ == "__main__":
    harness.main()
