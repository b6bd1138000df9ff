/* SPDX-License-Identifier: MIT */
/* A program may give other arguments these names, so each value is checked. */
#include "query/calls/trace_context.h"

#include <string.h>

#include "store/properties.h"
#include "store/read/totals.h"
#include "store/span.h"
#include "wire/trace_context.h"

bool pz_is_w3c_id(const char *text, size_t digits)
{
    return strspn(text, "0123456789abcdef") == digits && !text[digits] &&
           strspn(text, "0") < digits;
}

bool pz_is_trace_context_argument(const char *name)
{
    return strcmp(name, PZ_TRACE_ID_ARGUMENT) == 0 || strcmp(name, PZ_SPAN_ID_ARGUMENT) == 0 ||
           strcmp(name, PZ_PARENT_ID_ARGUMENT) == 0;
}

static bool read_id(const pz_span *span, const pz_site_info *site, const char *name, char *out,
                    size_t digits)
{
    pz_value value;
    const pz_parameter *parameter = pz_span_argument(span, site, name, &value);
    bool is_id = parameter && parameter->type == PZ_VALUE_STRING && value.string.text &&
                 pz_is_w3c_id(value.string.text, digits);
    g_strlcpy(out, is_id ? value.string.text : "", digits + 1);
    return is_id;
}

bool pz_span_trace_context(const pz_catalog *catalog, const pz_span *span,
                           pz_trace_context_ids *ids)
{
    const pz_site_info *site = pz_catalog_site(catalog, span->site);
    *ids = (pz_trace_context_ids){0};
    if (!read_id(span, site, PZ_TRACE_ID_ARGUMENT, ids->trace_id, PZ_TRACE_ID_DIGITS))
        return false;
    read_id(span, site, PZ_SPAN_ID_ARGUMENT, ids->span_id, PZ_SPAN_ID_DIGITS);
    read_id(span, site, PZ_PARENT_ID_ARGUMENT, ids->parent_span_id, PZ_SPAN_ID_DIGITS);
    return true;
}

GArray *pz_joined_sites(const pz_catalog *catalog)
{
    GArray *sites = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t id = 1; id <= pz_catalog_site_count(catalog); id++) {
        const pz_site_info *site = pz_catalog_site(catalog, id);
        if (site->kind == PZ_KIND_ZONE &&
            pz_site_parameter(site, PZ_TRACE_ID_ARGUMENT) != PZ_NO_PARAMETER)
            g_array_append_val(sites, id);
    }
    return sites;
}

static int64_t joined_around(pz_trace *trace, const pz_span *call, pz_trace_context_ids *ids)
{
    for (int64_t id = call->parent; id;) {
        g_autofree pz_span *outer = pz_trace_find_span(trace, id);
        if (!outer || outer->duration / 2 > call->duration || outer->parent >= id)
            return 0;
        if (pz_span_trace_context(pz_trace_catalog(trace), outer, ids))
            return id;
        id = outer->parent;
    }
    return 0;
}

static int64_t joined_inside(pz_trace *trace, const GArray *sites, const pz_span *call,
                             pz_trace_context_ids *ids)
{
    uint32_t track = pz_span_track(call->id);
    pz_scan_filter filter =
        pz_scan_all((pz_selection){PZ_KIND_ZONE, &track, 1, call->start, pz_span_end(call) + 1});
    filter.sites = (const uint32_t *)sites->data;
    filter.site_count = sites->len;
    filter.start_from = call->start;
    filter.min_duration = call->duration / 2;
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    pz_trace_slowest(trace, &filter, NULL, NULL, 1, found, NULL);
    const pz_span *inner = found->len ? found->pdata[0] : NULL;
    return inner && pz_span_trace_context(pz_trace_catalog(trace), inner, ids) ? inner->id : 0;
}

int64_t pz_call_trace_context(pz_trace *trace, const GArray *joined_sites, const pz_span *call,
                              pz_trace_context_ids *ids)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    if (joined_sites->len == 0 || pz_catalog_site(catalog, call->site)->kind != PZ_KIND_ZONE)
        return 0;
    if (pz_span_trace_context(catalog, call, ids))
        return call->id;
    int64_t joined = joined_inside(trace, joined_sites, call, ids);
    return joined ? joined : joined_around(trace, call, ids);
}

int64_t pz_trace_wall_origin(const pz_trace *trace)
{
    int64_t start = pz_trace_describe(trace)->wall_start_ns;
    int64_t drift = g_ascii_strtoll(
        pz_catalog_property(pz_trace_catalog(trace), PZ_PROPERTY_WALL_DRIFT), NULL, 10);
    return CLAMP(start, 0, PZ_TIME_MAX) + CLAMP(drift, -PZ_TIME_MAX / 4, PZ_TIME_MAX / 4);
}

const pz_row_type pz_trace_context_row =
    PZ_ROW_TYPE("TraceContext", {"trace_id", PZ_CELL_TEXT}, {"call_id", PZ_CELL_ID},
                {"time_of_day", PZ_CELL_ID});

void pz_trace_context_put(pz_result *rows, const GArray *joined_sites, const pz_span *call)
{
    pz_trace_context_ids ids;
    int64_t joined = pz_call_trace_context(rows->trace, joined_sites, call, &ids);
    g_autofree pz_span *span = joined ? pz_trace_find_span(rows->trace, joined) : NULL;
    if (span)
        PZ_PUT(pz_result_nest(rows), ids.trace_id, joined,
               pz_trace_wall_origin(rows->trace) + span->start);
    else
        PZ_PUT(rows, PZ_NULL);
}

const pz_row_type pz_request_call_row = PZ_ROW_TYPE(
    "RequestCall", {"name", PZ_CELL_TEXT, .title = "zone"}, {"depth", PZ_CELL_INT},
    {"process", PZ_CELL_TEXT, .title = "in"}, {"duration_ns", PZ_CELL_INT, PZ_IN_NS, "took"},
    {"start_ns", PZ_CELL_INT, PZ_IN_NS, "at"},
    {"uncertainty_ns", PZ_CELL_INT, PZ_IN_NS, "give or take", .nullable = true},
    {"clock_error_ns", PZ_CELL_INT, PZ_IN_NS, "its clock", .nullable = true, .if_null = ""},
    {"caller", PZ_CELL_TEXT, .title = "caller", .nullable = true, .choices = "known|inferred"},
    {"time_of_day", PZ_CELL_ID}, {"session", PZ_CELL_TEXT}, {"call_id", PZ_CELL_ID},
    {"url", PZ_CELL_TEXT, .nullable = true});
