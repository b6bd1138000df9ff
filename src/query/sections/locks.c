/* SPDX-License-Identifier: MIT */
/* Totals come from the summaries. Holders and stacks need each wait, so they come from a scan. */
#include "query/sections/locks.h"

#include <string.h>

#include "query/names.h"
#include "query/waits.h"
#include "query/wording.h"
#include "store/made_names.h"
#include "store/span.h"

typedef struct tally {
    const pz_catalog *catalog;
    GPtrArray *rows;
    GHashTable *rows_by_name;
    GHashTable *shares; /* from share_key to the pz_wait_share, which its row owns */
} tally;

typedef struct share_key {
    const pz_lock_row *row;
    const char *zone;
    uint32_t stack;
    bool holder_known;
} share_key;

static guint hash_share(gconstpointer hashed)
{
    const share_key *key = hashed;
    return g_direct_hash(key->row) * 31 + (key->zone ? g_str_hash(key->zone) : key->stack);
}

static gboolean same_share(gconstpointer left, gconstpointer right)
{
    const share_key *a = left, *b = right;
    return a->row == b->row && a->stack == b->stack && a->holder_known == b->holder_known &&
           g_strcmp0(a->zone, b->zone) == 0;
}

static void free_row(gpointer freed)
{
    pz_lock_row *row = freed;
    pz_totals_clear(&row->waits);
    pz_totals_clear(&row->holds);
    g_ptr_array_unref(row->holders);
    g_ptr_array_unref(row->stacks);
    g_free(row);
}

static pz_lock_row *row_for(tally *locks, const pz_site_info *site)
{
    pz_lock_row *row = g_hash_table_lookup(locks->rows_by_name, site->name);
    if (!row) {
        row = g_new0(pz_lock_row, 1);
        row->name = site->name;
        row->holders = g_ptr_array_new_with_free_func(g_free);
        row->stacks = g_ptr_array_new_with_free_func(g_free);
        g_ptr_array_add(locks->rows, row);
        g_hash_table_insert(locks->rows_by_name, (gpointer)row->name, row);
    }
    return row;
}

static bool is_try(const pz_site_info *site)
{
    return strcmp(site->group, PZ_LOCK_GROUP_TRY) == 0;
}

static pz_status add_totals(tally *locks, pz_trace *trace, const pz_selection *selection,
                            pz_error *err)
{
    g_auto(pz_site_totals) table = {0};
    PZ_TRY(pz_trace_totals(trace, selection, &table, NULL, err));
    for (uint32_t i = 0; i < table.count; i++) {
        const pz_site_info *site = pz_catalog_site(locks->catalog, table.rows[i].site);
        pz_lock_row *row = row_for(locks, site);
        if (is_try(site))
            row->failed_tries += table.rows[i].count;
        else
            pz_totals_merge(site->kind == PZ_KIND_LOCK_HOLD ? &row->holds : &row->waits,
                            &table.rows[i]);
    }
    return PZ_OK;
}

static void add_share(tally *locks, GPtrArray *list, share_key key, const pz_span *wait,
                      pz_blocker holder)
{
    pz_wait_share *share = g_hash_table_lookup(locks->shares, &key);
    if (!share) {
        share = g_new(pz_wait_share, 1);
        *share = (pz_wait_share){key.zone, key.stack, key.holder_known, .longest = -1};
        g_ptr_array_add(list, share);
        g_hash_table_insert(locks->shares, g_memdup2(&key, sizeof key), share);
    }
    share->waits++;
    share->time += (uint64_t)wait->duration;
    if (wait->duration > share->longest) {
        share->longest = wait->duration;
        share->longest_id = wait->id;
        share->holder_zone = holder.zone;
        share->holder_thread = holder.thread;
    }
}

static void add_wait(tally *locks, const pz_span *wait)
{
    const pz_site_info *site = pz_catalog_site(locks->catalog, wait->site);
    bool unfinished = wait->flags & PZ_SPAN_UNFINISHED;
    if (is_try(site) || ((wait->flags & PZ_SPAN_INCOMPLETE) && !unfinished))
        return;
    pz_lock_row *row = row_for(locks, site);
    row->timeouts += pz_span_number(wait, site, "failed");
    if (unfinished) {
        row->unfinished_waits++;
        row->unfinished_time += (uint64_t)wait->duration;
    }
    pz_blocker holder = pz_wait_blocker(locks->catalog, wait);
    const char *zone =
        holder.zone_site ? pz_catalog_site(locks->catalog, holder.zone_site)->name : NULL;
    add_share(locks, row->holders, (share_key){row, zone, 0, holder.thread != 0}, wait, holder);
    share_key stack = {row, .stack = (uint32_t)pz_span_number(wait, site, "stack")};
    if (stack.stack)
        add_share(locks, row->stacks, stack, wait, holder);
}

