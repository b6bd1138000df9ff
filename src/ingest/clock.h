/* SPDX-License-Identifier: MIT */
/*
 * A stream's ticks as the trace's time: straight lines between the sender's clock samples.
 *
 * When a machine sleeps, its counter may restart, or run on while the monotonic clock stands still.
 * After such a jump an offset is added to the raw ticks, so that they go on from where they were.
 * Only pz_clock_add() and pz_clock_unwrap() take raw ticks.
 */
#ifndef PZ_INGEST_CLOCK_H
#define PZ_INGEST_CLOCK_H

#include "store/model.h"

enum {
    PZ_CLOCK_SAMPLES = 24,
    PZ_CLOCK_FRACTION_BITS = 48
};

typedef struct pz_clock_sample {
    uint64_t ticks;
    int64_t time;
} pz_clock_sample;

/** Zeroed, it knows nothing. It keeps the first sample, the latest, and ever fewer between. */
typedef struct pz_clock {
    uint64_t origin_ns; /* time 0, on the monotonic clock */
    uint32_t count;
    bool ticks_are_time;
    uint64_t offset, offset_before; /* since the last jump, and before it; modulo 2^64 */
    uint64_t jump_ticks;            /* of the last sample before that jump */
    pz_clock_sample samples[PZ_CLOCK_SAMPLES];
} pz_clock;

/** Holds for `span_ticks` from `from_ticks`. Zeroed, it holds nowhere. */
typedef struct pz_clock_line {
    uint64_t from_ticks, span_ticks, slope;
    int64_t from_time;
} pz_clock_line;

/** True if the counter has jumped. A sample that goes back a little on either clock is ignored. */
bool pz_clock_add(pz_clock *clock, uint64_t raw_ticks, uint64_t monotonic_ns);

uint64_t pz_clock_unwrap_after_jump(const pz_clock *clock, uint64_t raw_ticks);

static inline uint64_t pz_clock_unwrap(const pz_clock *clock, uint64_t raw_ticks)
{
    return clock->offset == clock->offset_before ? raw_ticks
                                                 : pz_clock_unwrap_after_jump(clock, raw_ticks);
}

/** False until the rate is known. */
bool pz_clock_is_set(const pz_clock *clock);

int64_t pz_clock_from_monotonic(const pz_clock *clock, uint64_t monotonic_ns);

/** A line that holds at `ticks`. */
pz_clock_line pz_clock_line_at(const pz_clock *clock, uint64_t ticks);

static inline bool pz_clock_line_holds(const pz_clock_line *line, uint64_t ticks)
{
    return ticks - line->from_ticks < line->span_ticks;
}

static inline int64_t pz_clock_line_time(const pz_clock_line *line, uint64_t ticks)
{
    return line->from_time +
           (int64_t)((unsigned __int128)(ticks - line->from_ticks) * line->slope >>
                     PZ_CLOCK_FRACTION_BITS);
}

#endif
