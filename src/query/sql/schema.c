/* SPDX-License-Identifier: MIT */
/* The tables that follow from the kinds: one of spans each, and those of arguments and counters. */
#include "query/sql/tables.h"

static bool is_taken(const GPtrArray *tables, const char *name)
{
    for (guint i = 0; i < tables->len; i++)
        if (strcmp(((const pz_span_table *)tables->pdata[i])->name, name) == 0)
            return true;
    return pz_sql_small_table_bit(name) || strcmp(name, "lacks") == 0 ||
           g_str_has_prefix(name, "sqlite_");
}

/* A kind from another release must not displace a table that this one has. */
static pz_span_table *add_table(GPtrArray *tables, const pz_kind_info *kind, const char *name,
                                pz_sql_items items)
{
    pz_span_table *table = g_new0(pz_span_table, 1);
    g_strlcpy(table->name, name, sizeof table->name);
    for (unsigned copy = 2; is_taken(tables, table->name); copy++)
        g_snprintf(table->name, sizeof table->name, "kind%u_%s", copy, name);
    table->kind = kind->id;
    table->items = items;
    g_ptr_array_add(tables, table);
    return table;
}

static void add_item_table(GPtrArray *tables, const pz_kind_info *kind, pz_item_table named,
                           pz_sql_items items)
{
    const pz_kind_column columns[] = {[PZ_SQL_ITEM_KEY] = {named.key, PZ_FROM_ID},
                                      [PZ_SQL_ITEM_NAME] = {"name", PZ_FROM_NAME, PZ_VALUE_STRING},
                                      [PZ_SQL_ITEM_VALUE] = {"value"},
                                      [PZ_SQL_ITEM_ESTIMATED] = {"estimated"}};
    if (!*named.name)
        return;
    pz_span_table *table = add_table(tables, kind, named.name, items);
    table->column_count = G_N_ELEMENTS(columns) - (items == PZ_SQL_ARGUMENTS);
    memcpy(table->columns, columns, sizeof columns);
}

GPtrArray *pz_span_tables(const pz_catalog *catalog)
{
    GPtrArray *tables = g_ptr_array_new_with_free_func(g_free);
    for (const pz_kind_info *kind = NULL; (kind = pz_catalog_next_kind(catalog, kind));) {
        pz_span_table *table = add_table(tables, kind, kind->table, PZ_SQL_SPANS);
        table->column_count = kind->column_count;
        memcpy(table->columns, kind->columns, kind->column_count * sizeof *kind->columns);
        add_item_table(tables, kind, kind->arguments, PZ_SQL_ARGUMENTS);
        add_item_table(tables, kind, kind->counters, PZ_SQL_COUNTERS);
    }
    return tables;
}

static const char *type_of(const pz_span_table *table, uint32_t column)
{
    pz_value_type type = table->columns[column].type;
    if (table->items == PZ_SQL_ARGUMENTS && column == PZ_SQL_ITEM_VALUE)
        return ""; /* each value keeps its own type */
    return type == PZ_VALUE_STRING ? " TEXT" : type == PZ_VALUE_DOUBLE ? " REAL" : " INTEGER";
}

char *pz_span_table_columns(const pz_span_table *table)
{
    GString *text = g_string_new("(");
    for (uint32_t i = 0; i < table->column_count; i++)
        g_string_append_printf(text, "%s\"%s\"%s", i ? ", " : "", table->columns[i].name,
                               type_of(table, i));
    return g_string_free(g_string_append_c(text, ')'), false);
}
