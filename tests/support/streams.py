# SPDX-License-Identifier: MIT
"""The stream format and the server's protocol, written a second time so tests can say anything."""

import ctypes
import socket
import struct

RECORDS, HELLO, HEARTBEAT, MODULES, FILE_PART = 1, 16, 17, 18, 19
WELCOME, REFUSE, ACK, PAUSE, WANT_FILE = range(32, 37)
FOR_GOOD, FOR_NOW, THIS_STREAM = range(3)
HEADER = struct.Struct("<4sBBHQQIII")
HEADER_BYTES = HEADER.size + 4
ORIGIN = 1000  # a stream's first tick; ticks are nanoseconds

XXH32 = ctypes.CDLL("libxxhash.so.0").XXH32
XXH32.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint32]
XXH32.restype = ctypes.c_uint32


def varint(number):
    out = bytearray()
    while number >= 0x80:
        out.append(number & 0x7f | 0x80)
        number >>= 7
    return bytes(out) + bytes([number])


def take_varint(data):
    length = next(i for i, byte in enumerate(data) if byte < 0x80) + 1
    return sum((byte & 0x7f) << 7 * i for i, byte in enumerate(data[:length])), data[length:]


def fields(*values):
    out = b""
    for value in values:
        if isinstance(value, str):
            value = value.encode() + b"\0"
        out += varint(value) if isinstance(value, int) else varint(len(value)) + value
    return out


def frame(kind, stream, sequence, payload, version=1, flags=0, stored=None, size=None):
    head = HEADER.pack(b"\x89PZS", version, kind, flags, stream, sequence,
                       len(payload) if stored is None else stored,
                       len(payload) if size is None else size, XXH32(payload, len(payload), 0))
    return head + struct.pack("<I", XXH32(head, len(head), 0)) + payload


def control(kind, stream=0, first=0, second=0, id=b"", data=b"", **header):
    return frame(kind, stream, 0, fields(first, second, id, data), **header)


def record(kind, *values):
    return fields(kind, fields(*values))


def process(app="test", wall_ns=1_700_000_000 * 10**9, session=1):
    return record(1, session, 100, 1, ORIGIN, ORIGIN, wall_ns, 0, 0, app, "1.0", "far-host",
                  app, "linux-x86_64")


def site(number, name, format="", group="", kind=0):
    return record(4, number, kind, 10 * number, 0, 0, name, "f", "f.c", group, format)


def module(build_id, path):
    return record(5, 1, ORIGIN, 0, 0x1000, 0x2000, 0, build_id, path, "")


def thread(number, name):
    return record(7, number, 100 + number, ORIGIN, name, "")


def counter(index, name):
    return record(14, index, 0, name, "")


def watermark(time):
    return record(20, ORIGIN + time)


def end(time):
    return record(21, ORIGIN + time, 0)


class Events:
    """One thread's events. Times count from the start of the trace."""

    def __init__(self, thread_number, time=0):
        self.thread, self.base, self.time = thread_number, time, time
        self.ops, self.times, self.data = bytearray(), bytearray(), bytearray()

    def add(self, op, time, data=None):
        self.ops += varint(op)
        self.times += varint(time - self.time)
        self.time = time
        if data is not None:
            self.data += fields(data)
        return self

    def begin(self, time, site_number, *values):
        if not values:
            return self.add(32 + site_number, time)
        texts = [value.encode() for value in values if isinstance(value, str)]
        words = [len(value.encode()) if isinstance(value, str) else value for value in values]
        return self.add(1, time, struct.pack(f"<I{len(words)}q", site_number, *words) +
                        b"".join(texts))

    def end(self, time, *counts):
        if counts:
            self.add(5, time, struct.pack(f"<{len(counts)}Q", *counts) + bytes(len(counts)))
        return self.add(0, time)

    def lock(self, time, step, address):
        op = {"wait": 7, "acquire": 8, "release": 10}[step]
        return self.add(op, time, struct.pack("<QII", address, 0, 0))

    def allocate(self, time, pool, address, size):
        return self.add(12, time, struct.pack("<IIQQ", pool, 0, address, size))

    def free(self, time, pool, address):
        return self.add(13, time, struct.pack("<IIQ", pool, 0, address))

    def async_step(self, time, step, site_number, number):
        op = {"begin": 17, "end": 18}[step]
        return self.add(op, time, struct.pack("<IQ", site_number, number))

    def plot(self, time, site_number, value):
        return self.add(14, time, struct.pack("<Id", site_number, value))

    def record(self):
        return record(10, self.thread, ORIGIN + self.base, bytes(self.ops), bytes(self.times),
                      bytes(self.data))


class Line:
    """Either end of a connection."""

    def __init__(self, connection):
        self.socket = connection
        self.socket.settimeout(120)
        self.reader = connection.makefile("rb")

    def close(self):
        self.reader.close()
        self.socket.close()

    def read(self):
        """The next frame's kind and, if it is a control frame, its fields. None once closed."""
        try:
            head = self.reader.read(HEADER_BYTES)
        except ConnectionResetError:
            return None
        if len(head) < HEADER_BYTES:
            return None
        kind, stored = HEADER.unpack(head[:-4])[2], HEADER.unpack(head[:-4])[6]
        rest = self.reader.read(stored)
        if kind < HELLO:
            return {"kind": kind}
        message = {"kind": kind}
        for name in ("first", "second", "id", "data"):
            message[name], rest = take_varint(rest)
            if name in ("id", "data"):
                message[name], rest = rest[:message[name]], rest[message[name]:]
        return message

    def expect(self, kind):
        while (message := self.read()) and message["kind"] != kind:
            assert message["kind"] != REFUSE, message
        assert message, "the connection was closed"
        return message

    def wait_for_close(self):
        while self.read():
            pass


class Sender(Line):
    """Plays a program."""

    def __init__(self, port, session=1, stream=1, token="", oldest=0):
        super().__init__(socket.create_connection(("127.0.0.1", port)))
        self.stream, self.sequence = stream, 0
        self.socket.sendall(control(HELLO, stream, session, oldest, data=token.encode()))

    def welcomed(self):
        self.sequence = self.expect(WELCOME)["first"]
        return self

    def send(self, *records):
        self.socket.sendall(frame(RECORDS, self.stream, self.sequence, b"".join(records)))
        self.sequence += 1
        return self

    def acknowledged(self):
        while self.expect(ACK)["first"] < self.sequence:
            pass
        return self
