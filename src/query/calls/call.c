/* SPDX-License-Identifier: MIT */
/* Looking around one call, and a span as a row of a result. */
#include "query/calls/call.h"

#include <string.h>

#include "base/units.h"
#include "query/names.h"
#include "query/waits.h"
#include "store/read/fiber_runs.h"
#include "store/span.h"

enum {
    STATES_IN_A_STEP = 1 << 15
};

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

/* Adds the states of a thread while it ran the call. */
static bool split_run(pz_trace *trace, const pz_span *call, pz_thread_run run,
                      const pz_progress *progress, pz_time_split *split)
{
    g_autoptr(pz_scan) states =
        pz_thread_scan(trace, run.thread, PZ_KIND_THREAD_STATE, run.from, run.to);
    uint64_t read = 0;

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
        int64_t shared = MIN(pz_span_end(state), run.to) - MAX(state->start, run.from);
        if (part) {
            shared = CLAMP(shared, 0, split->unknown);
            *part += shared;
            split->unknown -= shared;
        }
    }
    return true;
}

bool pz_call_time_split(pz_trace *trace, const pz_span *call, const pz_progress *progress,
                        pz_time_split *split)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    uint32_t thread = pz_catalog_track(catalog, pz_span_track(call->id))->thread;
    g_autoptr(GArray) runs = pz_thread_runs(trace, thread, call->start, pz_span_end(call));
    int64_t suspended = pz_span_suspended(call, pz_catalog_site(catalog, call->site));

    *split = (pz_time_split){.suspended = suspended, .unknown = call->duration - suspended};
    for (guint i = 0; i < runs->len; i++)
        if (!split_run(trace, call, g_array_index(runs, pz_thread_run, i), progress, split))
            return false;
    return true;
}

static const pz_row_type argument_row =
    PZ_ROW_TYPE("CallArgument", {"name", PZ_CELL_TEXT}, {"type", PZ_CELL_TEXT},
                {"value", PZ_CELL_ANY}, {"text", PZ_CELL_TEXT});

static const pz_row_type counter_row =
    PZ_ROW_TYPE("CallCounter", {"name", PZ_CELL_TEXT},
                {"value", PZ_CELL_INT, PZ_IN_COUNT, .nullable = true}, {"estimated", PZ_CELL_BOOL});

