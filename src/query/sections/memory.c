/* SPDX-License-Identifier: MIT */
/*
 * Memory: each pool's live bytes, from its plot; and what was allocated and never freed, by zone
 * and stack, from one scan of the allocations.
 */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "query/sections/plots.h"
#include "store/made_names.h"
#include "store/read/scan.h"
#include "store/span.h"

/* Of the allocations that were made in the range. */
typedef struct memory_use {
    uint64_t allocations, bytes;
    uint64_t unfreed, unfreed_bytes; /* still live when their process's recording ended */
} memory_use;

/* Of one pool. A pool may be carved from another, so a sum over pools could count bytes twice. */
typedef struct memory_share {
    const char *pool;
    const char *zone; /* the innermost; NULL outside all zones */
    uint32_t stack;
    memory_use use;
    uint64_t peak_bytes; /* what it held when the pool was fullest */
    bool peak_is_unknown;
} memory_share;

typedef struct tally {
    pz_trace *trace;
    const pz_selection *zones;
    GPtrArray *zone_shares, *stack_shares;
    GHashTable *threads; /* NULL for all */
    GHashTable *shares;  /* both of those, as a set */
    GHashTable *by_site; /* the shares of the zones in the pool that is being scanned */
    GHashTable *plots;   /* "PROCESS NAME" to its pz_plot_summary */
    GHashTable *fullest; /* by name, the plot of the process whose pool had the highest peak */
} tally;

static double peak_of(const pz_plot_summary *plot)
{
    return fmax(plot->max, plot->before);
}

static void add_use(memory_use *use, uint64_t bytes, bool unfreed)
{
    use->allocations++;
    use->bytes += bytes;
    use->unfreed += unfreed;
    use->unfreed_bytes += unfreed ? bytes : 0;
}

static guint hash_share(gconstpointer hashed)
{
    const memory_share *share = hashed;
    return share->zone ? g_str_hash(share->zone) : share->stack;
}

static gboolean same_share(gconstpointer left, gconstpointer right)
{
    const memory_share *a = left, *b = right;
    return a->stack == b->stack && g_strcmp0(a->zone, b->zone) == 0 &&
           strcmp(a->pool, b->pool) == 0;
}

static memory_share *share_for(tally *memory, GPtrArray *list, memory_share blank)
{
    memory_share *share = g_hash_table_lookup(memory->shares, &blank);
    if (!share) {
        share = g_memdup2(&blank, sizeof blank);
        g_ptr_array_add(list, share);
        g_hash_table_add(memory->shares, share);
    }
    return share;
}

static memory_share *share_of_zone(tally *memory, const char *pool, uint32_t site)
{
    memory_share *share = g_hash_table_lookup(memory->by_site, GUINT_TO_POINTER(site));
    if (!share) {
        const char *name = pz_catalog_site(pz_trace_catalog(memory->trace), site)->name;
        share = share_for(memory, memory->zone_shares, (memory_share){pool, site ? name : NULL});
        g_hash_table_insert(memory->by_site, GUINT_TO_POINTER(site), share);
    }
    return share;
}

/* Finding arguments by name for each of millions of spans would be most of the scan. */
typedef struct columns {
    const pz_site_info *site;
    uint32_t size, thread, zone_site, stack; /* may be PZ_NO_PARAMETER */
} columns;

