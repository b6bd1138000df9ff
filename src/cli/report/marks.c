/* SPDX-License-Identifier: MIT */
/* The report's frames, async spans, plots and messages. */
#include <math.h>

#include "cli/report/parts.h"
#include "query/sections/marks.h"
#include "query/sections/plots.h"

static void add_durations(const pz_report *report, pz_table *table, const pz_totals *totals)
{
    const int64_t amounts[] = {totals->min, pz_totals_quantile(totals, 0.5),
                               pz_totals_quantile(totals, 0.99), totals->max};
    for (size_t i = 0; i < G_N_ELEMENTS(amounts); i++)
        pz_report_figure_cell(table, totals->count,
                              pz_format_amount(report->trace, (double)amounts[i]));
}

static void add_row(const pz_report *report, pz_table *table, const pz_stats_row *row,
                    const pz_mark_example *example)
{
    const pz_totals *totals = &row->totals;
    pz_table_text(table, row->site->name);
    pz_table_text(table, pz_format_count(totals->count).text);
    if (row->site->kind == PZ_KIND_FRAME && totals->total > 0)
        pz_table_cell(table, "%.1f", 1e9 * (double)totals->count / (double)totals->total);
    else if (row->site->kind == PZ_KIND_FRAME)
        pz_table_text(table, "-");
    else if (row->site->kind == PZ_KIND_ASYNC)
        pz_table_text(table, pz_format_count(totals->incomplete).text);
    if (row->site->kind != PZ_KIND_MESSAGE)
        add_durations(report, table, totals);
    pz_report_figure_cell(table, example->text,
                          pz_format_amount(report->trace, (double)example->start));
    pz_table_text(table, example->text ? example->text : "");
}

static pz_status print_marks(const pz_report *report, pz_kind kind, const char *heading,
                             const char *columns, pz_error *err)
{
    g_auto(pz_marks) marks = {0};
    PZ_TRY(pz_marks_query(report->trace, &report->selection, kind, report->limit, &marks, err));
    if (marks.stats.count == 0)
        return PZ_OK;
    g_autoptr(pz_table) table = pz_table_new(columns);
    for (size_t i = 0; i < MIN(marks.stats.count, report->limit); i++)
        add_row(report, table, &marks.stats.rows[i], &marks.examples[i]);
    pz_print_heading("%s", heading);
    pz_table_print(table);
    pz_cli_print_rest(marks.stats.count, report->limit);
    return PZ_OK;
}

pz_status pz_report_frames(const pz_report *report, pz_error *err)
{
    if (report->json)
        return pz_frames_json(report->json, report->trace, &report->selection, err);
    return print_marks(report, PZ_KIND_FRAME, "Frames",
                       "series,>frames,>per second,>min,>p50,>p99,>max,>slowest at,slowest", err);
}

pz_status pz_report_async(const pz_report *report, pz_error *err)
{
    if (report->json)
        return pz_async_json(report->json, report->trace, &report->selection, err);
    return print_marks(report, PZ_KIND_ASYNC, "Async spans",
                       "span,>count,>incomplete,>min,>p50,>p99,>max,>slowest at,slowest", err);
}

pz_status pz_report_messages(const pz_report *report, pz_error *err)
{
    if (report->json)
        return pz_messages_json(report->json, report->trace, &report->selection, err);
    return print_marks(report, PZ_KIND_MESSAGE, "Messages", "format,>count,>first at,first", err);
}

pz_status pz_report_plots(const pz_report *report, pz_error *err)
{
    if (report->json)
        return pz_plots_json(report->json, report->trace, &report->selection, err);
    g_autoptr(GArray) plots = NULL;
    PZ_TRY(pz_plots_query(report->trace, &report->selection, "", &plots, err));
    if (plots->len == 0)
        return PZ_OK;
    g_autoptr(pz_table) table = pz_table_new("plot,>points,>min,>mean,>max,>last");
    for (guint i = 0; i < MIN(plots->len, report->limit); i++) {
        const pz_plot_summary *plot = &g_array_index(plots, pz_plot_summary, i);
        pz_report_name_cell(report, table, plot->track->name, plot->track->process);
        pz_table_text(table, pz_format_count(plot->points).text);
        const double values[] = {plot->min, plot->mean, plot->max, plot->last};
        for (size_t at = 0; at < G_N_ELEMENTS(values); at++) {
            if (isnan(values[at]))
                pz_table_text(table, "-");
            else
                pz_table_cell(table, "%.*g", fabs(values[at]) < 1e6 ? 6 : 12, values[at]);
        }
    }
    pz_print_heading("Plots");
    pz_table_print(table);
    pz_cli_print_rest(plots->len, report->limit);
    return PZ_OK;
}
