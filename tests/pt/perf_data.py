# SPDX-License-Identifier: MIT
"""Builds perf.data files for tests, sharing no code with perfzone's own writer.

In them the TSC ticks once a nanosecond, the nominal ratio is 10, and an MTC comes every 800 ticks.
"""

import struct
import subprocess

from harness import program

CYC, MTC, TSC, NORETCOMP = 1 << 1, 1 << 9, 1 << 10, 1 << 11
IP, TID, TIME, CALLCHAIN, CPU, IDENTIFIER, AUX = 1, 2, 4, 1 << 5, 1 << 7, 1 << 16, 1 << 20
PMU, EVENT = 8, 1


def encode(script):
    """The packets of a script for encode.c, in which a semicolon also ends a line."""
    return subprocess.run([program("pt_encode")], input=script.replace(";", "\n").encode(),
                          capture_output=True, check=True).stdout


def padded(data):
    return data + bytes(-len(data) % 8)


def record(kind, body, misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


class Recording:
    def __init__(self, timed=True, cyc=False, mtc=True, retcomp=True, per_cpu=False,
                 snapshot=False, samples=False, filters=""):
        config = (TSC * timed | CYC * cyc | MTC * (mtc and timed) | NORETCOMP * (not retcomp)
                  | 3 << 14)
        fields = IP | TID | TIME | CPU | IDENTIFIER | (CALLCHAIN | AUX) * samples
        sample_id_all, context_switch = 1 << 18, 1 << 26
        self.attr = struct.pack("<IIQQQQQ", PMU, 128, config, 1, fields, 0,
                                sample_id_all | context_switch * per_cpu).ljust(128, b"\0")
        info = struct.pack("<II17Q", 1, 0, PMU, 0, 1, 0, timed, TSC, NORETCOMP, 2 * per_cpu,
                           snapshot, per_cpu, MTC, 15 << 14, 100, 1, CYC, 10, len(filters))
        self.info = record(70, info + (padded(filters.encode() + b"\0") if filters else b""))
        self.samples = samples
        self.records = []  # each with whether the kernel wrote it
        self.offsets = {}

    def side(self, kind, body, pid, tid=None, time=1, cpu=0, misc=0):
        trailer = struct.pack("<iiQiiQ", pid, tid or pid, time, cpu, 0, EVENT)
        self.records.append((True, record(kind, padded(body) + trailer, misc | 2)))

    def name(self, pid, name, tid=None, time=1, by_exec=False):
        self.side(3, struct.pack("<ii", pid, tid or pid) + name.encode() + b"\0", pid, tid, time,
                  misc=by_exec << 13)

    def map(self, pid, address, size, path, time=2, build_id=b""):
        body = struct.pack("<iiQQQB3x20sII", pid, pid, address, size, 0, len(build_id), build_id,
                           5, 2)
        self.side(10, body + str(path).encode() + b"\0", pid, time=time, misc=bool(build_id) << 14)

    def fork(self, pid, parent, time=3):
        self.side(7, struct.pack("<iiiiQ", pid, parent, pid, parent, time), pid, time=time)

    def switch(self, cpu, tid, time, pid=7, out=False):
        self.side(14, b"", pid, tid, time, cpu, misc=out << 13)

    def truncated(self, end):
        self.side(11, struct.pack("<QQQ", 0, end, 1), 7)

    def packets(self, data, tid=7, cpu=-1):
        if self.samples:
            head = struct.pack("<QQiiQiiQQ", EVENT, 0, tid, tid, 5, 0, 0, 1, 0x1234)
            body = head + struct.pack("<Q", len(padded(data))) + padded(data)
            self.records.append((True, record(9, body, 2)))
            return
        offset = self.offsets.setdefault((cpu, tid), 0)
        self.offsets[cpu, tid] += len(data)
        index = list(self.offsets).index((cpu, tid))
        head = struct.pack("<QQQIiiI", len(padded(data)), offset, 1000, index, tid, cpu, 0)
        self.records.append((False, record(71, head) + padded(data)))

    def data(self, compressed=False):
        if not compressed:
            return self.info + b"".join(data for _, data in self.records)
        # As with `perf record -z`: one zstd stream of the kernel's records, cut anywhere.
        packed = subprocess.run(["zstd", "-c"], capture_output=True, check=True, input=b"".join(
            data for by_kernel, data in self.records if by_kernel)).stdout
        return b"".join([self.info,
                         *(record(81, packed[at:at + 40]) for at in range(0, len(packed), 40)),
                         *(data for by_kernel, data in self.records if not by_kernel)])

    def as_file(self, compressed=False, build_ids=None):
        data = self.data(compressed)
        header = struct.pack("<8s12Q", b"PERFILE2", 104, 144, 112, 144, 256, len(data), 0, 0,
                             bool(build_ids) << 2, 0, 0, 0)
        whole = header + struct.pack("<Q", EVENT) + self.attr + struct.pack("<QQ", 104, 8) + data
        if build_ids:
            table = b"".join(record(0, struct.pack("<i24s100s", -1, value, path.encode()), 2)
                             for path, value in build_ids.items())
            whole += struct.pack("<QQ", len(whole) + 16, len(table)) + table
        return whole

    def as_pipe(self, compressed=False):
        return (struct.pack("<8sQ", b"PERFILE2", 16)
                + record(64, self.attr + struct.pack("<Q", EVENT)) + self.data(compressed))
