/* SPDX-License-Identifier: MIT */
/* An open table of spans, and a place in it. */
#ifndef PZ_QUERY_SQL_CURSOR_H
#define PZ_QUERY_SQL_CURSOR_H

#include "query/sql/tables.h"

typedef struct pz_sql_table {
    sqlite3_vtab base;
    pz_sql_source *source;
    const pz_span_table *schema;
    GHashTable *sites; /* by their name, or by the name of an argument: a GArray of ids */
    GArray *sites_with_items;
} pz_sql_table;

typedef struct pz_sql_cursor {
    sqlite3_vtab_cursor base;
    pz_scan *scan;
    pz_span *single; /* in place of a scan */
    const pz_span *span;
    const pz_site_info *site;
    uint32_t item, item_count;
    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    pz_counts counts;
    GString *text;
} pz_sql_cursor;

static inline const pz_catalog *pz_sql_catalog(const pz_sql_table *t)
{
    return pz_trace_catalog(t->source->trace);
}

/** The module's xColumn. */
int pz_sql_give_column(sqlite3_vtab_cursor *base, sqlite3_context *out, int index);

#endif
