/* SPDX-License-Identifier: MIT */
/* A call's children: read one by one, or from the call paths where it holds a great many. */
#include "query/calls/children.h"

#include "query/calls/call.h"
#include "store/read/totals.h"

enum {
    DESCENDANTS_TO_READ = 200000
};

static pz_child_totals *row_for(GHashTable *rows, GArray *children, const pz_site_info *site)
{
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(rows, site->name));
    if (!place) {
        place = g_array_append_vals(children, &(pz_child_totals){site}, 1)->len;
        g_hash_table_insert(rows, (void *)site->name, GUINT_TO_POINTER(place));
    }
    return &g_array_index(children, pz_child_totals, place - 1);
}

/* False if there are too many. */
static bool read_each(pz_trace *trace, const pz_span *call, GArray *children)
{
    g_autoptr(GHashTable) rows = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(pz_scan) scan = pz_call_scan_inside(trace, call);
    size_t read = 0;

    for (const pz_span *span; (span = pz_scan_next(scan));) {
        if (++read > DESCENDANTS_TO_READ)
            return false;
        if (span->parent != call->id || (span->flags & PZ_SPAN_INCOMPLETE))
            continue;
        pz_child_totals *row =
            row_for(rows, children, pz_catalog_site(pz_trace_catalog(trace), span->site));
        row->count++;
        row->total += (uint64_t)span->duration;
        if (!row->longest_id || span->duration > row->longest) {
            row->longest_id = span->id;
            row->longest = span->duration;
        }
    }
    return true;
}

/* Whatever ends on the call's thread while it runs, one level deeper, is a child of it. */
static pz_status sum_paths(pz_trace *trace, const pz_span *call, const pz_progress *progress,
                           GArray *children, pz_error *err)
{
    uint32_t track = pz_span_track(call->id);
    pz_selection during = {PZ_KIND_ZONE, &track,          1, call->start + 1, pz_span_end(call) + 1,
                           progress,     .is_trial = true};
    g_autoptr(GHashTable) rows = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(pz_call_paths) table = {0};
    pz_coverage coverage;

    PZ_TRY(pz_trace_call_paths(trace, &during, &table, &coverage, err));
    /* Summaries that reach outside the call would count other calls' children. */
    if (coverage.widened && (coverage.from < call->start || coverage.to > during.to)) {
        pz_trace_keep_to_detail(trace, &during);
        return PZ_OK;
    }

    uint32_t *levels = g_new0(uint32_t, table.count);
    for (uint32_t i = 1; i < table.count; i++) {
        const pz_call_path *path = &table.paths[i];
        levels[i] = levels[path->parent] + 1;
        if (levels[i] != call->depth + 2u || path->count == 0)
            continue;
        pz_child_totals *row =
            row_for(rows, children, pz_catalog_site(pz_trace_catalog(trace), path->site));
        row->count += path->count;
        row->total += path->total;
    }
    g_free(levels);
    return PZ_OK;
}

static int greatest_first(const void *left, const void *right)
{
    const pz_child_totals *a = left, *b = right;
    return (a->total < b->total) - (a->total > b->total);
}

pz_status pz_call_children(pz_trace *trace, const pz_span *call, const pz_progress *progress,
                           GArray *children, pz_error *err)
{
    if (pz_catalog_track(pz_trace_catalog(trace), pz_span_track(call->id))->kind != PZ_KIND_ZONE)
        return PZ_OK;
    if (!pz_trace_has_detail_of(trace, call) || !read_each(trace, call, children))
        PZ_TRY(sum_paths(trace, call, progress, g_array_set_size(children, 0), err));
    g_array_sort(children, greatest_first);
    return PZ_OK;
}
