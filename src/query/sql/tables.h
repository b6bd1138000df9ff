/* SPDX-License-Identifier: MIT */
/* The tables. Those of spans are virtual; the small ones are real, and filled when first needed. */
#ifndef PZ_QUERY_SQL_TABLES_H
#define PZ_QUERY_SQL_TABLES_H

#include <sqlite3.h>

#include "store/read/scan.h"

enum {
    PZ_SQL_KEPT_SPANS = 256
};

/** A table has a row for each span, or for each of these items of a span. */
typedef enum pz_sql_items {
    PZ_SQL_SPANS,
    PZ_SQL_ARGUMENTS,
    PZ_SQL_COUNTERS
} pz_sql_items;

/** The columns of a table of items. */
enum {
    PZ_SQL_ITEM_KEY,
    PZ_SQL_ITEM_NAME,
    PZ_SQL_ITEM_VALUE,
    PZ_SQL_ITEM_ESTIMATED
};

typedef struct pz_span_table {
    char name[80];
    pz_kind kind;
    pz_sql_items items;
    uint32_t column_count;
    pz_kind_column columns[PZ_KIND_COLUMNS_MAX];
} pz_span_table;

/** Of pz_span_table: those of all the catalog's kinds. */
GPtrArray *pz_span_tables(const pz_catalog *catalog);

/** "(id INTEGER, ...)", for g_free(). */
char *pz_span_table_columns(const pz_span_table *table);

/** What one connection's tables share. Zero all but the first two, and clear it after closing. */
typedef struct pz_sql_source {
    pz_trace *trace;
    pz_selection selection; /* gives the range and the progress */
    GPtrArray *tables;      /* of pz_span_table */
    GPtrArray *cursors;
    pz_span *kept[PZ_SQL_KEPT_SPANS]; /* looked up by id lately */
} pz_sql_source;

void pz_sql_source_clear(pz_sql_source *source);

/** Creates the span tables in `schema`. Gives an SQLite result code, as the next two do. */
int pz_sql_add_span_tables(sqlite3 *db, const char *schema, pz_sql_source *source);

/** Creates the small tables, empty. */
int pz_sql_add_small_tables(sqlite3 *db);

/** A bit for the small table of that name, or 0. */
unsigned pz_sql_small_table_bit(const char *name);
int pz_sql_fill_small_tables(sqlite3 *db, pz_sql_source *source, unsigned bits);

#endif
