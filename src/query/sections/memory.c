/* SPDX-License-Identifier: MIT */
/* Live bytes come from the pools' plots; the rest from one scan of the allocations. */
#include "query/sections/memory.h"

#include <math.h>
#include <string.h>

#include "store/made_names.h"
#include "store/read/scan.h"
#include "store/span.h"

typedef struct tally {
    pz_trace *trace;
    const pz_selection *zones;
    pz_memory_report *report;
    GHashTable *threads; /* NULL for all */
    GHashTable *shares;  /* the report's, as a set */
    GHashTable *by_site; /* the shares of the zones in the pool that is being scanned */
    GHashTable *plots;   /* "PROCESS NAME" to its pz_plot_summary */
} tally;

static void add_use(pz_memory_use *use, uint64_t bytes, bool unfreed)
{
    use->allocations++;
    use->bytes += bytes;
    use->unfreed += unfreed;
    use->unfreed_bytes += unfreed ? bytes : 0;
}

static guint hash_share(gconstpointer hashed)
{
    const pz_memory_share *share = hashed;
    return share->zone ? g_str_hash(share->zone) : share->stack;
}

static gboolean same_share(gconstpointer left, gconstpointer right)
{
    const pz_memory_share *a = left, *b = right;
    return a->stack == b->stack && g_strcmp0(a->zone, b->zone) == 0 &&
           strcmp(a->pool, b->pool) == 0;
}

static pz_memory_share *share_for(tally *memory, GPtrArray *list, pz_memory_share blank)
{
    pz_memory_share *share = g_hash_table_lookup(memory->shares, &blank);
    if (!share) {
        share = g_memdup2(&blank, sizeof blank);
        g_ptr_array_add(list, share);
        g_hash_table_add(memory->shares, share);
    }
    return share;
}

static pz_memory_share *share_of_zone(tally *memory, const char *pool, uint32_t site)
{
    pz_memory_share *share = g_hash_table_lookup(memory->by_site, GUINT_TO_POINTER(site));
    if (!share) {
        const char *name = pz_catalog_site(pz_trace_catalog(memory->trace), site)->name;
        share =
            share_for(memory, memory->report->zones, (pz_memory_share){pool, site ? name : NULL});
        g_hash_table_insert(memory->by_site, GUINT_TO_POINTER(site), share);
    }
    return share;
}

/* Finding arguments by name for each of millions of spans would be most of the scan. */
typedef struct columns {
    const pz_site_info *site;
    uint32_t size, thread, zone_site, stack; /* may be PZ_NO_PARAMETER */
} columns;

static pz_status scan_pool(tally *memory, pz_pool_row *pool, pz_error *err)
{
    pz_scan_filter filter = pz_scan_all(pz_section_on_track(memory->zones, &pool->track->id));
    filter.start_from = filter.selection.from;
    filter.start_to = filter.selection.to;
    filter.selection.to = INT64_MAX;
    /* The few that retention kept from before that would pass for all there were. */
    pz_trace_keep_to_detail(memory->trace, &filter.selection);
    g_autoptr(pz_scan) scan = pz_scan_open(memory->trace, &filter);
    pz_value values[PZ_NO_PARAMETER + 1] = {0};
    columns at = {0};
    const char *name = pool->track->name;
    g_hash_table_remove_all(memory->by_site);
    for (const pz_span *span; (span = pz_scan_next(scan));) {
        if (!at.site || at.site->id != span->site) {
            const pz_site_info *site = pz_catalog_site(pz_trace_catalog(memory->trace), span->site);
            at = (columns){site, pz_site_parameter(site, "size"), pz_site_parameter(site, "thread"),
                           pz_site_parameter(site, "site"), pz_site_parameter(site, "stack")};
        }
        if (pz_span_arguments(span, at.site, values) == 0 ||
            (memory->threads &&
             !g_hash_table_contains(memory->threads, GUINT_TO_POINTER(values[at.thread].uint))))
            continue;
        uint64_t bytes = values[at.size].uint;
        bool unfreed = span->flags & PZ_SPAN_UNFINISHED;
        uint32_t stack = (uint32_t)values[at.stack].uint;
        add_use(&pool->use, bytes, unfreed);
        add_use(&share_of_zone(memory, name, (uint32_t)values[at.zone_site].uint)->use, bytes,
                unfreed);
        if (stack)
            add_use(
                &share_for(memory, memory->report->stacks, (pz_memory_share){name, .stack = stack})
                     ->use,
                bytes, unfreed);
    }
    return pz_scan_status(scan, err);
}

