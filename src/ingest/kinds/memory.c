/* SPDX-License-Identifier: MIT */
/* Live allocations, by pool and address. */
#include "ingest/kinds/memory.h"

#include "ingest/kinds/series.h"

typedef struct allocation {
    int64_t start, zone;
    uint64_t bytes;
    uint32_t thread_track, zone_site, stack;
} allocation;

const pz_layout pz_allocation_layout =
    PZ_LAYOUT(sizeof(allocation), PZ_SAVED(1, allocation, start), PZ_SAVED(2, allocation, zone),
              PZ_SAVED(3, allocation, bytes), PZ_SAVED(4, allocation, thread_track),
              PZ_SAVED(5, allocation, zone_site), PZ_SAVED(6, allocation, stack));

static void write_span(pz_stream *stream, const pz_series *pool, const allocation *ended,
                       int64_t time, uint16_t flags)
{
    pz_saved_map_key key = pz_saved_map_key_of(ended);
    const pz_value values[] = {{.uint = ended->bytes},        {.uint = key.id},
                               {.uint = ended->thread_track}, {.integer = ended->zone},
                               {.uint = ended->zone_site},    {.uint = ended->stack}};
    pz_track_add(pz_writer_track(pz_stream_writer(stream), pool->track),
                 pz_catalog_site(pz_stream_catalog(stream), key.scope), ended->start,
                 MAX(time, ended->start), 0, flags, values, NULL);
}

void pz_memory_apply(pz_stream *stream, const pz_merged_event *event)
{
    pz_saved_map *live = pz_stream_map_of(stream, PZ_MAP_ALLOCATIONS);
    pz_saved_map_key key = PZ_KEY(event->site, event->subject);
    allocation *old = pz_saved_map_find(live, key);
    /* What was allocated before the recording began has no known size. */
    if (!old && event->op == PZ_OP_FREE)
        return;
    if (!old && !pz_ingest_has_room(stream->parts.ingest)) {
        pz_ingest_lose(stream->parts.ingest, 1);
        return;
    }

    const pz_site_info *site = pz_catalog_site(pz_stream_catalog(stream), event->site);
    pz_series *pool = pz_series_edit(stream, site);
    if (old) {
        /* An address that is given out again was freed, at a time that we do not know. */
        write_span(stream, pool, old, event->time,
                   event->op == PZ_OP_FREE ? pz_merge_doubt(stream, old->start)
                                           : PZ_SPAN_INCOMPLETE);
        pool->live_bytes -= old->bytes;
    }
    if (event->op == PZ_OP_ALLOC) {
        *(allocation *)pz_saved_map_put(live, key, sizeof(allocation)) =
            (allocation){event->time,         event->zone,      event->bytes,
                         event->thread_track, event->zone_site, event->stack};
        pool->live_bytes += event->bytes;
    } else {
        pz_saved_map_remove(live, old);
    }
    if (pool->live_bytes_site == 0)
        pool->live_bytes_site =
            pz_stream_kind_site(stream, PZ_KIND_PLOT, site->name, PZ_PLOT_GROUP_MEMORY)->id;
    pz_series_plot(stream, pool->live_bytes_site, event->time, (double)pool->live_bytes);
}

bool pz_memory_is_live(pz_stream *stream, const pz_merged_event *event)
{
    return pz_saved_map_find(pz_stream_map_of(stream, PZ_MAP_ALLOCATIONS),
                             PZ_KEY(event->site, event->subject));
}

static int compare_starts(gconstpointer left, gconstpointer right)
{
    const allocation *a = *(allocation *const *)left, *b = *(allocation *const *)right;
    return (a->start > b->start) - (a->start < b->start);
}

void pz_memory_finish(pz_stream *stream)
{
    g_autoptr(GPtrArray) live = pz_saved_map_list(pz_stream_map_of(stream, PZ_MAP_ALLOCATIONS));
    g_ptr_array_sort(live, compare_starts);
    for (guint i = 0; i < live->len; i++) {
        const pz_site_info *site =
            pz_catalog_site(pz_stream_catalog(stream), pz_saved_map_key_of(live->pdata[i]).scope);
        write_span(stream, pz_series_edit(stream, site), live->pdata[i], stream->latest,
                   PZ_SPAN_INCOMPLETE | PZ_SPAN_UNFINISHED);
    }
}
