# SPDX-License-Identifier: MIT
"""Frames: their ends, numbers and budgets, and each zone's time in them against a naive count."""

import collections
import random
import struct

import harness
import servers
import streams
from recorded import Case, scenario

FRAME_BEGIN, FRAME_END = 21, 22
NAMES = ("update", "draw", "job")
FRAME_SITE = len(NAMES) + 1
BUDGET = 70


class Recorded(Case):
    def test_numbers_stay_the_programs_across_a_pause(self):
        self.record(scenario("frames", "paused"))
        self.assertEqual(
            self.sql("SELECT f.number, z.text FROM frames f JOIN zones z ON z.name = 'update' AND "
                     "z.start_ns BETWEEN f.start_ns AND f.start_ns + f.duration_ns "
                     "WHERE f.name = 'frame' AND f.complete"),
            [(number, f"frame={number}") for number in (1, 2, 3, 7, 8, 9)])
        self.assertEqual(self.sql("SELECT number, complete FROM frames WHERE name = 'marks'"),
                         [(1, 1), (2, 1), (3, 0), (7, 1), (8, 1)])

    def test_odd_ends_and_a_budget_that_changes(self):
        self.record(scenario("frames", "odd_ends", "script"))
        self.assertEqual(self.sql("SELECT number, complete FROM frames WHERE name = 'ends'"),
                         [(1, 1), (2, 0), (3, 1), (4, 0)])
        self.assertEqual(self.sql("SELECT number, budget_ns FROM frames WHERE name = 'script'"),
                         [(1, 1000), (2, 10**11), (3, "")])
        series = {row["name"]: row for row in self.perfzone_json("report", self.trace)["frames"]}
        self.assertEqual((series["script"]["count"], series["script"]["misses"]), (3, 1))
        self.assertEqual((series["ends"]["budget_ns"], series["ends"]["misses"]), (None, None))


def random_thread(dice, number, end):
    """Gives the events, and the names of the open zones at each nanosecond."""
    events, stack, open_at = streams.Events(number), [], []
    for time in range(end):
        if stack and (dice.random() < 0.1 or time >= end - len(stack) - 1):
            events.end(time)
            stack.pop()
        elif len(stack) < 5 and time < end - 10 and dice.random() < 0.1:
            stack.append(dice.choice(NAMES))
            events.begin(time, NAMES.index(stack[-1]) + 1)
        open_at.append(tuple(stack))
    return events, open_at


class AgainstModel(servers.Case):
    def test_time_per_frame_and_in_one_frame(self):
        dice = random.Random(5)
        threads = [random_thread(dice, number, 5000) for number in (1, 2)]
        marks, frames = streams.Events(3), []
        for number in range(1, 41):
            start = number * 110 + dice.randrange(10)
            frames.append(range(start, start + dice.randrange(20, 100)))
            data = struct.pack("<IQQ", FRAME_SITE, number, BUDGET)
            marks.add(FRAME_BEGIN, frames[-1].start, data).add(FRAME_END, frames[-1].stop, data)
        times, selves = ([collections.Counter(
            name for _, open_at in threads for time in frame for name in pick(open_at[time]))
            for frame in frames] for pick in (set, lambda stack: stack[-1:]))

        server = self.serve()
        sender = self.sender(server).welcomed().send(
            streams.process(), *(streams.thread(number, f"t{number}") for number in (1, 2, 3)),
            *(streams.site(place + 1, name) for place, name in enumerate((*NAMES, "frame"))),
            *(events.record() for events, _ in threads), marks.record(), streams.end(5000))
        sender.acknowledged().close()
        route = f"sessions/{self.session_in_state(server, 'ended')['id']}"

        [series] = server.api(f"{route}/frames")["frames"]
        self.assertEqual((series["budget_ns"], series["misses"]),
                         (BUDGET, sum(len(frame) > BUDGET for frame in frames)))
        rows = {row["name"]: row for row in server.api(f"{route}/frame_zones")["frame_zones"]}
        for name in NAMES:
            each = [time[name] for time in times]
            self.assertEqual(
                [rows[name][key] for key in ("mean_ns", "self_ns", "max_ns", "max_frame")],
                [sum(each) // 40, sum(own[name] for own in selves) // 40, max(each),
                 each.index(max(each)) + 1])
            self.assertAlmostEqual(rows[name]["p50_ns"], sorted(each)[19], delta=1)
        for number in (1, 17, 40):
            frame = server.api(f"{route}/frame", number=number)
            self.assertEqual({row["name"]: (row["time_ns"], row["self_ns"])
                              for row in frame["zones"]},
                             {name: (time, selves[number - 1][name])
                              for name, time in times[number - 1].items()})
            self.assertEqual((frame["missed"], bool(frame["previous_id"]), bool(frame["next_id"])),
                             (len(frames[number - 1]) > BUDGET, number > 1, number < 40))
        server.api(f"{route}/frame", number=41, status=404)


if __name__ == "__main__":
    harness.main()
