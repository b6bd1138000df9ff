/* SPDX-License-Identifier: MIT */
/* The values in a row of a table of spans. What is not given is NULL. */
#include <inttypes.h>

#include "query/sql/cursor.h"
#include "query/waits.h"
#include "store/span.h"

static void give_id(sqlite3_context *out, int64_t id)
{
    if (id)
        sqlite3_result_int64(out, id);
}

static void give_value(sqlite3_context *out, pz_value_type type, const pz_value *value)
{
    if (type == PZ_VALUE_DOUBLE)
        sqlite3_result_double(out, value->real);
    else if (type == PZ_VALUE_STRING)
        sqlite3_result_text(out, value->string.text, (int)value->string.length, SQLITE_TRANSIENT);
    else if (type == PZ_VALUE_UINT && value->integer < 0) /* as a real it would lose digits */
        sqlite3_result_text(out, g_strdup_printf("%" PRIu64, value->uint), -1, g_free);
    else if (type <= PZ_VALUE_PATH || value->uint)
        sqlite3_result_int64(out, value->integer);
}

static void give_argument(sqlite3_context *out, pz_sql_cursor *c, const char *name)
{
    pz_value value;
    const pz_parameter *parameter = pz_span_argument(c->span, c->site, name, &value);
    if (parameter)
        give_value(out, parameter->type, &value);
}

static void give_item(sqlite3_context *out, const pz_sql_table *t, const pz_sql_cursor *c,
                      pz_sql_origin origin)
{
    bool is_argument = t->schema->items == PZ_SQL_ARGUMENTS;
    if (origin == PZ_SQL_ITEM_NAME)
        sqlite3_result_text(out,
                            is_argument ? c->site->parameters[c->item].name
                                        : pz_catalog_counter(pz_sql_catalog(t), c->item + 1)->name,
                            -1, SQLITE_STATIC);
    else if (is_argument)
        give_value(out, c->site->parameters[c->item].type, &c->values[c->item]);
    else if (c->counts.measured >> c->item & 1)
        sqlite3_result_int64(out, origin == PZ_SQL_ITEM_VALUE ? (int64_t)c->counts.values[c->item]
                                                              : c->counts.estimated >> c->item & 1);
}

int pz_sql_give_column(sqlite3_vtab_cursor *base, sqlite3_context *out, int index)
{
    pz_sql_cursor *c = (pz_sql_cursor *)base;
    const pz_sql_table *t = (pz_sql_table *)base->pVtab;
    const pz_span *span = c->span;
    const pz_sql_column *column = &t->schema->columns[index];
    switch (column->origin) {
    case PZ_SQL_ID:
        give_id(out, span->id);
        break;
    case PZ_SQL_PARENT:
        give_id(out, span->parent);
        break;
    case PZ_SQL_THREAD:
        give_id(out, pz_catalog_track(pz_sql_catalog(t), pz_span_track(span->id))->thread);
        break;
    case PZ_SQL_PROCESS:
        give_id(out, pz_catalog_track(pz_sql_catalog(t), pz_span_track(span->id))->process);
        break;
    case PZ_SQL_SITE:
        give_id(out, span->site);
        break;
    case PZ_SQL_NAME:
        sqlite3_result_text(out, c->site->name, -1, SQLITE_STATIC);
        break;
    case PZ_SQL_DEPTH:
        sqlite3_result_int(out, span->depth);
        break;
    case PZ_SQL_START:
    case PZ_SQL_DURATION:
    case PZ_SQL_SELF:
        if (pz_trace_describe(t->source->trace)->unit == PZ_UNIT_NANOSECONDS)
            sqlite3_result_int64(out, column->origin == PZ_SQL_START  ? span->start
                                      : column->origin == PZ_SQL_SELF ? span->self
                                                                      : span->duration);
        break;
    case PZ_SQL_TEXT:
        pz_span_text(span, c->site, g_string_truncate(c->text, 0));
        sqlite3_result_text(out, c->text->str, (int)c->text->len, SQLITE_TRANSIENT);
        break;
    case PZ_SQL_COMPLETE:
        sqlite3_result_int(out, !(span->flags & PZ_SPAN_INCOMPLETE));
        break;
    case PZ_SQL_BLOCKER_THREAD:
        give_id(out, pz_wait_blocker(pz_sql_catalog(t), span).thread);
        break;
    case PZ_SQL_BLOCKER_ZONE:
        give_id(out, pz_wait_blocker(pz_sql_catalog(t), span).zone);
        break;
    case PZ_SQL_BLOCKER_SITE:
        give_id(out, pz_wait_blocker(pz_sql_catalog(t), span).zone_site);
        break;
    case PZ_SQL_ARGUMENT:
        give_argument(out, c, column->argument);
        break;
    default:
        give_item(out, t, c, column->origin);
    }
    return SQLITE_OK;
}
