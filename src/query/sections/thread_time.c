/* SPDX-License-Identifier: MIT */
/* Where each thread's time went: its states, and the gaps in its record. */
#include <string.h>

#include "query/names.h"
#include "query/sections/sections.h"
#include "store/made_names.h"
#include "store/read/totals.h"

/* Calls `add` with each site's totals on each track of the kind. */
typedef void add_totals(pz_result *rows, const pz_track_info *track, const char *name,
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
                            add_totals *add, pz_result *rows, pz_error *err)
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

static void put_thread(pz_result *rows, const pz_track_info *track)
{
    g_autofree char *label =
        track->thread ? pz_thread_label(pz_trace_catalog(rows->trace), track->thread) : NULL;
    PZ_PUT(rows, pz_cell_reference(track->thread));
    pz_section_put_name(rows, label, track->process);
}

/* clang-format off */
#define THREAD_COLUMNS                                                                             \
    {"thread_id", PZ_CELL_ID, .nullable = true, .refers = PZ_TO_THREAD},                           \
    {"thread", PZ_CELL_TEXT, .title = "thread", .nullable = true, .if_null = "(all)"}
/* clang-format on */

static const pz_row_type states_row =
    PZ_ROW_TYPE("ThreadStates", THREAD_COLUMNS, {NULL, PZ_CELL_INT, .title = "tid"},
                {"running_ns", PZ_CELL_INT, PZ_IN_NS, "running"},
                {"blocked_ns", PZ_CELL_INT, PZ_IN_NS, "blocked"},
                {"preempted_ns", PZ_CELL_INT, PZ_IN_NS, "pre-empted"},
                {"blocks", PZ_CELL_INT, PZ_IN_COUNT, "blocks"},
                {"preemptions", PZ_CELL_INT, PZ_IN_COUNT, "pre-emptions"});

static void add_to_last_row(pz_result *rows, const char *column, uint64_t amount)
{
    pz_cell *cell = pz_result_cell(rows, pz_result_count(rows) - 1, column);
    *cell = pz_cell_uint((uint64_t)cell->integer + amount);
}

static void add_state(pz_result *rows, const pz_track_info *track, const char *name,
                      const pz_totals *totals)
{
    size_t count = pz_result_count(rows);
    if (count == 0 || pz_result_cell(rows, count - 1, "thread_id")->integer != track->thread) {
        put_thread(rows, track);
        PZ_PUT(rows, pz_catalog_track(pz_trace_catalog(rows->trace), track->thread)->tid, 0, 0, 0,
               0, 0);
    }
    if (strcmp(name, PZ_STATE_RUNNING) == 0) {
        add_to_last_row(rows, "running_ns", totals->total);
    } else if (strcmp(name, PZ_STATE_BLOCKED) == 0) {
        add_to_last_row(rows, "blocked_ns", totals->total);
        add_to_last_row(rows, "blocks", totals->count);
    } else if (strcmp(name, PZ_STATE_PREEMPTED) == 0) {
        add_to_last_row(rows, "preempted_ns", totals->total);
        add_to_last_row(rows, "preemptions", totals->count);
    }
}

static pz_status query_states(const pz_report *report, pz_result *out, pz_error *err)
{
    pz_result *rows = pz_result_nest(out);
    PZ_TRY(
        each_track(report->trace, &report->selection, PZ_KIND_THREAD_STATE, add_state, rows, err));
    pz_result_sort(rows, "running_ns");
    return PZ_OK;
}

const pz_section pz_thread_states_section = {
    PZ_ROW_TYPE("ThreadStatesSection",
                {"thread_states", PZ_CELL_TABLE, 0, "Thread state", &states_row}),
    query_states};

static const pz_row_type gaps_row = PZ_ROW_TYPE(
    "Gaps", THREAD_COLUMNS, PZ_PROCESS_COLUMN, {"cause", PZ_CELL_TEXT, .title = "cause"},
    {"count", PZ_CELL_INT, PZ_IN_COUNT, "gaps"},
    {"total_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "time"},
    {"lost_events", PZ_CELL_INT, PZ_IN_COUNT, "lost events"});

static void add_gap(pz_result *rows, const pz_track_info *track, const char *name,
                    const pz_totals *totals)
{
    uint64_t lost = (uint64_t)CLAMP(totals->value_sum, 0, 1e19);
    put_thread(rows, track);
    PZ_PUT(rows, pz_cell_reference(track->process), name, totals->count + totals->incomplete,
           totals->total, lost);
    if (lost == 0)
        pz_result_label(rows, "-");
}

static pz_status query_gaps(const pz_report *report, pz_result *out, pz_error *err)
{
    pz_result *rows = pz_result_nest(out);
    PZ_TRY(each_track(report->trace, &report->selection, PZ_KIND_GAP, add_gap, rows, err));
    pz_result_sort(rows, "lost_events");
    bool spoils_self_time = false;
    for (size_t row = 0; row < pz_result_count(rows); row++)
        spoils_self_time |=
            strcmp(pz_result_cell(rows, row, "cause")->text, PZ_GAP_OVERWRITTEN) != 0;
    if (spoils_self_time)
        pz_result_note(rows,
                       "A zone that is open across a gap has the missing calls in its self time.");
    return PZ_OK;
}

const pz_section pz_gaps_section = {
    PZ_ROW_TYPE("GapsSection", {"gaps", PZ_CELL_TABLE, 0, "Gaps", &gaps_row}), query_gaps};
