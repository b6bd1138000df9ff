/* SPDX-License-Identifier: MIT */
/* The report's locks, ranked by the time that they made threads wait, and who held them. */
#include "query/sections/locks.h"
#include "cli/report/parts.h"
#include "query/names.h"

enum {
    HOLDERS_SHOWN = 3,
    STACKS_SHOWN = 3
};

static void print_ranking(const pz_report *report, const GPtrArray *rows)
{
    g_autoptr(pz_table) table =
        pz_table_new("lock,>waited,>waits,>longest wait,>held,>holds,>longest hold,>failed");
    for (guint i = 0; i < MIN(rows->len, report->limit); i++) {
        const pz_lock_row *row = rows->pdata[i];
        pz_table_text(table, row->name);
        pz_table_text(table, pz_format_duration((double)row->waits.total).text);
        pz_table_text(table, pz_format_count(row->waits.count).text);
        pz_report_figure_cell(table, row->waits.count, pz_format_duration((double)row->waits.max));
        pz_table_text(table, pz_format_duration((double)row->holds.total).text);
        pz_table_text(table, pz_format_count(row->holds.count).text);
        pz_report_figure_cell(table, row->holds.count, pz_format_duration((double)row->holds.max));
        pz_table_text(table, pz_format_count(row->failed_tries + row->timeouts).text);
    }
    pz_print_heading("Locks");
    pz_table_print(table);
    pz_cli_print_rest(rows->len, report->limit);

    for (guint i = 0; i < MIN(rows->len, report->limit); i++) {
        const pz_lock_row *row = rows->pdata[i];
        if (row->unfinished_waits > 0)
            pz_print_line("%s: %s still waiting when the recording ended, for %s in all", row->name,
                          pz_format_count(row->unfinished_waits).text,
                          pz_format_duration((double)row->unfinished_time).text);
    }
}

static void print_holders(const pz_report *report, const GPtrArray *rows)
{
    g_autoptr(pz_table) table =
        pz_table_new("lock,held in,>others waited,>waits,>longest,held then by");
    for (guint i = 0; i < MIN(rows->len, report->limit); i++) {
        const pz_lock_row *row = rows->pdata[i];
        for (guint at = 0; at < MIN(row->holders->len, HOLDERS_SHOWN); at++) {
            const pz_wait_share *share = row->holders->pdata[at];
            g_autofree char *thread =
                share->holder_known ? pz_thread_label(report->catalog, share->holder_thread) : NULL;
            pz_table_text(table, at == 0 ? row->name : "");
            pz_table_text(table, share->zone ? share->zone : thread ? "(no zone)" : "(not known)");
            pz_table_text(table, pz_format_duration((double)share->time).text);
            pz_table_text(table, pz_format_count(share->waits).text);
            pz_table_text(table, pz_format_duration((double)share->longest).text);
            pz_table_text(table, thread ? thread : "-");
        }
    }
    pz_print_heading("Lock holders");
    pz_table_print(table);
    if (pz_trace_lacks_detail(report->trace, &report->selection))
        pz_print_line(
            "Of the first %s, retention has left only the longest waits to count here.",
            pz_format_duration((double)pz_trace_describe(report->trace)->detail_from).text);
}

static void print_stacks(const pz_report *report, const GPtrArray *rows)
{
    bool headed = false;
    for (guint i = 0; i < MIN(rows->len, STACKS_SHOWN); i++) {
        const pz_lock_row *row = rows->pdata[i];
        if (row->stacks->len == 0)
            continue;
        const pz_wait_share *share = row->stacks->pdata[0];
        if (!headed)
            pz_print_heading("Lock waits by call stack");
        headed = true;
        pz_print_line("%s: waited %s here", row->name,
                      pz_format_duration((double)share->time).text);
        pz_report_stack(report, share->stack);
    }
}

pz_status pz_report_locks(const pz_report *report, pz_error *err)
{
    if (report->json)
        return pz_locks_json(report->json, report->trace, &report->selection, err);
    g_autoptr(GPtrArray) rows = NULL;
    PZ_TRY(pz_locks_query(report->trace, &report->selection, true, &rows, err));
    if (rows->len == 0)
        return PZ_OK;
    print_ranking(report, rows);
    if (((const pz_lock_row *)rows->pdata[0])->holders->len > 0)
        print_holders(report, rows);
    print_stacks(report, rows);
    return PZ_OK;
}
