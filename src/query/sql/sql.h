/* SPDX-License-Identifier: MIT */
/* Read-only SQL over a trace. docs/sql.md lists the tables. */
#ifndef PZ_QUERY_SQL_SQL_H
#define PZ_QUERY_SQL_SQL_H

#include <sqlite3.h>

#include "base/json.h"
#include "store/read/trace.h"

typedef struct pz_sql pz_sql;

/**
 * Prepares one statement, which may only read. `progress` may cancel it, or be NULL. Unless
 * `memory_bytes` is 0, all the process's queries share that much, and none opens a file to sort.
 */
pz_status pz_sql_open(pz_trace *trace, const char *query, int64_t memory_bytes,
                      const pz_progress *progress, pz_sql **out, pz_error *err);
void pz_sql_close(pz_sql *sql);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_sql, pz_sql_close)

/** For sqlite3_column_*(). */
sqlite3_stmt *pz_sql_statement(const pz_sql *sql);

/** Moves to the next row. False at the end or on a failure, which pz_sql_status() tells apart. */
bool pz_sql_next(pz_sql *sql);
pz_status pz_sql_status(const pz_sql *sql, pz_error *err);

/** The current row's value as text, with a blob in hexadecimal; NULL for NULL. For g_free(). */
char *pz_sql_text(const pz_sql *sql, int column);

/** Writes columns, rows and truncated into the open object, stopping at either maximum. */
pz_status pz_sql_json(pz_json *json, pz_sql *sql, uint64_t max_rows, uint64_t max_bytes,
                      pz_error *err);

/** Copies every table, within the selection's range, to a database in the empty file `path`. */
pz_status pz_sql_export(pz_trace *trace, const pz_selection *selection, const char *path,
                        pz_error *err);

#endif
