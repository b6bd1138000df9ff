/* SPDX-License-Identifier: MIT */
/* The routes that sum up a range: by zone, group and call path, and for the other kinds of data. */
#include <string.h>

#include "query/calls/tree.h"
#include "query/lacks.h"
#include "query/sections/sections.h"
#include "server/api/api.h"

static const pz_row_type stats_row = PZ_ROW_TYPE(
    "StatsRow", PZ_STATS_COLUMNS(PZ_TO_ZONE_NAME, "zone", "count", NULL, "total", "self"));

const pz_row_type pz_stats_answer = PZ_ROW_TYPE("Stats", {"rows", PZ_CELL_TABLE, 0, "", &stats_row},
                                                {"row_count", PZ_CELL_INT}, PZ_COVERAGE_COLUMN);

pz_status pz_api_stats(pz_request *request, pz_error *err)
{
    g_auto(pz_stats) stats = {0};
    pz_selection selection;
    int64_t limit = 5000;
    const char *sort = pz_request_text(request, "sort", "total");
    const char *wanted = pz_request_text(request, "q", "");
    int by_site = 0, ascending = strcmp(sort, "name") == 0;

    PZ_TRY(pz_request_selection(request, PZ_KIND_ZONE, &selection, err));
    PZ_TRY(pz_request_choice(request, "by", "name|site", &by_site, err));
    PZ_TRY(pz_request_int(request, "limit", 0, 100000, &limit, err));
    PZ_TRY(pz_request_choice(request, "order", "desc|asc", &ascending, err));
    PZ_TRY(pz_stats_query(request->trace, &selection, by_site, &stats, err));
    PZ_TRY(pz_stats_sort(&stats, request->catalog, sort, ascending, err));

    pz_result *rows = pz_result_nest(request->answer);
    size_t count = 0;
    for (size_t i = 0; i < stats.count; i++)
        if (strcasestr(stats.rows[i].site->name, wanted) && count++ < (size_t)limit)
            pz_stats_put(rows, &stats.rows[i], by_site);
    if (count > (size_t)limit)
        pz_result_lack(rows, PZ_LACK_ROW_LIMIT, "only the first %zu of %zu rows are shown",
                       (size_t)limit, count);
    PZ_PUT(request->answer, count);
    pz_coverage_put(request->answer, &stats.coverage);
    return PZ_OK;
}

const pz_row_type pz_groups_answer =
    PZ_ROW_TYPE("Groups", {"groups", PZ_CELL_TABLE, 0, "", &pz_group_row}, PZ_COVERAGE_COLUMN);

pz_status pz_api_groups(pz_request *request, pz_error *err)
{
    g_auto(pz_call_tree) tree = {0};
    pz_selection selection;

    PZ_TRY(pz_request_selection(request, PZ_KIND_ZONE, &selection, err));
    PZ_TRY(pz_call_tree_query(request->trace, &selection, true, &tree, err));
    PZ_TRY(pz_groups_put(request->answer, &selection, &tree, err));
    pz_coverage_put(request->answer, &tree.coverage);
    return PZ_OK;
}

const pz_row_type pz_flame_answer =
    PZ_ROW_TYPE("Flame", {"nodes", PZ_CELL_TABLE, 0, "", &pz_call_node_row},
                {"total_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT}, PZ_COVERAGE_COLUMN);

pz_status pz_api_flame(pz_request *request, pz_error *err)
{
    g_auto(pz_call_tree) tree = {0};
    pz_selection selection;
    long double fraction = 0.0005;

    PZ_TRY(pz_request_selection(request, PZ_KIND_ZONE, &selection, err));
    PZ_TRY(pz_request_real(request, "min_fraction", &fraction, err));
    if (fraction < 0 || fraction > 1)
        return pz_fail(err, PZ_ERR_ARGUMENT, "min_fraction must be from 0 to 1");
    PZ_TRY(pz_call_tree_query(request->trace, &selection, false, &tree, err));

    pz_call_tree_put(request->answer, &tree, (double)fraction, false);
    uint64_t all = 0;
    for (size_t i = 0; i < tree.count; i++)
        all += tree.nodes[i].parent < 0 ? tree.nodes[i].total : 0;
    PZ_PUT(request->answer, all);
    pz_coverage_put(request->answer, &tree.coverage);
    return PZ_OK;
}

pz_status pz_api_section(pz_request *request, pz_error *err)
{
    for (const pz_named_section *at = pz_sections; at->name; at++) {
        if (at->section->needs_whole_report || strcmp(at->name, request->item) != 0)
            continue;
        pz_selection zones;
        PZ_TRY(pz_request_selection(request, PZ_KIND_ZONE, &zones, err));
        return pz_section_query(at->section, request->trace, &zones, &request->answer, err);
    }
    return pz_fail(err, PZ_ERR_NOT_FOUND, "there is no route '%.200s' for a session",
                   request->item);
}
