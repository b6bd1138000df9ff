/* SPDX-License-Identifier: MIT */
/*
 * Walks spans one by one, reading only the chunks that the summaries cannot rule out.
 * Spans come track by track, and on a ZONE track in the order they ended: children first, and
 * last those still open, as unfinished. Where retention dropped the detail, the slowest spans
 * that were kept come instead. Several scans of one trace may be open at once.
 */
#ifndef PZ_STORE_READ_SCAN_H
#define PZ_STORE_READ_SCAN_H

#include "store/read/trace.h"

typedef struct pz_scan_filter {
    pz_selection selection;
    int64_t start_from, start_to;       /* start_from <= start < start_to */
    int64_t min_duration, max_duration; /* inclusive */
    int64_t min_id, max_id;             /* inclusive */
    const uint32_t *sites;              /* NULL for all */
    size_t site_count;
    uint32_t min_depth;
    bool complete_only;
    /* Also gives each zone as it begins, marked PZ_SPAN_BEGINNING and with no duration, so that
       events come in time order. Then only the selection applies, to each event's own time. */
    bool beginnings;
    bool is_only_pass; /* no scan of the same chunks will follow, so none is prepared for */
} pz_scan_filter;

/** A filter that passes the whole selection; narrow its fields as needed. */
pz_scan_filter pz_scan_all(pz_selection selection);

/** Narrows the filter to spans that share some time with [from, to). */
void pz_scan_overlapping(pz_scan_filter *filter, int64_t from, int64_t to);

typedef struct pz_scan pz_scan;

/** The filter and its lists are copied. */
pz_scan *pz_scan_open(pz_trace *trace, const pz_scan_filter *filter);

/** NULL at the end or when cancelled. The span and its strings last until the next call. */
const pz_span *pz_scan_next(pz_scan *scan);

/** PZ_OK, or PZ_ERR_CANCELLED if that is why the scan ended. */
pz_status pz_scan_status(const pz_scan *scan, pz_error *err);

void pz_scan_close(pz_scan *scan); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_scan, pz_scan_close)

/** The span with that id, for g_free(); or NULL. */
pz_span *pz_trace_find_span(pz_trace *trace, int64_t id);

#endif
