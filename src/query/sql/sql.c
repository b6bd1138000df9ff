/* SPDX-License-Identifier: MIT */
/* One query: a private database in memory, in which the user's statement may only read. */
#include "query/sql/sql.h"

#include "query/lacks.h"
#include "query/sql/tables.h"
#include "store/read/totals.h"

enum {
    STEPS_BETWEEN_CHECKS = 2000,
    BATCH_ROWS = 10000,
    BATCH_BYTES = 8 << 20,
    /* No time limit can stop one call of a string function, so its input must be small. */
    LIMITED_TEXT_BYTES = 256 << 10,
    LIMITED_PATTERN_BYTES = 256
};

struct pz_sql {
    sqlite3 *db;
    sqlite3_stmt *statement;
    pz_sql_source source;
    unsigned small_tables; /* those that the statement reads */
    int code;
    bool has_bare_numbers;

    const pz_progress *outer;
    pz_progress watch;
    uint64_t done, total;
};

static bool watch(void *context, uint64_t done, uint64_t total)
{
    pz_sql *sql = context;
    sql->done = done, sql->total = total;
    return pz_progress_step(sql->outer, done, total);
}

static int interrupt(void *context)
{
    pz_sql *sql = context;
    return !watch(sql, sql->done, sql->total);
}

static int authorise(void *context, int action, const char *first, const char *second,
                     const char *database, const char *view)
{
    (void)database, (void)view;
    static const char *const pragmas[] = {"table_info", "table_xinfo", "table_list", NULL};
    static const char *const barred[] = {"load_extension", "fts3_tokenizer", NULL};
    switch (action) {
    case SQLITE_READ:
        ((pz_sql *)context)->small_tables |= pz_sql_small_table_bit(first);
        return SQLITE_OK;
    case SQLITE_SELECT:
    case SQLITE_RECURSIVE:
        return SQLITE_OK;
    case SQLITE_FUNCTION:
        return g_strv_contains(barred, second) ? SQLITE_DENY : SQLITE_OK;
    case SQLITE_PRAGMA: {
        g_autofree char *name = g_ascii_strdown(first, -1);
        return g_strv_contains(pragmas, name) ? SQLITE_OK : SQLITE_DENY;
    }
    case SQLITE_UPDATE:
        /* SQLite asks this when it sets up json_each() and the like; a real update fails later. */
        return strcmp(first, "sqlite_master") == 0 ? SQLITE_OK : SQLITE_DENY;
    default:
        return SQLITE_DENY;
    }
}

static int set_up(pz_sql *sql, int64_t memory_bytes)
{
    int code =
        sqlite3_open_v2(":memory:", &sql->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (code != SQLITE_OK)
        return code;
    sqlite3_limit(sql->db, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
    sqlite3_progress_handler(sql->db, STEPS_BETWEEN_CHECKS, interrupt, sql);
    if (memory_bytes) {
        sqlite3_hard_heap_limit64(memory_bytes);
        sqlite3_limit(sql->db, SQLITE_LIMIT_LENGTH, LIMITED_TEXT_BYTES);
        sqlite3_limit(sql->db, SQLITE_LIMIT_LIKE_PATTERN_LENGTH, LIMITED_PATTERN_BYTES);
        code = sqlite3_exec(sql->db, "PRAGMA temp_store = MEMORY", NULL, NULL, NULL);
    }
    if (code == SQLITE_OK)
        code = pz_sql_add_span_tables(sql->db, "main", &sql->source);
    if (code == SQLITE_OK)
        code = pz_sql_add_small_tables(sql->db);
    return code;
}

static pz_status prepare(pz_sql *sql, const char *query, pz_error *err)
{
    const char *rest;
    sqlite3_set_authorizer(sql->db, authorise, sql);
    sql->code = sqlite3_prepare_v2(sql->db, query, -1, &sql->statement, &rest);
    if (sql->statement && !sqlite3_stmt_readonly(sql->statement))
        sql->code = SQLITE_AUTH;
    PZ_TRY(pz_sql_status(sql, err));
    if (!sql->statement)
        return pz_fail(err, PZ_ERR_ARGUMENT, "the query is empty");
    if (sqlite3_column_count(sql->statement) == 0)
        return pz_fail(err, PZ_ERR_ARGUMENT, "a trace is read-only: only SELECT is allowed");

    sqlite3_stmt *second = NULL;
    bool has_more = sqlite3_prepare_v2(sql->db, rest, -1, &second, NULL) != SQLITE_OK || second;
    sqlite3_finalize(second);
    if (has_more)
        return pz_fail(err, PZ_ERR_ARGUMENT, "only one statement may be run at a time");

    sqlite3_set_authorizer(sql->db, NULL, NULL);
    sql->code = pz_sql_fill_small_tables(sql->db, &sql->source, sql->small_tables);
    sqlite3_set_authorizer(sql->db, authorise, sql);
    return pz_sql_status(sql, err);
}

pz_status pz_sql_open(pz_trace *trace, const char *query, int64_t memory_bytes,
                      const pz_progress *progress, pz_sql **out, pz_error *err)
{
    g_autoptr(pz_sql) sql = g_new0(pz_sql, 1);
    sql->outer = progress;
    sql->watch = (pz_progress){watch, sql};
    sql->source = (pz_sql_source){trace, pz_select_all(PZ_KIND_ZONE)};
    sql->source.selection.progress = &sql->watch;
    sql->code = set_up(sql, memory_bytes);
    PZ_TRY(pz_sql_status(sql, err));
    PZ_TRY(prepare(sql, query, err));
    *out = g_steal_pointer(&sql);
    return PZ_OK;
}

void pz_sql_close(pz_sql *sql)
{
    sqlite3_finalize(sql->statement);
    sqlite3_close(sql->db);
    pz_sql_source_clear(&sql->source);
    g_free(sql);
}

pz_status pz_sql_status(const pz_sql *sql, pz_error *err)
{
    switch (sql->code) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
        return PZ_OK;
    case SQLITE_INTERRUPT:
        return pz_fail_cancelled(err);
    case SQLITE_BUSY:
        return pz_fail_overtaken(err);
    case SQLITE_AUTH:
        return pz_fail(err, PZ_ERR_ARGUMENT, "a trace is read-only: only SELECT is allowed");
    case SQLITE_NOMEM:
        return pz_fail(err, PZ_ERR_LIMIT, "the query needs too much memory");
    default:
        if (sqlite3_error_offset(sql->db) < 0)
            return pz_fail(err, PZ_ERR_ARGUMENT, "SQL: %s", sqlite3_errmsg(sql->db));
        return pz_fail(err, PZ_ERR_ARGUMENT, "SQL, at character %d: %s",
                       sqlite3_error_offset(sql->db) + 1, sqlite3_errmsg(sql->db));
    }
}

/* Ids and points in time are strings. The name that the query gave a column does not decide. */
static bool holds_ids(sqlite3_stmt *statement, int column)
{
    const char *name = sqlite3_column_origin_name(statement, column);
    return name &&
           (!strcmp(name, "id") || g_str_has_suffix(name, "_id") || !strcmp(name, "start_ns"));
}

static pz_cell *put_value(pz_result *rows, sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_NULL || type == SQLITE_FLOAT)
        return PZ_PUT(rows,
                      PZ_KNOWN(type == SQLITE_FLOAT, sqlite3_column_double(statement, column)));
    if (type == SQLITE_INTEGER)
        return pz_result_put(rows,
                             (pz_cell){holds_ids(statement, column) ? PZ_CELL_ID : PZ_CELL_INT,
                                       .integer = sqlite3_column_int64(statement, column)});
    const char *bytes = sqlite3_column_blob(statement, column);
    size_t length = (size_t)sqlite3_column_bytes(statement, column);
    if (type == SQLITE_TEXT)
        return PZ_PUT(rows, pz_cell_bytes(bytes, length));
    g_autoptr(GString) hexadecimal = g_string_new(NULL);
    for (size_t i = 0; i < length; i++)
        g_string_append_printf(hexadecimal, "%02x", (uint8_t)bytes[i]);
    return PZ_PUT(rows, hexadecimal->str);
}

