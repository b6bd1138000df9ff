/* SPDX-License-Identifier: MIT */
/* The tables that come from the catalog and the summary tree. */
#include "query/sections/locks.h"
#include "query/sql/tables.h"
#include "query/stats.h"
#include "store/labels.h"

typedef struct filler {
    pz_sql_source *source;
    const pz_catalog *catalog;
    sqlite3_stmt *insert;
    int column, code;
} filler;

static void put_number(filler *f, bool known, int64_t value)
{
    if (known)
        sqlite3_bind_int64(f->insert, ++f->column, value);
    else
        sqlite3_bind_null(f->insert, ++f->column);
}

static void put_time(filler *f, bool known, int64_t value)
{
    put_number(f, known && pz_trace_describe(f->source->trace)->unit == PZ_UNIT_NANOSECONDS, value);
}

static void put_text(filler *f, const char *text)
{
    sqlite3_bind_text(f->insert, ++f->column, text, -1, SQLITE_STATIC);
}

static void end_row(filler *f)
{
    sqlite3_step(f->insert);
    int code = sqlite3_reset(f->insert);
    f->code = f->code == SQLITE_OK ? code : f->code;
    f->column = 0;
}

static void fill_threads(filler *f)
{
    for (uint32_t id = 1; id <= pz_catalog_track_count(f->catalog); id++) {
        const pz_track_info *track = pz_catalog_track(f->catalog, id);
        if (track->kind != PZ_KIND_ZONE)
            continue;
        put_number(f, true, id);
        put_number(f, track->process, pz_catalog_process(f->catalog, track->process)->pid);
        put_number(f, true, track->tid);
        put_text(f, track->name);
        put_text(f, track->group);
        put_number(f, track->process, track->process);
        put_text(f, pz_owner_name(track->owner));
        end_row(f);
    }
}

static void fill_processes(filler *f)
{
    for (uint32_t id = 1; id <= pz_catalog_process_count(f->catalog); id++) {
        const pz_process_info *process = pz_catalog_process(f->catalog, id);
        put_number(f, true, id);
        put_number(f, process->parent, process->parent);
        put_number(f, true, process->pid);
        put_text(f, process->name);
        put_text(f, process->command);
        put_text(f, process->build);
        end_row(f);
    }
}

static void fill_labels(filler *f)
{
    for (uint32_t id = 1; id <= pz_catalog_process_count(f->catalog); id++) {
        g_auto(GStrv) labels = pz_labels_of(f->catalog, id);
        for (char **label = labels; *label; label += 2) {
            put_number(f, true, id);
            put_text(f, label[0]);
            put_text(f, label[1]);
            end_row(f);
        }
    }
}

static void fill_sites(filler *f)
{
    for (uint32_t id = 1; id <= pz_catalog_site_count(f->catalog); id++) {
        const pz_site_info *site = pz_catalog_site(f->catalog, id);
        put_number(f, true, id);
        put_text(f, site->name);
        put_text(f, site->function);
        put_text(f, site->file);
        put_number(f, site->line, site->line);
        put_text(f, site->group);
        put_text(f, pz_catalog_kind(f->catalog, site->kind)->name);
        put_number(f, site->colour, site->colour);
        end_row(f);
    }
}

static void fill_stacks(filler *f)
{
    for (uint32_t id = 1; id <= pz_catalog_stack_count(f->catalog); id++) {
        const pz_stack_info *stack = pz_catalog_stack(f->catalog, id);
        for (uint32_t level = 0; level < stack->frame_count; level++) {
            const pz_stack_frame *frame = &stack->frames[level];
            put_number(f, true, id);
            put_number(f, true, level);
            put_text(f, frame->function);
            put_text(f, frame->file);
            put_number(f, frame->line, frame->line);
            put_text(f, frame->module);
            put_number(f, true, (int64_t)frame->address);
            end_row(f);
        }
    }
}

static void note_status(filler *f, pz_status status)
{
    if (status != PZ_OK)
        f->code = status == PZ_ERR_BUSY ? SQLITE_BUSY : SQLITE_INTERRUPT;
}

static void query_stats(filler *f, pz_kind kind, pz_stats *stats)
{
    pz_selection selection = f->source->selection;
    selection.kind = kind;
    note_status(f, pz_stats_query(f->source->trace, &selection, false, stats, NULL));
}