static char *plot_key(const pz_track_info *track)
{
    return g_strdup_printf("%u %s", track->process, track->name);
}

static pz_status add_pool(tally *memory, uint32_t track, pz_error *err)
{
    pz_pool_row pool = {
        pz_catalog_track(pz_trace_catalog(memory->trace), track), {0}, NAN, NAN, PZ_TIME_UNKNOWN};
    PZ_TRY(scan_pool(memory, &pool, err));
    g_autofree char *key = plot_key(pool.track);
    const pz_plot_summary *plot = g_hash_table_lookup(memory->plots, key);
    if (plot) {
        pool.live_bytes = plot->last;
        pool.peak_bytes = fmax(plot->max, plot->before);
        pool.peak_time = memory->zones->from;
        if (pool.peak_bytes != plot->before)
            PZ_TRY(pz_plot_peak_time(memory->trace, memory->zones, plot, &pool.peak_time, err));
    }
    if (plot || pool.use.allocations > 0)
        g_array_append_val(memory->report->pools, pool);
    return PZ_OK;
}

static int compare_shares(gconstpointer left, gconstpointer right)
{
    const pz_memory_use *a = &(*(pz_memory_share *const *)left)->use;
    const pz_memory_use *b = &(*(pz_memory_share *const *)right)->use;
    if (a->unfreed_bytes != b->unfreed_bytes)
        return a->unfreed_bytes < b->unfreed_bytes ? 1 : -1;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static int compare_pools(gconstpointer left, gconstpointer right)
{
    const pz_pool_row *a = left, *b = right;
    return (a->peak_bytes < b->peak_bytes) - (a->peak_bytes > b->peak_bytes);
}

pz_status pz_memory_query(pz_trace *trace, const pz_selection *zones, pz_memory_report *out,
                          pz_error *err)
{
    g_autoptr(GArray) gaps = pz_section_tracks(trace, &(pz_selection){0}, PZ_KIND_GAP);
    *out = (pz_memory_report){.pools = g_array_new(false, false, sizeof(pz_pool_row)),
                              .zones = g_ptr_array_new_with_free_func(g_free),
                              .stacks = g_ptr_array_new_with_free_func(g_free),
                              .resident = g_array_new(false, false, sizeof(pz_plot_summary)),
                              .final = pz_trace_describe(trace)->is_concluded,
                              .has_gaps = gaps->len > 0,
                              .partial = pz_trace_lacks_detail(trace, zones)};
    g_autoptr(GArray) plots = NULL;
    PZ_TRY(pz_plots_query(trace, zones, PZ_PLOT_GROUP_MEMORY, &plots, err));
    g_autoptr(GHashTable) live_bytes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < plots->len; i++) {
        pz_plot_summary *plot = &g_array_index(plots, pz_plot_summary, i);
        if (strcmp(plot->track->name, PZ_PLOT_RESIDENT) == 0)
            g_array_append_val(out->resident, *plot);
        else
            g_hash_table_insert(live_bytes, plot_key(plot->track), plot);
    }

    g_autoptr(GHashTable) threads = zones->tracks ? g_hash_table_new(NULL, NULL) : NULL;
    for (size_t i = 0; threads && i < zones->track_count; i++)
        g_hash_table_add(threads, GUINT_TO_POINTER(zones->tracks[i]));
    g_autoptr(GHashTable) by_site = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) shares = g_hash_table_new(hash_share, same_share);
    tally memory = {trace, zones, out, threads, shares, by_site, live_bytes};
    g_autoptr(GArray) pools = pz_section_tracks(trace, zones, PZ_KIND_ALLOCATION);
    for (guint i = 0; i < pools->len; i++)
        PZ_TRY(add_pool(&memory, g_array_index(pools, uint32_t, i), err));

    g_array_sort(out->pools, compare_pools);
    g_ptr_array_sort(out->zones, compare_shares);
    g_ptr_array_sort(out->stacks, compare_shares);
    return PZ_OK;
}

