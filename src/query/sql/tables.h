/* SPDX-License-Identifier: MIT */
/* The tables. Those of spans are virtual; the small ones are real, and filled when first needed. */
#ifndef PZ_QUERY_SQL_TABLES_H
#define PZ_QUERY_SQL_TABLES_H

#include <sqlite3.h>

#include "store/read/scan.h"

enum {
    PZ_SQL_COLUMNS_MAX = 15,
    PZ_SQL_KEPT_SPANS = 256
};

/** Where a column of a span table gets its value. */
typedef enum pz_sql_origin {
    PZ_SQL_ID,
    PZ_SQL_PARENT,
    PZ_SQL_THREAD,
    PZ_SQL_PROCESS,
    PZ_SQL_SITE,
    PZ_SQL_NAME,
    PZ_SQL_DEPTH,
    PZ_SQL_START,
    PZ_SQL_DURATION,
    PZ_SQL_SELF,
    PZ_SQL_TEXT,
    PZ_SQL_COMPLETE,
    PZ_SQL_BLOCKER_THREAD,
    PZ_SQL_BLOCKER_ZONE,
    PZ_SQL_BLOCKER_SITE,
    PZ_SQL_ARGUMENT, /* the one that the column names */
    PZ_SQL_ITEM_NAME,
    PZ_SQL_ITEM_VALUE,
    PZ_SQL_ITEM_ESTIMATED
} pz_sql_origin;

typedef struct pz_sql_column {
    const char *name;
    pz_sql_origin origin;
    const char *argument;
} pz_sql_column;

/** A table has a row for each span, or for each of these items of a span. */
typedef enum pz_sql_items {
    PZ_SQL_SPANS,
    PZ_SQL_ARGUMENTS,
    PZ_SQL_COUNTERS
} pz_sql_items;

typedef struct pz_span_table {
    const char *name;
    pz_kind kind;
    pz_sql_items items;
    pz_sql_column columns[PZ_SQL_COLUMNS_MAX]; /* up to one with no name */
} pz_span_table;

/** Ends with one that has no name. */
extern const pz_span_table pz_span_tables[];

/** "(id INTEGER, ...)", for g_free(). */
char *pz_span_table_columns(const pz_span_table *table);

/** What one connection's tables share. Zero all but the first two, and clear it after closing. */
typedef struct pz_sql_source {
    pz_trace *trace;
    pz_selection selection; /* gives the range and the progress */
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
