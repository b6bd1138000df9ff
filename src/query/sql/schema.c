/* SPDX-License-Identifier: MIT */
/* The columns of the tables that have a row for each span, argument or counter. */
#include "query/sql/tables.h"

/* clang-format off */
#define ID {"id", PZ_SQL_ID}
#define THREAD {"thread_id", PZ_SQL_THREAD}
#define PROCESS {"process_id", PZ_SQL_PROCESS}
#define SITE {"site_id", PZ_SQL_SITE}
#define NAME {"name", PZ_SQL_NAME}
#define START {"start_ns", PZ_SQL_START}
#define DURATION {"duration_ns", PZ_SQL_DURATION}
#define TEXT {"text", PZ_SQL_TEXT}
#define COMPLETE {"complete", PZ_SQL_COMPLETE}
#define ARGUMENT(column, argument) {column, PZ_SQL_ARGUMENT, argument}
#define ITEMS(owner) {owner, PZ_SQL_ID}, {"name", PZ_SQL_ITEM_NAME}, {"value", PZ_SQL_ITEM_VALUE}

const pz_span_table pz_span_tables[] = {
    {"zones", PZ_KIND_ZONE, PZ_SQL_SPANS,
     {ID, {"parent_id", PZ_SQL_PARENT}, THREAD, SITE, NAME, {"depth", PZ_SQL_DEPTH}, START,
      DURATION, {"self_ns", PZ_SQL_SELF}, TEXT, COMPLETE}},
    {"args", PZ_KIND_ZONE, PZ_SQL_ARGUMENTS, {ITEMS("zone_id")}},
    {"zone_counters", PZ_KIND_ZONE, PZ_SQL_COUNTERS,
     {ITEMS("zone_id"), {"estimated", PZ_SQL_ITEM_ESTIMATED}}},
    {"lock_waits", PZ_KIND_LOCK_WAIT, PZ_SQL_SPANS,
     {ID, THREAD, NAME, START, DURATION, ARGUMENT("lock", "lock"), ARGUMENT("shared", "shared"),
      ARGUMENT("zone_id", "zone"), {"holder_thread_id", PZ_SQL_BLOCKER_THREAD},
      {"holder_zone_id", PZ_SQL_BLOCKER_ZONE}, {"holder_site_id", PZ_SQL_BLOCKER_SITE},
      ARGUMENT("stack_id", "stack"), ARGUMENT("failed", "failed"), COMPLETE}},
    {"lock_holds", PZ_KIND_LOCK_HOLD, PZ_SQL_SPANS,
     {ID, THREAD, NAME, START, DURATION, ARGUMENT("lock", "lock"), ARGUMENT("shared", "shared"),
      ARGUMENT("zone_id", "zone"), COMPLETE}},
    {"thread_states", PZ_KIND_THREAD_STATE, PZ_SQL_SPANS,
     {ID, THREAD, {"state", PZ_SQL_NAME}, START, DURATION, ARGUMENT("cpu", "cpu"), COMPLETE}},
    {"plots", PZ_KIND_PLOT, PZ_SQL_SPANS, {ID, PROCESS, NAME, START, ARGUMENT("value", "value")}},
    {"allocations", PZ_KIND_ALLOCATION, PZ_SQL_SPANS,
     {ID, PROCESS, {"pool", PZ_SQL_NAME}, START, DURATION, ARGUMENT("size_bytes", "size"),
      ARGUMENT("address", "address"), ARGUMENT("thread_id", "thread"), ARGUMENT("zone_id", "zone"),
      ARGUMENT("site_id", "site"), ARGUMENT("stack_id", "stack"), {"freed", PZ_SQL_COMPLETE}}},
    {"async_spans", PZ_KIND_ASYNC, PZ_SQL_SPANS,
     {ID, PROCESS, SITE, NAME, START, DURATION, TEXT, ARGUMENT("async_id", "async_id"),
      ARGUMENT("begin_thread_id", "begin_thread"), ARGUMENT("end_thread_id", "end_thread"),
      COMPLETE}},
    {"async_args", PZ_KIND_ASYNC, PZ_SQL_ARGUMENTS, {ITEMS("span_id")}},
    {"messages", PZ_KIND_MESSAGE, PZ_SQL_SPANS, {ID, THREAD, SITE, NAME, START, TEXT}},
    {"message_args", PZ_KIND_MESSAGE, PZ_SQL_ARGUMENTS, {ITEMS("message_id")}},
    {"frames", PZ_KIND_FRAME, PZ_SQL_SPANS,
     {ID, PROCESS, NAME, START, DURATION, ARGUMENT("number", "number"), COMPLETE}},
    {"gaps", PZ_KIND_GAP, PZ_SQL_SPANS,
     {ID, PROCESS, THREAD, {"cause", PZ_SQL_NAME}, START, DURATION,
      ARGUMENT("lost_events", "count")}},
    {0},
};
/* clang-format on */

static const char *type_of(const pz_span_table *table, const pz_sql_column *column)
{
    if (column->origin == PZ_SQL_NAME || column->origin == PZ_SQL_TEXT ||
        column->origin == PZ_SQL_ITEM_NAME)
        return " TEXT";
    if (column->origin == PZ_SQL_ITEM_VALUE && table->items == PZ_SQL_ARGUMENTS)
        return ""; /* each value keeps its own type */
    return column->origin == PZ_SQL_ARGUMENT && table->kind == PZ_KIND_PLOT ? " REAL" : " INTEGER";
}

char *pz_span_table_columns(const pz_span_table *table)
{
    GString *text = g_string_new("(");
    for (const pz_sql_column *column = table->columns; column->name; column++)
        g_string_append_printf(text, "%s%s%s", column == table->columns ? "" : ", ", column->name,
                               type_of(table, column));
    return g_string_free(g_string_append_c(text, ')'), false);
}
