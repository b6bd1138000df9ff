/* SPDX-License-Identifier: MIT */
/* What one call's direct children came to, by name. */
#ifndef PZ_QUERY_CALLS_CHILDREN_H
#define PZ_QUERY_CALLS_CHILDREN_H

#include "store/read/trace.h"

typedef struct pz_child_totals {
    const pz_site_info *site; /* the first of that name */
    uint64_t count, total;    /* of complete calls */
    int64_t longest_id;       /* 0 if there were too many to look at each */
    int64_t longest;
} pz_child_totals;

/** Fills an empty array of pz_child_totals, greatest total first. */
pz_status pz_call_children(pz_trace *trace, const pz_span *call, const pz_progress *progress,
                           GArray *children, pz_error *err);

#endif
