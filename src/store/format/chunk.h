/* SPDX-License-Identifier: MIT */
/* A run of events as columns: the form of a sealed chunk, and of a piece of a tail in the log. */
#ifndef PZ_STORE_FORMAT_CHUNK_H
#define PZ_STORE_FORMAT_CHUNK_H

#include "store/format/columns.h"
#include "store/format/events.h"

enum {
    PZ_CHUNK_HEAD,
    PZ_CHUNK_CHOICE_LOW, /* see pz_choice */
    PZ_CHUNK_CHOICE_HIGH,
    /* Time since the event before. A childless zone's duration is unlike the other steps. */
    PZ_CHUNK_STEP_LOW,
    PZ_CHUNK_STEP_HIGH,
    PZ_CHUNK_DURATION_LOW,
    PZ_CHUNK_DURATION_HIGH,
    PZ_CHUNK_LONG_STEPS,
    PZ_CHUNK_SPANS,
    PZ_CHUNK_V1_INTEGERS, /* as varints; only read */
    PZ_CHUNK_REALS,
    PZ_CHUNK_STRINGS,
    PZ_CHUNK_COUNTERS,
    /* An integer's tag is a small value itself. Otherwise it has the top four bits, and how many
       bytes hold the rest. So bytes that are noise lie apart from the sizes, which are not. */
    PZ_CHUNK_INTEGER_TAGS,
    PZ_CHUNK_INTEGER_BYTES,
    PZ_CHUNK_COLUMNS,
    PZ_WIDE_TAG = 128,    /* plus 16 for each byte but the first, plus the top bits */
    PZ_SPLIT_BLOCK = 32,  /* values split into bytes at a time; compilers vectorise fixed lengths */
    PZ_LONG_STEP = 0xffff /* in the two bytes of a step: it is in PZ_CHUNK_LONG_STEPS */
};

/**
 * An op that occurs in a context, which stands for the site of the enclosing zone. A zone calls few
 * others, so an event takes few bits as its number among its context's choices. Number 0 is always
 * a plain END, and context 0 is outside any zone that began in this run.
 */
typedef struct pz_choice {
    uint32_t op;
    uint16_t context, number;
    uint64_t shape;
    uint32_t previous_at;   /* where its arguments' last values are kept, to take differences */
    uint16_t inner_context; /* of a BEGIN */
} pz_choice;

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
