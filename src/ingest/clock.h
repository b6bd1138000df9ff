/* SPDX-License-Identifier: MIT */
/* A stream's ticks as the trace's time: straight lines between the sender's clock samples. */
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
    pz_clock_sample samples[PZ_CLOCK_SAMPLES];
} pz_clock;

/** Holds for `span_ticks` from `from_ticks`. Zeroed, it holds nowhere. */
typedef struct pz_clock_line {
    uint64_t from_ticks, span_ticks, slope;
    int64_t from_time;
} pz_clock_line;

/** A sample that goes back on either clock is ignored. */
void pz_clock_add(pz_clock *clock, uint64_t ticks, uint64_t monotonic_ns);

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
