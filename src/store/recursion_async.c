/* SPDX-License-Identifier: MIT */
/*
 * Async spans overlap freely, so times alone do not show recursion. Only an import can nest them,
 * and it marks the inner ones. Such a span repeats time if a counted one of its family covers it.
 */
#include "store/read/recursion.h"

typedef struct interval {
    uint32_t family, track;
    int64_t start, end;
    pz_totals *marked_row; /* NULL unless it is an inner one */
} interval;

static int outer_first(const void *left, const void *right)
{
    const interval *a = left, *b = right;
    if (a->family != b->family || a->track != b->track)
        return (a->family != b->family ? a->family < b->family : a->track < b->track) ? -1 : 1;
    if (a->start != b->start || a->end != b->end)
        return (a->start != b->start ? a->start < b->start : a->end > b->end) ? -1 : 1;
    return (a->marked_row != NULL) - (b->marked_row != NULL);
}

static bool is_marked(const pz_catalog *catalog, uint32_t id)
{
    const pz_site_info *site = pz_catalog_site(catalog, id);
    return site->kind == PZ_KIND_ASYNC &&
           pz_site_parameter(site, PZ_NESTED_ARGUMENT) != PZ_NO_PARAMETER;
}

pz_status pz_find_async_recursion(pz_trace *trace, const pz_selection *selection,
                                  const uint32_t *families, pz_site_totals *table, pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    g_autofree bool *recurs = g_new0(bool, table->count + 1);
    for (uint32_t i = 0; i < table->count; i++)
        recurs[families[i]] |= families[i] && is_marked(catalog, table->rows[i].site);
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t i = 0; i < table->count; i++)
        if (recurs[families[i]])
            g_array_append_val(sites, table->rows[i].site);
    if (sites->len == 0)
        return PZ_OK;

    pz_scan_filter filter = pz_scan_all(*selection);
    filter.sites = &g_array_index(sites, uint32_t, 0);
    filter.site_count = sites->len;
    filter.complete_only = true;
    g_autoptr(GArray) intervals = g_array_new(false, false, sizeof(interval));
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
    for (const pz_span *span; (span = pz_scan_next(scan));) {
        pz_totals *row = pz_site_totals_row(table, span->site);
        interval next = {families[row - table->rows], pz_span_track(span->id), span->start,
                         pz_span_end(span), is_marked(catalog, span->site) ? row : NULL};
        g_array_append_val(intervals, next);
    }
    g_array_sort(intervals, outer_first);

    const interval *furthest = NULL;
    for (guint i = 0; i < intervals->len; i++) {
        const interval *next = &g_array_index(intervals, interval, i);
        if (!furthest || furthest->family != next->family || furthest->track != next->track ||
            furthest->end < next->end)
            furthest = next;
        else if (next->marked_row)
            next->marked_row->nested += (uint64_t)(next->end - next->start);
    }
    return pz_scan_status(scan, err);
}
