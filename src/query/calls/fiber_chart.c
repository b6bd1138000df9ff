/* SPDX-License-Identifier: MIT */
/* Each wide run asks its fiber's track for the boxes of that time. */
#include "query/calls/fiber_chart.h"

#include "store/read/scan.h"
#include "store/span.h"

enum {
    LEAST_CELLS = 3
};

static pz_status borrow(pz_trace *trace, pz_box run, int64_t from, int64_t to, uint32_t cells,
                        GArray *borrowed, pz_error *err)
{
    const pz_site_info *site = pz_catalog_site(pz_trace_catalog(trace), run.site);
    g_autofree pz_span *span = pz_trace_find_span(trace, run.id);
    uint32_t fiber = span ? (uint32_t)pz_span_number(span, site, "fiber") : 0;
    g_autoptr(GArray) zones = g_array_new(false, false, sizeof(pz_box));
    if (fiber)
        PZ_TRY(pz_trace_boxes(trace, &(pz_selection){PZ_KIND_ZONE, &fiber, 1, from, to}, cells,
                              zones, err));

    for (guint i = 0; i < zones->len; i++) {
        pz_box box = g_array_index(zones, pz_box, i);
        box.start = MAX(box.start, run.start);
        box.end = MIN(box.end, run.end);
        if (box.start >= box.end)
            continue;
        box.busy = MIN(box.busy, (uint64_t)(box.end - box.start));
        box.longest_start = CLAMP(box.longest_start, box.start, box.end);
        box.depth++;
        box.flags |= PZ_BOX_BORROWED;
        g_array_append_val(borrowed, box);
    }
    return PZ_OK;
}

static int by_depth_and_end(gconstpointer left, gconstpointer right)
{
    const pz_box *a = left, *b = right;
    return a->depth != b->depth ? a->depth - b->depth : (a->end > b->end) - (a->end < b->end);
}

pz_status pz_fiber_chart(pz_trace *trace, const pz_selection *selection, uint32_t cells,
                         GArray *boxes, pz_error *err)
{
    double cell = (double)(selection->to - selection->from) / cells;
    g_autoptr(GArray) borrowed = g_array_new(false, false, sizeof(pz_box));
    guint first = boxes->len;

    PZ_TRY(pz_trace_boxes(trace, selection, cells, boxes, err));
    for (guint i = first; i < boxes->len; i++) {
        pz_box run = g_array_index(boxes, pz_box, i);
        int64_t from = MAX(run.start, selection->from), to = MIN(run.end, selection->to);
        double run_cells = (double)(to - from) / cell;
        if (run.count == 1 && run_cells >= LEAST_CELLS)
            PZ_TRY(borrow(trace, run, from, to, (uint32_t)run_cells, borrowed, err));
    }
    g_array_sort(borrowed, by_depth_and_end);
    g_array_append_vals(boxes, borrowed->data, borrowed->len);
    return PZ_OK;
}
