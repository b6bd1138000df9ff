/* SPDX-License-Identifier: MIT */
/*
 * Control frames: what a program and a server say to each other besides the stream's own frames.
 * See docs/internals/stream-format.md. They are never compressed, and either side skips kinds it
 * does not know.
 */
#ifndef PZ_WIRE_CONTROL_H
#define PZ_WIRE_CONTROL_H

#include "wire/frame.h"

#define PZ_DEFAULT_PORT 7420
#define PZ_CONTROL_ID_MAX_BYTES 64
/** The most that a frame from a server, or a HELLO, may hold. */
#define PZ_CONTROL_SMALL_BYTES 1024
/** A frame takes at most this much besides its `data`. */
#define PZ_CONTROL_OVERHEAD_BYTES                                                                  \
    (PZ_FRAME_HEADER_BYTES + 4 * PZ_VARINT_MAX_BYTES + PZ_CONTROL_ID_MAX_BYTES)
/** Each side sends something at least this often. */
#define PZ_HEARTBEAT_MS 1000

typedef enum pz_control_kind {
    /* From the program. */
    PZ_CONTROL_HELLO = 16, /* first: the session; second: the oldest frame held; data: the token */
    PZ_CONTROL_HEARTBEAT = 17,
    PZ_CONTROL_MODULES = 18,   /* data: build ids, each after a byte that gives its length */
    PZ_CONTROL_FILE_PART = 19, /* id; first: the offset; second: the file's size, or 0 for none */
    /* From the server. */
    PZ_CONTROL_WELCOME = 32, /* first: the frame to go on from */
    PZ_CONTROL_REFUSE = 33,  /* first: a pz_refusal; data: why */
    PZ_CONTROL_ACK = 34,     /* first: all frames before this one are in the trace */
    PZ_CONTROL_PAUSE = 35,   /* first: 1 to pause, 0 to resume */
    PZ_CONTROL_WANT_FILE =
        36 /* id; first: from this offset; second: up to this one, or 0 to stop */
} pz_control_kind;

typedef enum pz_refusal {
    PZ_REFUSE_FOR_GOOD = 0,
    PZ_REFUSE_FOR_NOW = 1,
    PZ_REFUSE_THIS_STREAM = 2 /* it cannot be continued, but a new one is welcome */
} pz_refusal;

/** On the wire: two varints, then two runs of bytes, each after its length. */
typedef struct pz_control {
    uint8_t kind;
    uint64_t first, second;
    pz_bytes id, data;
} pz_control;

/**
 * Write a whole frame to `out`, and return its size. `data` may already lie in `out`, from
 * PZ_CONTROL_OVERHEAD_BYTES on.
 */
size_t pz_control_encode(const pz_control *control, uint64_t stream, uint8_t *out);

/** False if the payload is malformed. The result points into it. */
bool pz_control_decode(uint8_t kind, pz_bytes payload, pz_control *control);

#endif
