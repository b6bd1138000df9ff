/* SPDX-License-Identifier: MIT */
/* Turns stored rows into RowBinary, in the order of the columns in schema.c. */
#include "fleet/clickhouse/shipper.h"

#include <zlib.h>

#include "fleet/survey.h"

enum {
    BATCH_BYTES = 8 << 20
};

#define HEARTBEAT_NS (5 * PZ_SECOND_NS)

/* Every `stride`th text of a stored list, from `first` on. */
static void put_list(GByteArray *out, char *const *texts, guint first, guint stride)
{
    guint count = g_strv_length((char **)texts) / stride;
    pz_put_number(out, count);
    for (guint i = 0; i < count; i++)
        pz_put_text(out, texts[first + i * stride]);
}

static void put_labels(GByteArray *out, sqlite3_stmt *row, int column)
{
    g_auto(GStrv) labels = pz_column_list(row, column);
    put_list(out, labels, 0, 2);
    put_list(out, labels, 1, 2);
}

static void put_int(GByteArray *out, sqlite3_stmt *row, int column, size_t bytes)
{
    pz_put_fixed(out, (uint64_t)sqlite3_column_int64(row, column), bytes);
}

static void put_totals(GByteArray *out, const pz_totals *totals, int64_t slowest_call)
{
    const uint64_t figures[] = {totals->count,         totals->total,         totals->nested,
                                totals->self,          (uint64_t)totals->min, (uint64_t)totals->max,
                                (uint64_t)slowest_call};
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
        pz_put_fixed(out, figures[i], 8);
    g_autoptr(GByteArray) buckets = g_byte_array_new(), counts = g_byte_array_new();
    uint64_t count;
    for (uint32_t bucket = 0; (count = pz_histogram_next(&totals->histogram, &bucket)); bucket++) {
        pz_put_fixed(buckets, bucket, 2);
        pz_put_fixed(counts, count, 8);
    }
    pz_put_number(out, buckets->len / 2);
    g_byte_array_append(out, buckets->data, buckets->len);
    pz_put_number(out, buckets->len / 2);
    g_byte_array_append(out, counts->data, counts->len);
}

static const char summaries_sql[] =
    "SELECT m.version, m.minute * 60, zone, argument, value, name, number, labels, split, unsplit,"
    " totals, kind FROM minutes m INDEXED BY minutes_by_version"
    " CROSS JOIN processes p ON p.id = m.process CROSS JOIN sessions ON sessions.id = p.session"
    " CROSS JOIN summaries s INDEXED BY summaries_by_process"
    "   ON s.process = m.process AND s.level = 0 AND s.minute = m.minute"
    " CROSS JOIN series ON series.id = s.series"
    " WHERE m.version > ? ORDER BY m.version";

static void put_summary(const pz_shipper *shipper, sqlite3_stmt *row, GByteArray *out)
{
    pz_totals totals = {0};
    int64_t slowest_call = 0;
    pz_summary_add(pz_column_bytes(row, 10), &totals, &slowest_call);
    /* A whole zone's empty row has the same key there as the row that took its place. */
    if (!totals.count && !*pz_column_text(row, 3))
        return;
    const char *value = pz_column_text(row, 4);
    g_auto(GStrv) split = pz_column_list(row, 8), unsplit = pz_column_list(row, 9);
    put_int(out, row, 1, 4);
    put_int(out, row, 11, 1);
    pz_put_text(out, pz_column_text(row, 2));
    pz_put_text(out, pz_column_text(row, 3));
    pz_put_text(out, *value ? value + 1 : "");
    pz_put_fixed(out, !*value ? 0 : *value == PZ_TAG_NUMBER ? 2 : 1, 1);
    pz_put_text(out, shipper->collector.id);
    pz_put_text(out, pz_column_text(row, 5));
    put_int(out, row, 6, 4);
    put_labels(out, row, 7);
    put_list(out, split, 0, 1);
    put_list(out, unsplit, 0, 1);
    put_totals(out, &totals, slowest_call);
    put_int(out, row, 0, 8);
    pz_totals_clear(&totals);
}

static const char processes_sql[] =
    "SELECT version, name, number, pid, labels, start, end, lost_events, gap_from, gap_to, damage"
    " FROM sessions CROSS JOIN processes ON session = sessions.id WHERE version > ? ORDER BY "
    "version";

static void put_process(const pz_shipper *shipper, sqlite3_stmt *row, GByteArray *out)
{
    pz_put_text(out, shipper->collector.id);
    pz_put_text(out, pz_column_text(row, 1));
    put_int(out, row, 2, 4);
    pz_put_text(out, shipper->collector.url);
    put_int(out, row, 3, 8);
    put_labels(out, row, 4);
    for (int column = 5; column < 10; column++)
        put_int(out, row, column, 8);
    pz_put_text(out, pz_column_text(row, 10));
    put_int(out, row, 0, 8);
}

typedef struct batch {
    GByteArray *rows;
    int64_t version; /* it has all up to this */
    bool is_full;
} batch;

