/* SPDX-License-Identifier: MIT */
/* A trace as an SQLite file, with the tables that `perfzone sql` has. */
#include <errno.h>

#include "query/lacks.h"
#include "query/sql/sql.h"
#include "query/sql/tables.h"

/* Last, when the other tables have been read. */
static int add_lacks(sqlite3 *db, pz_trace *trace)
{
    g_autoptr(GArray) lacks = pz_lacks_list(trace);
    int code = sqlite3_exec(db, "CREATE TABLE lacks(cause TEXT, message TEXT)", NULL, NULL, NULL);
    for (guint i = 0; i < lacks->len && code == SQLITE_OK; i++) {
        const pz_lack *lack = &g_array_index(lacks, pz_lack, i);
        char *insert = sqlite3_mprintf("INSERT INTO lacks VALUES(%Q, %Q)",
                                       pz_lack_cause_name(lack->cause), lack->message);
        code = insert ? sqlite3_exec(db, insert, NULL, NULL, NULL) : SQLITE_NOMEM;
        sqlite3_free(insert);
    }
    return code;
}

static int copy_tables(sqlite3 *db, pz_sql_source *source)
{
    /* The file is new and is moved into place only when whole, so it needs no journal. The id
       spells PZDB in the file's header. */
    int code = sqlite3_exec(db,
                            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;"
                            "PRAGMA application_id = 0x505a4442",
                            NULL, NULL, NULL);
    if (code == SQLITE_OK)
        code = pz_sql_add_small_tables(db);
    if (code == SQLITE_OK)
        code = pz_sql_fill_small_tables(db, source, ~0u);
    if (code == SQLITE_OK)
        code = pz_sql_add_span_tables(db, "temp", source);

    g_autoptr(GString) script = g_string_new(NULL);
    for (guint i = 0; code == SQLITE_OK && i < source->tables->len; i++) {
        const pz_span_table *table = source->tables->pdata[i];
        g_autofree char *columns = pz_span_table_columns(table);
        const char *name = table->name;
        g_string_append_printf(script,
                               "CREATE TABLE main.\"%s\"%s;"
                               "INSERT INTO main.\"%s\" SELECT * FROM temp.\"%s\";"
                               "CREATE INDEX main.\"%s by id\" ON \"%s\"(\"%s\");",
                               name, columns, name, name, name, name, table->columns[0].name);
    }
    g_string_append(script,
                    "CREATE INDEX main.\"zones by name\" ON zones(name, duration_ns);COMMIT");
    return code == SQLITE_OK ? sqlite3_exec(db, script->str, NULL, NULL, NULL) : code;
}

pz_status pz_sql_export(pz_trace *trace, const pz_selection *selection, const char *path,
                        pz_error *err)
{
    sqlite3 *db = NULL;
    pz_sql_source source = {trace, *selection};
    int code = sqlite3_open_v2(path, &db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (code == SQLITE_OK)
        code = copy_tables(db, &source);
    if (code == SQLITE_OK)
        code = add_lacks(db, trace);
    pz_status status = PZ_OK;
    int cause = 0;
    if (code == SQLITE_IOERR)
        sqlite3_file_control(db, "main", SQLITE_FCNTL_LAST_ERRNO, &cause);
    errno = cause;
    if (cause)
        status = pz_fail_errno(err, "cannot write the database");
    else if (code != SQLITE_OK)
        status = pz_fail(err, code == SQLITE_FULL ? PZ_ERR_DISK_FULL : PZ_ERR_IO,
                         "cannot write the database: %s", sqlite3_errstr(code));
    sqlite3_close(db);
    pz_sql_source_clear(&source);
    return status;
}
