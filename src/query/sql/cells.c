/* SPDX-License-Identifier: MIT */
/* The values in a row of a table of spans. What is not given is NULL. */
#include <inttypes.h>

#include "query/sql/cursor.h"
#include "store/read/column.h"

static void give_value(sqlite3_context *out, pz_value_type type, const pz_value *value)
{
    if (type == PZ_VALUE_DOUBLE)
        sqlite3_result_double(out, value->real);
    else if (type == PZ_VALUE_STRING)
        sqlite3_result_text(out, value->string.text, (int)value->string.length, SQLITE_TRANSIENT);
    else if (type == PZ_VALUE_UINT && value->integer < 0) /* as a real it would lose digits */
        sqlite3_result_text(out, g_strdup_printf("%" PRIu64, value->uint), -1, g_free);
    else if (pz_value_is_present(type, value))
        sqlite3_result_int64(out, value->integer);
}

static void give_item(sqlite3_context *out, const pz_sql_table *t, const pz_sql_cursor *c,
                      int column)
{
    bool is_argument = t->schema->items == PZ_SQL_ARGUMENTS;
    if (column == PZ_SQL_ITEM_NAME)
        sqlite3_result_text(out,
                            is_argument ? c->site->parameters[c->item].name
                                        : pz_catalog_counter(pz_sql_catalog(t), c->item + 1)->name,
                            -1, SQLITE_STATIC);
    else if (is_argument)
        give_value(out, c->site->parameters[c->item].type, &c->values[c->item]);
    else if (c->counts.measured >> c->item & 1)
        sqlite3_result_int64(out, column == PZ_SQL_ITEM_VALUE ? (int64_t)c->counts.values[c->item]
                                                              : c->counts.estimated >> c->item & 1);
}

int pz_sql_give_column(sqlite3_vtab_cursor *base, sqlite3_context *out, int index)
{
    pz_sql_cursor *c = (pz_sql_cursor *)base;
    const pz_sql_table *t = (pz_sql_table *)base->pVtab;
    const pz_kind_column *column = &t->schema->columns[index];
    pz_typed_value cell;
    if (t->schema->items != PZ_SQL_SPANS && index != PZ_SQL_ITEM_KEY)
        give_item(out, t, c, index);
    else if (column->origin == PZ_FROM_NAME) /* it outlives the query, so SQLite need not copy it */
        sqlite3_result_text(out, c->site->name, -1, SQLITE_STATIC);
    else if (pz_span_column(t->source->trace, c->span, column, c->text, &cell))
        give_value(out, cell.type, &cell.value);
    return SQLITE_OK;
}
