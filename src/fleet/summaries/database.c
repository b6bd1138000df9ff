/* SPDX-License-Identifier: MIT */
/* The file of summaries: its tables, its transactions, and the bytes of a summary. */
#include "fleet/summaries/database.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/format/log.h"

enum {
    SCHEMA_VERSION = 1,
    BUSY_MS = 2000
};

const int64_t pz_summary_minutes[PZ_SUMMARY_LEVELS] = {1, 10, 60, 1440};

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE sessions(id INTEGER PRIMARY KEY, name TEXT UNIQUE, stamp INT DEFAULT 0,"
    "  origin INT, summarized_at INT, lost_events INT, gap_from INT DEFAULT 0,"
    "  gap_to INT DEFAULT 0, damage TEXT, lasting_damage TEXT, version INT);"
    "CREATE INDEX sessions_by_version ON sessions(version);"
    "CREATE TABLE counted(session INTEGER PRIMARY KEY, calls BLOB);"
    "CREATE TABLE processes(id INTEGER PRIMARY KEY, session INT, number INT, pid INT, labels TEXT,"
    "  start INT, end INT, UNIQUE(session, number));"
    "CREATE TABLE series(id INTEGER PRIMARY KEY, zone TEXT, argument TEXT, split TEXT,"
    "  unsplit TEXT, kind INT, UNIQUE(zone, argument, split, unsplit, kind));"
    "CREATE TABLE summaries(series INT, level INT, minute INT, process INT, value TEXT,"
    "  totals BLOB, PRIMARY KEY(series, level, minute, process, value)) WITHOUT ROWID;"
    "CREATE INDEX summaries_by_process ON summaries(process, level, minute);"
    "CREATE TABLE minutes(process INT, minute INT, version INT, PRIMARY KEY(process, minute))"
    "  WITHOUT ROWID;"
    "CREATE INDEX minutes_by_version ON minutes(version);"
    "CREATE TABLE state(kept_from INT, version INT);"
    "INSERT INTO state VALUES(0, 0);"
    "PRAGMA user_version = 1;"
    "COMMIT";

struct pz_database {
    sqlite3 *handle;
    char *path;
    bool writes;
    GHashTable *statements; /* by the address of their SQL */
    int code;
};

static bool note(pz_database *db, int code)
{
    if (db->code == SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE)
        db->code = code;
    return db->code == SQLITE_OK;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

void pz_database_close(pz_database *db)
{
    g_hash_table_unref(db->statements);
    sqlite3_close(db->handle);
    g_free(db->path);
    g_free(db);
}

static pz_status connect_to(const char *path, bool writes, pz_database **out, pz_error *err)
{
    g_autoptr(pz_database) db = g_new0(pz_database, 1);
    db->path = g_strdup(path);
    db->writes = writes;
    db->statements = g_hash_table_new_full(NULL, NULL, NULL, finalize);
    /* SQLite would let others read a new file. Closing an old one would drop this process's locks.
     */
    int fd = writes ? open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (fd >= 0)
        close(fd);
    note(db, sqlite3_open_v2(path, &db->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
    sqlite3_busy_timeout(db->handle, BUSY_MS);
    int64_t version = pz_database_run(db, "PRAGMA user_version", "");
    if (writes) {
        pz_database_run(db, "PRAGMA journal_mode = WAL", "");
        pz_database_run(db, "PRAGMA synchronous = NORMAL", "");
        pz_database_run(db, "PRAGMA journal_size_limit = 1000000", "");
        pz_database_run(db, "PRAGMA wal_autocheckpoint = 250", "");
    }
    if (writes && version == 0 && db->code == SQLITE_OK)
        note(db, sqlite3_exec(db->handle, schema, NULL, NULL, NULL));
    else if (version != SCHEMA_VERSION)
        note(db, SQLITE_NOTADB);
    PZ_TRY(pz_database_end(db, PZ_OK, err));
    *out = g_steal_pointer(&db);
    return PZ_OK;
}

pz_status pz_database_open(const char *dir, bool writes, pz_database **out, pz_error *err)
{
    g_autofree char *path = g_build_filename(dir, PZ_SUMMARIES_FILE, NULL);
    pz_status status = connect_to(path, writes, out, err);
    if (status != PZ_ERR_FORMAT || !writes)
        return status;
    unlink(path);
    return connect_to(path, writes, out, err);
}

void pz_database_begin(pz_database *db)
{
    note(db, sqlite3_exec(db->handle, db->writes ? "BEGIN IMMEDIATE" : "BEGIN", NULL, NULL, NULL));
}

pz_status pz_database_end(pz_database *db, pz_status status, pz_error *err)
{
    for (sqlite3_stmt *each = NULL; db->handle && (each = sqlite3_next_stmt(db->handle, each));)
        sqlite3_reset(each);
    if (status == PZ_OK && db->code == SQLITE_OK && !sqlite3_get_autocommit(db->handle))
        note(db, sqlite3_exec(db->handle, "COMMIT", NULL, NULL, NULL));
    if (db->handle && !sqlite3_get_autocommit(db->handle))
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    int code = db->code;
    db->code = SQLITE_OK;
    if (code == SQLITE_OK)
        return status;
    bool is_damaged = code == SQLITE_NOTADB || code == SQLITE_CORRUPT;
    return pz_fail(err, is_damaged ? PZ_ERR_FORMAT : PZ_ERR_IO, "%s: %s%s", db->path,
                   sqlite3_errstr(code),
                   is_damaged ? "; stop the server and delete it, and it will be made anew" : "");
}

static sqlite3_stmt *bind_all(pz_database *db, const char *sql, const char *types, va_list values)
{
    sqlite3_stmt *statement = g_hash_table_lookup(db->statements, sql);
    if (db->code != SQLITE_OK ||
        (!statement && !note(db, sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL))))
        return NULL;
    if (!g_hash_table_contains(db->statements, sql))
        g_hash_table_insert(db->statements, (char *)sql, statement);
    sqlite3_reset(statement);
    for (int i = 1; *types; i++, types++) {
        if (*types == 'i') {
            note(db, sqlite3_bind_int64(statement, i, va_arg(values, int64_t)));
        } else if (*types == 't') {
            note(db, sqlite3_bind_text(statement, i, va_arg(values, const char *), -1,
                                       SQLITE_TRANSIENT));
        } else {
            const GByteArray *bytes = va_arg(values, const GByteArray *);
            note(db, sqlite3_bind_blob64(statement, i, bytes->data, bytes->len, SQLITE_TRANSIENT));
        }
    }
    return statement;
}

sqlite3_stmt *pz_database_ask(pz_database *db, const char *sql, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    sqlite3_stmt *statement = bind_all(db, sql, types, values);
    va_end(values);
    return statement;
}

bool pz_database_next(pz_database *db, sqlite3_stmt *rows)
{
    int code = db->code == SQLITE_OK ? sqlite3_step(rows) : SQLITE_DONE;
    return note(db, code) && code == SQLITE_ROW;
}

int64_t pz_database_run(pz_database *db, const char *sql, const char *types, ...)
{
    va_list values;
    va_start(values, types);
    sqlite3_stmt *statement = bind_all(db, sql, types, values);
    va_end(values);
    int64_t first = 0;
    while (pz_database_next(db, statement))
        first = sqlite3_column_int64(statement, 0);
    return first;
}

int64_t pz_database_kept_from(pz_database *db)
{
    return pz_database_run(db, "SELECT kept_from FROM state", "");
}

void pz_summary_encode(const pz_totals *totals, int64_t slowest_call, GByteArray *out)
{
    const uint64_t head[] = {totals->count,         totals->total,         totals->nested,
                             totals->self,          (uint64_t)totals->min, (uint64_t)totals->max,
                             (uint64_t)slowest_call};
    for (size_t i = 0; i < G_N_ELEMENTS(head); i++)
        pz_put_number(out, head[i]);
    uint64_t count;
    for (uint32_t bucket = 0, last = 0; (count = pz_histogram_next(&totals->histogram, &bucket));
         last = bucket++) {
        pz_put_number(out, bucket - last);
        pz_put_number(out, count);
    }
}

/* `sign` is 1, or 2^64 - 1 to subtract. */
static void add_sums(pz_input *in, uint64_t sign, pz_totals *totals)
{
    totals->count += sign * pz_get_number(in);
    totals->total += sign * pz_get_number(in);
    totals->nested += sign * pz_get_number(in);
    totals->self += sign * pz_get_number(in);
}

static void add_buckets(pz_input *in, uint64_t sign, pz_histogram *histogram)
{
    uint64_t *counts = NULL;
    for (uint32_t bucket = 0, octave = 0; pz_input_left(in) && !in->failed;) {
        bucket += (uint32_t)pz_get_at_most(in, PZ_BUCKETS - 1 - bucket);
        if (!counts || bucket >> PZ_OCTAVE_BITS != octave)
            counts = pz_histogram_octave(histogram, octave = bucket >> PZ_OCTAVE_BITS);
        counts[bucket % PZ_OCTAVE_BUCKETS] += sign * pz_get_number(in);
    }
}

bool pz_summary_add(pz_input bytes, pz_totals *totals, int64_t *slowest_call)
{
    uint64_t before = totals->count;
    add_sums(&bytes, 1, totals);
    if (totals->count == before)
        return false;
    int64_t min = (int64_t)pz_get_at_most(&bytes, INT64_MAX);
    int64_t max = (int64_t)pz_get_at_most(&bytes, INT64_MAX);
    int64_t call = (int64_t)pz_get_at_most(&bytes, INT64_MAX);
    bool is_longest = !before || max > totals->max;
    totals->min = before ? MIN(totals->min, min) : min;
    totals->max = is_longest ? max : totals->max;
    *slowest_call = is_longest ? call : *slowest_call;
    add_buckets(&bytes, 1, &totals->histogram);
    return is_longest;
}

void pz_summary_subtract(pz_input bytes, pz_totals *totals)
{
    add_sums(&bytes, UINT64_MAX, totals);
    for (int unused = 0; unused < 3; unused++)
        pz_get_number(&bytes);
    add_buckets(&bytes, UINT64_MAX, &totals->histogram);
}

static void clear_listed(void *item)
{
    g_free(((pz_listed_trace *)item)->session);
    g_free(((pz_listed_trace *)item)->path);
}

pz_status pz_list_traces(const char *dir, GArray **out, pz_error *err)
{
    DIR *folder = opendir(dir);
    if (!folder)
        return pz_fail_errno(err, "%s", dir);
    *out = g_array_new(false, false, sizeof(pz_listed_trace));
    g_array_set_clear_func(*out, clear_listed);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        if (name[0] == '.' || !g_str_has_suffix(name, ".pz"))
            continue;
        g_autofree char *log_name = g_strconcat(name, "/" PZ_LOG_FILE, NULL);
        struct stat log = {0};
        fstatat(dirfd(folder), log_name, &log, 0);
        int64_t changed_at = log.st_mtim.tv_sec * PZ_SECOND_NS + log.st_mtim.tv_nsec;
        uint64_t stamp = ((uint64_t)changed_at * 1000003 + (uint64_t)log.st_size) * 1000003;
        pz_listed_trace trace = {g_utf8_make_valid(name, (gssize)strlen(name) - 3),
                                 g_strconcat(dir, "/", name, NULL),
                                 (int64_t)((stamp + log.st_ino) << 1 | 1), changed_at};
        g_array_append_val(*out, trace);
    }
    closedir(folder);
    return PZ_OK;
}