static pz_status scan_pool(tally *memory, const pz_track_info *pool, int64_t peak_time,
                           memory_use *use, pz_error *err)
{
    pz_scan_filter filter = pz_scan_all(pz_section_on_track(memory->zones, &pool->id));
    const pz_trace_info *info = pz_trace_describe(memory->trace);
    /* Rows add up the processes, but their peaks came at different times, so only one counts. */
    const pz_plot_summary *fullest = g_hash_table_lookup(memory->fullest, pool->name);
    bool has_peak = !fullest || fullest->track->process == pool->process;
    bool knows_peak = info->is_concluded && peak_time != PZ_TIME_UNKNOWN &&
                      (!info->detail_from || peak_time >= info->detail_from);
    filter.start_to = filter.selection.to;
    filter.selection.to = INT64_MAX;
    /* The few that retention kept from before that would pass for all there were. */
    pz_trace_keep_to_detail(memory->trace, &filter.selection);
    g_autoptr(pz_scan) scan = pz_scan_open(memory->trace, &filter);
    pz_value values[PZ_NO_PARAMETER + 1] = {0};
    columns at = {0};
    const char *name = pool->name;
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
        bool is_new = span->start >= memory->zones->from;
        bool is_at_peak =
            has_peak && span->start <= peak_time && (unfreed || pz_span_end(span) > peak_time);
        if (!is_new && !is_at_peak)
            continue;
        if (is_new)
            add_use(use, bytes, unfreed);
        memory_share *shares[] = {
            share_of_zone(memory, name, (uint32_t)values[at.zone_site].uint),
            stack ? share_for(memory, memory->stack_shares, (memory_share){name, .stack = stack})
                  : NULL};
        for (size_t i = 0; i < G_N_ELEMENTS(shares) && shares[i]; i++) {
            if (is_new)
                add_use(&shares[i]->use, bytes, unfreed);
            shares[i]->peak_bytes += is_at_peak ? bytes : 0;
            shares[i]->peak_is_unknown |= has_peak && !knows_peak;
        }
    }
    return pz_scan_status(scan, err);
}

static char *plot_key(const pz_track_info *track)
{
    return g_strdup_printf("%u %s", track->process, track->name);
}

/* clang-format off */
#define USE_COLUMNS                                                                                \
    {"allocations", PZ_CELL_INT, PZ_IN_COUNT, "allocations"},                                      \
    {"allocated_bytes", PZ_CELL_INT, PZ_IN_BYTES, "allocated"},                                    \
    {"never_freed_bytes", PZ_CELL_INT, PZ_IN_BYTES, "never freed"},                                \
    {"never_freed", PZ_CELL_INT, PZ_IN_COUNT, "in blocks"}
#define PEAK_COLUMN                                                                                \
    {"held_at_peak_bytes", PZ_CELL_INT, PZ_IN_BYTES, "held at peak", .nullable = true,             \
     .help = "What it had allocated, and was not yet freed, when the pool was fullest"}
/* clang-format on */

static void put_use(pz_result *rows, const memory_use *use)
{
    PZ_PUT(rows, use->allocations, use->bytes);
    for (int in_blocks = 0; in_blocks < 2; in_blocks++) {
        PZ_PUT(rows, in_blocks ? use->unfreed : use->unfreed_bytes);
        if (!pz_trace_describe(rows->trace)->is_concluded)
            pz_result_label(rows, "-");
    }
}

static const pz_row_type pool_row = PZ_ROW_TYPE(
    "MemoryPool", {"name", PZ_CELL_TEXT, .title = "pool"}, {"track_id", PZ_CELL_ID},
    PZ_PROCESS_COLUMN, {"peak_bytes", PZ_CELL_REAL, PZ_IN_BYTES, "peak", .nullable = true},
    {"peak_at", PZ_CELL_ID, PZ_IN_NS, "peak at", .nullable = true},
    {"live_bytes", PZ_CELL_REAL, PZ_IN_BYTES, "live at end", .nullable = true}, USE_COLUMNS);

