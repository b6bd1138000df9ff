# SPDX-License-Identifier: MIT
"""Protobuf without schemas, and small files in the formats that use it."""

import struct
import zlib


def varint(number):
    number &= (1 << 64) - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


class Fixed(int):
    pass


def message(**fields):
    """message(_1=7, _2=["a", "b"]): a keyword is a field's number, and a list repeats the field."""
    out = b""
    for name, values in fields.items():
        tag = int(name[1:]) << 3
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, (Fixed, float)):
                out += varint(tag | 1) + struct.pack("<d" if type(value) is float else "<Q", value)
            elif isinstance(value, int):
                out += varint(tag) + varint(value)
            else:
                data = value.encode() if isinstance(value, str) else value
                out += varint(tag | 2) + varint(len(data)) + data
    return out


def perfetto_trace():
    """Sequence 1 counts microseconds in steps. Sequence 2 is on a clock 1,000,000 ns ahead."""
    m = message

    def step(us, **event):
        return m(_10=1, _13=2, _8=us, _11=m(**event))

    def other(ns, **event):
        return m(_10=2, _8=ns + 1_000_000, _58=6, _11=m(**event))

    first = [
        m(_10=1, _13=1, _59=m(_58=64, _11=m(_11=10)),
          _6=m(_1=[m(_1=3, _2=5000), m(_1=64, _2=77, _3=1, _4=1000)]),
          _12=m(_1=m(_1=1, _2="io"), _2=m(_1=1, _2="outer"), _3=m(_1=1, _2="size"))),
        step(0, _9=1, _10=1, _3=1, _4=[m(_1=1, _4=-3), m(_10="o", _11=m(_10="k", _6="v"))]),
        step(2, _9=1, _23="inner", _47=Fixed(9)), step(3, _9=2), step(5, _9=2),
        m(_10=1, _42=1), step(1, _9=3, _10=1),
    ]
    second = [other(20000, _9=1, _11=11, _23="work", _48=Fixed(9)), other(20001, _9=2, _11=11),
              other(6000, _9=1, _11=12, _23="load", _22="net"), other(9000, _9=2, _11=12),
              other(7000, _9=4, _11=13, _30=4), other(8000, _9=4, _11=13, _30=1)]
    tracks = [m(_1=1, _3=m(_1=7, _6="app")), m(_1=10, _4=m(_1=7, _2=8, _5="main")),
              m(_1=11, _5=1, _2="queue"), m(_1=12, _5=1),
              m(_1=13, _5=1, _2="bytes", _8=m(_4=10, _5=1))]
    return m(_1=[*first, m(_50=zlib.compress(m(_1=second))), *(m(_60=track) for track in tracks),
                 m(_6=m(_1=[m(_1=3, _2=0), m(_1=6, _2=1_000_000)], _2=3))])


def pprof_profile(kind="cpu", unit="milliseconds"):
    """main calls parse, into which next is inlined."""
    m = message
    return m(_1=[m(_1=1, _2=2), m(_1=3, _2=4)],
             _2=[m(_1=varint(2) + varint(1), _2=[3, 30]), m(_1=1, _2=[1, 10])],
             _4=[m(_1=1, _4=m(_1=1, _2=5)), m(_1=2, _4=[m(_1=3, _2=9), m(_1=2, _2=7)])],
             _5=[m(_1=i, _2=4 + i) for i in (1, 2, 3)],
             _6=["", "samples", "count", kind, unit, "main", "parse", "next"])


def otlp_request():
    m = message
    spans = [m(_1=b"t" * 16, _2=bytes([i] * 8), _4=bytes([i - 1] * 8), _5=f"span {i}",
               _7=Fixed(100 + i), _8=Fixed(200 - i), _9=m(_1="k", _2=m(_5=m(_1=m(_3=i)))),
               _11=m(_1=Fixed(150), _2="event")) for i in (1, 2, 3)]
    return m(_1=m(_1=m(_1=m(_1="service.name", _2=m(_1="shop"))), _2=m(_2=spans)))
