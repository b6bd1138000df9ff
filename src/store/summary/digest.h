/* SPDX-License-Identifier: MIT */
/* One pass over a run of events that fills summaries: when it is sealed, and at a query's edges. */
#ifndef PZ_STORE_SUMMARY_DIGEST_H
#define PZ_STORE_SUMMARY_DIGEST_H

#include "store/format/node.h"
#include "store/kinds.h"
#include "store/read/walk.h"
#include "store/summary/boxes.h"
#include "store/summary/paths.h"
#include "store/summary/slowest.h"
#include "store/summary/totals.h"

typedef struct pz_digest {
    const pz_kind_info *kind;
    int64_t from, to; /* only spans that end in [from, to) */
    int64_t start_to; /* and start before this */
    int64_t close_at; /* as for pz_walk_next() */
    /* Any of these may be NULL, but `slowest` needs `totals`. With all of them, there is no range.
     */
    pz_site_totals *totals;
    pz_call_paths *paths;
    pz_grid *grid;
    pz_slowest *slowest;
    pz_node *bounds; /* its spans' count, depth, starts, durations and ordinals */
} pz_digest;

static inline pz_digest pz_digest_of_all(const pz_kind_info *kind)
{
    return (pz_digest){kind, INT64_MIN, INT64_MAX, INT64_MAX, PZ_STILL_OPEN};
}

/** Takes a walk that has just started to its end. */
void pz_digest_run(const pz_digest *digest, pz_walk *walk);

void pz_digest_events(const pz_digest *digest, const pz_events *events);

/** The bounds that a run has before its spans are known: its times and its first ordinal. */
pz_node pz_events_bounds(const pz_events *events);

#endif
