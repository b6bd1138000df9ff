/* SPDX-License-Identifier: MIT */
/* A profile has its paths' figures for the whole trace. For a part, they come from the calls. */
#include "query/names.h"
#include "query/pt/pt.h"
#include "store/read/scan.h"
#include "store/span.h"

static pz_pt_path *path_at(const pz_pt_paths *paths, guint index)
{
    return (pz_pt_path *)g_array_index(paths->views, pz_pt_path_view, index).path;
}

static void add_caller(GArray *callers, const char *name)
{
    guint i = 0;
    while (i < callers->len && g_strcmp0(g_array_index(callers, pz_pt_caller, i).name, name) != 0)
        i++;
    if (i == callers->len)
        g_array_append_vals(callers, &(pz_pt_caller){name}, 1);
    g_array_index(callers, pz_pt_caller, i).calls++;
}

/* An import's counters are the instructions, and then any cycles. */
static void add_call(pz_pt_path *path, const pz_span *call, bool has_cycles)
{
    pz_counts counts;
    pz_span_counts(call, &counts);
    if (!path->slowest_call ||
        counts.values[has_cycles] > (has_cycles ? path->cycles : path->instructions).max)
        path->slowest_call = call->id;
    pz_pt_spread_add(&path->instructions, counts.values[0]);
    if (has_cycles)
        pz_pt_spread_add(&path->cycles, counts.values[1]);
}

static int commonest_first(const void *left, const void *right)
{
    const pz_pt_caller *a = left, *b = right;
    return (a->calls < b->calls) - (a->calls > b->calls);
}

pz_status pz_pt_paths_narrow(pz_pt_paths *paths, pz_trace *trace, const pz_selection *selection,
                             pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint32_t));
    PZ_TRY(pz_sites_named(catalog, PZ_KIND_ZONE, paths->name, sites, err));
    pz_scan_filter filter = pz_scan_all(*selection);
    filter.sites = (const uint32_t *)sites->data;
    filter.site_count = sites->len;

    paths->calls = paths->incomplete_calls = paths->other_calls = 0;
    for (guint i = 0; i < paths->views->len; i++) {
        pz_pt_path *path = path_at(paths, i);
        path->instructions = path->cycles = (pz_pt_spread){0};
        path->slowest_call = 0;
        g_array_set_size(path->callers, 0);
    }
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
    g_autofree pz_span *parent = NULL;
    for (const pz_span *call; (call = pz_scan_next(scan));) {
        if (call->flags & PZ_SPAN_INCOMPLETE) {
            paths->incomplete_calls++;
            continue;
        }
        paths->calls++;
        uint64_t number = pz_span_number(call, pz_catalog_site(catalog, call->site), "path");
        if (!pz_pt_paths_view(paths, number)) {
            paths->other_calls++;
            continue;
        }
        if (!parent || parent->id != call->parent) {
            g_free(parent);
            parent = call->parent ? pz_trace_find_span(trace, call->parent) : NULL;
        }
        pz_pt_path *path = path_at(paths, (guint)number - 1);
        add_call(path, call, paths->profile->cycles_source);
        add_caller(path->callers, parent ? pz_catalog_site(catalog, parent->site)->name : NULL);
    }
    for (guint i = paths->views->len; i-- > 0;) {
        g_array_sort(path_at(paths, i)->callers, commonest_first);
        if (path_at(paths, i)->instructions.count == 0) {
            g_array_unref(g_array_index(paths->views, pz_pt_path_view, i).loops);
            g_array_remove_index(paths->views, i);
        }
    }
    return pz_scan_status(scan, err);
}
