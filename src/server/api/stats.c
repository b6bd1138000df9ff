/* SPDX-License-Identifier: MIT */
/* The routes that sum up a range: by zone, group and call path, and for the other kinds of data. */
#include <string.h>

#include "query/calls/tree.h"
#include "query/sections/sections.h"
#include "query/stats.h"
#include "server/api/api.h"

pz_status pz_api_stats(pz_request *request, pz_error *err)
{
    g_auto(pz_stats) stats = {0};
    pz_selection selection;
    int64_t limit = 5000;
    int by_site = 0;

    PZ_TRY(pz_request_selection(request, PZ_KIND_ZONE, &selection, err));
    PZ_TRY(pz_request_choice(request, "by", "name|site", &by_site, err));
    PZ_TRY(pz_request_int(request, "limit", 0, 100000, &limit, err));
    PZ_TRY(pz_stats_query(request->trace, &selection, by_site, &stats, err));

    pz_json_array(request->json, "rows");
    for (size_t i = 0; i < MIN(stats.count, (size_t)limit); i++) {
        pz_json_object(request->json, NULL);
        pz_stats_row_json(request->json, request->trace, &stats.rows[i]);
        pz_json_end_object(request->json);
    }
    pz_json_end_array(request->json);
    pz_json_uint(request->json, "row_count", stats.count);
    pz_coverage_json(request->json, request->trace, &stats.coverage);
    return PZ_OK;
}

static bool is_in_group(const char *own, const char *group)
{
    size_t length = strlen(group);
    return strncmp(own, group, length) == 0 && (own[length] == '\0' || own[length] == '/');
}

/* Self counts add up however the zones nest, but only if every call in the group has one. */
static void write_group_counters(const pz_request *request, const pz_site_totals *table,
                                 const char *group)
{
    pz_json_array(request->json, "counters");
    for (uint32_t slot = 0; slot < pz_catalog_counter_count(request->catalog); slot++) {
        uint64_t self = 0, calls = 0, measured_calls = 0;
        for (const pz_totals *row = table->rows; row < table->rows + table->count; row++) {
            if (!is_in_group(pz_catalog_site(request->catalog, row->site)->group, group))
                continue;
            calls += row->count;
            measured_calls += slot < row->counter_count ? row->counters[slot].self_calls : 0;
            self += slot < row->counter_count ? row->counters[slot].self : 0;
        }
        pz_json_object(request->json, NULL);
        pz_json_text(request->json, "name", pz_catalog_counter(request->catalog, slot + 1)->name);
        if (calls > 0 && measured_calls == calls)
            pz_json_uint(request->json, "self", self);
        else
            pz_json_null(request->json, "self");
        pz_json_end_object(request->json);
    }
    pz_json_end_array(request->json);
}

pz_status pz_api_groups(pz_request *request, pz_error *err)
{
    g_auto(pz_call_tree) tree = {0};
    g_auto(pz_site_totals) table = {0};
    pz_json *json = request->json;
    pz_selection selection;

    PZ_TRY(pz_request_selection(request, PZ_KIND_ZONE, &selection, err));
    PZ_TRY(pz_call_tree_query(request->trace, &selection, true, &tree, err));
    if (pz_catalog_counter_count(request->catalog))
        PZ_TRY(pz_trace_totals(request->trace, &selection, &table, NULL, err));

    g_autoptr(GArray) groups = pz_call_tree_by_group(&tree);
    pz_json_array(json, "groups");
    for (guint i = 0; i < groups->len; i++) {
        const pz_rollup *group = &g_array_index(groups, pz_rollup, i);
        pz_json_object(json, NULL);
        pz_json_text(json, "name", group->name);
        pz_json_uint(json, "count", group->count);
        pz_json_amount(json, request->trace, "total", true, (int64_t)group->total);
        pz_json_amount(json, request->trace, "self", true, (int64_t)group->self);
        write_group_counters(request, &table, group->name);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    pz_coverage_json(request->json, request->trace, &tree.coverage);
    return PZ_OK;
}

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

    uint64_t all = 0;
    for (size_t i = 0; i < tree.count; i++)
        all += tree.nodes[i].parent < 0 ? tree.nodes[i].total : 0;
    pz_call_tree_json(request->json, "nodes", request->trace, &tree, (uint64_t)(fraction * all));
    pz_coverage_json(request->json, request->trace, &tree.coverage);
    return PZ_OK;
}

static pz_status write_section(pz_request *request, pz_section_json *write, pz_error *err)
{
    pz_selection zones;
    PZ_TRY(pz_request_selection(request, PZ_KIND_ZONE, &zones, err));
    return write(request->json, request->trace, &zones, err);
}

#define SECTION_ROUTE(name)                                                                        \
    pz_status pz_api_##name(pz_request *request, pz_error *err)                                    \
    {                                                                                              \
        return write_section(request, pz_##name##_json, err);                                      \
    }

SECTION_ROUTE(locks)
SECTION_ROUTE(memory)
SECTION_ROUTE(plots)
SECTION_ROUTE(messages)
SECTION_ROUTE(frames)
SECTION_ROUTE(async)
SECTION_ROUTE(thread_states)
SECTION_ROUTE(gaps)
SECTION_ROUTE(overhead)
