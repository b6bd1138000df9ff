/* SPDX-License-Identifier: MIT */
/* The routes of a zone's page: how its durations are spread, and what they go with. */
#include <math.h>

#include "query/calls/sample.h"
#include "query/calls/value_groups.h"
#include "query/stats.h"
#include "server/api/api.h"

enum {
    SCATTER_MAX_POINTS = 20000,
    ARGUMENT_SAMPLE = 50000
};

static pz_status read_zone(pz_request *request, pz_scan_filter *filter, pz_filter_totals *totals,
                           pz_error *err)
{
    PZ_TRY(pz_request_filter(request, filter, err));
    if (!filter->sites)
        return pz_fail(err, PZ_ERR_ARGUMENT, "say which zone, with name or sites");
    PZ_TRY(pz_filter_totals_query(request->trace, filter, totals, err));
    pz_json_uint(request->json, "count", totals->totals.count);
    pz_coverage_json(request->json, request->trace, &totals->coverage);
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

static void write_parameter(pz_json *json, const pz_parameter *parameter)
{
    pz_json_text(json, "name", parameter->name);
    pz_json_text(json, "type", pz_value_type_name(parameter->type));
}

static void write_buckets(pz_json *json, const pz_histogram *histogram)
{
    static const char *const columns[] = {"low", "high", "calls"};

    for (size_t column = 0; column < G_N_ELEMENTS(columns); column++) {
        pz_json_array(json, columns[column]);
        uint64_t calls;
        for (uint32_t bucket = 0; (calls = pz_histogram_next(histogram, &bucket)); bucket++) {
            const uint64_t row[] = {pz_bucket_low(bucket), pz_bucket_high(bucket), calls};
            pz_json_uint(json, NULL, row[column]);
        }
        pz_json_end_array(json);
    }
}

static bool was_measured(const pz_totals *totals, uint32_t slot)
{
    return slot < totals->counter_count && totals->counters[slot].calls > 0;
}

static void write_axes(const pz_request *request, const pz_scan_filter *filter,
                       const pz_totals *totals)
{
    g_autoptr(GPtrArray) parameters = list_parameters(request->catalog, filter);
    pz_json *json = request->json;
    pz_call_field ipc;

    pz_json_array(json, "arguments");
    for (guint i = 0; i < parameters->len; i++) {
        pz_json_object(json, NULL);
        write_parameter(json, parameters->pdata[i]);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);

    pz_json_array(json, "counters");
    for (uint32_t slot = 0; slot < totals->counter_count; slot++) {
        if (was_measured(totals, slot))
            pz_json_text(json, NULL, pz_catalog_counter(request->catalog, slot + 1)->name);
    }
    if (pz_call_field_of_counter(request->catalog, "ipc", &ipc, NULL) == PZ_OK &&
        ipc.kind == PZ_BY_IPC && was_measured(totals, ipc.slot) &&
        was_measured(totals, ipc.cycles_slot))
        pz_json_text(json, NULL, "ipc");
    pz_json_end_array(json);
}

pz_status pz_api_histogram(pz_request *request, pz_error *err)
{
    static const struct {
        const char *stem;
        double fraction;
    } quantiles[] = {{"p50", 0.5}, {"p90", 0.9}, {"p99", 0.99}, {"p999", 0.999}};
    g_auto(pz_filter_totals) zone = {0};
    const pz_totals *totals = &zone.totals;
    pz_json *json = request->json;
    pz_scan_filter filter;

    PZ_TRY(read_zone(request, &filter, &zone, err));
    pz_json_amount(json, request->trace, "total", true, (int64_t)pz_totals_time(totals));
    pz_json_amount(json, request->trace, "self", true, (int64_t)totals->self);
    pz_json_amount(json, request->trace, "min", totals->count, totals->min);
    pz_json_amount(json, request->trace, "max", totals->count, totals->max);
    for (size_t i = 0; i < G_N_ELEMENTS(quantiles); i++)
        pz_json_amount(json, request->trace, quantiles[i].stem, totals->count,
                       pz_totals_quantile(totals, quantiles[i].fraction));
    write_buckets(json, &totals->histogram);

    pz_json_array(json, "sites");
    for (size_t i = 0; i < filter.site_count; i++)
        pz_api_write_site(request, NULL, pz_catalog_site(request->catalog, filter.sites[i]));
    pz_json_end_array(json);
    write_axes(request, &filter, totals);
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

static void write_points(pz_json *json, const GArray *points, bool is_time, int64_t origin)
{
    const point *all = (const point *)points->data;
    g_autoptr(GString) text = g_string_new(NULL);
    bool is_text = false;

    for (guint i = 0; i < points->len; i++)
        is_text |= all[i].x.text != NULL;
    pz_json_text(json, "x_type", is_time ? "time" : is_text ? "text" : "number");
    pz_json_id(json, "origin", origin);

    pz_json_array(json, "x");
    for (guint i = 0; i < points->len; i++) {
        if (is_text) {
            pz_reading_text(&all[i].x, g_string_truncate(text, 0));
            pz_json_bytes(json, NULL, text->str, text->len);
        } else {
            pz_json_double(json, NULL, (double)(all[i].x.number - origin));
        }
    }
    pz_json_end_array(json);
    pz_json_array(json, "duration");
    for (guint i = 0; i < points->len; i++)
        pz_json_int(json, NULL, all[i].call->duration);
    pz_json_end_array(json);
    pz_json_array(json, "id");
    for (guint i = 0; i < points->len; i++)
        pz_json_id(json, NULL, all[i].call->id);
    pz_json_end_array(json);
}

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
    PZ_TRY(pz_api_write_partial(request, status));

    g_autoptr(GHashTable) plotted = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GArray) points = g_array_new(false, false, sizeof(point));
    add_points(request, &axis, slowest, plotted, points);
    pz_json_uint(request->json, "slowest", points->len);
    add_points(request, &axis, sample, plotted, points);
    pz_json_bool(request->json, "sampled", g_hash_table_size(plotted) < zone.totals.count);
    bool is_time = axis.kind == PZ_BY_START;
    write_points(request->json, points, is_time, is_time ? MAX(filter.selection.from, 0) : 0);
    return PZ_OK;
}

