/* SPDX-License-Identifier: MIT */
/* Thread states and gaps, track by track. */
#include "query/sections/thread_time.h"

#include <string.h>

#include "query/names.h"
#include "query/stats.h"
#include "store/read/totals.h"

/* Calls `add` with each site's totals on each track of the kind. */
typedef void add_totals(GArray *rows, const pz_track_info *track, const char *name,
                        const pz_totals *totals);

/* Adds or takes away the parts of the states that lie across one end of the range. */
static pz_status cut_at(pz_trace *trace, pz_selection track, const pz_coverage *range, int64_t edge,
                        pz_site_totals *table, pz_error *err)
{
    track.from = edge;
    track.to = edge == range->to ? INT64_MAX : range->to;
    pz_scan_filter filter = pz_scan_all(track);
    filter.start_to = edge;
    filter.complete_only = true;

    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
    for (const pz_span *state; (state = pz_scan_next(scan));) {
        pz_totals *row = pz_site_totals_row(table, state->site);
        if (edge == range->to) {
            row->total += (uint64_t)(edge - MAX(state->start, range->from));
            row->count++;
        } else {
            row->total -= MIN((uint64_t)(edge - state->start), row->total);
            row->count -= row->count > 0 && pz_span_end(state) == edge;
        }
    }
    return pz_scan_status(scan, err);
}

static pz_status each_track(pz_trace *trace, const pz_selection *zones, pz_kind kind,
                            add_totals *add, GArray *rows, pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    g_autoptr(GArray) tracks = pz_section_tracks(trace, zones, kind);
    g_auto(pz_site_totals) table = {0};
    for (guint i = 0; i < tracks->len; i++) {
        const pz_track_info *track = pz_catalog_track(catalog, g_array_index(tracks, uint32_t, i));
        pz_selection selection = pz_section_on_track(zones, &track->id);
        pz_site_totals_reset(&table);
        pz_coverage range;
        PZ_TRY(pz_trace_totals(trace, &selection, &table, &range, err));
        /* One state may outlast the range many times over, so it cannot count where it ends. */
        if (kind == PZ_KIND_THREAD_STATE && range.from < range.to) {
            PZ_TRY(cut_at(trace, selection, &range, range.from, &table, err));
            PZ_TRY(cut_at(trace, selection, &range, range.to, &table, err));
        }
        for (uint32_t row = 0; row < table.count; row++)
            add(rows, track, pz_catalog_site(catalog, table.rows[row].site)->name,
                &table.rows[row]);
    }
    return PZ_OK;
}

static void add_state(GArray *rows, const pz_track_info *track, const char *name,
                      const pz_totals *totals)
{
    if (rows->len == 0 ||
        g_array_index(rows, pz_thread_states, rows->len - 1).thread != track->thread)
        g_array_append_vals(rows, &(pz_thread_states){.thread = track->thread}, 1);
    pz_thread_states *row = &g_array_index(rows, pz_thread_states, rows->len - 1);
    if (strcmp(name, PZ_STATE_RUNNING) == 0) {
        row->running += totals->total;
    } else if (strcmp(name, PZ_STATE_BLOCKED) == 0) {
        row->blocked += totals->total;
        row->blocks += totals->count;
    } else if (strcmp(name, PZ_STATE_PREEMPTED) == 0) {
        row->preempted += totals->total;
        row->preemptions += totals->count;
    }
}

static int compare_states(gconstpointer left, gconstpointer right)
{
    const pz_thread_states *a = left, *b = right;
    return (a->running < b->running) - (a->running > b->running);
}

pz_status pz_thread_states_query(pz_trace *trace, const pz_selection *zones, GArray **out,
                                 pz_error *err)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(pz_thread_states));
    PZ_TRY(each_track(trace, zones, PZ_KIND_THREAD_STATE, add_state, rows, err));
    g_array_sort(rows, compare_states);
    *out = g_steal_pointer(&rows);
    return PZ_OK;
}

static void write_thread(pz_json *json, const pz_trace *trace, uint32_t thread)
{
    g_autofree char *label = thread ? pz_thread_label(pz_trace_catalog(trace), thread) : NULL;
    pz_json_reference(json, "thread_id", thread);
    pz_json_text(json, "thread", label);
}

pz_status pz_thread_states_json(pz_json *json, pz_trace *trace, const pz_selection *zones,
                                pz_error *err)
{
    g_autoptr(GArray) rows = NULL;
    PZ_TRY(pz_thread_states_query(trace, zones, &rows, err));
    pz_json_array(json, "thread_states");
    for (guint i = 0; i < rows->len; i++) {
        const pz_thread_states *row = &g_array_index(rows, pz_thread_states, i);
        pz_json_object(json, NULL);
        write_thread(json, trace, row->thread);
        pz_json_uint(json, "running_ns", row->running);
        pz_json_uint(json, "blocked_ns", row->blocked);
        pz_json_uint(json, "preempted_ns", row->preempted);
        pz_json_uint(json, "blocks", row->blocks);
        pz_json_uint(json, "preemptions", row->preemptions);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    return PZ_OK;
}

static void add_gap(GArray *rows, const pz_track_info *track, const char *name,
                    const pz_totals *totals)
{
    pz_gap_row row = {track, name, totals->count + totals->incomplete, totals->total,
                      (uint64_t)CLAMP(totals->value_sum, 0, 1e19)};
    g_array_append_val(rows, row);
}

static int compare_gaps(gconstpointer left, gconstpointer right)
{
    const pz_gap_row *a = left, *b = right;
    return (a->lost_events < b->lost_events) - (a->lost_events > b->lost_events);
}

pz_status pz_gaps_query(pz_trace *trace, const pz_selection *zones, GArray **out, pz_error *err)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(pz_gap_row));
    PZ_TRY(each_track(trace, zones, PZ_KIND_GAP, add_gap, rows, err));
    g_array_sort(rows, compare_gaps);
    *out = g_steal_pointer(&rows);
    return PZ_OK;
}

pz_status pz_gaps_json(pz_json *json, pz_trace *trace, const pz_selection *zones, pz_error *err)
{
    g_autoptr(GArray) rows = NULL;
    PZ_TRY(pz_gaps_query(trace, zones, &rows, err));
    pz_json_array(json, "gaps");
    for (guint i = 0; i < rows->len; i++) {
        const pz_gap_row *row = &g_array_index(rows, pz_gap_row, i);
        pz_json_object(json, NULL);
        pz_json_text(json, "cause", row->cause);
        write_thread(json, trace, row->track->thread);
        pz_json_reference(json, "process_id", row->track->process);
        pz_json_uint(json, "count", row->gaps);
        pz_json_amount(json, trace, "total", true, (int64_t)row->time);
        pz_json_uint(json, "lost_events", row->lost_events);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    return PZ_OK;
}
