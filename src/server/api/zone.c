/* SPDX-License-Identifier: MIT */
/* The routes of a zone's page: how its durations are spread, and what they go with. */
#include <math.h>

#include "base/units.h"
#include "query/calls/call.h"
#include "query/calls/field.h"
#include "query/calls/sample.h"
#include "query/calls/value_groups.h"
#include "query/lacks.h"
#include "query/stats.h"
#include "server/api/api.h"

enum {
    SCATTER_MAX_POINTS = 20000,
    ARGUMENT_SAMPLE = 50000,
    ARGUMENT_SLOWEST = 200
};

static const pz_row_type number_row = PZ_ROW_TYPE("Number", {"number", PZ_CELL_INT});
static const pz_row_type id_row = PZ_ROW_TYPE("Id", {"id", PZ_CELL_ID});
static const pz_row_type value_row = PZ_ROW_TYPE("Value", {"value", PZ_CELL_ANY});

/* Puts `count` and `coverage`, with which each of these answers begins. */
static pz_status read_zone(pz_request *request, pz_scan_filter *filter, pz_filter_totals *totals,
                           pz_error *err)
{
    PZ_TRY(pz_request_filter(request, filter, err));
    if (!filter->sites)
        return pz_fail(err, PZ_ERR_ARGUMENT, "say which zone, with name or sites");
    PZ_TRY(pz_filter_totals_query(request->trace, filter, totals, err));
    PZ_PUT(request->answer, totals->totals.count);
    pz_coverage_put(request->answer, &totals->coverage);
    return PZ_OK;
}

/* The pz_parameter of each name among the filter's sites, less references other than paths. */
static GPtrArray *list_parameters(const pz_catalog *catalog, const pz_scan_filter *filter)
{
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *parameters = g_ptr_array_new();

    for (size_t i = 0; i < filter->site_count; i++) {
        const pz_site_info *site = pz_catalog_site(catalog, filter->sites[i]);
        for (uint32_t j = 0; j < site->parameter_count; j++) {
            if (site->parameters[j].type <= PZ_VALUE_PATH &&
                g_hash_table_add(names, (void *)site->parameters[j].name))
                g_ptr_array_add(parameters, (void *)&site->parameters[j]);
        }
    }
    return parameters;
}

static void put_buckets(pz_result *answer, const pz_histogram *histogram)
{
    pz_result *lows = pz_result_nest(answer), *highs = pz_result_nest(answer);
    pz_result *counts = pz_result_nest(answer);
    uint64_t calls;
    for (uint32_t bucket = 0; (calls = pz_histogram_next(histogram, &bucket)); bucket++) {
        PZ_PUT(lows, pz_bucket_low(bucket));
        PZ_PUT(highs, pz_bucket_high(bucket));
        PZ_PUT(counts, calls);
    }
}

static bool was_measured(const pz_totals *totals, uint32_t slot)
{
    return slot < totals->counter_count && totals->counters[slot].calls > 0;
}

static void put_axes(const pz_request *request, const pz_scan_filter *filter,
                     const pz_totals *totals)
{
    g_autoptr(GPtrArray) parameters = list_parameters(request->catalog, filter);
    pz_result *arguments = pz_result_nest(request->answer);
    for (guint i = 0; i < parameters->len; i++) {
        const pz_parameter *parameter = parameters->pdata[i];
        PZ_PUT(arguments, parameter->name, pz_value_type_name(parameter->type));
    }

    pz_result *counters = pz_result_nest(request->answer);
    for (uint32_t slot = 0; slot < totals->counter_count; slot++) {
        if (was_measured(totals, slot))
            PZ_PUT(counters, pz_catalog_counter(request->catalog, slot + 1)->name);
    }
    pz_call_field ipc;
    if (pz_call_field_of_counter(request->catalog, "ipc", &ipc, NULL) == PZ_OK &&
        ipc.kind == PZ_BY_IPC && was_measured(totals, ipc.slot) &&
        was_measured(totals, ipc.cycles_slot))
        PZ_PUT(counters, "ipc");
}

static const pz_row_type parameter_row =
    PZ_ROW_TYPE("Parameter", {"name", PZ_CELL_TEXT}, {"type", PZ_CELL_TEXT});

