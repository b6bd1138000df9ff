/* SPDX-License-Identifier: MIT */
/* Read-only SQL over a trace. docs/sql.md lists the tables. */
#ifndef PZ_QUERY_SQL_SQL_H
#define PZ_QUERY_SQL_SQL_H

#include "query/result/result.h"

typedef struct pz_sql pz_sql;

/**
 * Prepares one statement, which may only read. `progress` may cancel it, or be NULL. Unless
 * `memory_bytes` is 0, all the process's queries share that much, and none opens a file to sort.
 */
pz_status pz_sql_open(pz_trace *trace, const char *query, int64_t memory_bytes,
                      const pz_progress *progress, pz_sql **out, pz_error *err);
void pz_sql_close(pz_sql *sql);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_sql, pz_sql_close)

/** A record of columns, rows and truncated. */
extern const pz_row_type pz_sql_answer;

/** In the answer's JSON, no number will be a string. */
void pz_sql_bare_numbers(pz_sql *sql);

/**
 * Fills the answer with the first 10,000 rows or 8 MB. If it `streams`, the rest follow while it is
 * rendered, and `sql` must last until then. Gives the rows.
 */
pz_result *pz_sql_run(pz_sql *sql, bool streams, pz_result *answer);

/** Whether the rows read so far ended in a failure. */
pz_status pz_sql_status(const pz_sql *sql, pz_error *err);

/** Copies every table, within the selection's range, to a database in the empty file `path`. */
pz_status pz_sql_export(pz_trace *trace, const pz_selection *selection, const char *path,
                        pz_error *err);

#endif
