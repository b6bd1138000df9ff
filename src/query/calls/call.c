/* SPDX-License-Identifier: MIT */
/* Looking around one call, and writing a span as JSON. */
#include "query/calls/call.h"

#include <string.h>

#include "query/stats.h"
#include "store/span.h"

enum {
    STATES_IN_A_STEP = 1 << 15
};

pz_scan *pz_call_scan_thread(pz_trace *trace, const pz_span *call, pz_kind kind)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    uint32_t thread = pz_catalog_track(catalog, pz_span_track(call->id))->thread;
    uint32_t track = pz_catalog_thread_track(catalog, thread, kind);

    pz_scan_filter filter = pz_scan_all(pz_select_all(kind));
    filter.selection.tracks = &track;
    filter.selection.track_count = track != 0;
    pz_scan_overlapping(&filter, call->start, pz_span_end(call));
    return pz_scan_open(trace, &filter);
}

pz_scan *pz_call_scan_inside(pz_trace *trace, const pz_span *call)
{
    uint32_t track = pz_span_track(call->id);
    pz_scan_filter filter = pz_scan_all(pz_select_all(PZ_KIND_ZONE));
    filter.selection.tracks = &track;
    filter.selection.track_count = 1;
    filter.selection.to = pz_span_end(call) + 1;
    filter.start_from = call->start;
    filter.min_id = call->id + 1;
    filter.min_depth = call->depth + 1u;
    return pz_scan_open(trace, &filter);
}

bool pz_call_time_split(pz_trace *trace, const pz_span *call, const pz_progress *progress,
                        pz_time_split *split)
{
    g_autoptr(pz_scan) states = pz_call_scan_thread(trace, call, PZ_KIND_THREAD_STATE);
    uint64_t read = 0;

    *split = (pz_time_split){.unknown = call->duration};
    for (const pz_span *state; (state = pz_scan_next(states));) {
        if (++read % STATES_IN_A_STEP == 0 &&
            !pz_progress_step(progress, (uint64_t)(call->duration - split->unknown),
                              (uint64_t)call->duration))
            return false;
        const char *name = pz_catalog_site(pz_trace_catalog(trace), state->site)->name;
        int64_t *part = strcmp(name, PZ_STATE_RUNNING) == 0     ? &split->running
                        : strcmp(name, PZ_STATE_BLOCKED) == 0   ? &split->blocked
                        : strcmp(name, PZ_STATE_PREEMPTED) == 0 ? &split->preempted
                                                                : NULL;
        int64_t shared =
            MIN(pz_span_end(state), pz_span_end(call)) - MAX(state->start, call->start);
        if (part) {
            shared = CLAMP(shared, 0, split->unknown);
            *part += shared;
            split->unknown -= shared;
        }
    }
    return true;
}

static void put_value(pz_json *json, pz_value_type type, const pz_value *value)
{
    const int64_t exact_max = INT64_C(1) << 53;
    if (type == PZ_VALUE_STRING && !value->string.text) {
        pz_json_null(json, "value");
    } else if (type == PZ_VALUE_DOUBLE) {
        pz_json_double(json, "value", value->real);
    } else if ((type == PZ_VALUE_INT && value->integer >= -exact_max &&
                value->integer <= exact_max) ||
               (type == PZ_VALUE_UINT && value->uint <= (uint64_t)exact_max)) {
        pz_json_int(json, "value", value->integer);
    } else {
        g_autoptr(GString) text = g_string_new(NULL);
        pz_value_text(type, value, text);
        pz_json_bytes(json, "value", text->str, text->len);
    }
}

static void put_arguments(pz_json *json, const pz_span *span, const pz_site_info *site)
{
    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    uint32_t count = pz_span_arguments(span, site, values);

    pz_json_array(json, "args");
    for (uint32_t i = 0; i < count; i++) {
        pz_json_object(json, NULL);
        pz_json_text(json, "name", site->parameters[i].name);
        pz_json_text(json, "type", pz_value_type_name(site->parameters[i].type));
        put_value(json, site->parameters[i].type, &values[i]);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
}

static void put_counters(pz_json *json, const pz_catalog *catalog, const pz_span *span)
{
    pz_counts counts;
    pz_span_counts(span, &counts);
    pz_json_array(json, "counters");
    for (uint32_t slot = 0; slot < pz_catalog_counter_count(catalog); slot++) {
        pz_json_object(json, NULL);
        pz_json_text(json, "name", pz_catalog_counter(catalog, slot + 1)->name);
        if (counts.measured >> slot & 1)
            pz_json_uint(json, "value", counts.values[slot]);
        else
            pz_json_null(json, "value");
        pz_json_bool(json, "estimated", counts.estimated >> slot & 1);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
}

void pz_span_json(pz_json *json, const pz_trace *trace, const pz_span *span)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    const pz_site_info *site = pz_catalog_site(catalog, span->site);
    const pz_track_info *track = pz_catalog_track(catalog, pz_span_track(span->id));
    g_autoptr(GString) text = g_string_new(NULL);
    pz_span_text(span, site, text);

    pz_json_id(json, "id", span->id);
    pz_json_reference(json, "parent_id", span->parent);
    pz_json_id(json, "track_id", track->id);
    pz_json_reference(json, "thread_id", track->thread);
    pz_json_id(json, "site_id", span->site);
    pz_json_text(json, "kind", pz_kind_name(track->kind));
    pz_json_text(json, "name", site->name);
    pz_json_uint(json, "depth", span->depth);
    pz_json_id(json, "start", span->start);
    pz_json_amount(json, trace, "duration", true, span->duration);
    pz_json_amount(json, trace, "self", true, span->self);
    pz_json_bool(json, "complete", !(span->flags & PZ_SPAN_INCOMPLETE));
    pz_json_bool(json, "unfinished", span->flags & PZ_SPAN_UNFINISHED);
    pz_json_bytes(json, "text", text->str, text->len);
    put_arguments(json, span, site);
    put_counters(json, catalog, span);
}
