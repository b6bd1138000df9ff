/* SPDX-License-Identifier: MIT */
/*
 * An IN takes every OUT of its id that has not been taken; with none, it takes the last one again.
 * So many may hand to one, one may hand to many, and an id may be used again.
 */
#include "ingest/kinds/flows.h"

enum {
    IDS_MAX = 1 << 17,
    OUTS_OF_AN_ID_MAX = 1024
};

/* The saved map has an array of these for each id. One that was taken is alone in its array. */
typedef struct flow_out {
    int64_t time, zone;
    uint32_t thread;
    bool is_taken;
} flow_out;

static const pz_layout flow_out_layout =
    PZ_LAYOUT(sizeof(flow_out), PZ_SAVED(1, flow_out, time), PZ_SAVED(2, flow_out, zone),
              PZ_SAVED(3, flow_out, thread), PZ_SAVED(4, flow_out, is_taken));

const pz_layout pz_flow_outs_layout = PZ_LAYOUT_OF_ARRAY(flow_out_layout);

static size_t count_of(const flow_out *outs)
{
    return outs ? pz_saved_map_size_of(outs) / sizeof *outs : 0;
}

static void tell_of_limit(pz_stream *stream)
{
    pz_ingest_notice(stream->parts.ingest, "too many flows had a PZ_FLOW_OUT but no PZ_FLOW_IN "
                                           "yet; some were left out");
}

static int compare_worth(gconstpointer left, gconstpointer right)
{
    const flow_out *a = *(flow_out *const *)left, *b = *(flow_out *const *)right;
    return a->is_taken != b->is_taken ? b->is_taken - a->is_taken
                                      : (a->time > b->time) - (a->time < b->time);
}

static void forget_half(pz_stream *stream, pz_saved_map *ids)
{
    g_autoptr(GPtrArray) all = pz_saved_map_list(ids);
    g_ptr_array_sort(all, compare_worth);
    if (!((const flow_out *)all->pdata[all->len / 2 - 1])->is_taken)
        tell_of_limit(stream);
    for (guint i = 0; i < all->len / 2; i++)
        pz_saved_map_remove(ids, all->pdata[i]);
}

static void hand_out(pz_stream *stream, pz_saved_map *ids, const pz_merged_event *event)
{
    if (pz_saved_map_count(ids) >= IDS_MAX)
        forget_half(stream, ids);
    const flow_out *known = pz_saved_map_find(ids, PZ_KEY(0, event->subject));
    size_t count = count_of(known) && !known->is_taken ? count_of(known) : 0;
    if (count >= OUTS_OF_AN_ID_MAX) {
        tell_of_limit(stream);
    } else if (pz_ingest_has_room(stream->parts.ingest)) {
        flow_out *outs =
            pz_saved_map_put(ids, PZ_KEY(0, event->subject), (count + 1) * sizeof *outs);
        outs[count] = (flow_out){event->time, event->zone, event->thread_track};
    }
}

static void take_in(pz_stream *stream, pz_saved_map *ids, pz_thread *thread,
                    const pz_merged_event *event)
{
    const flow_out *outs = pz_saved_map_find(ids, PZ_KEY(0, event->subject));
    size_t count = count_of(outs);
    if (count == 0)
        return;
    if (!stream->parts.flow_site)
        stream->parts.flow_site = pz_stream_kind_site(stream, PZ_KIND_FLOW, "flow", "")->id;
    for (size_t i = 0; i < count; i++) {
        const pz_value values[] = {{.uint = event->subject},
                                   {.uint = outs[i].thread},
                                   {.integer = outs[i].zone},
                                   {.integer = event->zone},
                                   {.integer = event->time - thread->last_flow}};
        pz_track_add(pz_thread_track(stream, thread, PZ_KIND_FLOW),
                     pz_catalog_site(pz_stream_catalog(stream), stream->parts.flow_site),
                     outs[i].time, MAX(event->time, outs[i].time), 0,
                     pz_merge_doubt(stream, outs[i].time), values, NULL);
    }
    flow_out last = outs[count - 1];
    last.is_taken = true;
    *(flow_out *)pz_saved_map_put(ids, PZ_KEY(0, event->subject), sizeof last) = last;
}

void pz_flows_apply(pz_stream *stream, const pz_merged_event *event)
{
    pz_saved_map *ids = pz_stream_map_of(stream, PZ_MAP_FLOWS);
    pz_thread *thread = pz_threads_edit(stream, event->thread);
    if (event->op == PZ_OP_FLOW_OUT)
        hand_out(stream, ids, event);
    else if (thread)
        take_in(stream, ids, thread, event);
    if (thread)
        thread->last_flow = event->time;
}
