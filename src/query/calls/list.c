/* SPDX-License-Identifier: MIT */
/*
 * Sorted lists of calls. The slowest come from the summary tree, and the earliest or latest from
 * windows of time that grow until the list is full. Any other order takes a scan.
 */
#include "query/calls/list.h"

#include <string.h>

#include "store/read/totals.h"
#include "store/span.h"

enum {
    FIRST_WINDOW = 1 << 20,
    WINDOW_GROWTH = 4
};

typedef struct candidate {
    pz_reading key;
    pz_span *span;
} candidate;

typedef struct search {
    const pz_call_query *query;
    const pz_catalog *catalog;
    GString *text;
    GArray *best; /* of candidate; at most twice the limit */
    bool is_full; /* then best[limit - 1] is the one to beat */
} search;

static bool passes(void *context, const pz_span *span)
{
    search *state = context;
    const pz_call_query *query = state->query;

    if (query->argument) {
        pz_call_field field = {PZ_BY_ARGUMENT, query->argument};
        pz_reading reading = pz_call_field_read(&field, state->catalog, span);
        if (!reading.present)
            return false;
        if (query->equals) {
            pz_reading_text(&reading, g_string_truncate(state->text, 0));
            if (strcmp(state->text->str, query->equals) != 0)
                return false;
        } else if (!(reading.number >= query->low && reading.number <= query->high)) {
            return false;
        }
    }
    return !query->search || pz_search_matches(query->search, span);
}

static int compare_candidates(const void *left, const void *right, void *context)
{
    const candidate *a = left, *b = right;
    int order = pz_reading_compare(&a->key, &b->key);
    if (order == 0)
        order = (a->span->id > b->span->id) - (a->span->id < b->span->id);
    return ((const search *)context)->query->ascending ? order : -order;
}

static void keep_best(search *state)
{
    g_array_sort_with_data(state->best, compare_candidates, state);
    for (size_t i = state->query->limit; i < state->best->len; i++)
        g_free(g_array_index(state->best, candidate, i).span);
    state->is_full = state->best->len >= state->query->limit;
    if (state->is_full)
        g_array_set_size(state->best, (guint)state->query->limit);
}

static pz_status scan_for_best(pz_trace *trace, const pz_scan_filter *filter, search *state,
                               pz_error *err)
{
    const pz_call_query *query = state->query;
    g_autoptr(pz_scan) scan = pz_scan_open(trace, filter);

    for (const pz_span *span; (span = pz_scan_next(scan));) {
        candidate met = {pz_call_field_read(&query->sort, state->catalog, span), (pz_span *)span};
        const candidate *last =
            state->is_full ? &g_array_index(state->best, candidate, query->limit - 1) : NULL;
        if (!met.key.present || (last && compare_candidates(&met, last, state) > 0) ||
            !passes(state, span))
            continue;
        met.span = pz_span_copy(span);
        met.key = pz_call_field_read(&query->sort, state->catalog, met.span);
        g_array_append_val(state->best, met);
        if (state->best->len >= 2 * query->limit)
            keep_best(state);
    }
    keep_best(state);
    return pz_scan_status(scan, err);
}

/* The times between which the filter's spans can start. */
static void start_bounds(pz_trace *trace, const pz_scan_filter *filter, int64_t *from, int64_t *to)
{
    *from = 0;
    for (uint32_t id = 1; id <= pz_catalog_track_count(pz_trace_catalog(trace)); id++)
        *from = MIN(*from, pz_trace_track_extent(trace, id).start);
    *from = MAX(*from, filter->start_from);
    *to = MIN(MIN(filter->start_to, filter->selection.to), pz_trace_describe(trace)->end + 1);
}

static pz_status scan_by_start(pz_trace *trace, pz_scan_filter filter, search *state, pz_error *err)
{
    int64_t from, to;
    uint64_t width = FIRST_WINDOW;

    start_bounds(trace, &filter, &from, &to);
    /* Few calls start before the range in which they end, so one window takes them all. */
    if (state->query->ascending && filter.selection.from > from && from < to) {
        filter.start_to = from = MIN(filter.selection.from, to);
        PZ_TRY(scan_for_best(trace, &filter, state, err));
    }
    while (from < to && !state->is_full) {
        width = MIN(width, (uint64_t)to - (uint64_t)from);
        if (state->query->ascending) {
            filter.start_from = from;
            filter.start_to = from = (int64_t)((uint64_t)from + width);
        } else {
            filter.start_to = to;
            filter.start_from = to = (int64_t)((uint64_t)to - width);
        }
        PZ_TRY(scan_for_best(trace, &filter, state, err));
        width = MIN(width, UINT64_MAX / WINDOW_GROWTH) * WINDOW_GROWTH;
    }
    return PZ_OK;
}

static bool could_pass(const pz_call_query *query, const pz_site_info *site)
{
    return (!query->argument || pz_site_parameter(site, query->argument) != PZ_NO_PARAMETER) &&
           (!query->search || pz_search_could_match(query->search, site));
}

/* Leaving out the sites that cannot pass lets the store skip whole subtrees. */
static GArray *sites_worth_reading(const pz_catalog *catalog, const pz_call_query *query)
{
    const pz_scan_filter *filter = &query->filter;
    GArray *sites = g_array_new(false, false, sizeof(uint32_t));
    size_t count = filter->sites ? filter->site_count : pz_catalog_site_count(catalog);

    for (size_t i = 0; i < count; i++) {
        uint32_t id = filter->sites ? filter->sites[i] : (uint32_t)i + 1;
        if (could_pass(query, pz_catalog_site(catalog, id)))
            g_array_append_val(sites, id);
    }
    return sites;
}

pz_status pz_call_list(pz_trace *trace, const pz_call_query *query, GPtrArray *calls, pz_error *err)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) best = g_array_new(false, false, sizeof(candidate));
    g_autoptr(GArray) sites = NULL;
    search state = {query, pz_trace_catalog(trace), text, best};
    pz_scan_filter filter = query->filter;
    bool has_tests = query->search || query->argument;

    if (query->search)
        pz_search_narrow(query->search, &filter);
    if (has_tests) {
        sites = sites_worth_reading(state.catalog, query);
        filter.sites = (const uint32_t *)sites->data;
        filter.site_count = sites->len;
    }
    if (query->limit == 0 || (sites && sites->len == 0))
        return PZ_OK;
    if (query->sort.kind == PZ_BY_DURATION && !query->ascending)
        return pz_trace_longest(trace, &filter, has_tests ? passes : NULL, &state, query->limit,
                                calls, err);

    pz_status status = query->sort.kind == PZ_BY_START ? scan_by_start(trace, filter, &state, err)
                                                       : scan_for_best(trace, &filter, &state, err);
    for (guint i = 0; i < best->len; i++)
        g_ptr_array_add(calls, g_array_index(best, candidate, i).span);
    return status;
}
