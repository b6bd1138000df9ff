/* SPDX-License-Identifier: MIT */
/*
 * A run of one track's events in memory: the form of a chunk before it is sealed and after it
 * is read. Each event has an op and a time, and some have words:
 *
 *   BEGIN  [arguments]
 *   END    [counters]
 *   SPAN   duration, depth << 8 | flags, [arguments], [counters]     (its time is its end)
 *
 * A SPAN with the flag PZ_RUN_AMENDS is no span. It gives the open zone at its depth another site
 * and other arguments, for values that came after the zone's begin.
 *
 * Arguments are a shape, two bits for each, then a word for a number, or a length and
 * NUL-ended bytes for a string. Counters are estimated << 32 | measured, then the values.
 */
#ifndef PZ_STORE_FORMAT_EVENTS_H
#define PZ_STORE_FORMAT_EVENTS_H

#include <string.h>

#include "store/format/bytes.h"
#include "store/model.h"

enum {
    PZ_RUN_END = 0,
    PZ_RUN_BEGIN = 1,
    PZ_RUN_SPAN = 2,
    PZ_RUN_CODE_MASK = 3,
    PZ_RUN_HAS_ARGUMENTS = 4,
    PZ_RUN_HAS_COUNTERS = 8,
    PZ_RUN_SHIFT = 4 /* above this, the site; or the flags of an END */
};

enum {
    PZ_RUN_AMENDS = 8 /* beside PZ_SPAN_... */
};

/* A chunk is sealed at this many events, or as soon as it has this many words. */
enum {
    PZ_CHUNK_EVENTS = 1 << 15,
    PZ_CHUNK_WORDS = 1 << 17
};

enum {
    PZ_SHAPE_INTEGER = 1,
    PZ_SHAPE_REAL = 2,
    PZ_SHAPE_STRING = 3,
    PZ_SHAPE_MASK = 3,
    PZ_SHAPE_BITS = 2,
    PZ_NULL_STRING_LENGTH = PZ_SPAN_STRING_MAX_BYTES + 1
};

/** A zone that began before the run and had not ended. */
typedef struct pz_open_zone {
    int64_t start, child_time;
    uint64_t ordinal;
    uint32_t site;
    uint32_t arguments_at;    /* 1 + index into open_words, or 0 */
    uint32_t child_counts_at; /* the same, for its children's counters summed */
    uint32_t amended_at;      /* a writer's own: 1 + index into `words` of newer arguments, or 0 */
} pz_open_zone;

typedef struct pz_events {
    uint32_t *ops;
    int64_t *times;
    uint32_t count, capacity;
    uint64_t *words;
    uint32_t word_count, word_capacity;

    uint32_t track;
    uint64_t first_ordinal;
    bool has_counters;
    pz_open_zone *open; /* outermost first */
    uint32_t open_count;
    uint64_t *open_words;
    uint32_t open_word_count;
} pz_events;

static inline uint32_t pz_string_word_count(uint64_t length)
{
    return length == PZ_NULL_STRING_LENGTH ? 1 : 2 + (uint32_t)(length / 8);
}

static inline uint32_t pz_arguments_word_count(const uint64_t *words)
{
    uint32_t count = 1;
    for (uint64_t shape = words[0]; shape; shape >>= PZ_SHAPE_BITS)
        count +=
            (shape & PZ_SHAPE_MASK) == PZ_SHAPE_STRING ? pz_string_word_count(words[count]) : 1;
    return count;
}

/** How many times those two ops follow one another from `ops` on, up to `most` times. */
static inline size_t pz_count_op_pairs(const uint32_t *ops, size_t most, uint32_t first,
                                       uint32_t second)
{
    const uint32_t pair[2] = {first, second};
    size_t count = 0;
    while (count < most && memcmp(ops + 2 * count, pair, sizeof pair) == 0)
        count++;
    return count;
}

/** Passes over the arguments of that many events. */
const uint64_t *pz_skip_arguments(const uint64_t *words, size_t event_count);

static inline uint32_t pz_counters_word_count(const uint64_t *words)
{
    return 1 + (uint32_t)__builtin_popcount((uint32_t)words[0]);
}

static inline int64_t pz_get_time(pz_input *in)
{
    return pz_get_between(in, -PZ_TIME_MAX, PZ_TIME_MAX);
}

static inline int64_t pz_get_duration(pz_input *in)
{
    return (int64_t)pz_get_at_most(in, 2 * PZ_TIME_MAX);
}

void pz_events_reserve(pz_events *events, uint32_t more_events);
void pz_events_reserve_words(pz_events *events, uint32_t more_words);
void pz_events_put_string(pz_events *events, const char *text, size_t length);
void pz_events_put_counters(pz_events *events, const pz_counts *counts);
size_t pz_events_memory_bytes(const pz_events *events);

/** Stores the words of some arguments or counters, which may be NULL, outside a chunk's columns. */
void pz_put_argument_words(GByteArray *out, const uint64_t *words);
void pz_put_counter_words(GByteArray *out, const uint64_t *words);

/** Checks such words and appends them to an array of uint64_t. Gives 1 + their index, or 0. */
uint32_t pz_get_argument_words(pz_input *in, GArray *words);
uint32_t pz_get_counter_words(pz_input *in, GArray *words);

/** Frees the arrays, and leaves an empty run. */
void pz_events_clear(pz_events *events);

static inline void pz_events_put_word(pz_events *events, uint64_t word)
{
    if (events->word_count == events->word_capacity)
        pz_events_reserve_words(events, 1);
    events->words[events->word_count++] = word;
}

static inline void pz_events_put_arguments(pz_events *events, uint64_t shape,
                                           const pz_value *values)
{
    pz_events_put_word(events, shape);
    for (; shape; shape >>= PZ_SHAPE_BITS, values++) {
        if ((shape & PZ_SHAPE_MASK) == PZ_SHAPE_STRING)
            pz_events_put_string(events, values->string.text, values->string.length);
        else
            pz_events_put_word(events, values->uint);
    }
}

#endif