static pz_status put_pool(tally *memory, pz_result *rows, uint32_t track, pz_error *err)
{
    const pz_track_info *pool = pz_catalog_track(pz_trace_catalog(memory->trace), track);
    g_autofree char *key = plot_key(pool);
    const pz_plot_summary *plot = g_hash_table_lookup(memory->plots, key);
    double peak = plot ? peak_of(plot) : NAN;
    int64_t peak_time = plot ? memory->zones->from : PZ_TIME_UNKNOWN;
    if (plot && peak != plot->before)
        PZ_TRY(pz_plot_peak_time(memory->trace, memory->zones, plot, &peak_time, err));
    memory_use use = {0};
    PZ_TRY(scan_pool(memory, pool, peak_time, &use, err));
    if (!plot && use.allocations == 0)
        return PZ_OK;
    pz_section_put_name(rows, pool->name, pool->process);
    PZ_PUT(rows, pool->id, pz_cell_reference(pool->process), pz_cell_measured(peak),
           PZ_KNOWN(peak_time != PZ_TIME_UNKNOWN, peak_time),
           pz_cell_measured(plot ? plot->last : NAN));
    put_use(rows, &use);
    return PZ_OK;
}

static int compare_shares(gconstpointer left, gconstpointer right)
{
    const memory_use *a = &(*(memory_share *const *)left)->use;
    const memory_use *b = &(*(memory_share *const *)right)->use;
    if (a->unfreed_bytes != b->unfreed_bytes)
        return a->unfreed_bytes < b->unfreed_bytes ? 1 : -1;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static const pz_row_type zone_row =
    PZ_ROW_TYPE("MemoryByZone",
                {"zone", PZ_CELL_TEXT, .title = "zone", .nullable = true, .if_null = "(no zone)",
                 .refers = PZ_TO_ZONE_NAME},
                {"pool", PZ_CELL_TEXT, .title = "pool"}, USE_COLUMNS, PEAK_COLUMN);

static void put_zones(pz_result *rows, GPtrArray *shares)
{
    g_ptr_array_sort(shares, compare_shares);
    for (guint i = 0; i < shares->len; i++) {
        const memory_share *share = shares->pdata[i];
        /* Alone, the row of no zone would only repeat its pool's. */
        PZ_PUT(rows, share->zone, share->pool)->hides_row = shares->len == 1 && !share->zone;
        put_use(rows, &share->use);
        PZ_PUT(rows, PZ_KNOWN(!share->peak_is_unknown, share->peak_bytes));
    }
}

static const pz_row_type stack_row =
    PZ_ROW_TYPE("MemoryByStack", {"pool", PZ_CELL_TEXT, .title = "pool"}, USE_COLUMNS, PEAK_COLUMN,
                PZ_STACK_COLUMN);

static void put_stacks(pz_result *rows, GPtrArray *shares, size_t most)
{
    g_ptr_array_sort(shares, compare_shares);
    for (guint i = 0; i < MIN(shares->len, most); i++) {
        const memory_share *share = shares->pdata[i];
        PZ_PUT(rows, share->pool);
        put_use(rows, &share->use);
        PZ_PUT(rows, PZ_KNOWN(!share->peak_is_unknown, share->peak_bytes));
        pz_section_put_stack(rows, share->stack);
    }
}

static const pz_row_type resident_row =
    PZ_ROW_TYPE("ResidentMemory", PZ_PROCESS_COLUMN, {NULL, PZ_CELL_TEXT, .title = "process"},
                {"peak_bytes", PZ_CELL_REAL, PZ_IN_BYTES, "peak", .nullable = true},
                {"last_bytes", PZ_CELL_REAL, PZ_IN_BYTES, "last", .nullable = true});

static void put_resident(pz_result *rows, const pz_plot_summary *plot)
{
    const pz_process_info *process =
        pz_catalog_process(pz_trace_catalog(rows->trace), plot->track->process);
    g_autofree char *name = g_strdup_printf("%s %" PRId64, process->name, process->pid);
    PZ_PUT(rows, pz_cell_reference(plot->track->process), name, pz_cell_measured(peak_of(plot)),
           pz_cell_measured(plot->last));
}

/* Puts what limits the figures, and then the table of pools, which says so too. Gives that. */
static pz_result *put_caveats(const pz_report *report, pz_result *out)
{
    const pz_trace_info *info = pz_trace_describe(report->trace);
    g_autoptr(GArray) gaps = pz_section_tracks(report->trace, &(pz_selection){0}, PZ_KIND_GAP);
    bool partial = pz_trace_lacks_detail(report->trace, &report->selection);
    PZ_PUT(out, pz_section_was_interposed(report->trace, "memory"), info->is_concluded,
           gaps->len > 0, partial);
    pz_result *pools = pz_result_nest(out);
    if (!info->is_concluded)
        pz_result_note(
            pools, "Until the recording ends, allocations count here only once they are freed.");
    if (gaps->len > 0)
        pz_result_note(pools, "The trace has gaps, so some allocations and frees may be missing.");
    if (partial)
        pz_result_note(pools,
                       "Retention has dropped the allocations that were freed in the first %s.",
                       pz_format_duration((double)info->detail_from).text);
    return pools;
}

static const pz_row_type memory_row = PZ_ROW_TYPE(
    "Memory", {"interposed", PZ_CELL_BOOL}, {"final", PZ_CELL_BOOL}, {"has_gaps", PZ_CELL_BOOL},
    {"partial", PZ_CELL_BOOL}, {"pools", PZ_CELL_TABLE, 0, "Memory", &pool_row},
    {"zones", PZ_CELL_TABLE, 0, "Memory by zone", &zone_row},
    {"stacks", PZ_CELL_TABLE, 0, "Memory by call stack", &stack_row},
    {"resident", PZ_CELL_TABLE, 0, "Resident memory, sampled", &resident_row});

static pz_status query(const pz_report *report, pz_result *section, pz_error *err)
{
    const pz_selection *zones = &report->selection;
    pz_result *out = pz_result_nest(section), *pools = put_caveats(report, out);
    pz_result *by_zone = pz_result_nest(out), *by_stack = pz_result_nest(out),
              *resident = pz_result_nest(out);

    g_autoptr(GArray) plots = NULL;
    PZ_TRY(pz_plots_query(report->trace, zones, PZ_PLOT_GROUP_MEMORY, &plots, err));
    g_autoptr(GHashTable) live_bytes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) fullest = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < plots->len; i++) {
        pz_plot_summary *plot = &g_array_index(plots, pz_plot_summary, i);
        const pz_plot_summary *rival = g_hash_table_lookup(fullest, plot->track->name);
        if (!rival || peak_of(plot) > peak_of(rival))
            g_hash_table_insert(fullest, (char *)plot->track->name, plot);
        if (strcmp(plot->track->name, PZ_PLOT_RESIDENT) == 0)
            put_resident(resident, plot);
        else
            g_hash_table_insert(live_bytes, plot_key(plot->track), plot);
    }

    g_autoptr(GHashTable) threads = zones->tracks ? g_hash_table_new(NULL, NULL) : NULL;
    for (size_t i = 0; threads && i < zones->track_count; i++)
        g_hash_table_add(threads, GUINT_TO_POINTER(zones->tracks[i]));
    g_autoptr(GPtrArray) zone_shares = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) stack_shares = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_site = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) shares = g_hash_table_new(hash_share, same_share);
    tally memory = {report->trace, zones,   zone_shares, stack_shares, threads,
                    shares,        by_site, live_bytes,  fullest};
    g_autoptr(GArray) tracks = pz_section_tracks(report->trace, zones, PZ_KIND_ALLOCATION);
    for (guint i = 0; i < tracks->len; i++)
        PZ_TRY(put_pool(&memory, pools, g_array_index(tracks, uint32_t, i), err));

    if (pz_result_count(pools) == 0)
        g_clear_pointer(&pools->notes, g_ptr_array_unref);
    pz_result_sort(pools, "peak_bytes");
    put_zones(by_zone, zone_shares);
    put_stacks(by_stack, stack_shares, report->limit ? PZ_STACKS_SHOWN : SIZE_MAX);
    return PZ_OK;
}

const pz_section pz_memory_section = {
    PZ_ROW_TYPE("MemorySection", {"memory", PZ_CELL_RECORD, 0, "", &memory_row}), query};
