/* SPDX-License-Identifier: MIT */
/*
 * A minute that has changed is worked out again from the trace, and replaces what was there. The
 * longer summaries that hold it take the difference.
 */
#include "fleet/summaries/summarize.h"

#include <string.h>

#include "fleet/summaries/changes.h"
#include "query/calls/split.h"
#include "query/problems.h"

enum {
    ZONES_WITH_SLOWEST_CALL = 200
};

typedef struct job {
    pz_database *db;
    pz_trace *trace;
    const pz_progress *progress;
    int64_t session, version;
    int64_t gap_from, gap_to; /* the time that retention blurred before it could be summarized */
    const pz_traced_process *process;
    pz_call_kind kind;
    int64_t process_id, minute;
    GHashTable *earlier; /* the minute's summaries that are yet to be replaced, by "SERIES VALUE" */
    bool has_changed;
} job;

/* By the clock too, so that versions still rise if a power cut or an operator loses this file. */
static int64_t next_version(job *j)
{
    return j->version = MAX(j->version + 1, pz_wall_now() / 1000);
}

static void store(job *j, int64_t series, int level, const char *value, const GByteArray *bytes)
{
    pz_database_run(j->db, "REPLACE INTO summaries VALUES(?, ?, ?, ?, ?, ?)", "iiiitb", series,
                    (int64_t)level, j->minute - j->minute % pz_summary_minutes[level],
                    j->process_id, value, bytes);
}

static void replace_summary(job *j, int64_t series, const char *value, pz_input before,
                            const GByteArray *after)
{
    if (pz_input_left(&before) == after->len && memcmp(before.at, after->data, after->len) == 0)
        return;
    j->has_changed = true;
    store(j, series, 0, value, after);
    for (int level = 1; level < PZ_SUMMARY_LEVELS; level++) {
        pz_totals sum = {0};
        int64_t slowest = 0;
        sqlite3_stmt *row = pz_database_ask(
            j->db,
            "SELECT totals FROM summaries"
            " WHERE series = ? AND level = ? AND minute = ? AND process = ? AND value = ?",
            "iiiit", series, (int64_t)level, j->minute - j->minute % pz_summary_minutes[level],
            j->process_id, value);
        while (pz_database_next(j->db, row))
            pz_summary_add(pz_column_bytes(row, 0), &sum, &slowest);
        pz_summary_subtract(before, &sum);
        pz_summary_add(pz_input_of(after->data, after->len), &sum, &slowest);
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        pz_summary_encode(&sum, slowest, bytes);
        store(j, series, level, value, bytes);
        pz_totals_clear(&sum);
    }
}

static void put_summary(job *j, const pz_stats_row *row, int64_t slowest_call, const char *split,
                        const char *unsplit)
{
    g_autofree char *zone = pz_row_zone(row), *value = pz_row_value(row);
    const char *argument = row->by ? row->by->name : "";
    int64_t series = pz_database_run(
        j->db,
        "SELECT id FROM series WHERE zone = ? AND argument = ? AND split = ? AND unsplit = ?"
        " AND kind = ?",
        "tttti", zone, argument, split, unsplit, (int64_t)j->kind);
    if (!series)
        series =
            pz_database_run(j->db, "INSERT INTO series VALUES(NULL, ?, ?, ?, ?, ?) RETURNING id",
                            "tttti", zone, argument, split, unsplit, (int64_t)j->kind);

    g_autofree char *key = g_strdup_printf("%" G_GINT64_FORMAT " %s", series, value ? value : "");
    GBytes *before = g_hash_table_lookup(j->earlier, key);
    g_autoptr(GByteArray) after = g_byte_array_new();
    pz_summary_encode(&row->totals, slowest_call, after);
    replace_summary(j, series, value ? value : "",
                    pz_input_of(before ? g_bytes_get_data(before, NULL) : NULL,
                                before ? g_bytes_get_size(before) : 0),
                    after);
    g_hash_table_remove(j->earlier, key);
}

