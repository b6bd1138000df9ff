/* SPDX-License-Identifier: MIT */
/* Joins late counters to their zones by ticket. */
#include "ingest/kinds/late_counters.h"

enum {
    COLUMNS = 3
};

typedef struct held_record {
    uint64_t ticks;
    uint32_t at[COLUMNS], end[COLUMNS]; /* what is left of each column, in `bytes` */
    uint8_t bytes[];
} held_record;

const pz_layout pz_held_record_layout = PZ_LAYOUT(
    sizeof(held_record), PZ_SAVED(1, held_record, ticks),
    PZ_SAVED_ARRAY(2, held_record, at, uint32_t), PZ_SAVED_ARRAY(3, held_record, end, uint32_t),
    PZ_SAVED_TAIL_BYTES(4, held_record, bytes));

void pz_late_add(pz_stream *stream, const pz_late_counters_record *record)
{
    pz_saved_map *unclaimed = pz_stream_map_of(stream, PZ_MAP_LATE_COUNTERS);
    if (pz_saved_map_count(unclaimed) >= PZ_LATE_UNCLAIMED_MAX) {
        /* Their zones were dropped, or had stopped waiting. */
        g_autoptr(GPtrArray) all = pz_saved_map_list(unclaimed);
        for (guint i = 0; i < all->len; i++)
            pz_saved_map_remove(unclaimed, all->pdata[i]);
    }
    if (record->thread <= UINT32_MAX && pz_ingest_has_room(stream->parts.ingest))
        memcpy(pz_saved_map_put(unclaimed, PZ_KEY((uint32_t)record->thread, record->ticket),
                                record->counters.bytes),
               record->counters.data, record->counters.bytes);
}

void pz_late_claim(pz_stream *stream, pz_thread *thread)
{
    pz_saved_map *unclaimed = pz_stream_map_of(stream, PZ_MAP_LATE_COUNTERS);
    uint8_t *counters = pz_saved_map_find(unclaimed, PZ_KEY(thread->id, thread->ticket));
    thread->awaits_ticket = false;
    if (counters) {
        pz_events_take_counters(stream, thread,
                                (pz_bytes){counters, pz_saved_map_size_of(counters)});
        pz_saved_map_remove(unclaimed, counters);
        return;
    }
    int64_t waited = stream->latest - pz_stream_time(stream, thread->ticket_ticks);
    thread->awaits_ticket = !stream->ending && stream->held_bytes < PZ_LATE_HELD_MAX_BYTES &&
                            waited < PZ_LATE_WAIT_SECONDS * INT64_C(1000000000);
    if (!thread->awaits_ticket)
        pz_ingest_notice(stream->parts.ingest,
                         "the counters of some zones did not arrive in time, and are not measured");
}

void pz_late_hold(pz_stream *stream, pz_thread *thread, const pz_event_decoder *rest)
{
    const pz_bytes columns[COLUMNS] = {{rest->ops, (size_t)(rest->ops_end - rest->ops)},
                                       {rest->times, (size_t)(rest->times_end - rest->times)},
                                       {rest->data, (size_t)(rest->data_end - rest->data)}};
    if (!pz_thread_is_held(thread))
        g_ptr_array_add(stream->parts.held_threads, thread);
    size_t size = sizeof(held_record) + columns[0].bytes + columns[1].bytes + columns[2].bytes;
    held_record *held = pz_saved_map_put(pz_stream_map_of(stream, PZ_MAP_HELD_EVENTS),
                                         PZ_KEY(thread->id, thread->next_held++), size);
    stream->held_bytes += size;
    held->ticks = rest->ticks;
    for (uint32_t i = 0, at = 0; i < COLUMNS; at = held->end[i++]) {
        memcpy(held->bytes + at, columns[i].data, columns[i].bytes);
        held->at[i] = at;
        held->end[i] = at + (uint32_t)columns[i].bytes;
    }
}

static void run_first_record(pz_stream *stream, pz_thread *thread)
{
    pz_saved_map *records = pz_stream_map_of(stream, PZ_MAP_HELD_EVENTS);
    held_record *held = pz_saved_map_find(records, PZ_KEY(thread->id, thread->first_held));
    const uint8_t *bytes = held->bytes;
    pz_event_decoder decoder = {bytes + held->at[0],  bytes + held->end[0], bytes + held->at[1],
                                bytes + held->end[1], bytes + held->at[2],  bytes + held->end[2],
                                held->ticks};
    pz_events_run(stream, thread, &decoder);
    if (thread->awaits_ticket) {
        held->ticks = decoder.ticks;
        held->at[0] = (uint32_t)(decoder.ops - bytes);
        held->at[1] = (uint32_t)(decoder.times - bytes);
        held->at[2] = (uint32_t)(decoder.data - bytes);
        pz_saved_map_touch(records, held);
        return;
    }
    if (decoder.damaged) {
        pz_ingest_notice(stream->parts.ingest, "some events were malformed, and were left out");
        pz_thread_unwind(stream, thread, 0, thread->parts.zones->last_time);
        thread->depth_unknown = true;
    }
    stream->held_bytes -= pz_saved_map_size_of(held);
    pz_saved_map_remove(records, held);
    thread->first_held++;
}

void pz_late_release(pz_stream *stream)
{
    GPtrArray *threads = stream->parts.held_threads;
    for (guint i = threads->len; i-- > 0;) {
        pz_thread *thread = threads->pdata[i];
        pz_saved_map_touch(pz_stream_map_of(stream, PZ_MAP_THREADS), thread);
        pz_late_claim(stream, thread);
        while (pz_thread_is_held(thread) && !thread->awaits_ticket)
            run_first_record(stream, thread);
        if (pz_thread_is_held(thread))
            continue;
        g_ptr_array_remove_index(threads, i);
        if (thread->end >= 0)
            pz_track_close(thread->parts.zones, thread->end);
    }
}

void pz_late_give_up(pz_stream *stream)
{
    bool ending = stream->ending;
    stream->ending = true;
    pz_late_release(stream);
    stream->ending = ending;
}

uint64_t pz_late_watermark(const pz_stream *stream)
{
    uint64_t ticks = stream->watermark_ticks;
    for (guint i = 0; i < stream->parts.held_threads->len; i++)
        ticks = MIN(ticks, ((const pz_thread *)stream->parts.held_threads->pdata[i])->ticket_ticks);
    return ticks;
}
