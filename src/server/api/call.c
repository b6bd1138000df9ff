/* SPDX-License-Identifier: MIT */
/* The route for one call in full. */
#include <math.h>

#include "query/calls/call.h"
#include "query/calls/children.h"
#include "query/calls/field.h"
#include "query/calls/sample.h"
#include "query/names.h"
#include "query/sections/sections.h"
#include "query/stats.h"
#include "query/waits.h"
#include "server/api/api.h"
#include "store/span.h"

enum {
    ANCESTORS_MAX = 64,
    LOCK_WAITS_MAX = 20,
    /* Where at most this many calls might be slower, they are counted one by one. */
    EXACT_RANK_MAX = 200
};

static void write_thread_name(const pz_request *request, uint32_t thread)
{
    g_autofree char *name = thread ? pz_thread_label(request->catalog, thread) : NULL;
    pz_json_text(request->json, "thread_name", name);
}

static uint64_t count_slower(pz_trace *trace, pz_scan_filter filter, int64_t duration,
                             uint64_t *as_slow)
{
    uint64_t slower = 0;

    filter.min_duration = pz_bucket_low(pz_bucket_of(duration));
    filter.complete_only = true;
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
    for (const pz_span *span; (span = pz_scan_next(scan)); (*as_slow)++)
        slower += span->duration > duration;
    return slower;
}

static pz_status write_rank(const pz_request *request, const pz_span *call, pz_error *err)
{
    const pz_site_info *site = pz_catalog_site(request->catalog, call->site);
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint32_t));
    g_auto(pz_filter_totals) zone = {0};
    pz_json *json = request->json;

    if ((call->flags & PZ_SPAN_INCOMPLETE) ||
        pz_sites_named(request->catalog, site->kind, site->name, sites, NULL) != PZ_OK) {
        pz_json_null(json, "rank");
        return PZ_OK;
    }
    pz_scan_filter filter = pz_scan_all(pz_select_all(site->kind));
    filter.selection.progress = request->progress;
    filter.sites = (const uint32_t *)sites->data;
    filter.site_count = sites->len;
    PZ_TRY(pz_filter_totals_query(request->trace, &filter, &zone, err));

    /* The calls in its own bucket of the histogram are taken to be half slower, half faster. */
    uint32_t own = pz_bucket_of(call->duration);
    uint64_t rivals = 0, peers = 0, calls, seen = 0;
    for (uint32_t at = own; (calls = pz_histogram_next(&zone.totals.histogram, &at)); at++) {
        rivals += calls;
        peers += at == own ? calls : 0;
    }
    uint64_t slower = call->duration == zone.totals.max ? 0 : rivals - (peers + 1) / 2;
    bool exact = call->duration == zone.totals.max || peers == 1;
    if (!exact && rivals <= EXACT_RANK_MAX) {
        uint64_t counted = count_slower(request->trace, filter, call->duration, &seen);
        exact = seen == rivals; /* not if retention has dropped some */
        slower = exact ? counted : slower;
    }

    pz_json_object(json, "rank");
    pz_json_uint(json, "position", slower + 1);
    pz_json_bool(json, "exact", exact);
    pz_json_uint(json, "count", zone.totals.count);
    pz_json_amount(json, request->trace, "p50", true, pz_totals_quantile(&zone.totals, 0.5));
    pz_json_amount(json, request->trace, "p99", true, pz_totals_quantile(&zone.totals, 0.99));
    pz_json_end_object(json);
    return PZ_OK;
}

static void write_ancestors(const pz_request *request, const pz_span *call)
{
    g_autoptr(GPtrArray) chain = g_ptr_array_new_with_free_func(g_free);

    while (call->parent && chain->len < ANCESTORS_MAX &&
           (call = pz_trace_find_span(request->trace, call->parent)))
        g_ptr_array_add(chain, (void *)call);
    pz_json_array(request->json, "ancestors");
    for (guint i = chain->len; i-- > 0;)
        pz_api_write_call(request, NULL, chain->pdata[i]);
    pz_json_end_array(request->json);
}

