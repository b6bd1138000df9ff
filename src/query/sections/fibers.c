/* SPDX-License-Identifier: MIT */
/* For how long fibers ran, and in which zones they were suspended. */
#include "query/sections/sections.h"
#include "query/stats.h"

static const pz_row_type fiber_row =
    PZ_ROW_TYPE("FiberRuns", {"name", PZ_CELL_TEXT, .title = "fiber"},
                {"runs", PZ_CELL_INT, PZ_IN_COUNT, "runs"},
                {"running_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "running"},
                {"p50_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "p50"},
                {"max_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "max"});

static const pz_row_type suspension_row = PZ_ROW_TYPE(
    "Suspensions", {"zone", PZ_CELL_TEXT, .title = "in zone", .refers = PZ_TO_ZONE_NAME},
    {"count", PZ_CELL_INT, PZ_IN_COUNT, "times"},
    {"suspended_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "suspended"},
    {"p50_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "p50"},
    {"max_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "max"});

static pz_status put_rows(const pz_report *report, pz_kind kind, pz_result *rows, pz_error *err)
{
    bool are_states = kind == PZ_KIND_FIBER_STATE;
    pz_selection selection = report->selection;
    g_auto(pz_stats) stats = {0};

    selection.kind = kind;
    PZ_TRY(pz_stats_query(report->trace, &selection, are_states, &stats, err));
    for (const pz_stats_row *row = stats.rows; row < stats.rows + stats.count; row++) {
        if (row->totals.count == 0 ||
            (are_states && strcmp(row->site->name, PZ_STATE_SUSPENDED) != 0))
            continue;
        PZ_PUT(rows, are_states ? row->site->group : row->site->name, row->totals.count,
               row->totals.total, pz_totals_quantile(&row->totals, 0.5), row->totals.max);
    }
    return PZ_OK;
}

static pz_status query(const pz_report *report, pz_result *out, pz_error *err)
{
    PZ_TRY(put_rows(report, PZ_KIND_FIBER_RUN, pz_result_nest(out), err));
    return put_rows(report, PZ_KIND_FIBER_STATE, pz_result_nest(out), err);
}

const pz_section pz_fibers_section = {
    PZ_ROW_TYPE("FibersSection", {"fibers", PZ_CELL_TABLE, 0, "Fibers", &fiber_row},
                {"suspensions", PZ_CELL_TABLE, 0, "Suspended fibers", &suspension_row}),
    query};
