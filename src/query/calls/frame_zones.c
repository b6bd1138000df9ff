/* SPDX-License-Identifier: MIT */
/* Reads the zones of one frame after another. A scan gives a zone's children before the zone. */
#include "query/calls/frame_zones.h"

#include <math.h>

#include "store/read/reader.h"
#include "store/span.h"

enum {
    TRACK_COST = 40 /* finding a frame's place on a track, in zones read */
};

/* A call whose time is in its name's share, unless a later one turns out to be around it. */
typedef struct counted {
    int64_t id, time;
} counted;

typedef struct zone {
    pz_frame_zone all;
    pz_zone_share share; /* in the frame being read */
    GArray *counted;
} zone;

struct pz_frame_zones {
    pz_trace *trace;
    pz_selection selection;
    GArray *tracks;
    GHashTable *by_name, *by_site;
    GPtrArray *in_frame;
    GArray *child_time; /* by depth: of the children of the zone that is to end there */
    uint64_t frames, cost;
};

static void free_zone(void *element)
{
    zone *freed = element;
    pz_totals_clear(&freed->all.times);
    g_array_unref(freed->counted);
    g_free(freed);
}

pz_frame_zones *pz_frame_zones_new(pz_trace *trace, const pz_selection *zones, uint32_t process)
{
    pz_frame_zones *table = g_new(pz_frame_zones, 1);
    *table = (pz_frame_zones){trace,
                              *zones,
                              pz_selected_tracks(trace, zones),
                              g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_zone),
                              g_hash_table_new(NULL, NULL),
                              g_ptr_array_new(),
                              g_array_new(false, true, sizeof(int64_t))};
    for (guint i = table->tracks->len; i-- > 0;) {
        uint32_t track = g_array_index(table->tracks, uint32_t, i);
        if (pz_catalog_track(pz_trace_catalog(trace), track)->process != process ||
            pz_trace_track_extent(trace, track).span_count == 0)
            g_array_remove_index_fast(table->tracks, i);
    }
    table->selection.tracks = (const uint32_t *)table->tracks->data;
    table->selection.track_count = table->tracks->len;
    table->selection.from = INT64_MIN;
    table->selection.to = INT64_MAX;
    return table;
}

void pz_frame_zones_free(pz_frame_zones *table)
{
    g_array_unref(table->tracks);
    g_hash_table_unref(table->by_site);
    g_hash_table_unref(table->by_name);
    g_ptr_array_unref(table->in_frame);
    g_array_unref(table->child_time);
    g_free(table);
}

static zone *zone_of(pz_frame_zones *table, uint32_t site)
{
    zone *found = g_hash_table_lookup(table->by_site, GUINT_TO_POINTER(site));
    if (found)
        return found;
    const char *name = pz_catalog_site(pz_trace_catalog(table->trace), site)->name;
    if (!(found = g_hash_table_lookup(table->by_name, name))) {
        found = g_new(zone, 1);
        *found = (zone){{name}, .counted = g_array_new(false, false, sizeof(counted))};
        g_hash_table_insert(table->by_name, (char *)name, found);
    }
    g_hash_table_insert(table->by_site, GUINT_TO_POINTER(site), found);
    return found;
}

/* Gives the time of its children. */
static int64_t pass_time_up(GArray *child_time, const pz_span *span, int64_t time)
{
    if (child_time->len < span->depth + 2u)
        g_array_set_size(child_time, span->depth + 2u);
    int64_t *beside = &g_array_index(child_time, int64_t, span->depth), inside = beside[1];
    beside[0] += time;
    beside[1] = 0;
    return inside;
}

static void add_span(pz_frame_zones *table, const pz_span *frame, const pz_span *span)
{
    int64_t time = MIN(pz_span_end(span), pz_span_end(frame)) - MAX(span->start, frame->start);
    int64_t inside = pass_time_up(table->child_time, span, time);
    bool begins = span->start >= frame->start;
    if (((span->flags & PZ_SPAN_INCOMPLETE) && !(span->flags & PZ_SPAN_UNFINISHED)) ||
        (time == 0 && !begins))
        return;

    zone *own = zone_of(table, span->site);
    if (own->share.longest_id == 0)
        g_ptr_array_add(table->in_frame, own);
    /* What began after this call on its track, and ended before it, is inside it. */
    while (own->counted->len > 0) {
        counted last = g_array_index(own->counted, counted, own->counted->len - 1);
        if (pz_span_track(last.id) != pz_span_track(span->id) || last.id < span->id)
            break;
        own->share.time -= last.time;
        g_array_set_size(own->counted, own->counted->len - 1);
    }
    g_array_append_vals(own->counted, &(counted){span->id, time}, 1);
    own->share.calls += begins;
    own->share.time += time;
    own->share.self += MAX(time - inside, 0);
    if (time > own->share.longest || own->share.longest_id == 0) {
        own->share.longest = time;
        own->share.longest_id = span->id;
    }
}