static void fill_zone_stats(filler *f)
{
    g_auto(pz_stats) stats = {0};
    query_stats(f, PZ_KIND_ZONE, &stats);
    for (size_t i = 0; i < stats.count; i++) {
        const pz_totals *totals = &stats.rows[i].totals;
        put_text(f, stats.rows[i].site->name);
        put_number(f, true, (int64_t)totals->count);
        put_time(f, true, (int64_t)pz_totals_time(totals));
        put_time(f, true, (int64_t)totals->self);
        put_time(f, totals->count, totals->min);
        put_time(f, totals->count, totals->max);
        put_time(f, totals->count, pz_totals_quantile(totals, 0.5));
        put_time(f, totals->count, pz_totals_quantile(totals, 0.99));
        end_row(f);
    }
}

static void put_lock_totals(filler *f, const pz_totals *totals)
{
    put_number(f, true, (int64_t)totals->count);
    put_time(f, true, (int64_t)totals->total);
    put_time(f, totals->count, totals->max);
}

static void fill_locks(filler *f)
{
    g_autoptr(GPtrArray) rows = NULL;
    note_status(f, pz_locks_query(f->source->trace, &f->source->selection, false, &rows, NULL));
    for (guint i = 0; rows && i < rows->len; i++) {
        const pz_lock_row *row = rows->pdata[i];
        put_text(f, row->name);
        put_lock_totals(f, &row->waits);
        put_lock_totals(f, &row->holds);
        end_row(f);
    }
}

static const struct {
    const char *name, *columns;
    void (*fill)(filler *f);
} tables[] = {
    {"threads",
     "id INTEGER PRIMARY KEY, pid INTEGER, tid INTEGER, name TEXT, group_name TEXT, process_id "
     "INTEGER, kind TEXT",
     fill_threads},
    {"processes",
     "id INTEGER PRIMARY KEY, parent_id INTEGER, pid INTEGER, name TEXT, command TEXT, build TEXT",
     fill_processes},
    {"labels", "process_id INTEGER, name TEXT, value TEXT", fill_labels},
    {"sites",
     "id INTEGER PRIMARY KEY, name TEXT, function TEXT, file TEXT, line INTEGER, group_name TEXT, "
     "kind TEXT, colour INTEGER",
     fill_sites},
    {"stacks",
     "id INTEGER, level INTEGER, function TEXT, file TEXT, line INTEGER, module TEXT, address "
     "INTEGER",
     fill_stacks},
    {"zone_stats",
     "name TEXT, count INTEGER, total_ns INTEGER, self_ns INTEGER, min_ns INTEGER, max_ns INTEGER, "
     "p50_ns INTEGER, p99_ns INTEGER",
     fill_zone_stats},
    {"locks",
     "name TEXT, waits INTEGER, wait_ns INTEGER, max_wait_ns INTEGER, holds INTEGER, "
     "hold_ns INTEGER, max_hold_ns INTEGER",
     fill_locks},
};

int pz_sql_add_small_tables(sqlite3 *db)
{
    g_autoptr(GString) script = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_string_append_printf(script, "CREATE TABLE %s(%s);", tables[i].name, tables[i].columns);
    return sqlite3_exec(db, script->str, NULL, NULL, NULL);
}

unsigned pz_sql_small_table_bit(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        if (sqlite3_stricmp(tables[i].name, name) == 0)
            return 1u << i;
    return 0;
}

int pz_sql_fill_small_tables(sqlite3 *db, pz_sql_source *source, unsigned bits)
{
    filler f = {source, pz_trace_catalog(source->trace)};
    for (size_t i = 0; i < G_N_ELEMENTS(tables) && f.code == SQLITE_OK; i++) {
        if (!(bits >> i & 1))
            continue;
        g_autoptr(GString) insert = g_string_new(NULL);
        g_string_printf(insert, "INSERT INTO %s VALUES(?", tables[i].name);
        for (const char *at = tables[i].columns; (at = strchr(at, ',')); at++)
            g_string_append(insert, ",?");
        f.code = sqlite3_prepare_v2(db, g_string_append_c(insert, ')')->str, -1, &f.insert, NULL);
        if (f.code == SQLITE_OK)
            tables[i].fill(&f);
        sqlite3_finalize(f.insert);
    }
    return f.code;
}
