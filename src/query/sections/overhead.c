/* SPDX-License-Identifier: MIT */
/* What recording cost each process, from the plots that its sender made. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "query/sections/plots.h"
#include "store/made_names.h"

static const pz_row_type overhead_row =
    PZ_ROW_TYPE("Overhead", PZ_PROCESS_COLUMN, {"name", PZ_CELL_TEXT, .title = "process"},
                {"events", PZ_CELL_REAL, PZ_IN_COUNT, "events", .nullable = true},
                {"markup_ns", PZ_CELL_REAL, PZ_IN_NS, "markup (estimate)", .nullable = true,
                 .help = "What the program's own threads spent on recording"},
                {"sender_cpu_ns", PZ_CELL_REAL, PZ_IN_NS, "sender CPU", .nullable = true,
                 .help = "Of the background thread that compresses and sends"},
                {"buffer_wait_ns", PZ_CELL_REAL, PZ_IN_NS, "waited for buffer", .nullable = true,
                 .help = "The program's threads stood still because the buffer was full"},
                {"peak_fill_percent", PZ_CELL_REAL, PZ_IN_PERCENT, "peak fill", .nullable = true,
                 .help = "At 100%, threads wait or events are dropped"},
                {"sent_bytes", PZ_CELL_REAL, PZ_IN_BYTES, "sent", .nullable = true},
                {"lost_fraction", PZ_CELL_REAL, PZ_IN_FRACTION, "time lost", .nullable = true,
                 .help = "Markup and waits for the buffer, on all threads, over the time covered"});

static void take_plot(pz_result *rows, size_t row, const pz_plot_summary *plot)
{
    static const struct {
        const char *plot, *column;
    } running_totals[] = {{PZ_SELF_EVENTS, "events"},
                          {PZ_SELF_OVERHEAD, "markup_ns"},
                          {PZ_SELF_SENDER_CPU, "sender_cpu_ns"},
                          {PZ_SELF_WAIT, "buffer_wait_ns"},
                          {PZ_SELF_SENT, "sent_bytes"}};
    if (strcmp(plot->track->name, PZ_SELF_FILL) == 0)
        *pz_result_cell(rows, row, "peak_fill_percent") = pz_cell_measured(plot->max);
    for (size_t i = 0; i < G_N_ELEMENTS(running_totals); i++)
        if (strcmp(plot->track->name, running_totals[i].plot) == 0)
            *pz_result_cell(rows, row, running_totals[i].column) =
                pz_cell_measured(plot->last - fmax(plot->before, 0));
}

static pz_status query(const pz_report *report, pz_result *out, pz_error *err)
{
    g_autoptr(GArray) plots = NULL;
    PZ_TRY(pz_plots_query(report->trace, &report->selection, PZ_PLOT_GROUP_SELF, &plots, err));
    g_autofree size_t *row_of = g_new0(size_t, pz_catalog_process_count(report->catalog) + 1);
    pz_result *rows = pz_result_nest(out);
    for (guint i = 0; i < plots->len; i++) {
        const pz_plot_summary *plot = &g_array_index(plots, pz_plot_summary, i);
        const pz_process_info *process = pz_catalog_process(report->catalog, plot->track->process);
        if (!row_of[process->id]) {
            PZ_PUT(rows, pz_cell_reference(process->id), process->name);
            pz_result_label(rows, "%s %" PRId64, process->name, process->pid);
            PZ_PUT(rows, PZ_NULL, PZ_NULL, PZ_NULL, PZ_NULL, PZ_NULL, PZ_NULL, PZ_NULL);
            row_of[process->id] = pz_result_count(rows);
        }
        take_plot(rows, row_of[process->id] - 1, plot);
    }
    double covered = (double)MIN(report->selection.to, pz_trace_describe(report->trace)->end) -
                     (double)MAX(report->selection.from, 0);
    for (size_t row = 0; covered > 0 && row < pz_result_count(rows); row++)
        *pz_result_cell(rows, row, "lost_fraction") =
            pz_cell_measured((pz_cell_number(pz_result_cell(rows, row, "markup_ns")) +
                              pz_cell_number(pz_result_cell(rows, row, "buffer_wait_ns"))) /
                             covered);
    pz_result_sort(rows, "events");
    return PZ_OK;
}

const pz_section pz_overhead_section = {
    PZ_ROW_TYPE("OverheadSection",
                {"overhead", PZ_CELL_TABLE, 0, "Cost of recording", &overhead_row}),
    query};