static pz_status write_children(const pz_request *request, const pz_span *call, pz_error *err)
{
    g_autoptr(GArray) children = g_array_new(false, false, sizeof(pz_child_totals));
    pz_json *json = request->json;

    PZ_TRY(pz_call_children(request->trace, call, request->progress, children, err));
    pz_json_array(json, "children");
    for (guint i = 0; i < children->len; i++) {
        const pz_child_totals *child = &g_array_index(children, pz_child_totals, i);
        pz_json_object(json, NULL);
        pz_json_text(json, "name", child->site->name);
        pz_json_id(json, "site_id", child->site->id);
        pz_json_uint(json, "count", child->count);
        pz_json_amount(json, request->trace, "total", true, (int64_t)child->total);
        pz_json_reference(json, "longest_id", child->longest_id);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    return PZ_OK;
}

static pz_status write_costs(const pz_request *request, const pz_span *call, pz_error *err)
{
    pz_time_split split;
    pz_json *json = request->json;
    pz_reading ipc = {0};
    pz_call_field field;

    if (!pz_call_time_split(request->trace, call, request->progress, &split))
        return pz_fail_cancelled(err);
    bool known = split.unknown < call->duration;
    pz_json_object(json, "time");
    pz_json_amount(json, request->trace, "running", known, split.running);
    pz_json_amount(json, request->trace, "blocked", known, split.blocked);
    pz_json_amount(json, request->trace, "preempted", known, split.preempted);
    pz_json_amount(json, request->trace, "unknown", true, split.unknown);
    pz_json_end_object(json);

    if (pz_call_field_of_counter(request->catalog, "ipc", &field, NULL) == PZ_OK)
        ipc = pz_call_field_read(&field, request->catalog, call);
    pz_json_double(json, "ipc", ipc.present ? (double)ipc.number : NAN);
    return PZ_OK;
}

static uint64_t reference(const pz_request *request, const pz_span *span, const char *name,
                          pz_value_type type)
{
    pz_call_field field = {PZ_BY_ARGUMENT, name};
    pz_reading reading = pz_call_field_read(&field, request->catalog, span);
    return reading.present && reading.type == type ? (uint64_t)reading.number : 0;
}

static void write_holder(const pz_request *request, const pz_span *wait)
{
    pz_blocker holder = pz_wait_blocker(request->catalog, wait);
    pz_json *json = request->json;

    if (!holder.thread) {
        pz_json_null(json, "holder");
        return;
    }
    g_autofree pz_span *call = holder.zone ? pz_trace_find_span(request->trace, holder.zone) : NULL;
    pz_json_object(json, "holder");
    pz_json_id(json, "thread_id", holder.thread);
    write_thread_name(request, holder.thread);
    pz_json_text(json, "zone_name",
                 holder.zone_site ? pz_catalog_site(request->catalog, holder.zone_site)->name
                                  : NULL);
    pz_api_write_call(request, "call", call);
    pz_json_end_object(json);
}

static pz_status write_lock_waits(const pz_request *request, const pz_span *call, pz_error *err)
{
    g_autoptr(GPtrArray) waits = g_ptr_array_new_with_free_func(g_free);
    uint32_t track;
    pz_scan_filter filter = pz_waits_during(request->catalog, call, &track);

    filter.selection.progress = request->progress;
    PZ_TRY(pz_trace_slowest(request->trace, &filter, NULL, NULL, LOCK_WAITS_MAX, waits, err));
    pz_json_array(request->json, "lock_waits");
    for (guint i = 0; i < waits->len; i++) {
        pz_json_object(request->json, NULL);
        pz_api_write_call(request, "call", waits->pdata[i]);
        write_holder(request, waits->pdata[i]);
        pz_json_end_object(request->json);
    }
    pz_json_end_array(request->json);
    return PZ_OK;
}

pz_status pz_api_call(pz_request *request, pz_error *err)
{
    const pz_trace_info *info = pz_trace_describe(request->trace);
    gint64 id;

    if (!g_ascii_string_to_signed(request->item, 10, 1, INT64_MAX, &id, NULL))
        return pz_fail(err, PZ_ERR_ARGUMENT, "'%.60s' is not the id of a call", request->item);
    g_autofree pz_span *call = pz_trace_find_span(request->trace, id);
    if (!call)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "there is no call %s%s", request->item,
                       info->detail_from ? "; retention may have dropped it" : "");

    pz_api_write_call(request, "call", call);
    write_thread_name(request, pz_catalog_track(request->catalog, pz_span_track(id))->thread);
    pz_api_write_site(request, "site", pz_catalog_site(request->catalog, call->site));
    pz_json_bool(request->json, "partial", !pz_trace_has_detail_of(request->trace, call));
    write_ancestors(request, call);
    PZ_TRY(write_costs(request, call, err));
    uint32_t stack = (uint32_t)reference(request, call, "stack", PZ_VALUE_STACK);
    pz_section_stack(request->json, "stack", pz_catalog_stack(request->catalog, stack));
    write_holder(request, call);
    PZ_TRY(write_rank(request, call, err));
    PZ_TRY(write_children(request, call, err));
    return write_lock_waits(request, call, err);
}
