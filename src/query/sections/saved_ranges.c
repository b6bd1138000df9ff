/* SPDX-License-Identifier: MIT */
/* The windows that a flight recorder's triggers saved, each with its slowest trigger. */
#include "query/sections/sections.h"

static const pz_row_type window_row = PZ_ROW_TYPE(
    "SavedWindow", {"from", PZ_CELL_ID, PZ_IN_TRACE_UNIT, "from"},
    {"to", PZ_CELL_ID, PZ_IN_TRACE_UNIT, "to"}, {"triggers", PZ_CELL_INT, PZ_IN_COUNT, "triggers"},
    {"id", PZ_CELL_ID, .refers = PZ_TO_CALL}, {"name", PZ_CELL_TEXT, .title = "slowest"},
    {"duration_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "took"});

static pz_status query(const pz_report *report, pz_result *out, G_GNUC_UNUSED pz_error *err)
{
    const GArray *windows = pz_trace_saved_windows(report->trace);
    pz_result *rows = pz_result_nest(out);

    for (guint i = pz_saved_windows_find(windows, report->selection.from); i < windows->len; i++) {
        const pz_saved_window *window = &g_array_index(windows, pz_saved_window, i);
        if (window->from < report->selection.to)
            PZ_PUT(rows, window->from, MIN(window->to, pz_trace_describe(report->trace)->end),
                   window->triggers, window->slowest_id,
                   pz_catalog_site(report->catalog, window->slowest_site)->name,
                   window->slowest_duration);
    }
    return PZ_OK;
}

const pz_section pz_saved_windows_section = {
    PZ_ROW_TYPE("SavedWindowsSection",
                {"saved_windows", PZ_CELL_TABLE, 0, "Saved windows", &window_row}),
    query};
