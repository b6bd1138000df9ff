# SPDX-License-Identifier: MIT
"""A .pzs file is indexed on first use, whatever state it is in."""

import os
import struct
import subprocess

import streams
from harness import PERFZONE, Case, environment, main, program

HEADER_BYTES = 40


def sample(seed):
    """The frames of a small stream."""
    data = subprocess.run([program("sample_stream"), str(seed)], capture_output=True, check=True,
                          env=environment()).stdout
    frames = []
    while data:
        size = HEADER_BYTES + struct.unpack_from("<I", data, 24)[0]
        frames.append(data[:size])
        data = data[size:]
    return frames


class StreamFiles(Case):
    def setUp(self):
        super().setUp()
        self.frames = sample(1)
        self.file = self.dir / "t.pzs"
        self.cache = {"XDG_CACHE_HOME": self.dir / "cache"}

    def report(self, data=None):
        """The number of calls, and the problems."""
        if data is not None:
            self.file.write_bytes(data)
        report = self.perfzone_json("report", self.file, env=self.cache)
        calls = sum(row["count"] + row["incomplete"] for row in report["zones"])
        return calls, "\n".join(report["problems"])

    def refusal(self, data):
        self.file.write_bytes(data)
        done = self.perfzone("report", self.file, status=1, env=self.cache)
        self.assertEqual(len(done.stderr.splitlines()), 1)
        self.assertEqual(os.listdir(self.dir), ["t.pzs"])
        return done.stderr

    def test_the_index_is_kept_until_the_stream_changes(self):
        calls, problems = self.report(b"".join(self.frames))
        self.assertEqual(problems, "")
        marker = self.dir / "t.pzs.pz" / "marker"
        marker.touch()
        self.assertEqual(self.report()[0], calls)
        self.assertTrue(marker.exists())
        self.assertGreater(self.report(b"".join(self.frames + sample(2)))[0], calls)
        self.assertFalse(marker.exists())

    def test_interleaved_streams_add_up(self):
        other = sample(2)
        apart = self.report(b"".join(self.frames))[0] + self.report(b"".join(other))[0]
        mixed = sorted([*enumerate(self.frames), *enumerate(other)])
        self.assertEqual(self.report(b"".join(frame for _, frame in mixed)), (apart, ""))

    def test_something_else_at_that_name_is_left_alone(self):
        (self.dir / "t.pzs.pz").write_text("mine")
        self.assertGreater(self.report(b"".join(self.frames))[0], 0)
        self.assertEqual((self.dir / "t.pzs.pz").read_text(), "mine")
        self.assertEqual(len(list(self.dir.glob("cache/perfzone/*.pz"))), 1)

    def test_a_folder_that_cannot_be_written(self):
        self.file.write_bytes(b"".join(self.frames))
        with open(self.file, "rb") as stream:
            self.file = f"/proc/{os.getpid()}/fd/{stream.fileno()}"
            self.assertGreater(self.report()[0], 0)
        self.assertEqual(len(list(self.dir.glob("cache/perfzone/*.pz"))), 1)

    def test_first_uses_at_once_agree(self):
        self.file.write_bytes(b"".join(self.frames))
        runs = [self.start_command(PERFZONE, "report", self.file, stdout=subprocess.PIPE)
                for _ in range(4)]
        self.assertEqual(len({run.communicate()[0] for run in runs}), 1)
        self.assertEqual([run.returncode for run in runs], [0] * 4)

    def test_a_cut_gives_all_before_it(self):
        half = len(self.frames) // 2
        whole_frames = b"".join(self.frames[:half])
        calls, problems = self.report(whole_frames)
        self.assertGreater(calls, 0)
        self.assertIn("cut short: its program called exec or _exit, was killed", problems)
        for extra in 1, HEADER_BYTES, len(self.frames[half]) - 1:
            self.assertEqual(
                self.report(whole_frames + self.frames[half][:extra]),
                (calls, f"the stream is cut short: this is all before byte {len(whole_frames)}"))
        self.assertIn("cut short", self.perfzone("report", self.file).stderr)

    def test_a_damaged_frame_is_skipped_and_named(self):
        index = max(range(1, len(self.frames) - 1), key=lambda i: len(self.frames[i]))
        start = len(b"".join(self.frames[:index]))
        end = start + len(self.frames[index]) - 1
        without = self.report(b"".join(self.frames[:index] + self.frames[index + 1:]))[0]
        for offset in start, start + 4, start + 25, end:
            data = bytearray(b"".join(self.frames))
            data[offset] ^= 0x40
            problem = f"the stream is damaged: bytes {start} to {end} were skipped"
            self.assertEqual(self.report(data), (without, problem))

    def test_a_frame_of_a_newer_kind_is_no_gap(self):
        opening = streams.process() + streams.thread(1, "main") + streams.site(1, "tick")
        payloads = [(streams.RECORDS, opening + streams.Events(1).begin(0, 1).record()),
                    (9, b"the future"),
                    (streams.RECORDS, streams.Events(1).end(50).record() + streams.end(60))]
        self.file.write_bytes(b"".join(streams.frame(kind, 1, number, payload)
                                       for number, (kind, payload) in enumerate(payloads)))
        self.assertEqual(self.zones(self.file)["tick"]["total_ns"], 50)

    def test_an_empty_stream_names_the_likely_cause(self):
        cause = "empty: its program was probably killed in its first moments"
        self.assertIn(cause, self.refusal(b""))
        self.assertIn(cause, self.perfzone("import", self.file, "-o", "t.pz", status=1).stderr)

    def test_other_files_get_one_line(self):
        self.assertIn("not a perfzone trace or stream", self.refusal(b"GIF89a" * 1000))
        self.assertIn("empty", self.refusal(b""))
        self.assertIn("cut short", self.refusal(self.frames[0][:50]))
        newer = b"".join(frame[:4] + b"\x09" + frame[5:] for frame in self.frames)
        self.assertIn("version 9, from a newer perfzone", self.refusal(newer))


if __name__ == "__main__":
    main()
