/* SPDX-License-Identifier: MIT */
/* A zone's calls in bulk: their totals, and a fair sample whose cost is bounded. */
#ifndef PZ_QUERY_CALLS_SAMPLE_H
#define PZ_QUERY_CALLS_SAMPLE_H

#include "store/read/totals.h"

typedef struct pz_filter_totals {
    pz_totals totals;   /* of the filter's sites together */
    uint64_t all_spans; /* of every site in the selection */
    pz_coverage coverage;
} pz_filter_totals;

/** Of the filter, only the selection and the sites count. */
pz_status pz_filter_totals_query(pz_trace *trace, const pz_scan_filter *filter,
                                 pz_filter_totals *out, pz_error *err);
void pz_filter_totals_clear(pz_filter_totals *totals);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_filter_totals, pz_filter_totals_clear)

/**
 * Fills an empty array with up to `limit` complete calls, as pz_span pointers that it frees with
 * g_free(). Each call whose detail is kept is about as likely to be among them as any other, and
 * the same question gets the same sample. With PZ_ERR_CANCELLED it has what it had seen.
 */
pz_status pz_call_sample(pz_trace *trace, const pz_scan_filter *filter,
                         const pz_filter_totals *totals, size_t limit, GPtrArray *calls,
                         pz_error *err);

#endif
