/* SPDX-License-Identifier: MIT */
/*
 * One request's calls as a tree on one time line. Each session has a clock of its own, and all
 * that ties two clocks together is that a call lies within the call that waited for it.
 */
#ifndef PZ_FLEET_REQUESTS_TREE_H
#define PZ_FLEET_REQUESTS_TREE_H

#include "fleet/requests/lookup.h"

#define PZ_UNBOUNDED (-1)

typedef struct pz_hop {
    const pz_joined_call *call;
    int caller; /* its place among the hops, or -1 */
    int depth;
    bool is_inferred;    /* its caller was chosen by the times, as no id names one */
    bool is_awaited;     /* it can lie within its caller */
    int64_t start;       /* on the first hop's clock */
    int64_t uncertainty; /* of `start`, either way; or PZ_UNBOUNDED */
    int64_t clock_error; /* the least by which its clock is ahead of its caller's, or behind */
} pz_hop;

/** The calls of that trace as pz_hop, each after its caller; for g_array_unref(). */
GArray *pz_request_tree(const pz_lookup *lookup, const char *trace_id);

/** The deepest hop in another process that took most of that hop's time, or -1. */
int pz_request_bottleneck(const GArray *hops, int from);

/** Fills a table of pz_request_call_row. */
void pz_request_put(const GArray *hops, pz_result *rows);

#endif