static void write_group(const pz_request *request, const pz_value_group *group)
{
    g_autoptr(GString) label = g_string_new(NULL);
    bool is_range = pz_reading_compare(&group->low, &group->high) != 0;
    pz_json *json = request->json;

    pz_reading_text(&group->low, label);
    if (is_range)
        pz_reading_text(&group->high, g_string_append(label, " to "));
    pz_json_object(json, NULL);
    pz_json_text(json, "label", label->str);
    pz_json_text(json, "value", is_range ? NULL : label->str);
    pz_json_double(json, "low", group->low.text ? NAN : (double)group->low.number);
    pz_json_double(json, "high", group->high.text ? NAN : (double)group->high.number);
    pz_json_uint(json, "count", group->count);
    pz_json_amount(json, request->trace, "p50", true, group->p50);
    pz_json_amount(json, request->trace, "p99", true, group->p99);
    pz_json_amount(json, request->trace, "max", true, group->max);
    pz_json_double(json, "ratio", group->ratio);
    pz_json_bool(json, "slower", group->slower);
    pz_json_end_object(json);
}

static int shortest_first(const void *left, const void *right)
{
    const pz_span *a = *(const pz_span *const *)left, *b = *(const pz_span *const *)right;
    return (a->duration > b->duration) - (a->duration < b->duration);
}

pz_status pz_api_arguments(pz_request *request, pz_error *err)
{
    g_autoptr(GPtrArray) sample = g_ptr_array_new_with_free_func(g_free);
    g_auto(pz_filter_totals) zone = {0};
    pz_json *json = request->json;
    pz_scan_filter filter;

    PZ_TRY(read_zone(request, &filter, &zone, err));
    PZ_TRY(pz_request_limit_time(request, err));
    g_autoptr(GPtrArray) parameters = list_parameters(request->catalog, &filter);
    PZ_TRY(pz_api_write_partial(request, pz_call_sample(request->trace, &filter, &zone,
                                                        parameters->len ? ARGUMENT_SAMPLE : 0,
                                                        sample, err)));
    g_ptr_array_sort(sample, shortest_first);
    pz_json_uint(json, "sample_count", sample->len);
    pz_json_amount(json, request->trace, "p50", zone.totals.count,
                   pz_totals_quantile(&zone.totals, 0.5));

    pz_json_array(json, "arguments");
    for (guint i = 0; i < parameters->len; i++) {
        const pz_parameter *parameter = parameters->pdata[i];
        pz_value_groups values;
        pz_value_groups_make(request->catalog, sample, parameter->name, &values);
        pz_json_object(json, NULL);
        write_parameter(json, parameter);
        pz_json_uint(json, "other_count", values.other_count);
        pz_json_array(json, "groups");
        for (size_t j = 0; j < values.count; j++)
            write_group(request, &values.groups[j]);
        pz_json_end_array(json);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    return PZ_OK;
}
