/* SPDX-License-Identifier: MIT */
/* The queue of events that wait for a watermark. */
#include "ingest/merge.h"

#include "ingest/handover.h"
#include "ingest/kinds/async.h"
#include "ingest/kinds/flows.h"
#include "ingest/kinds/frames.h"
#include "ingest/kinds/locks.h"
#include "ingest/kinds/memory.h"
#include "ingest/kinds/series.h"

const pz_layout pz_merged_event_layout =
    PZ_LAYOUT(sizeof(pz_merged_event), PZ_SAVED(1, pz_merged_event, ticks),
              PZ_SAVED(2, pz_merged_event, time), PZ_SAVED(3, pz_merged_event, subject),
              PZ_SAVED(4, pz_merged_event, bytes), PZ_SAVED(5, pz_merged_event, zone),
              PZ_SAVED(6, pz_merged_event, zone_site), PZ_SAVED(7, pz_merged_event, thread),
              PZ_SAVED(8, pz_merged_event, thread_track), PZ_SAVED(9, pz_merged_event, site),
              PZ_SAVED(10, pz_merged_event, stack), PZ_SAVED(11, pz_merged_event, op),
              PZ_SAVED(12, pz_merged_event, mode));

const pz_layout pz_unmerged_layout = PZ_LAYOUT_OF_ARRAY(pz_merged_event_layout);

static void apply_loss(pz_stream *stream, const pz_merged_event *event)
{
    pz_thread *thread = pz_threads_edit(stream, event->thread);
    int64_t *until = thread ? &thread->loss_until : &stream->all_loss_until;
    *until = MAX(*until, event->time);
    stream->any_loss_until = MAX(stream->any_loss_until, event->time);
}

static void apply(pz_stream *stream, const pz_merged_event *event)
{
    switch (event->op) {
    case PZ_OP_ALLOC:
    case PZ_OP_FREE:
        pz_memory_apply(stream, event);
        break;
    case PZ_OP_PLOT:
        pz_series_plot(stream, event->site, event->time, event->value);
        break;
    case PZ_OP_FRAME:
    case PZ_OP_FRAME_BEGIN:
    case PZ_OP_FRAME_END:
        pz_frames_apply(stream, event);
        break;
    case PZ_OP_ASYNC_BEGIN:
    case PZ_OP_ASYNC_END:
        pz_async_apply(stream, event);
        break;
    case PZ_OP_FLOW_OUT:
    case PZ_OP_FLOW_IN:
        pz_flows_apply(stream, event);
        break;
    case PZ_MERGED_LOSS_BEGINS:
        apply_loss(stream, event);
        break;
    case PZ_MERGED_LOSS_ENDS:
        stream->all_loss_until = stream->any_loss_until = event->time;
        break;
    default:
        pz_locks_apply(stream, event);
        break;
    }
}

static int compare_events(gconstpointer left, gconstpointer right)
{
    const pz_merged_event *a = left, *b = right;
    return (a->ticks > b->ticks) - (a->ticks < b->ticks);
}

/* The sort is stable, so a thread's events of one tick keep their order. */
static void sort(GArray *queue)
{
    const pz_merged_event *events = (const void *)queue->data;
    for (guint i = 1; i < queue->len; i++) {
        if (events[i].ticks < events[i - 1].ticks) {
            g_array_sort(queue, compare_events);
            return;
        }
    }
}

static void apply_first(pz_stream *stream, guint count)
{
    GArray *queue = stream->parts.unmerged;
    for (guint i = 0; i < count; i++) {
        pz_merged_event *next = &g_array_index(queue, pz_merged_event, i);
        pz_handover_order(stream, next, count - i);
        apply(stream, next);
    }
    if (count > 0)
        g_array_remove_range(queue, 0, count);
}

void pz_merge_add(pz_stream *stream, pz_thread *thread, const pz_merged_event *event)
{
    GArray *queue = stream->parts.unmerged;
    pz_merged_event added = *event;
    if (thread) {
        thread->merge_ticks = added.ticks = MAX(added.ticks, thread->merge_ticks);
        pz_zone_reference zone = pz_thread_innermost(thread);
        added.zone = zone.id;
        added.zone_site = zone.site;
        added.thread = thread->id;
        added.thread_track = thread->tracks[PZ_KIND_ZONE];
    }
    if (added.ticks < stream->parts.forced_ticks) {
        pz_ingest_notice(stream->parts.ingest,
                         "more than %d events of several threads waited to be put in order; "
                         "some lock holders, frees and async ends were not matched",
                         PZ_UNMERGED_MAX);
        stream->parts.forced_ticks = 0;
    }
    g_array_append_val(queue, added);
    if (queue->len >= PZ_UNMERGED_MAX) {
        sort(queue);
        stream->parts.forced_ticks = g_array_index(queue, pz_merged_event, queue->len / 2).ticks;
        apply_first(stream, queue->len / 2);
    }
}

void pz_merge_up_to(pz_stream *stream, uint64_t ticks)
{
    if (ticks <= stream->merged_ticks && ticks != UINT64_MAX)
        return;
    stream->merged_ticks = ticks;
    GArray *queue = stream->parts.unmerged;
    sort(queue);
    guint count = queue->len;
    while (ticks != UINT64_MAX && count > 0 &&
           g_array_index(queue, pz_merged_event, count - 1).ticks >= ticks)
        count--;
    apply_first(stream, count);
}

void pz_merge_store(pz_stream *stream)
{
    const GArray *queue = stream->parts.unmerged;
    size_t size = queue->len * sizeof(pz_merged_event);
    void *stored = pz_saved_map_put(pz_stream_map_of(stream, PZ_MAP_UNMERGED), PZ_KEY(0, 0), size);
    if (size > 0)
        memcpy(stored, queue->data, size);
}

void pz_merge_restore(pz_stream *stream)
{
    const void *stored = pz_saved_map_find(pz_stream_map_of(stream, PZ_MAP_UNMERGED), PZ_KEY(0, 0));
    if (stored)
        g_array_append_vals(stream->parts.unmerged, stored,
                            (guint)(pz_saved_map_size_of(stored) / sizeof(pz_merged_event)));
}