const pz_row_type pz_call_row = PZ_ROW_TYPE(
    "Call", {"id", PZ_CELL_ID, .refers = PZ_TO_CALL}, {"parent_id", PZ_CELL_ID, .nullable = true},
    {"track_id", PZ_CELL_ID}, {"thread_id", PZ_CELL_ID, .nullable = true, .refers = PZ_TO_THREAD},
    {"site_id", PZ_CELL_ID}, {"kind", PZ_CELL_TEXT}, {"name", PZ_CELL_TEXT, .title = "name"},
    {"depth", PZ_CELL_INT}, {"start", PZ_CELL_ID, PZ_IN_TRACE_UNIT, "start"},
    {"duration_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "duration"},
    {"self_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "self"}, {"complete", PZ_CELL_BOOL},
    {"unfinished", PZ_CELL_BOOL}, {"text", PZ_CELL_TEXT, .title = "arguments"},
    {"args", PZ_CELL_TABLE, .of = &argument_row}, {"counters", PZ_CELL_TABLE, .of = &counter_row});

const pz_row_type pz_site_row =
    PZ_ROW_TYPE("Site", {"id", PZ_CELL_ID}, {"name", PZ_CELL_TEXT}, {"function", PZ_CELL_TEXT},
                {"file", PZ_CELL_TEXT}, {"line", PZ_CELL_INT}, {"group_name", PZ_CELL_TEXT},
                {"format", PZ_CELL_TEXT});

static void put_value(pz_result *arguments, pz_value_type type, const pz_value *value)
{
    if (type == PZ_VALUE_STRING && !value->string.text) {
        PZ_PUT(arguments, PZ_NULL);
    } else if (type == PZ_VALUE_DOUBLE) {
        PZ_PUT(arguments, value->real);
    } else if (type == PZ_VALUE_INT || type == PZ_VALUE_UINT) {
        PZ_PUT(arguments, value->integer)->is_unsigned = type == PZ_VALUE_UINT;
    } else {
        g_autoptr(GString) text = g_string_new(NULL);
        pz_value_text(type, value, text);
        PZ_PUT(arguments, pz_cell_bytes(text->str, text->len));
    }
}

const char *pz_argument_unit(const pz_kind_info *kind, const char *argument)
{
    for (uint32_t i = 0; i < kind->column_count; i++)
        if (kind->columns[i].argument && strcmp(kind->columns[i].argument, argument) == 0)
            return kind->columns[i].unit;
    return "";
}

static void append_shown(const pz_catalog *catalog, const pz_site_info *site,
                         const pz_value *values, uint32_t index, GString *out)
{
    const pz_parameter *parameter = &site->parameters[index];
    const char *unit = pz_argument_unit(pz_catalog_kind(catalog, site->kind), parameter->name);
    const pz_value *value = &values[index];
    double number = parameter->type == PZ_VALUE_DOUBLE ? value->real
                    : parameter->type == PZ_VALUE_INT  ? (double)value->integer
                                                       : (double)value->uint;

    if (parameter->type == PZ_VALUE_TRACK && value->uint) {
        g_autofree char *thread = pz_thread_label(catalog, (uint32_t)value->uint);
        g_string_append(out, thread);
    } else if (parameter->type == PZ_VALUE_SITE) {
        g_string_append(out, pz_catalog_site(catalog, (uint32_t)value->uint)->name);
    } else if (strcmp(unit, "ns") == 0) {
        g_string_append(out, pz_format_duration(number).text);
    } else if (strcmp(unit, "bytes") == 0) {
        g_string_append(out, pz_format_size(number).text);
    } else {
        pz_argument_text(site, values, index, out);
        g_string_append_printf(out, "%s%s", *unit ? " " : "", unit);
    }
}

void pz_call_put(pz_result *calls, const pz_span *span)
{
    const pz_catalog *catalog = pz_trace_catalog(calls->trace);
    const pz_site_info *site = pz_catalog_site(catalog, span->site);
    const pz_track_info *track = pz_catalog_track(catalog, pz_span_track(span->id));
    g_autoptr(GString) text = g_string_new(NULL);
    pz_span_text(span, site, text);

    PZ_PUT(calls, span->id, pz_cell_reference(span->parent), track->id,
           pz_cell_reference(track->thread), span->site,
           pz_catalog_kind(catalog, track->kind)->name, site->name);
    PZ_PUT(calls, span->depth, span->start, span->duration, span->self,
           !(span->flags & PZ_SPAN_INCOMPLETE), !!(span->flags & PZ_SPAN_UNFINISHED),
           pz_cell_bytes(text->str, text->len));

    pz_result *arguments = pz_result_nest(calls);
    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    uint32_t count = pz_span_arguments(span, site, values);
    count = MIN(count, pz_site_argument_count(site));
    for (uint32_t i = 0; i < count; i++) {
        PZ_PUT(arguments, site->parameters[i].name, pz_value_type_name(site->parameters[i].type));
        put_value(arguments, site->parameters[i].type, &values[i]);
        append_shown(catalog, site, values, i, g_string_truncate(text, 0));
        PZ_PUT(arguments, pz_cell_bytes(text->str, text->len));
    }

    pz_result *counters = pz_result_nest(calls);
    pz_counts counts;
    pz_span_counts(span, &counts);
    for (uint32_t slot = 0; slot < pz_catalog_counter_count(catalog); slot++)
        PZ_PUT(counters, pz_catalog_counter(catalog, slot + 1)->name,
               PZ_KNOWN(counts.measured >> slot & 1, counts.values[slot]),
               counts.estimated >> slot & 1);
}

void pz_site_put(pz_result *sites, const pz_site_info *site)
{
    PZ_PUT(sites, site->id, site->name, site->function, site->file, site->line, site->group,
           site->format);
}