/* `values` has the rows of each zone together and in the zones' order, and so for each argument. */
static void put_zones(job *j, const pz_selection *selection, const pz_stats *zones,
                      const pz_stats *values)
{
    const pz_stats_row *value = values->rows, *end = value + values->count;
    for (size_t i = 0; i < zones->count; i++) {
        const pz_stats_row *zone = &zones->rows[i];
        g_autoptr(GString) split = g_string_new(NULL), unsplit = g_string_new(NULL);
        for (const char *last = ""; value < end && value->site == zone->site; value++) {
            GString *names = value->by->is_rest ? unsplit : split;
            if (strcmp(last, value->by->name) != 0)
                g_string_append_printf(names, "%s%s", names->len ? "\n" : "", value->by->name);
            last = value->by->name;
            if (!value->by->is_rest && value->totals.count)
                put_summary(j, value, value->slowest_call, "", "");
        }
        if (zone->totals.count)
            put_summary(j, zone,
                        i < ZONES_WITH_SLOWEST_CALL ? pz_row_slowest(j->trace, selection, zone) : 0,
                        split->str, unsplit->str);
    }
}

static void replace_minute(job *j, const pz_selection *selection, const pz_stats *zones,
                           const pz_stats *values)
{
    g_autoptr(GHashTable) earlier =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    sqlite3_stmt *row =
        pz_database_ask(j->db,
                        "SELECT series || ' ' || value, totals FROM summaries"
                        " CROSS JOIN series ON series.id = series"
                        " WHERE process = ? AND level = 0 AND minute = ? AND kind = ?",
                        "iii", j->process_id, j->minute, (int64_t)j->kind);
    while (pz_database_next(j->db, row)) {
        pz_input bytes = pz_column_bytes(row, 1);
        g_hash_table_insert(earlier, g_strdup(pz_column_text(row, 0)),
                            g_bytes_new(bytes.at, pz_input_left(&bytes)));
    }
    j->earlier = earlier;
    j->has_changed = false;
    put_zones(j, selection, zones, values);

    /* Those that are left become empty, and stay, so that they replace their copies elsewhere. */
    g_autoptr(GByteArray) empty = g_byte_array_new();
    pz_summary_encode(&(pz_totals){0}, 0, empty);
    GHashTableIter left;
    g_hash_table_iter_init(&left, earlier);
    for (void *key, *bytes; g_hash_table_iter_next(&left, &key, &bytes);) {
        char *space;
        int64_t series = g_ascii_strtoll(key, &space, 10);
        replace_summary(j, series, space + 1,
                        pz_input_of(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)), empty);
    }
    if (j->has_changed)
        pz_database_run(j->db, "REPLACE INTO minutes VALUES(?, ?, ?)", "iii", j->process_id,
                        j->minute, next_version(j));
}

/* The minute of the next call that ends after the selection, so that an idle year costs nothing. */
static int64_t next_busy_minute(const job *j, const pz_selection *selection)
{
    int64_t next = PZ_NO_MINUTE, origin = pz_trace_describe(j->trace)->wall_start_ns;
    for (size_t i = 0; i < selection->track_count; i++) {
        pz_scan_filter filter = pz_scan_all(
            (pz_selection){selection->kind, selection->tracks + i, 1, selection->to, INT64_MAX});
        filter.complete_only = true;
        g_autoptr(pz_scan) scan = pz_scan_open(j->trace, &filter);
        const pz_span *call = pz_scan_next(scan);
        if (call)
            next = MIN(next, (origin + pz_span_end(call)) / PZ_MINUTE_NS -
                                 (j->kind != PZ_CALLS_OF_ZONES));
    }
    return next;
}