const pz_row_type pz_histogram_answer = PZ_ROW_TYPE(
    "Histogram", {"count", PZ_CELL_INT}, PZ_COVERAGE_COLUMN,
    {"total_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT}, {"self_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT},
    {"min_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
    {"max_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
    {"p50_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
    {"p90_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
    {"p99_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
    {"p999_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
    {"low", PZ_CELL_LIST, .of = &number_row}, {"high", PZ_CELL_LIST, .of = &number_row},
    {"calls", PZ_CELL_LIST, .of = &number_row}, {"sites", PZ_CELL_TABLE, .of = &pz_site_row},
    {"arguments", PZ_CELL_TABLE, .of = &parameter_row},
    {"counters", PZ_CELL_LIST, .of = &pz_text_row});

pz_status pz_api_histogram(pz_request *request, pz_error *err)
{
    static const double quantiles[] = {0.5, 0.9, 0.99, 0.999};
    g_auto(pz_filter_totals) zone = {0};
    const pz_totals *totals = &zone.totals;
    pz_result *answer = request->answer;
    pz_scan_filter filter;

    PZ_TRY(read_zone(request, &filter, &zone, err));
    PZ_PUT(answer, pz_totals_time(totals), totals->self, PZ_KNOWN(totals->count, totals->min),
           PZ_KNOWN(totals->count, totals->max));
    for (size_t i = 0; i < G_N_ELEMENTS(quantiles); i++)
        PZ_PUT(answer, PZ_KNOWN(totals->count, pz_totals_quantile(totals, quantiles[i])));
    put_buckets(answer, &totals->histogram);
    pz_result *sites = pz_result_nest(answer);
    for (size_t i = 0; i < filter.site_count; i++)
        pz_site_put(sites, pz_catalog_site(request->catalog, filter.sites[i]));
    put_axes(request, &filter, totals);
    return PZ_OK;
}

typedef struct point {
    const pz_span *call;
    pz_reading x;
} point;

static void add_points(const pz_request *request, const pz_call_field *axis, const GPtrArray *calls,
                       GHashTable *plotted, GArray *points)
{
    for (guint i = 0; i < calls->len; i++) {
        pz_span *call = calls->pdata[i];
        point met = {call, pz_call_field_read(axis, request->catalog, call)};
        if (g_hash_table_add(plotted, &call->id) && met.x.present)
            g_array_append_val(points, met);
    }
}

static void put_points(pz_result *answer, const GArray *points, bool is_time, int64_t origin)
{
    const point *all = (const point *)points->data;
    g_autoptr(GString) text = g_string_new(NULL);
    bool is_text = false;

    for (guint i = 0; i < points->len; i++)
        is_text |= all[i].x.type == PZ_VALUE_STRING;
    PZ_PUT(answer, is_time ? "time" : is_text ? "text" : "number", origin);
    pz_result *xs = pz_result_nest(answer), *durations = pz_result_nest(answer);
    pz_result *ids = pz_result_nest(answer);
    for (guint i = 0; i < points->len; i++) {
        double x = (double)(all[i].x.number - origin);
        if (is_text)
            pz_reading_text(&all[i].x, g_string_truncate(text, 0));
        PZ_PUT(xs, is_text ? pz_cell_text(text->str) : PZ_KNOWN(isfinite(x), x));
        PZ_PUT(durations, all[i].call->duration);
        PZ_PUT(ids, all[i].call->id);
    }
}

const pz_row_type pz_scatter_answer =
    PZ_ROW_TYPE("Scatter", {"count", PZ_CELL_INT}, PZ_COVERAGE_COLUMN, {"partial", PZ_CELL_BOOL},
                {"slowest", PZ_CELL_INT}, {"sampled", PZ_CELL_BOOL},
                {"x_type", PZ_CELL_TEXT, .choices = "time|number|text"}, {"origin", PZ_CELL_ID},
                {"x", PZ_CELL_LIST, .of = &value_row},
                {"duration", PZ_CELL_LIST, .of = &number_row}, {"id", PZ_CELL_LIST, .of = &id_row});

pz_status pz_api_scatter(pz_request *request, pz_error *err)
{
    g_autoptr(GPtrArray) slowest = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) sample = g_ptr_array_new_with_free_func(g_free);
    g_auto(pz_filter_totals) zone = {0};
    pz_scan_filter filter;
    pz_call_field axis;
    int64_t limit = 2000;

    PZ_TRY(pz_request_int(request, "limit", 10, SCATTER_MAX_POINTS, &limit, err));
    PZ_TRY(
        pz_call_field_parse(request->catalog, pz_request_text(request, "x", "start"), &axis, err));
    PZ_TRY(read_zone(request, &filter, &zone, err));
    PZ_TRY(pz_request_limit_time(request, err));
    size_t slow_count = (size_t)limit / 10;
    size_t sample_count = zone.totals.count <= (uint64_t)limit ? (size_t)limit : limit - slow_count;
    pz_status status =
        pz_trace_slowest(request->trace, &filter, NULL, NULL, slow_count, slowest, err);
    if (status == PZ_OK)
        status = pz_call_sample(request->trace, &filter, &zone, sample_count, sample, err);
    PZ_TRY(pz_api_put_partial(request, status));

    g_autoptr(GHashTable) plotted = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GArray) points = g_array_new(false, false, sizeof(point));
    add_points(request, &axis, slowest, plotted, points);
    PZ_PUT(request->answer, points->len);
    add_points(request, &axis, sample, plotted, points);
    PZ_PUT(request->answer, g_hash_table_size(plotted) < zone.totals.count);
    bool is_time = axis.kind == PZ_BY_START;
    put_points(request->answer, points, is_time, is_time ? MAX(filter.selection.from, 0) : 0);
    return PZ_OK;
}

static int shortest_first(const void *left, const void *right)
{
    const pz_span *a = *(const pz_span *const *)left, *b = *(const pz_span *const *)right;
    return (a->duration > b->duration) - (a->duration < b->duration);
}

/* Drops from `slowest`, which is longest first, the calls that the sample has too. */
static pz_call_evidence weigh(const GPtrArray *sample, GPtrArray *slowest, uint64_t count)
{
    pz_call_evidence calls = {sample, slowest, INT64_MAX, 1};
    if (slowest->len)
        calls.all_known_from = ((pz_span *)slowest->pdata[slowest->len - 1])->duration + 1;
    g_autoptr(GHashTable) sampled = g_hash_table_new(g_int64_hash, g_int64_equal);
    guint shorter = 0;
    for (guint i = 0; i < sample->len; i++) {
        pz_span *call = sample->pdata[i];
        g_hash_table_add(sampled, &call->id);
        shorter += call->duration < calls.all_known_from;
    }
    for (guint i = slowest->len; i-- > 0;) {
        pz_span *call = slowest->pdata[i];
        if (call->duration < calls.all_known_from || g_hash_table_contains(sampled, &call->id))
            g_ptr_array_remove_index(slowest, i);
    }
    if (shorter && count > sample->len + slowest->len)
        calls.weight += (double)(count - sample->len - slowest->len) / shorter;
    return calls;
}

static const pz_row_type argument_row =
    PZ_ROW_TYPE("ArgumentValues", {"name", PZ_CELL_TEXT}, {"type", PZ_CELL_TEXT},
                {"groups", PZ_CELL_TABLE, .of = &pz_value_group_row},
                {"rest", PZ_CELL_RECORD, .of = &pz_value_group_row, .nullable = true},
                {"other_count", PZ_CELL_INT});

const pz_row_type pz_arguments_answer = PZ_ROW_TYPE(
    "ArgumentGroups", {"count", PZ_CELL_INT}, PZ_COVERAGE_COLUMN, {"partial", PZ_CELL_BOOL},
    {"sample_count", PZ_CELL_INT}, {"p50_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, .nullable = true},
    {"arguments", PZ_CELL_TABLE, .of = &argument_row});

pz_status pz_api_arguments(pz_request *request, pz_error *err)
{
    g_autoptr(GPtrArray) sample = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) slowest = g_ptr_array_new_with_free_func(g_free);
    g_auto(pz_filter_totals) zone = {0};
    pz_scan_filter filter;

    PZ_TRY(read_zone(request, &filter, &zone, err));
    PZ_TRY(pz_request_limit_time(request, err));
    g_autoptr(GPtrArray) parameters = list_parameters(request->catalog, &filter);
    pz_status status = PZ_OK;
    if (parameters->len)
        status =
            pz_trace_slowest(request->trace, &filter, NULL, NULL, ARGUMENT_SLOWEST, slowest, err);
    if (parameters->len && status == PZ_OK)
        status = pz_call_sample(request->trace, &filter, &zone, ARGUMENT_SAMPLE, sample, err);
    PZ_TRY(pz_api_put_partial(request, status));
    g_ptr_array_sort(sample, shortest_first);
    PZ_PUT(request->answer, sample->len,
           PZ_KNOWN(zone.totals.count, pz_totals_quantile(&zone.totals, 0.5)));

    /* A time limit and retention have lacks of their own. */
    bool has_other_cause = status != PZ_OK || !parameters->len ||
                           pz_trace_lacks_detail(request->trace, &filter.selection);
    if (sample->len < zone.totals.count && (sample->len == ARGUMENT_SAMPLE || !has_other_cause))
        pz_result_lack(request->answer, PZ_LACK_SAMPLED,
                       "the groups are estimated from the slowest calls and %s of all %s",
                       pz_format_count(sample->len).text, pz_format_count(zone.totals.count).text);
    pz_call_evidence calls = weigh(sample, slowest, zone.totals.count);
    pz_result *arguments = pz_result_nest(request->answer);
    for (guint i = 0; i < parameters->len; i++) {
        const pz_parameter *parameter = parameters->pdata[i];
        PZ_PUT(arguments, parameter->name, pz_value_type_name(parameter->type));
        pz_value_groups_put(arguments, &calls, parameter->name);
    }
    return PZ_OK;
}
