/* SPDX-License-Identifier: MIT */
/* The times at which the spans of one track begin and end, for cutting other spans to nest. */
#ifndef PZ_FORMATS_EXPORT_SPAN_EDGES_H
#define PZ_FORMATS_EXPORT_SPAN_EDGES_H

#include "store/read/scan.h"

/** Zeroed but for `trace` and `track`, it is ready. Track 0 has no edges. */
typedef struct pz_span_edges {
    pz_trace *trace;
    uint32_t track;
    pz_scan *scan;
    int64_t start, end; /* the next edges */
} pz_span_edges;

/** The first edge after `time`, or INT64_MAX. `time` must not fall between calls. */
int64_t pz_span_edges_after(pz_span_edges *edges, int64_t time);

void pz_span_edges_clear(pz_span_edges *edges);

#endif
