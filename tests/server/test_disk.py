# SPDX-License-Identifier: MIT
"""What the server leaves on the disk: after a power cut, and for other users to see."""

import os
import random
import stat

import harness
import power_cuts
import servers
import streams

FRAMES, THREADS_A_FRAME = 40, 20
CUTS = 60
# LeakSanitizer cannot work under a tracer.
TRACED = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}


def frame_of(number):
    """Threads that end at once, so that every commit has new definitions and segment data."""
    records = [] if number else [streams.process(), streams.site(1, "work", "n=%ld")]
    for thread in range(number * THREADS_A_FRAME + 1, (number + 1) * THREADS_A_FRAME + 1):
        time = thread * 10**8
        records += [streams.thread(thread, "worker"),
                    streams.Events(thread).begin(time, 1, thread).end(time + thread).record(),
                    streams.record(9, thread, streams.ORIGIN + time + thread)]
    return b"".join(records) + streams.watermark(time + 10**6)


class Disk(servers.Case):
    def traced_run(self):
        """Gives strace's log of a session that retention trims."""
        self.need_tool("strace")
        log, folder = self.dir / "calls", self.dir / "first"
        folder.mkdir()
        server = self.watched(servers.serve(folder, "--max-size", "300KB", env=TRACED,
                                            wrapper=power_cuts.strace(log)))
        sender = self.sender(server).welcomed()
        for number in range(FRAMES - 1):
            sender.send(frame_of(number))
            if number % 3:
                sender.acknowledged()
        self.wait_until(lambda: int(server.sessions()[0]["detail_from"]), "detail is dropped")
        sender.send(frame_of(FRAMES - 1)).acknowledged()
        server.stop()
        return folder, log

    def test_what_was_acknowledged_survives_a_power_cut_at_any_moment(self):
        folder, log = self.traced_run()
        dice = random.Random(1)
        calls = list(power_cuts.Disk(folder).replay(log))
        moments = set()
        for kinds in (("sendto",), ("fsync", "fdatasync"), ("rename", "unlink")):
            found = [at for at, call in enumerate(calls) if call.startswith(kinds)]
            self.assertTrue(found, kinds)
            moments.update(dice.sample(found, min(len(found), CUTS // 3)))

        # Each cut becomes a session of its own, for one server to take over.
        disk, acknowledged = power_cuts.Disk(folder), []
        (self.dir / "traces").mkdir()
        for at, _ in enumerate(disk.replay(log)):
            for odds in (0, 0.6) if at in moments else ():
                left = disk.root.after_cut(lambda: dice.random() < odds).get("traces", {})
                acknowledged.append(disk.acknowledged)
                for files in (files for name, files in left.items() if name.endswith(".pz")):
                    trace = self.dir / "traces" / f"20260101-000000-{len(acknowledged):016x}.pz"
                    trace.mkdir()
                    for name, data in files.items():
                        (trace / name).write_bytes(data)
        self.assertEqual(disk.acknowledged, FRAMES)

        server, zones = self.serve(), FRAMES * THREADS_A_FRAME
        senders = [self.sender(server, session=number + 1) for number in range(len(acknowledged))]
        frames = [frame_of(number) for number in range(FRAMES)]
        for sender, least in zip(senders, acknowledged):
            self.assertGreaterEqual(sender.welcomed().sequence, least, server.log())
            for frame in frames[sender.sequence:]:
                sender.send(frame)
            sender.send(streams.end(10**12)).acknowledged().close()
        self.wait_until(lambda: server.log().count(" ended") == len(senders), "all have ended")
        self.assertNotIn("afresh", server.log())
        for session in server.sessions():
            (row,) = server.api(f"sessions/{session['id']}/stats")["rows"]
            self.assertEqual((row["count"], row["total_ns"]), (zones, zones * (zones + 1) // 2))
            self.assertEqual(self.perfzone("check", self.trace_of(session)).stderr, "")

    def test_a_torn_last_commit_is_dropped_but_earlier_damage_is_not_passed_over(self):
        server = self.serve()
        for session in (1, 2):
            sender = self.sender(server, session=session).welcomed()
            for number in range(3):
                sender.send(frame_of(number)).acknowledged()
        server.process.kill()
        server.process.wait()
        for session, commit in ((1, -1), (2, -2)):
            (log,) = self.dir.glob(f"traces/*{session}.pz/log")
            commits = log.read_bytes().split(b"pzCM")
            commits[commit] = commits[commit][:-20] + bytes(20)
            log.write_bytes(b"pzCM".join(commits))

        server = self.serve()
        self.assertEqual(self.sender(server, session=1).welcomed().sequence, 2)
        self.assertNotIn("afresh", server.log())
        self.assertEqual(self.sender(server, session=2).welcomed().sequence, 0)
        self.assertIn("its log is damaged; it is kept as", server.log())

    def modes_in(self, folder):
        return {stat.filemode(path.stat().st_mode) for path in [folder, *folder.rglob("*")]}

    def test_new_traces_are_private_until_their_owner_shares_them(self):
        self.addCleanup(os.umask, os.umask(0o022))
        server = self.serve()
        sender = self.sender(server).welcomed().send(frame_of(0)).acknowledged()
        self.assertEqual(self.modes_in(self.dir / "traces"), {"drwx------", "-rw-------"})

        trace = self.trace_of(server.sessions()[0])
        self.run_command("chmod", "-R", "g+rX", trace)
        sender.send(frame_of(1), streams.end(10**12)).acknowledged().close()
        self.wait_for_log(server, "ended")
        self.assertEqual(self.modes_in(trace), {"drwxr-x---", "-rw-r-----"})

        self.run_command(harness.program("released_v1"), "made.pzs")
        self.perfzone("import", "made.pzs", "-o", "imported.pz")
        self.perfzone("export", "imported.pz", "-o", "packed.pzs")
        self.perfzone("import", "packed.pzs", "-o", "unpacked.pz")
        for name in ("imported.pz", "unpacked.pz"):
            self.assertEqual(self.modes_in(self.dir / name), {"drwx------", "-rw-------"}, name)


if __name__ == "__main__":
    harness.main()