static pz_status fill(tally *locks, pz_trace *trace, const pz_selection *zones, bool details,
                      pz_error *err)
{
    g_autoptr(GArray) wait_tracks = pz_section_tracks(trace, zones, PZ_KIND_LOCK_WAIT);
    g_autoptr(GArray) hold_tracks = pz_section_tracks(trace, zones, PZ_KIND_LOCK_HOLD);
    pz_selection holds = pz_section_on(zones, hold_tracks);
    pz_scan_filter waits = pz_scan_all(pz_section_on(zones, wait_tracks));
    PZ_TRY(add_totals(locks, trace, &waits.selection, err));
    PZ_TRY(add_totals(locks, trace, &holds, err));
    if (!details)
        return PZ_OK;
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &waits);
    for (const pz_span *wait; (wait = pz_scan_next(scan));)
        add_wait(locks, wait);
    return pz_scan_status(scan, err);
}

static int descending(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

static int compare_shares(gconstpointer left, gconstpointer right)
{
    return descending((*(pz_wait_share *const *)left)->time,
                      (*(pz_wait_share *const *)right)->time);
}

static int compare_rows(gconstpointer left, gconstpointer right)
{
    const pz_lock_row *a = *(pz_lock_row *const *)left, *b = *(pz_lock_row *const *)right;
    int order =
        descending(a->waits.total + a->unfinished_time, b->waits.total + b->unfinished_time);
    return order ? order : descending(a->holds.total, b->holds.total);
}

pz_status pz_locks_query(pz_trace *trace, const pz_selection *zones, bool details, GPtrArray **out,
                         pz_error *err)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(free_row);
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) shares = g_hash_table_new_full(hash_share, same_share, g_free, NULL);
    PZ_TRY(
        fill(&(tally){pz_trace_catalog(trace), rows, by_name, shares}, trace, zones, details, err));
    g_ptr_array_sort(rows, compare_rows);
    for (guint i = 0; i < rows->len; i++) {
        const pz_lock_row *row = rows->pdata[i];
        g_ptr_array_sort(row->holders, compare_shares);
        g_ptr_array_sort(row->stacks, compare_shares);
    }
    *out = g_steal_pointer(&rows);
    return PZ_OK;
}

/* clang-format off */
#define SHARE_COLUMNS(waited)                                                                      \
    {"wait_ns", PZ_CELL_INT, PZ_IN_NS, waited}, {"waits", PZ_CELL_INT, PZ_IN_COUNT, "waits"},      \
    {"max_wait_ns", PZ_CELL_INT, PZ_IN_NS, "longest"},                                             \
    {"longest_wait_id", PZ_CELL_ID, .refers = PZ_TO_CALL},                                         \
    {"holder_thread_id", PZ_CELL_ID, .nullable = true, .refers = PZ_TO_THREAD},                    \
    {"holder_zone_id", PZ_CELL_ID, .nullable = true, .refers = PZ_TO_CALL}
/* clang-format on */

static void put_share(pz_result *rows, const pz_wait_share *share)
{
    PZ_PUT(rows, share->time, share->waits, share->longest, share->longest_id,
           pz_cell_reference(share->holder_thread), pz_cell_reference(share->holder_zone));
}

static const pz_row_type holder_row =
    PZ_ROW_TYPE("LockHolder",
                {"zone", PZ_CELL_TEXT, .title = "held in", .nullable = true, .if_null = "(no zone)",
                 .refers = PZ_TO_ZONE_NAME},
                {"known", PZ_CELL_BOOL}, SHARE_COLUMNS("others waited"),
                {NULL, PZ_CELL_TEXT, .title = "held then by", .nullable = true});

