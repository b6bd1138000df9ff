/* SPDX-License-Identifier: MIT */
/* Only SQL that ClickHouse has had from version 18 on. */
#include "fleet/clickhouse/merge_sql.h"

#include <inttypes.h>
#include <string.h>

#include "fleet/clickhouse/client.h"

static void add(GString *sql, const char *before, const char *text, const char *after)
{
    g_string_append(sql, before);
    pz_sql_add_text(sql, text);
    g_string_append(sql, after);
}

static void add_label(GString *sql, const char *name)
{
    add(sql, "label_values[indexOf(label_names, ", name, ")]");
}

static void add_keys(GString *sql, const pz_question *question, const char *argument)
{
    g_string_append(sql, "zone");
    for (const char *const *name = question->by; *name; name++) {
        g_string_append(sql, ", ");
        if (g_strcmp0(*name, argument) == 0)
            g_string_append(sql, "value_type, value");
        else
            add_label(sql, *name);
    }
    if (argument)
        add(sql, ", has(unsplit_arguments, ", argument, ")");
    int64_t step = MIN(question->step / PZ_SECOND_NS, UINT32_MAX);
    if (step)
        g_string_append_printf(
            sql, ", toUInt32(intDiv(toUInt32(minute), %" PRId64 ") * %" PRId64 ")", step, step);
}

static void add_zones(GString *sql, const pz_question *question)
{
    if (question->zone)
        add(sql, " AND zone = ", question->zone, "");
    if (question->zone || !question->zones || !*question->zones)
        return;
    for (char *const *pattern = question->zones; *pattern; pattern++) {
        g_string_append(sql, pattern == question->zones ? " AND (" : " OR ");
        if (!strpbrk(*pattern, "*?")) {
            add(sql, "zone = ", *pattern, "");
            continue;
        }
        /* This lets too much through where ? stands for several bytes; the reader looks again. */
        g_autoptr(GString) like = g_string_new(NULL);
        for (const char *at = *pattern; *at; at++)
            g_string_append_c(like, strchr("*?\\", *at) ? '%' : *at);
        add(sql, "zone LIKE ", like->str, "");
    }
    g_string_append(sql, ")");
}

static void add_conditions(GString *sql, const pz_question *question, const char *argument)
{
    bool has_argument = false;
    for (const pz_condition *each = question->where; each->name; each++) {
        bool is_argument = g_strcmp0(each->name, argument) == 0;
        has_argument |= is_argument;
        g_string_append(sql, " AND (");
        if (is_argument) {
            add(sql, "(argument = '' AND has(unsplit_arguments, ", argument, ")) OR ");
            add(sql, "argument = ", argument, " AND value_type != 'none' AND ");
        }
        for (char **value = each->values; *value; value++) {
            g_string_append(sql, value == each->values ? "(" : " OR ");
            if (is_argument)
                g_string_append(sql, "value");
            else
                add_label(sql, each->name);
            add(sql, " = ", *value, "");
        }
        g_string_append(sql, "))");
    }
    if (!argument) {
        g_string_append(sql, " AND argument = ''");
    } else if (!has_argument) {
        add(sql, " AND (argument = ", argument, " OR argument = '' AND ");
        add(sql, "NOT has(arguments, ", argument, "))");
    }
}

void pz_write_merge_sql(const pz_question *question, const char *argument, GString *sql)
{
    g_string_append(sql, "SELECT ");
    add_keys(sql, question, argument);
    g_string_append(sql,
                    ", argMax((collector, session, process, slowest_call), max_ns), sum(calls), "
                    "sum(total_ns), sum(nested_ns), sum(self_ns), min(min_ns), max(max_ns), "
                    "sumMap(buckets, bucket_calls) FROM summaries FINAL WHERE calls > 0");
    g_string_append_printf(sql, " AND kind = '%s'", pz_call_kind_name(question->kind));
    if (question->since)
        g_string_append_printf(sql, " AND minute >= toDateTime(%" PRId64 ")",
                               MIN(question->since / PZ_SECOND_NS, UINT32_MAX));
    if (question->until / PZ_SECOND_NS < UINT32_MAX)
        g_string_append_printf(sql, " AND minute < toDateTime(%" PRId64 ")",
                               question->until / PZ_SECOND_NS);
    add_zones(sql, question);
    add_conditions(sql, question, argument);
    g_string_append(sql, " GROUP BY ");
    add_keys(sql, question, argument);
    g_string_append(sql, question->by_process ? ", collector, session, process" : "");
}
