/* SPDX-License-Identifier: MIT */
/* Open async spans. Each takes the lowest free lane of its process's one track. */
#include "ingest/kinds/async.h"

#include "ingest/names/sites.h"

typedef struct open_span {
    pz_merged_event begin;
    uint16_t lane;
} open_span;

const pz_layout pz_async_span_layout =
    PZ_LAYOUT(sizeof(open_span), PZ_SAVED_STRUCT(1, open_span, begin, pz_merged_event_layout),
              PZ_SAVED(2, open_span, lane));

bool pz_async_keep_values(pz_stream *stream, pz_merged_event *begin, pz_bytes recorded)
{
    const pz_stream_site *site = pz_sites_need(stream, begin->site);
    pz_value values[PZ_FORMAT_MAX_PARAMETERS];
    if (site->value_count == 0 || recorded.bytes == 0 || !pz_ingest_has_room(stream->parts.ingest))
        return true;
    if (!pz_site_read_values(site, recorded, values))
        return false;
    begin->values_key = ++stream->async_serial;
    memcpy(pz_saved_map_put(pz_stream_map_of(stream, PZ_MAP_ASYNC_VALUES),
                            PZ_KEY(0, begin->values_key), recorded.bytes),
           recorded.data, recorded.bytes);
    return true;
}

/* Also gives back the span's lane and values. */
static void write_span(pz_stream *stream, const open_span *span, int64_t end, uint32_t end_thread,
                       uint16_t flags)
{
    const pz_merged_event *begin = &span->begin;
    pz_saved_map *kept = pz_stream_map_of(stream, PZ_MAP_ASYNC_VALUES);
    uint8_t *recorded = pz_saved_map_find(kept, PZ_KEY(0, begin->values_key));
    pz_stream_site *site = pz_sites_need(stream, begin->site);
    pz_value values[PZ_FORMAT_MAX_PARAMETERS + 3];
    bool with_values =
        recorded &&
        pz_site_read_values(site, (pz_bytes){recorded, pz_saved_map_size_of(recorded)}, values);
    pz_value *own = values + (with_values ? site->value_count : 0);
    own[0].uint = begin->subject;
    own[1].uint = begin->thread_track;
    own[2].uint = end_thread;
    pz_track_add(pz_stream_track(stream, &stream->async_track, PZ_KIND_ASYNC, "async", ""),
                 pz_stream_site_define(stream, site, PZ_USE_ASYNC, with_values), begin->time,
                 MAX(end, begin->time), span->lane, flags, values, NULL);
    pz_lane_give_back(stream->async_lanes, span->lane);
    if (recorded)
        pz_saved_map_remove(kept, recorded);
}

/* A begin and its end have sites of their own. The first site seen with a name stands for it. */
static pz_saved_map_key key_of(pz_stream *stream, const pz_merged_event *event)
{
    pz_stream_site *site = pz_sites_need(stream, event->site);
    const pz_stream_site *first = g_hash_table_lookup(stream->parts.async_names, site->texts);
    if (!first)
        g_hash_table_insert(stream->parts.async_names, site->texts, site);
    return PZ_KEY((first ? first : site)->id, event->subject);
}

/* Which site stands for a name is not saved, so the open spans get their keys anew. */
void pz_async_restore(pz_stream *stream)
{
    pz_saved_map *spans = pz_stream_map_of(stream, PZ_MAP_ASYNC_SPANS);
    g_autoptr(GPtrArray) open = pz_saved_map_list(spans);
    g_autofree open_span *copies = g_new(open_span, open->len);
    for (guint i = 0; i < open->len; i++) {
        copies[i] = *(open_span *)open->pdata[i];
        pz_saved_map_remove(spans, open->pdata[i]);
    }
    for (guint i = 0; i < open->len; i++)
        *(open_span *)pz_saved_map_put(spans, key_of(stream, &copies[i].begin), sizeof *copies) =
            copies[i];
}

bool pz_async_is_open(pz_stream *stream, const pz_merged_event *event)
{
    return pz_saved_map_find(pz_stream_map_of(stream, PZ_MAP_ASYNC_SPANS), key_of(stream, event));
}

void pz_async_apply(pz_stream *stream, const pz_merged_event *event)
{
    pz_saved_map *spans = pz_stream_map_of(stream, PZ_MAP_ASYNC_SPANS);
    pz_saved_map_key key = key_of(stream, event);
    open_span *open = pz_saved_map_find(spans, key);
    bool ends = event->op == PZ_OP_ASYNC_END;
    if (open) {
        /* Sites past the limit share site 0, so this end may be of another name. */
        bool is_its_end = ends && key.scope != 0;
        write_span(stream, open, event->time, ends ? event->thread_track : 0,
                   is_its_end ? pz_merge_doubt(stream, open->begin.time) : PZ_SPAN_INCOMPLETE);
        pz_saved_map_remove(spans, open);
        if (ends)
            return;
    }

    open_span span = {*event, pz_lane_take(stream->async_lanes, PZ_ASYNC_LANES)};
    if (ends) {
        span.begin.thread_track = 0;
        write_span(stream, &span, event->time, event->thread_track, PZ_SPAN_INCOMPLETE);
    } else if (pz_ingest_has_room(stream->parts.ingest)) {
        *(open_span *)pz_saved_map_put(spans, key, sizeof span) = span;
    } else {
        write_span(stream, &span, event->time, 0, PZ_SPAN_INCOMPLETE);
    }
}

static int compare_begins(gconstpointer left, gconstpointer right)
{
    const open_span *a = *(open_span *const *)left, *b = *(open_span *const *)right;
    if (a->begin.time != b->begin.time)
        return a->begin.time < b->begin.time ? -1 : 1;
    return a->lane - b->lane;
}

void pz_async_finish(pz_stream *stream)
{
    g_autoptr(GPtrArray) open = pz_saved_map_list(pz_stream_map_of(stream, PZ_MAP_ASYNC_SPANS));
    g_ptr_array_sort(open, compare_begins);
    for (guint i = 0; i < open->len; i++)
        write_span(stream, open->pdata[i], stream->latest, 0,
                   PZ_SPAN_INCOMPLETE | PZ_SPAN_UNFINISHED);
    if (stream->async_track)
        pz_track_close(pz_writer_track(pz_stream_writer(stream), stream->async_track),
                       stream->latest);
}
