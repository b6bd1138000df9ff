/* SPDX-License-Identifier: MIT */
/* `perfzone sql`: one query, printed as a table, CSV or JSON. */
#include "query/sql/sql.h"

#include <unistd.h>

#include "cli/term/table.h"
#include "cli/traces.h"
#include "formats/csv.h"

enum {
    ROWS_ALIGNED_TOGETHER = 10000
};

static bool is_number(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

static void print_table(pz_sql *sql, bool has_row)
{
    sqlite3_stmt *statement = pz_sql_statement(sql);
    int columns = sqlite3_column_count(statement);
    g_autoptr(pz_table) table = pz_table_new(NULL);
    for (int column = 0; column < columns; column++)
        pz_table_column(table, sqlite3_column_name(statement, column),
                        has_row && is_number(statement, column));
    for (uint64_t rows = 1; has_row && !ferror(stdout); has_row = pz_sql_next(sql), rows++) {
        for (int column = 0; column < columns; column++) {
            g_autofree char *text = pz_sql_text(sql, column);
            pz_table_text(table, text ? text : "NULL");
            pz_table_style(table, text ? PZ_STYLE_PLAIN : PZ_STYLE_DIM);
        }
        if (rows % ROWS_ALIGNED_TOGETHER == 0)
            pz_table_print(table);
    }
    pz_progress_end();
    pz_table_print(table);
}

static void print_csv(pz_sql *sql, bool has_row)
{
    sqlite3_stmt *statement = pz_sql_statement(sql);
    int columns = sqlite3_column_count(statement);
    pz_csv csv = pz_csv_to_file(stdout);
    for (int column = 0; column < columns; column++)
        pz_csv_text(&csv, sqlite3_column_name(statement, column));
    pz_csv_end_row(&csv);
    for (; has_row && !ferror(stdout); has_row = pz_sql_next(sql)) {
        for (int column = 0; column < columns; column++) {
            bool number = is_number(statement, column);
            g_autofree char *text = pz_sql_text(sql, column);
            (number ? pz_csv_number : pz_csv_text)(&csv, text);
        }
        pz_csv_end_row(&csv);
    }
}

static pz_status print_result(const pz_args *args, pz_trace *trace, pz_error *err)
{
    /* Rows that are printed as they come would run into the progress line. */
    bool streams = pz_args_has(args, "json") || pz_args_has(args, "csv");
    const pz_progress *progress =
        streams && isatty(STDOUT_FILENO) ? NULL : pz_progress_begin("Querying");
    g_autoptr(pz_sql) sql = NULL;
    PZ_TRY(pz_sql_open(trace, pz_args_operands(args)[1], 0, progress, &sql, err));
    if (pz_args_has(args, "json")) {
        g_autoptr(pz_json) json = pz_json_to_file(stdout, true);
        pz_json_document(json);
        pz_status status = pz_sql_json(json, sql, UINT64_MAX, UINT64_MAX, err);
        pz_cli_end_json(json, trace);
        return status;
    }
    bool has_row = pz_sql_next(sql);
    PZ_TRY(pz_sql_status(sql, err));
    (streams ? print_csv : print_table)(sql, has_row);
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
