/* SPDX-License-Identifier: MIT */
/* One scan in time order, opened at the first question. */
#include "formats/export/span_edges.h"

static void open_scan(pz_span_edges *edges, int64_t from)
{
    const pz_kind_info *kind = pz_catalog_track_kind(pz_trace_catalog(edges->trace), edges->track);
    pz_scan_filter filter =
        pz_scan_all((pz_selection){kind->id, &edges->track, 1, from, INT64_MAX});
    filter.beginnings = kind->shape == PZ_NESTED_SPANS;
    edges->scan = pz_scan_open(edges->trace, &filter);
    edges->start = edges->end = INT64_MIN;
}

int64_t pz_span_edges_after(pz_span_edges *edges, int64_t time)
{
    if (!edges->track)
        return INT64_MAX;
    if (!edges->scan)
        open_scan(edges, time);
    while (edges->end <= time) {
        const pz_span *span = pz_scan_next(edges->scan);
        edges->start = span ? span->start : INT64_MAX;
        edges->end = !span || span->flags & PZ_SPAN_BEGINNING ? edges->start : pz_span_end(span);
    }
    return edges->start > time ? edges->start : edges->end;
}

void pz_span_edges_clear(pz_span_edges *edges)
{
    g_clear_pointer(&edges->scan, pz_scan_close);
    edges->track = 0;
}
