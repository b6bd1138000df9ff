/* SPDX-License-Identifier: MIT */
/* Questions that the summary tree answers in time logarithmic in the size of the trace. */
#ifndef PZ_STORE_READ_TOTALS_H
#define PZ_STORE_READ_TOTALS_H

#include "store/read/scan.h"
#include "store/summary/boxes.h"
#include "store/summary/paths.h"
#include "store/summary/totals.h"

static inline pz_status pz_fail_overtaken(pz_error *err)
{
    return pz_fail(err, PZ_ERR_BUSY, "retention dropped part of the range meanwhile; ask again");
}

/**
 * Widens the range until it cuts through nothing of which retention has left only a summary.
 * Totals for that range are then exact.
 */
void pz_trace_widen(pz_trace *trace, pz_selection *selection);

/* These add to what the table holds. `coverage` may be NULL. PZ_ERR_BUSY: retention overtook it. */
pz_status pz_trace_totals(pz_trace *trace, const pz_selection *selection, pz_site_totals *table,
                          pz_coverage *coverage, pz_error *err);
pz_status pz_trace_call_paths(pz_trace *trace, const pz_selection *selection, pz_call_paths *table,
                              pz_coverage *coverage, pz_error *err);

/**
 * Appends to an array of pz_box what overlaps [from, to) on the selection's tracks: by track,
 * then depth, then end. The range is cut into at most `cells` cells; a third of the width in
 * pixels looks right. Where thousands of spans share a few pixels, boxes may be a few cells wide.
 */
pz_status pz_trace_boxes(pz_trace *trace, const pz_selection *selection, uint32_t cells,
                         GArray *boxes, pz_error *err);

/**
 * Appends the `limit` longest spans that pass the filter and `accept` (which may be NULL), as
 * pz_span pointers for g_free(): longest first, and then by id.
 */
typedef bool pz_span_test(void *context, const pz_span *span);
pz_status pz_trace_longest(pz_trace *trace, const pz_scan_filter *filter, pz_span_test *accept,
                           void *context, size_t limit, GPtrArray *spans, pz_error *err);

/** The same, of complete spans only. */
pz_status pz_trace_slowest(pz_trace *trace, const pz_scan_filter *filter, pz_span_test *accept,
                           void *context, size_t limit, GPtrArray *spans, pz_error *err);

#endif
