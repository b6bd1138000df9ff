/* SPDX-License-Identifier: MIT */
/* The report's memory: pools, the zones and stacks that allocated, and the resident size. */
#include <math.h>

#include "cli/report/parts.h"
#include "query/sections/memory.h"

enum {
    STACKS_SHOWN = 3
};

#define USE_COLUMNS ">allocations,>allocated,>never freed,>in blocks"

static void add_use(pz_table *table, const pz_memory_report *memory, const pz_memory_use *use)
{
    pz_table_text(table, pz_format_count(use->allocations).text);
    pz_table_text(table, pz_format_size((double)use->bytes).text);
    pz_report_figure_cell(table, memory->final, pz_format_size((double)use->unfreed_bytes));
    pz_report_figure_cell(table, memory->final, pz_format_count(use->unfreed));
}

static void add_size(pz_table *table, double bytes)
{
    pz_table_text(table, isnan(bytes) ? "-" : pz_format_size(bytes).text);
}

static void print_pools(const pz_report *report, const pz_memory_report *memory)
{
    g_autoptr(pz_table) table = pz_table_new("pool,>peak,>peak at,>live at end," USE_COLUMNS);
    for (guint i = 0; i < MIN(memory->pools->len, report->limit); i++) {
        const pz_pool_row *pool = &g_array_index(memory->pools, pz_pool_row, i);
        pz_report_name_cell(report, table, pool->track->name, pool->track->process);
        add_size(table, pool->peak_bytes);
        pz_report_figure_cell(table, pool->peak_time != PZ_TIME_UNKNOWN,
                              pz_format_duration((double)pool->peak_time));
        add_size(table, pool->live_bytes);
        add_use(table, memory, &pool->use);
    }
    pz_print_heading("Memory");
    pz_table_print(table);
    pz_cli_print_rest(memory->pools->len, report->limit);
    if (!memory->final)
        pz_print_line("Until the recording ends, allocations count here only once they are freed.");
    if (memory->has_gaps)
        pz_print_line("The trace has gaps, so some allocations and frees may be missing.");
    if (memory->partial)
        pz_print_line(
            "Retention has dropped the allocations that were freed in the first %s.",
            pz_format_duration((double)pz_trace_describe(report->trace)->detail_from).text);
}

static void print_zones(const pz_report *report, const pz_memory_report *memory)
{
    g_autoptr(pz_table) table = pz_table_new("zone,pool," USE_COLUMNS);
    for (guint i = 0; i < MIN(memory->zones->len, report->limit); i++) {
        const pz_memory_share *share = memory->zones->pdata[i];
        pz_table_text(table, share->zone ? share->zone : "(no zone)");
        pz_table_text(table, share->pool);
        add_use(table, memory, &share->use);
    }
    pz_print_heading("Memory by zone");
    pz_table_print(table);
    pz_cli_print_rest(memory->zones->len, report->limit);
}

static void print_stacks(const pz_report *report, const pz_memory_report *memory)
{
    pz_print_heading("Memory by call stack");
    for (guint i = 0; i < MIN(memory->stacks->len, STACKS_SHOWN); i++) {
        const pz_memory_share *share = memory->stacks->pdata[i];
        pz_figure bytes = pz_format_size((double)share->use.bytes);
        if (memory->final)
            pz_print_line("%s allocated here in %s, %s never freed", bytes.text, share->pool,
                          pz_format_size((double)share->use.unfreed_bytes).text);
        else
            pz_print_line("%s allocated here in %s", bytes.text, share->pool);
        pz_report_stack(report, share->stack);
    }
}

static void print_resident(const pz_report *report, const GArray *plots)
{
    g_autoptr(pz_table) table = pz_table_new("process,>peak,>last");
    for (guint i = 0; i < MIN(plots->len, report->limit); i++) {
        const pz_plot_summary *plot = &g_array_index(plots, pz_plot_summary, i);
        const pz_process_info *process = pz_catalog_process(report->catalog, plot->track->process);
        pz_table_cell(table, "%s %lld", process->name, (long long)process->pid);
        add_size(table, fmax(plot->max, plot->before));
        add_size(table, plot->last);
    }
    pz_print_heading("Resident memory, sampled");
    pz_table_print(table);
    pz_cli_print_rest(plots->len, report->limit);
}

pz_status pz_report_memory(const pz_report *report, pz_error *err)
{
    if (report->json)
        return pz_memory_json(report->json, report->trace, &report->selection, err);
    g_auto(pz_memory_report) memory = {0};
    PZ_TRY(pz_memory_query(report->trace, &report->selection, &memory, err));
    if (memory.pools->len > 0)
        print_pools(report, &memory);
    if (memory.zones->len > 1 ||
        (memory.zones->len == 1 && ((const pz_memory_share *)memory.zones->pdata[0])->zone))
        print_zones(report, &memory);
    if (memory.stacks->len > 0)
        print_stacks(report, &memory);
    if (memory.resident->len > 0)
        print_resident(report, memory.resident);
    return PZ_OK;
}