/* The statement stays one row ahead, which shows whether there are more. */
static void read_batch(pz_result *rows, void *source)
{
    pz_sql *sql = source;
    for (size_t count = 0, bytes = 0;
         sql->code == SQLITE_ROW && count < BATCH_ROWS && bytes < BATCH_BYTES; count++) {
        for (int column = 0; column < (int)rows->column_count; column++)
            bytes += sizeof(int64_t) + put_value(rows, sql->statement, column)->length;
        sql->code = sqlite3_step(sql->statement);
    }
    pz_result_cell(rows->outermost, 0, "truncated")->integer = sql->code != SQLITE_DONE;
}

/* One block of memory, whose names are those in `names`. */
static pz_row_type *describe_rows(const pz_result *names, bool has_bare_numbers)
{
    size_t count = pz_result_count(names);
    pz_row_type *type = g_malloc0(sizeof *type + (count + 1) * sizeof(pz_result_column));
    pz_result_column *columns = (pz_result_column *)(type + 1);
    *type = (pz_row_type){"SqlRow", columns, .is_tuple = true};
    for (size_t i = 0; i < count; i++) {
        const char *name = pz_result_row(names, i)->text;
        columns[i] = (pz_result_column){name, PZ_CELL_ANY, .title = name,
                                        .has_bare_numbers = has_bare_numbers};
    }
    return type;
}

/* Stands for the type that each query makes for itself. */
static const pz_row_type any_row = {
    "SqlRow", (const pz_result_column[]){{"value", PZ_CELL_ANY}, {0}}, .is_tuple = true};

const pz_row_type pz_sql_answer =
    PZ_ROW_TYPE("SqlAnswer", {"columns", PZ_CELL_LIST, .of = &pz_text_row},
                {"rows", PZ_CELL_TABLE, 0, "", &any_row}, {"truncated", PZ_CELL_BOOL});

void pz_sql_bare_numbers(pz_sql *sql)
{
    sql->has_bare_numbers = true;
}

pz_result *pz_sql_run(pz_sql *sql, bool streams, pz_result *answer)
{
    pz_result *names = pz_result_nest(answer), *rows = pz_result_nest(answer);
    PZ_PUT(answer, false);
    for (int column = 0; column < sqlite3_column_count(sql->statement); column++)
        PZ_PUT(names, sqlite3_column_name(sql->statement, column));
    rows->type = rows->own_type = describe_rows(names, sql->has_bare_numbers);
    rows->column_count = pz_result_count(names);

    sql->code = sqlite3_step(sql->statement);
    read_batch(rows, sql);
    if (streams) {
        rows->fetch = read_batch;
        rows->source = sql;
    } else if (sql->code == SQLITE_ROW) {
        pz_result_lack(rows, PZ_LACK_ROW_LIMIT, "only the first %zu rows are shown",
                       pz_result_count(rows));
    }
    return rows;
}
