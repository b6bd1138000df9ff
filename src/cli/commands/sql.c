/* SPDX-License-Identifier: MIT */
/* `perfzone sql`: one query, printed as a table, CSV or JSON. */
#include "query/sql/sql.h"

#include <unistd.h>

#include "cli/term/result.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "query/result/render.h"

static pz_status print_result(const pz_args *args, pz_trace *trace, pz_error *err)
{
    /* Rows that are printed as they come would run into the progress line. */
    bool streams = pz_args_has(args, "json") || pz_args_has(args, "csv");
    const pz_progress *progress =
        streams && isatty(STDOUT_FILENO) ? NULL : pz_progress_begin("Querying");
    g_autoptr(pz_sql) sql = NULL;
    PZ_TRY(pz_sql_open(trace, pz_args_operands(args)[1], 0, progress, &sql, err));
    if (pz_args_has(args, "bare-numbers"))
        pz_sql_bare_numbers(sql);
    g_autoptr(pz_result) answer = pz_result_new(&pz_sql_answer, trace);
    pz_result *rows = pz_sql_run(sql, true, answer);
    if (pz_result_count(rows) == 0 && !pz_args_has(args, "json"))
        PZ_TRY(pz_sql_status(sql, err));
    if (pz_args_has(args, "csv"))
        pz_result_csv(stdout, rows);
    else
        pz_print_answer(answer, pz_args_has(args, "json"), SIZE_MAX);
    return pz_sql_status(sql, err);
}

static int run(const pz_args *args)
{
    if (pz_args_has(args, "json") && pz_args_has(args, "csv"))
        return pz_args_misuse(args, "choose one of --csv and --json");
    pz_trace *trace = pz_cli_open_trace(pz_args_operands(args)[0]);
    if (!trace)
        return PZ_EXIT_FAILURE;
    pz_error err;
    pz_status status = print_result(args, trace, &err);
    pz_progress_end();
    pz_cli_warn_of_loss(trace);
    pz_cli_close_trace(trace);
    return status == PZ_OK ? PZ_EXIT_OK : pz_say_failure(&err);
}

static const pz_option options[] = {
    {"csv", 0, PZ_OPTION_FLAG, NULL, "Print CSV, with a header row."},
    PZ_JSON_OPTION,
    {"bare-numbers", 0, PZ_OPTION_FLAG, NULL, "With --json, never write a number as a string."},
    {0},
};

const pz_command pz_sql_command = {
    .name = "sql",
    .summary = "query a trace with SQLite's SQL",
    .operands = "TRACE QUERY",
    .description =
        "Runs one SELECT. The tables are zones, args, zone_counters, zone_stats, threads, "
        "processes, sites, stacks, locks, lock_waits, lock_holds, thread_states, plots, "
        "allocations, async_spans, async_args, messages, message_args, frames and gaps. "
        "'PRAGMA table_info(zones)' lists a table's columns.",
    .example =
        "perfzone sql server.pz \"SELECT text, duration_ns FROM zones WHERE name = 'request' "
        "AND duration_ns > 1e7\"",
    .options = options,
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