static void put_holders(const pz_report *report, pz_result *rows, const GPtrArray *shares)
{
    for (guint i = 0; i < shares->len; i++) {
        const pz_wait_share *share = shares->pdata[i];
        g_autofree char *thread =
            share->holder_known ? pz_thread_label(report->catalog, share->holder_thread) : NULL;
        PZ_PUT(rows, share->zone);
        if (!share->zone && !thread)
            pz_result_label(rows, "(not known)");
        PZ_PUT(rows, share->holder_known);
        put_share(rows, share);
        PZ_PUT(rows, thread);
    }
    if (pz_trace_lacks_detail(report->trace, &report->selection))
        pz_result_note(
            rows, "Of the first %s, retention has left only the longest waits to count here.",
            pz_format_duration((double)pz_trace_describe(report->trace)->detail_from).text);
}

static const pz_row_type stack_row =
    PZ_ROW_TYPE("LockStack", SHARE_COLUMNS("waited"), PZ_STACK_COLUMN);

static const pz_row_type lock_row = PZ_ROW_TYPE(
    "Lock", {"name", PZ_CELL_TEXT, .title = "lock"}, {"wait_ns", PZ_CELL_INT, PZ_IN_NS, "waited"},
    {"waits", PZ_CELL_INT, PZ_IN_COUNT, "waits"},
    {"p99_wait_ns", PZ_CELL_INT, PZ_IN_NS, .nullable = true},
    {"max_wait_ns", PZ_CELL_INT, PZ_IN_NS, "longest wait", .nullable = true},
    {"hold_ns", PZ_CELL_INT, PZ_IN_NS, "held"}, {"holds", PZ_CELL_INT, PZ_IN_COUNT, "holds"},
    {"max_hold_ns", PZ_CELL_INT, PZ_IN_NS, "longest hold", .nullable = true},
    {NULL, PZ_CELL_INT, PZ_IN_COUNT, "failed",
     .help = "Tries that found it held, and waits that timed out"},
    {"failed_tries", PZ_CELL_INT}, {"timeouts", PZ_CELL_INT}, {"unfinished_waits", PZ_CELL_INT},
    {"unfinished_wait_ns", PZ_CELL_INT, PZ_IN_NS}, {"partial", PZ_CELL_BOOL},
    {"holders", PZ_CELL_TABLE, 0, "Lock holders", &holder_row, .most_shown = 3},
    {"stacks", PZ_CELL_TABLE, 0, "Lock waits by call stack", &stack_row, .most_shown = 1});

static pz_status query(const pz_report *report, pz_result *out, pz_error *err)
{
    g_autoptr(GPtrArray) locks = NULL;
    PZ_TRY(pz_locks_query(report->trace, &report->selection, true, &locks, err));
    PZ_PUT(out, pz_section_was_interposed(report->trace, "locks"));
    pz_result *rows = pz_result_nest(out);
    for (guint i = 0; i < locks->len; i++) {
        const pz_lock_row *lock = locks->pdata[i];
        const pz_totals *waits = &lock->waits, *holds = &lock->holds;
        PZ_PUT(rows, lock->name, waits->total, waits->count,
               PZ_KNOWN(waits->count, pz_totals_quantile(waits, 0.99)),
               PZ_KNOWN(waits->count, waits->max), holds->total, holds->count,
               PZ_KNOWN(holds->count, holds->max));
        PZ_PUT(rows, lock->failed_tries + lock->timeouts, lock->failed_tries, lock->timeouts,
               lock->unfinished_waits, lock->unfinished_time,
               pz_trace_lacks_detail(report->trace, &report->selection));
        put_holders(report, pz_result_nest(rows), lock->holders);
        pz_result *stacks = pz_result_nest(rows);
        for (guint k = 0; k < lock->stacks->len && (!report->limit || i < PZ_STACKS_SHOWN); k++) {
            const pz_wait_share *share = lock->stacks->pdata[k];
            put_share(stacks, share);
            pz_section_put_stack(stacks, share->stack);
        }
        if (lock->unfinished_waits > 0 && (!report->limit || i < report->limit))
            pz_result_note(rows, "%s: %s still waiting when the recording ended, for %s in all",
                           lock->name, pz_format_count(lock->unfinished_waits).text,
                           pz_format_duration((double)lock->unfinished_time).text);
    }
    return PZ_OK;
}

const pz_section pz_locks_section = {PZ_ROW_TYPE("LocksSection", {"locks_interposed", PZ_CELL_BOOL},
                                                 {"locks", PZ_CELL_TABLE, 0, "Locks", &lock_row}),
                                     query};
