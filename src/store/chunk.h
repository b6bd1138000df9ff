/* SPDX-License-Identifier: MIT */
/* A run of events as columns: the form of a sealed chunk, and of a piece of a tail in the log. */
#ifndef PZ_STORE_CHUNK_H
#define PZ_STORE_CHUNK_H

#include "store/columns.h"
#include "store/events.h"

enum {
    PZ_CHUNK_HEAD,
    PZ_CHUNK_OP_LOW,
    PZ_CHUNK_OP_HIGH,
    /* Time since the event before. A childless zone's duration is unlike the other steps. */
    PZ_CHUNK_STEP_LOW,
    PZ_CHUNK_STEP_HIGH,
    PZ_CHUNK_DURATION_LOW,
    PZ_CHUNK_DURATION_HIGH,
    PZ_CHUNK_LONG_STEPS,
    PZ_CHUNK_SPANS,
    PZ_CHUNK_INTEGERS,
    PZ_CHUNK_REALS,
    PZ_CHUNK_STRINGS,
    PZ_CHUNK_COUNTERS,
    PZ_CHUNK_COLUMNS,
    PZ_LONG_STEP = 0xffff /* in the two bytes of a step: it is in PZ_CHUNK_LONG_STEPS */
};

/** One of the distinct ops of a chunk, which its events refer to by index. */
typedef struct pz_chunk_op {
    uint32_t op;
    uint32_t previous_at; /* where its arguments' last values are kept, to take differences */
    uint64_t shape;
} pz_chunk_op;

static inline uint32_t pz_shape_count(uint64_t shape)
{
    return shape ? (uint32_t)(65 - __builtin_clzll(shape)) / PZ_SHAPE_BITS : 0;
}

/** Encodes the events from that one and that word on. From 0, the open zones go too. */
void pz_chunk_encode(const pz_events *events, uint32_t first_event, uint32_t first_word,
                     pz_packer *packer, GByteArray *out);

/** Appends to `events`, which may hold earlier pieces. On false, what it holds is not usable. */
bool pz_chunk_decode(const pz_columns *columns, pz_events *events);

#endif