/* Summarizes `j->minute`, and moves on to the next that needs it. */
static pz_status summarize_minute(job *j, pz_error *err)
{
    int64_t since = j->minute * PZ_MINUTE_NS, until = since + PZ_MINUTE_NS;
    pz_selection selection = pz_select_between(j->trace, j->process->tracks[j->kind], since, until);
    selection.progress = j->progress;
    selection.is_trial = true;
    g_auto(pz_stats) zones = {0};
    g_auto(pz_stats) values = {0};
    PZ_TRY(pz_stats_query(j->trace, &selection, false, &zones, err));
    if (zones.coverage.widened) {
        j->gap_from = j->gap_to ? MIN(j->gap_from, since) : since;
        /* The summary that was cut through may cover days. */
        const pz_trace_info *info = pz_trace_describe(j->trace);
        int64_t blurred_to = info->wall_start_ns + MIN(zones.coverage.to, info->detail_from);
        j->minute = MAX(j->minute, blurred_to / PZ_MINUTE_NS - 1);
        j->gap_to = MAX(j->gap_to, (j->minute + 1) * PZ_MINUTE_NS);
    } else {
        PZ_TRY(pz_stats_split_all(j->trace, &selection, &zones, &values, err));
        replace_minute(j, &selection, &zones, &values);
    }
    bool may_skip = !j->has_changed && (j->kind == PZ_CALLS_OF_ZONES || zones.count == 0) &&
                    !pz_trace_lacks_detail(j->trace, &selection);
    j->minute = MAX(j->minute + 1, may_skip ? next_busy_minute(j, &selection) : 0);
    return PZ_OK;
}

static void relabel(job *j, const char *labels)
{
    pz_database_run(j->db, "UPDATE processes SET labels = ? WHERE id = ?", "ti", labels,
                    j->process_id);
    /* Each summary that is shipped carries its process's labels. */
    pz_database_run(j->db, "UPDATE minutes SET version = ? WHERE process = ?", "ii",
                    next_version(j), j->process_id);
}

static pz_status summarize_process(job *j, GArray *counted, pz_error *err)
{
    const pz_member *member = &j->process->member;
    g_autofree char *labels = g_strjoinv("\n", member->labels);
    j->process_id = pz_database_run(
        j->db,
        "INSERT INTO processes VALUES(NULL, ?1, ?2, ?3, ?4, ?5, ?6)"
        " ON CONFLICT(session, number) DO UPDATE SET start = ?5, end = ?6 RETURNING id",
        "iiitii", j->session, (int64_t)member->process, member->pid, labels, member->start,
        member->end);
    if (pz_database_run(j->db, "SELECT labels != ? FROM processes WHERE id = ?", "ti", labels,
                        j->process_id))
        relabel(j, labels);

    for (j->kind = 0; j->kind < PZ_CALL_KINDS; j->kind++) {
        j->minute = PZ_NO_MINUTE;
        PZ_TRY(pz_find_first_change(j->trace, j->process, j->kind, counted, &j->minute, err));
        while (j->minute <= member->end / PZ_MINUTE_NS)
            PZ_TRY(summarize_minute(j, err));
    }
    return PZ_OK;
}

static void forget(pz_database *db, int64_t session)
{
    static const char *const steps[] = {
        "DELETE FROM summaries WHERE process IN (SELECT id FROM processes WHERE session = ?)",
        "DELETE FROM minutes WHERE process IN (SELECT id FROM processes WHERE session = ?)",
        "DELETE FROM processes WHERE session = ?", "DELETE FROM counted WHERE session = ?",
        "DELETE FROM sessions WHERE id = ?"};
    for (size_t i = 0; session && i < G_N_ELEMENTS(steps); i++)
        pz_database_run(db, steps[i], "i", session);
}

static void find_session(job *j, const char *name, int64_t origin)
{
    /* Another trace has taken the name. */
    forget(j->db, pz_database_run(j->db, "SELECT id FROM sessions WHERE name = ? AND origin != ?",
                                  "ti", name, origin));
    pz_database_run(j->db, "INSERT OR IGNORE INTO sessions(name, origin) VALUES(?, ?)", "ti", name,
                    origin);
    sqlite3_stmt *row = pz_database_ask(
        j->db, "SELECT id, gap_from, gap_to FROM sessions WHERE name = ?", "t", name);
    while (pz_database_next(j->db, row)) {
        j->session = sqlite3_column_int64(row, 0);
        j->gap_from = sqlite3_column_int64(row, 1);
        j->gap_to = sqlite3_column_int64(row, 2);
    }
}