static void add_share(pz_frame_zone *all, const pz_zone_share *share, int64_t frame,
                      uint64_t number)
{
    pz_totals *times = &all->times;
    if (times->count == 0 || share->time > times->max) {
        times->max = share->time;
        all->worst_frame = frame;
        all->worst_number = number;
        all->sum.longest = share->longest;
        all->sum.longest_id = share->longest_id;
    }
    times->min = times->count++ ? MIN(times->min, share->time) : share->time;
    pz_histogram_add(&times->histogram, share->time);
    all->sum.calls += share->calls;
    all->sum.time += share->time;
    all->sum.self += share->self;
}

static pz_status read_frame(pz_frame_zones *table, const pz_span *frame, uint64_t most,
                            pz_error *err)
{
    if (table->tracks->len == 0)
        return PZ_OK;
    pz_scan_filter filter = pz_scan_all(table->selection);
    pz_scan_overlapping(&filter, frame->start, pz_span_end(frame));
    g_autoptr(pz_scan) scan = pz_scan_open(table->trace, &filter);
    uint32_t track = 0;

    table->cost += TRACK_COST * (uint64_t)table->tracks->len;
    for (const pz_span *span; (span = pz_scan_next(scan));) {
        if (++table->cost > most)
            return PZ_ERR_LIMIT;
        if (pz_span_track(span->id) != track)
            g_array_set_size(table->child_time, 0);
        track = pz_span_track(span->id);
        add_span(table, frame, span);
    }
    return pz_scan_status(scan, err);
}

pz_status pz_frame_zones_add(pz_frame_zones *table, const pz_span *frame, uint64_t most,
                             pz_error *err)
{
    const pz_site_info *site = pz_catalog_site(pz_trace_catalog(table->trace), frame->site);
    uint64_t number = pz_span_number(frame, site, "number");
    pz_status status = read_frame(table, frame, most, err);

    for (guint i = 0; i < table->in_frame->len; i++) {
        zone *own = table->in_frame->pdata[i];
        if (status == PZ_OK)
            add_share(&own->all, &own->share, frame->id, number);
        own->share = (pz_zone_share){0};
        g_array_set_size(own->counted, 0);
    }
    g_ptr_array_set_size(table->in_frame, 0);
    table->frames += status == PZ_OK;
    return status;
}

uint64_t pz_frame_zones_cost(const pz_frame_zones *table)
{
    return table->cost;
}

uint64_t pz_frame_zones_count(const pz_frame_zones *table)
{
    return table->frames;
}

static int most_time_first(const void *left, const void *right)
{
    const pz_frame_zone *a = *(pz_frame_zone *const *)left, *b = *(pz_frame_zone *const *)right;
    if (a->sum.time != b->sum.time)
        return a->sum.time < b->sum.time ? 1 : -1;
    return strcmp(a->name, b->name);
}

GPtrArray *pz_frame_zones_list(const pz_frame_zones *table)
{
    GPtrArray *list = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, table->by_name);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);)
        if (((pz_frame_zone *)value)->times.count > 0)
            g_ptr_array_add(list, value);
    g_ptr_array_sort(list, most_time_first);
    return list;
}

const pz_frame_zone *pz_frame_zones_find(const pz_frame_zones *table, const char *name)
{
    return g_hash_table_lookup(table->by_name, name);
}

int64_t pz_frame_zones_quantile(const pz_frame_zones *table, const pz_frame_zone *found,
                                double fraction)
{
    double present = found ? (double)found->times.count : 0;
    double rank = ceil(fraction * (double)table->frames) - ((double)table->frames - present);
    return rank >= 1 ? pz_totals_quantile(&found->times, (rank - 0.5) / present) : 0;
}