void pz_memory_report_clear(pz_memory_report *report)
{
    g_clear_pointer(&report->pools, g_array_unref);
    g_clear_pointer(&report->zones, g_ptr_array_unref);
    g_clear_pointer(&report->stacks, g_ptr_array_unref);
    g_clear_pointer(&report->resident, g_array_unref);
}

static void write_use(pz_json *json, const pz_memory_use *use)
{
    pz_json_uint(json, "allocations", use->allocations);
    pz_json_uint(json, "allocated_bytes", use->bytes);
    pz_json_uint(json, "never_freed", use->unfreed);
    pz_json_uint(json, "never_freed_bytes", use->unfreed_bytes);
}

static void write_shares(pz_json *json, const char *key, const pz_trace *trace,
                         const GPtrArray *shares)
{
    pz_json_array(json, key);
    for (guint i = 0; i < shares->len; i++) {
        const pz_memory_share *share = shares->pdata[i];
        pz_json_object(json, NULL);
        if (share->stack)
            pz_section_stack(json, "frames",
                             pz_catalog_stack(pz_trace_catalog(trace), share->stack));
        else
            pz_json_text(json, "zone", share->zone);
        pz_json_text(json, "pool", share->pool);
        write_use(json, &share->use);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
}

static void write_pool(pz_json *json, const pz_pool_row *pool)
{
    pz_json_object(json, NULL);
    pz_json_text(json, "name", pool->track->name);
    pz_json_id(json, "track_id", pool->track->id);
    pz_json_reference(json, "process_id", pool->track->process);
    write_use(json, &pool->use);
    pz_json_double(json, "live_bytes", pool->live_bytes);
    pz_json_double(json, "peak_bytes", pool->peak_bytes);
    if (pool->peak_time == PZ_TIME_UNKNOWN)
        pz_json_null(json, "peak_at");
    else
        pz_json_id(json, "peak_at", pool->peak_time);
    pz_json_end_object(json);
}

pz_status pz_memory_json(pz_json *json, pz_trace *trace, const pz_selection *zones, pz_error *err)
{
    g_auto(pz_memory_report) report = {0};
    PZ_TRY(pz_memory_query(trace, zones, &report, err));
    pz_json_object(json, "memory");
    pz_json_bool(json, "interposed", pz_section_was_interposed(trace, "memory"));
    pz_json_bool(json, "final", report.final);
    pz_json_bool(json, "has_gaps", report.has_gaps);
    pz_json_bool(json, "partial", report.partial);
    pz_json_array(json, "pools");
    for (guint i = 0; i < report.pools->len; i++)
        write_pool(json, &g_array_index(report.pools, pz_pool_row, i));
    pz_json_end_array(json);
    write_shares(json, "zones", trace, report.zones);
    write_shares(json, "stacks", trace, report.stacks);
    pz_json_array(json, "resident");
    for (guint i = 0; i < report.resident->len; i++) {
        const pz_plot_summary *plot = &g_array_index(report.resident, pz_plot_summary, i);
        pz_json_object(json, NULL);
        pz_json_reference(json, "process_id", plot->track->process);
        pz_json_double(json, "last_bytes", plot->last);
        pz_json_double(json, "peak_bytes", fmax(plot->max, plot->before));
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    pz_json_end_object(json);
    return PZ_OK;
}