static void fill(const pz_shipper *shipper, pz_database *db, const char *sql,
                 void (*put)(const pz_shipper *, sqlite3_stmt *, GByteArray *), batch *out)
{
    sqlite3_stmt *row = pz_database_ask(db, sql, "i", out->version);
    while (pz_database_next(db, row)) {
        int64_t version = sqlite3_column_int64(row, 0);
        if ((out->is_full = version != out->version && out->rows->len >= BATCH_BYTES))
            return;
        out->version = version;
        put(shipper, row, out->rows);
    }
}

static pz_status insert(pz_shipper *shipper, const char *table, const GByteArray *rows,
                        pz_error *err)
{
    if (rows->len == 0)
        return PZ_OK;
    uLongf size = compressBound(rows->len);
    g_autoptr(GByteArray) packed = g_byte_array_sized_new((guint)size);
    if (compress2(packed->data, &size, rows->data, rows->len, Z_BEST_SPEED) != Z_OK)
        return pz_fail(err, PZ_ERR_MEMORY, "out of memory");
    g_byte_array_set_size(packed, (guint)size);
    shipper->bytes += size;
    g_autofree char *sql = g_strdup_printf("INSERT INTO %s FORMAT RowBinary", table);
    return pz_clickhouse_run(shipper->clickhouse,
                             &(pz_statement){sql, packed, .progress = shipper->progress}, NULL,
                             err);
}

/* A process goes before its summaries, so that no question finds the one without the other. */
static pz_status ship_batch(pz_shipper *shipper, pz_database *db, bool *is_done, pz_error *err)
{
    g_autoptr(GByteArray) process_rows = g_byte_array_new(), summary_rows = g_byte_array_new();
    batch processes = {process_rows, shipper->sessions_version};
    batch summaries = {summary_rows, shipper->version};
    pz_database_begin(db);
    fill(shipper, db, processes_sql, put_process, &processes);
    if (!processes.is_full)
        fill(shipper, db, summaries_sql, put_summary, &summaries);
    PZ_TRY(pz_database_end(db, PZ_OK, err));

    PZ_TRY(insert(shipper, "processes", process_rows, err));
    shipper->sessions_version = processes.version;
    PZ_TRY(insert(shipper, "summaries", summary_rows, err));
    *is_done = !processes.is_full && !summaries.is_full;
    shipper->version = *is_done ? MAX(summaries.version, processes.version) : summaries.version;
    return PZ_OK;
}

static pz_status send_heartbeat(pz_shipper *shipper, bool is_last, pz_error *err)
{
    int64_t now = MAX(pz_wall_now(), shipper->heard_at + 1000);
    g_autoptr(GByteArray) row = g_byte_array_new();
    pz_put_text(row, shipper->collector.id);
    pz_put_text(row, shipper->collector.url);
    pz_put_fixed(row, (uint64_t)now, 8);
    pz_put_fixed(row, (uint64_t)shipper->complete_until, 8);
    pz_put_fixed(row, (uint64_t)shipper->version, 8);
    pz_put_fixed(row, is_last, 1);
    pz_put_fixed(row, (uint64_t)now / 1000, 8);
    PZ_TRY(insert(shipper, "collectors", row, err));
    shipper->heard_at = now;
    return PZ_OK;
}

static pz_status reconnect(pz_shipper *shipper, pz_error *err)
{
    PZ_TRY(pz_clickhouse_prepare(shipper->clickhouse, shipper->progress, err));
    g_autoptr(GString) answer = g_string_new(NULL),
                       sql = g_string_new("SELECT shipped_version, complete_until_ns, heard_ns "
                                          "FROM collectors FINAL WHERE collector = ");
    pz_sql_add_text(sql, shipper->collector.id);
    g_string_append(sql, " FORMAT RowBinary");
    PZ_TRY(pz_clickhouse_run(shipper->clickhouse,
                             &(pz_statement){sql->str, .progress = shipper->progress}, answer,
                             err));
    pz_input in = pz_input_of(answer->str, answer->len);
    shipper->version = shipper->sessions_version = (int64_t)pz_get_fixed(&in, 8);
    shipper->complete_until = (int64_t)pz_get_fixed(&in, 8);
    shipper->heard_at = (int64_t)pz_get_fixed(&in, 8);
    return send_heartbeat(shipper, false, err);
}

pz_status pz_ship(pz_shipper *shipper, pz_database *db, int64_t complete_until, bool is_last,
                  pz_error *err)
{
    if (!shipper->is_connected)
        PZ_TRY(reconnect(shipper, err));
    shipper->is_connected = false;
    uint64_t bytes_before = shipper->bytes;
    for (bool is_done = false; !is_done;) {
        PZ_TRY(ship_batch(shipper, db, &is_done, err));
        if (!is_done)
            PZ_TRY(send_heartbeat(shipper, false, err));
    }
    bool is_first = !shipper->complete_until && complete_until;
    shipper->complete_until = MAX(shipper->complete_until, complete_until);
    if (is_first || is_last || shipper->bytes != bytes_before ||
        pz_wall_now() - shipper->heard_at >= HEARTBEAT_NS)
        PZ_TRY(send_heartbeat(shipper, is_last, err));
    shipper->is_connected = true;
    return PZ_OK;
}
