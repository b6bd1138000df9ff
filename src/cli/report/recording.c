/* SPDX-License-Identifier: MIT */
/* The report's thread states, its gaps, and what recording cost. */
#include <math.h>

#include "cli/report/parts.h"
#include "query/names.h"
#include "query/sections/overhead.h"
#include "query/sections/thread_time.h"

static void add_thread(const pz_report *report, pz_table *table, uint32_t thread, uint32_t process)
{
    g_autofree char *label = thread ? pz_thread_label(report->catalog, thread) : NULL;
    pz_report_name_cell(report, table, label ? label : "(all)", process);
}

pz_status pz_report_thread_states(const pz_report *report, pz_error *err)
{
    if (report->json)
        return pz_thread_states_json(report->json, report->trace, &report->selection, err);
    g_autoptr(GArray) rows = NULL;
    PZ_TRY(pz_thread_states_query(report->trace, &report->selection, &rows, err));
    if (rows->len == 0)
        return PZ_OK;
    g_autoptr(pz_table) table =
        pz_table_new("thread,>tid,>running,>blocked,>pre-empted,>blocks,>pre-emptions");
    for (guint i = 0; i < MIN(rows->len, report->limit); i++) {
        const pz_thread_states *row = &g_array_index(rows, pz_thread_states, i);
        const pz_track_info *thread = pz_catalog_track(report->catalog, row->thread);
        add_thread(report, table, thread->id, thread->process);
        pz_table_cell(table, "%lld", (long long)thread->tid);
        pz_table_text(table, pz_format_duration((double)row->running).text);
        pz_table_text(table, pz_format_duration((double)row->blocked).text);
        pz_table_text(table, pz_format_duration((double)row->preempted).text);
        pz_table_text(table, pz_format_count(row->blocks).text);
        pz_table_text(table, pz_format_count(row->preemptions).text);
    }
    pz_print_heading("Thread state");
    pz_table_print(table);
    pz_cli_print_rest(rows->len, report->limit);
    return PZ_OK;
}

pz_status pz_report_gaps(const pz_report *report, pz_error *err)
{
    if (report->json)
        return pz_gaps_json(report->json, report->trace, &report->selection, err);
    g_autoptr(GArray) rows = NULL;
    PZ_TRY(pz_gaps_query(report->trace, &report->selection, &rows, err));
    if (rows->len == 0)
        return PZ_OK;
    g_autoptr(pz_table) table = pz_table_new("thread,cause,>gaps,>time,>lost events");
    for (guint i = 0; i < MIN(rows->len, report->limit); i++) {
        const pz_gap_row *row = &g_array_index(rows, pz_gap_row, i);
        add_thread(report, table, row->track->thread, row->track->process);
        pz_table_text(table, row->cause);
        pz_table_text(table, pz_format_count(row->gaps).text);
        pz_table_text(table, pz_format_amount(report->trace, (double)row->time).text);
        pz_report_figure_cell(table, row->lost_events, pz_format_count(row->lost_events));
    }
    pz_print_heading("Gaps");
    pz_table_print(table);
    pz_cli_print_rest(rows->len, report->limit);
    pz_print_line("A zone that is open across a gap has the missing calls in its self time.");
    return PZ_OK;
}

static void add_measure(pz_table *table, double value, pz_figure (*format)(double))
{
    pz_table_text(table, isnan(value) ? "-" : format(value).text);
}

static pz_figure format_count(double count)
{
    return pz_format_count((uint64_t)CLAMP(count, 0, 1e19));
}

static pz_figure format_percent(double percent)
{
    pz_figure figure;
    g_snprintf(figure.text, sizeof figure.text, "%.0f%%", percent);
    return figure;
}

pz_status pz_report_overhead(const pz_report *report, pz_error *err)
{
    if (report->json)
        return pz_overhead_json(report->json, report->trace, &report->selection, err);
    g_autoptr(GArray) rows = NULL;
    PZ_TRY(pz_overhead_query(report->trace, &report->selection, &rows, err));
    if (rows->len == 0)
        return PZ_OK;
    g_autoptr(pz_table) table = pz_table_new(
        "process,>events,>markup (estimate),>sender CPU,>waited for buffer,>peak fill,>sent");
    for (guint i = 0; i < MIN(rows->len, report->limit); i++) {
        const pz_overhead_row *row = &g_array_index(rows, pz_overhead_row, i);
        pz_table_cell(table, "%s %lld", row->process->name, (long long)row->process->pid);
        add_measure(table, row->events, format_count);
        add_measure(table, row->markup_ns, pz_format_duration);
        add_measure(table, row->sender_cpu_ns, pz_format_duration);
        add_measure(table, row->wait_ns, pz_format_duration);
        add_measure(table, row->peak_fill_percent, format_percent);
        add_measure(table, row->sent_bytes, pz_format_size);
    }
    pz_print_heading("Cost of recording");
    pz_table_print(table);
    pz_cli_print_rest(rows->len, report->limit);
    return PZ_OK;
}
