/* SPDX-License-Identifier: MIT */
/* The routes that list calls and search for them. */
#include <math.h>

#include "query/calls/call.h"
#include "query/calls/list.h"
#include "query/stats.h"
#include "server/api/api.h"

enum {
    CALLS_MAX = 10000,
    NAMES_MAX = 50
};

/* clang-format off */
#define LIST_COLUMNS \
    {"partial", PZ_CELL_BOOL}, {"more", PZ_CELL_BOOL}, {"calls", PZ_CELL_TABLE, 0, "", &pz_call_row}
/* clang-format on */

static const pz_row_type name_row =
    PZ_ROW_TYPE("FoundName", {"name", PZ_CELL_TEXT}, {"kind", PZ_CELL_TEXT}, {"count", PZ_CELL_INT},
                {"total_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT});

const pz_row_type pz_calls_answer = PZ_ROW_TYPE("CallList", LIST_COLUMNS);
const pz_row_type pz_search_answer =
    PZ_ROW_TYPE("SearchAnswer", {"names", PZ_CELL_TABLE, .of = &name_row}, LIST_COLUMNS);

static pz_status read_call_query(pz_request *request, pz_call_query *query, pz_error *err)
{
    pz_scan_filter *filter = &query->filter;

    *query = (pz_call_query){.argument = pz_request_text(request, "arg", NULL),
                             .equals = g_hash_table_lookup(request->parameters, "value"),
                             .low = -INFINITY,
                             .high = INFINITY};
    PZ_TRY(pz_request_filter(request, filter, err));
    PZ_TRY(pz_request_int(request, "min_duration", 0, INT64_MAX, &filter->min_duration, err));
    PZ_TRY(pz_request_int(request, "max_duration", 0, INT64_MAX, &filter->max_duration, err));
    PZ_TRY(pz_request_int(request, "start_from", INT64_MIN, INT64_MAX, &filter->start_from, err));
    PZ_TRY(pz_request_int(request, "start_to", INT64_MIN, INT64_MAX, &filter->start_to, err));
    PZ_TRY(pz_request_real(request, "low", &query->low, err));
    PZ_TRY(pz_request_real(request, "high", &query->high, err));
    PZ_TRY(pz_call_field_parse(request->catalog, pz_request_text(request, "sort", "duration"),
                               &query->sort, err));

    int ascending = query->sort.kind == PZ_BY_START;
    PZ_TRY(pz_request_choice(request, "order", "desc|asc", &ascending, err));
    query->ascending = ascending;
    return PZ_OK;
}

static pz_status put_calls(pz_request *request, pz_call_query *query, pz_error *err)
{
    g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func(g_free);
    int64_t limit = 100, offset = 0;

    PZ_TRY(pz_request_int(request, "limit", 1, CALLS_MAX, &limit, err));
    PZ_TRY(pz_request_int(request, "offset", 0, CALLS_MAX - limit, &offset, err));
    PZ_TRY(pz_request_limit_time(request, err));
    size_t end = (size_t)(offset + limit);
    query->limit = end + 1;
    PZ_TRY(pz_api_put_partial(request, pz_call_list(request->trace, query, calls, err)));

    PZ_PUT(request->answer, calls->len > end);
    pz_result *rows = pz_result_nest(request->answer);
    for (size_t i = (size_t)offset; i < MIN(end, calls->len); i++)
        pz_call_put(rows, calls->pdata[i]);
    return PZ_OK;
}

pz_status pz_api_calls(pz_request *request, pz_error *err)
{
    const char *phrase = pz_request_text(request, "q", NULL);
    g_autoptr(pz_search) search = phrase ? pz_search_for_phrase(request->trace, phrase) : NULL;
    pz_call_query query;

    PZ_TRY(read_call_query(request, &query, err));
    query.search = search;
    query.filter.complete_only = query.sort.kind != PZ_BY_START;
    return put_calls(request, &query, err);
}

static pz_status put_names(const pz_request *request, const pz_kind_info *kind, pz_search *search,
                           pz_result *names, pz_error *err)
{
    g_auto(pz_stats) stats = {0};
    pz_selection selection = pz_select_all(kind->id);

    selection.progress = request->progress;
    PZ_TRY(pz_stats_query(request->trace, &selection, false, &stats, err));
    for (const pz_stats_row *row = stats.rows; row < stats.rows + stats.count; row++)
        if (pz_result_count(names) < NAMES_MAX && pz_search_matches_all(search, row->site))
            PZ_PUT(names, row->site->name, kind->name, row->totals.count,
                   pz_totals_time(&row->totals));
    return PZ_OK;
}

pz_status pz_api_search(pz_request *request, pz_error *err)
{
    const char *wanted = pz_request_text(request, "q", NULL);
    g_autoptr(GArray) tracks = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(pz_search) search = NULL;
    pz_call_query query;

    if (!wanted)
        return pz_fail(err, PZ_ERR_ARGUMENT, "say what to search for, with q");
    PZ_TRY(pz_search_parse(request->trace, wanted, &search, err));
    PZ_TRY(read_call_query(request, &query, err));
    query.search = search;
    if (!query.filter.selection.tracks && !pz_request_text(request, "kind", NULL)) {
        for (uint32_t id = 1; id <= pz_catalog_track_count(request->catalog); id++)
            g_array_append_val(tracks, id);
        query.filter.selection.tracks = (const uint32_t *)tracks->data;
        query.filter.selection.track_count = tracks->len;
    }

    pz_result *names = pz_result_nest(request->answer);
    for (const pz_kind_info *kind = NULL; (kind = pz_catalog_next_kind(request->catalog, kind));)
        PZ_TRY(put_names(request, kind, search, names, err));
    return put_calls(request, &query, err);
}