static pz_status summarize_trace(job *j, const pz_listed_trace *listed, int64_t now, pz_error *err)
{
    const pz_trace_info *info = pz_trace_describe(j->trace);
    /* A trace with no origin is always read itself. */
    bool is_dated = info->unit == PZ_UNIT_NANOSECONDS && info->wall_start_ns > 0 &&
                    info->wall_start_ns < PZ_WALL_TIME_MAX;
    j->version = pz_database_run(j->db, "SELECT version FROM state", "");
    find_session(j, listed->session, is_dated ? info->wall_start_ns : 0);

    /* Damage that is met on the way will not be met again, unlike that which opening finds. */
    guint problems_at_first = g_strv_length((char **)pz_trace_problems(j->trace));
    g_autoptr(GArray) counted = pz_counted_load(j->db, j->session);
    g_autoptr(GArray) processes = pz_trace_processes(j->trace);
    for (guint i = 0; is_dated && i < processes->len; i++) {
        j->process = &g_array_index(processes, pz_traced_process, i);
        PZ_TRY(summarize_process(j, counted, err));
    }
    pz_counted_save(j->db, j->session, counted);

    g_auto(GStrv) problems = pz_problems_list(j->trace);
    pz_database_run(j->db,
                    "UPDATE sessions SET stamp = ?, summarized_at = ?, lost_events = ?,"
                    " gap_from = ?, gap_to = ?, lasting_damage = coalesce(?6, lasting_damage),"
                    " damage = coalesce(?7, lasting_damage), version = ?8 WHERE id = ?9",
                    "iiiiittii", listed->stamp, now, (int64_t)info->lost_events, j->gap_from,
                    j->gap_to, pz_trace_problems(j->trace)[problems_at_first], problems[0],
                    next_version(j), j->session);
    pz_database_run(j->db, "UPDATE state SET version = ?", "i", j->version);
    return PZ_OK;
}

pz_status pz_summarize(pz_database *db, const pz_listed_trace *listed, const pz_progress *progress,
                       pz_error *err)
{
    int64_t now = pz_wall_now();
    g_autoptr(pz_trace) trace = NULL;
    PZ_TRY(pz_trace_open(listed->path, &trace, err));
    PZ_TRY(pz_trace_hold(trace, err));
    pz_trace_set_cache(trace, 12 << 20);
    pz_database_begin(db);
    return pz_database_end(db, summarize_trace(&(job){db, trace, progress}, listed, now, err), err);
}

pz_status pz_summaries_forget(pz_database *db, const char *session, pz_error *err)
{
    pz_database_begin(db);
    forget(db, pz_database_run(db, "SELECT id FROM sessions WHERE name = ?", "t", session));
    return pz_database_end(db, PZ_OK, err);
}

pz_status pz_summaries_trim(pz_database *db, int64_t max_bytes, int64_t version, pz_error *err)
{
    pz_database_begin(db);
    int64_t pages = pz_database_run(db, "PRAGMA page_count", "") -
                    pz_database_run(db, "PRAGMA freelist_count", "");
    if (pages * pz_database_run(db, "PRAGMA page_size", "") <= max_bytes)
        return pz_database_end(db, PZ_OK, err);

    /* An eighth goes at a time, but nothing that is yet to be shipped or may still grow. */
    int64_t before = pz_database_run(
        db,
        "SELECT min((SELECT minute + 1 FROM minutes ORDER BY minute LIMIT 1"
        "            OFFSET (SELECT count(*) / 8 FROM minutes)),"
        "           (SELECT coalesce(min(minute), ?2) FROM minutes WHERE version > ?1), ?2)",
        "ii", version, pz_wall_now() / PZ_MINUTE_NS - 2);
    for (int level = 0; level < PZ_SUMMARY_LEVELS; level++)
        pz_database_run(db,
                        "DELETE FROM summaries"
                        " WHERE series IN (SELECT id FROM series) AND level = ? AND minute <= ?",
                        "ii", (int64_t)level, before - pz_summary_minutes[level]);
    pz_database_run(db, "DELETE FROM minutes WHERE minute < ?", "i", before);
    pz_database_run(db, "UPDATE state SET kept_from = max(kept_from, ?)", "i", before);
    return pz_database_end(db, PZ_OK, err);
}
