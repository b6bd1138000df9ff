/* SPDX-License-Identifier: MIT */
/*
 * A server's summaries: for each process, zone and minute, the totals of the calls that ended in
 * it, and the same for each value of an argument that has few. They lie in one SQLite file beside
 * the traces. docs/internals/fleet.md describes the tables.
 */
#ifndef PZ_FLEET_SUMMARIES_DATABASE_H
#define PZ_FLEET_SUMMARIES_DATABASE_H

#include <sqlite3.h>

#include "base/wall_time.h"
#include "store/format/bytes.h"
#include "store/summary/totals.h"

#define PZ_SUMMARIES_FILE "summaries.db"

/* Each summary is also added to those of its ten minutes, its hour and its day. */
enum {
    PZ_SUMMARY_LEVELS = 4
};
extern const int64_t pz_summary_minutes[PZ_SUMMARY_LEVELS];

/** A connection, for one thread at a time. The first failure stays until the transaction ends. */
typedef struct pz_database pz_database;

/** A writer makes the file, or makes it anew if it is damaged or from another release. */
pz_status pz_database_open(const char *dir, bool writes, pz_database **out, pz_error *err);
void pz_database_close(pz_database *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_database, pz_database_close)

void pz_database_begin(pz_database *db);

/** Commits if `status` is PZ_OK and nothing has failed. Otherwise rolls back, and says why. */
pz_status pz_database_end(pz_database *db, pz_status status, pz_error *err);

/**
 * Binds the values to a constant statement, for pz_database_next(). `types` has a letter for each:
 * i an int64_t, t a text, b a GByteArray.
 */
sqlite3_stmt *pz_database_ask(pz_database *db, const char *sql, const char *types, ...);
bool pz_database_next(pz_database *db, sqlite3_stmt *rows);

/** Runs the statement to its end. Gives the first column of its last row, or 0. */
int64_t pz_database_run(pz_database *db, const char *sql, const char *types, ...);

static inline const char *pz_column_text(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

static inline pz_input pz_column_bytes(sqlite3_stmt *row, int column)
{
    const void *bytes = sqlite3_column_blob(row, column);
    return pz_input_of(bytes, (size_t)sqlite3_column_bytes(row, column));
}

/** Lists of names, and labels, are stored with a line break between their texts. */
static inline char **pz_column_list(sqlite3_stmt *row, int column)
{
    return g_strsplit(pz_column_text(row, column), "\n", -1);
}

/** The minute before which summaries have been dropped for space. */
int64_t pz_database_kept_from(pz_database *db);

/* One summary's bytes. */
void pz_summary_encode(const pz_totals *totals, int64_t slowest_call, GByteArray *out);

/** Adds the summary to the totals, and sets `*slowest_call` if it has their longest call. */
bool pz_summary_add(pz_input bytes, pz_totals *totals, int64_t *slowest_call);

/** Takes back what was added, except from the least and the greatest. */
void pz_summary_subtract(pz_input bytes, pz_totals *totals);

/** A trace in a folder. */
typedef struct pz_listed_trace {
    char *session, *path;
    int64_t stamp;      /* changes with each commit */
    int64_t changed_at; /* the time of the last */
} pz_listed_trace;

/** Each NAME.pz in the folder, as pz_listed_trace; for g_array_unref(). */
pz_status pz_list_traces(const char *dir, GArray **out, pz_error *err);

#endif
