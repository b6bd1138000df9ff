/* SPDX-License-Identifier: MIT */
/*
 * ClickHouse over HTTP. Rows go both ways in its RowBinary format, and texts in SQL are written as
 * hexadecimal digits, so nothing that users name is ever read as SQL.
 */
#ifndef PZ_FLEET_CLICKHOUSE_CLIENT_H
#define PZ_FLEET_CLICKHOUSE_CLIENT_H

#include "base/error.h"
#include "base/progress.h"
#include "store/format/bytes.h"

typedef struct pz_clickhouse {
    GPtrArray *nodes; /* their URLs */
    char *database, *cluster;
    char *authorization; /* a header; or NULL */
    int usual_node;      /* the one that answered last; atomic */
} pz_clickhouse;

/** The URLs are those of one cluster's servers. Nothing is sent yet. Any thread may use it. */
pz_status pz_clickhouse_new(char *const *urls, pz_clickhouse **out, pz_error *err);
void pz_clickhouse_free(pz_clickhouse *clickhouse);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_clickhouse, pz_clickhouse_free)

typedef struct pz_statement {
    const char *sql;
    const GByteArray *rows; /* to insert, in zlib's format; or NULL */
    bool skips_shards;      /* that do not answer */
    bool needs_no_database;
    const pz_progress *progress;
} pz_statement;

/**
 * Runs the statement on any node that answers, and replaces `answer`, which may be NULL.
 * @retval PZ_ERR_IO    No node answered.
 * @retval PZ_ERR_STATE ClickHouse refused or failed.
 */
pz_status pz_clickhouse_run(pz_clickhouse *clickhouse, const pz_statement *statement,
                            GString *answer, pz_error *err);
pz_status pz_clickhouse_run_on(const pz_clickhouse *clickhouse, guint node,
                               const pz_statement *statement, GString *answer, pz_error *err);

/** Makes the tables that are missing, on each node that answers. In schema.c. */
pz_status pz_clickhouse_prepare(const pz_clickhouse *clickhouse, const pz_progress *progress,
                                pz_error *err);

/** Appends an SQL expression whose value is the text. */
void pz_sql_add_text(GString *sql, const char *text);

/* RowBinary. Its strings are those of pz_put_text(), and its arrays start with pz_put_number(). */
void pz_put_fixed(GByteArray *out, uint64_t value, size_t bytes);
uint64_t pz_get_fixed(pz_input *in, size_t bytes);

#endif
