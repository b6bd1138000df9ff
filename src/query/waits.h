/* SPDX-License-Identifier: MIT */
/*
 * Who waited for whom. The report, `why`, SQL and the viewer all ask here, so they agree.
 *
 * A wait is a time in which a thread could not go on. Its blocker is the thread that kept it
 * waiting: for a lock, the holder. Ingest chooses the blocker, because only ingest sees the events
 * of all threads in order and knows what a gap may hide. Queries never choose another.
 *
 * A pz_cause says what the blocker did meanwhile. Its `during` is an interval on the blocker's
 * thread, so pz_waits_during() on it gives the next link of a chain of waits.
 */
#ifndef PZ_QUERY_WAITS_H
#define PZ_QUERY_WAITS_H

#include "store/read/scan.h"

typedef struct pz_blocker {
    uint32_t thread;    /* 0 if it is not known */
    uint32_t zone_site; /* of `zone`; it outlasts retention, which may drop the call */
    int64_t zone;       /* the call in which it took the lock; 0 outside all zones */
} pz_blocker;

/** All zero for a span that is no wait. */
pz_blocker pz_wait_blocker(const pz_catalog *catalog, const pz_span *wait);

/**
 * Passes the waits of a span's thread that overlap the span. The filter points to `track`, which
 * this fills in.
 */
pz_scan_filter pz_waits_during(const pz_catalog *catalog, const pz_span *span, uint32_t *track);

typedef struct pz_cause {
    pz_blocker blocker;
    /* The part of the wait that is due to the blocker; it lasts 0 if that was not recorded. */
    pz_span during;
    /* Of pz_span: the blocker's calls that cover over half of `during`, innermost first. */
    GPtrArray *calls;
} pz_cause;

pz_cause pz_wait_cause(pz_trace *trace, const pz_span *wait);
void pz_cause_clear(pz_cause *cause);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_cause, pz_cause_clear)

static inline int64_t pz_span_overlap(const pz_span *a, const pz_span *b)
{
    return MAX(MIN(pz_span_end(a), pz_span_end(b)) - MAX(a->start, b->start), 0);
}

/** The time that both cover, on the track of `a`. */
static inline pz_span pz_span_common_part(const pz_span *a, const pz_span *b)
{
    return (pz_span){
        .id = a->id, .start = MAX(a->start, b->start), .duration = pz_span_overlap(a, b)};
}

#endif
