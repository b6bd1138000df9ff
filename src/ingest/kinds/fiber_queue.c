/* SPDX-License-Identifier: MIT */
/* Events are kept in the stream's own encoding, so that the zone loop reads them as fast as any. */
#include "ingest/kinds/fiber_queue.h"

#include "ingest/events.h"
#include "ingest/kinds/fibers.h"

enum {
    COLUMNS = 3
};

/* A switch, or a thread's events between two. */
typedef struct step {
    uint64_t ticks; /* to sort by */
    uint64_t value; /* the fiber's id, or the ticks from which the events count */
    uint32_t host;
    uint32_t at, bytes[COLUMNS]; /* in the queue's bytes: the columns, or a name and its NUL */
    uint16_t depth, flags;
    bool is_switch;
} step;

static const pz_layout step_layout = PZ_LAYOUT(
    sizeof(step), PZ_SAVED(1, step, ticks), PZ_SAVED(2, step, value), PZ_SAVED(3, step, host),
    PZ_SAVED(4, step, at), PZ_SAVED_ARRAY(5, step, bytes, uint32_t), PZ_SAVED(6, step, depth),
    PZ_SAVED(7, step, flags), PZ_SAVED(8, step, is_switch));

const pz_layout pz_fiber_steps_layout = PZ_LAYOUT_OF_ARRAY(step_layout);

GArray *pz_fiber_queue_new_steps(void)
{
    return g_array_new(false, false, sizeof(step));
}

static void apply_events(pz_stream *stream, pz_thread *row, const step *events)
{
    const uint8_t *ops = stream->parts.fiber_bytes->data + events->at;
    const uint8_t *times = ops + events->bytes[0], *data = times + events->bytes[1];
    pz_event_decoder decoder = {ops,          times, times, data, data, data + events->bytes[2],
                                events->value};

    if (!row) {
        pz_events_lose(stream, &decoder);
        return;
    }
    pz_events_run(stream, row, &decoder);
    if (decoder.damaged) {
        pz_ingest_notice(stream->parts.ingest, "some events were malformed, and were left out");
        pz_thread_unwind(stream, row, 0, row->parts.zones->last_time);
        row->depth_unknown = true;
    }
}

static void apply(pz_stream *stream, const step *next)
{
    pz_thread *host = pz_threads_edit(stream, next->host);
    if (!next->is_switch)
        apply_events(stream, host ? pz_fibers_running(stream, host) : NULL, next);
    else if (host)
        pz_fibers_switch(stream, host, (pz_fiber_data){next->value, next->depth, next->flags},
                         next->bytes[0] ? (char *)stream->parts.fiber_bytes->data + next->at : "",
                         pz_stream_time(stream, next->ticks));
}

static int compare_steps(gconstpointer left, gconstpointer right)
{
    const step *a = left, *b = right;
    return (a->ticks > b->ticks) - (a->ticks < b->ticks);
}

static void drop_first(pz_stream *stream, guint count)
{
    GArray *steps = g_array_remove_range(stream->parts.fiber_steps, 0, count);
    g_autoptr(GByteArray) old = stream->parts.fiber_bytes;
    stream->parts.fiber_bytes = g_byte_array_new();
    for (guint i = 0; i < steps->len; i++) {
        step *kept = &g_array_index(steps, step, i);
        guint at = stream->parts.fiber_bytes->len,
              bytes = kept->bytes[0] + kept->bytes[1] + kept->bytes[2];
        if (bytes > 0)
            g_byte_array_append(stream->parts.fiber_bytes, old->data + kept->at, bytes);
        kept->at = at;
    }
}

/* The sort is stable, so a thread's steps of one tick keep their order. */
static void apply_first(pz_stream *stream, uint64_t ticks, guint most)
{
    GArray *steps = stream->parts.fiber_steps;
    guint count = 0;
    g_array_sort(steps, compare_steps);
    for (; count < most && (ticks == UINT64_MAX || g_array_index(steps, step, count).ticks < ticks);
         count++)
        apply(stream, &g_array_index(steps, step, count));
    if (count > 0)
        drop_first(stream, count);
}

void pz_fiber_queue_apply(pz_stream *stream, uint64_t ticks)
{
    if (stream->parts.fiber_steps->len > 0 && (ticks > stream->merged_ticks || ticks == UINT64_MAX))
        apply_first(stream, ticks, stream->parts.fiber_steps->len);
}

static void add(pz_stream *stream, pz_thread *host, step added, const pz_bytes columns[COLUMNS])
{
    GArray *steps = stream->parts.fiber_steps;
    host->fiber.queued_ticks = added.ticks = MAX(added.ticks, host->fiber.queued_ticks);
    added.host = host->id;
    added.at = stream->parts.fiber_bytes->len;
    for (int i = 0; i < COLUMNS; i++) {
        added.bytes[i] = (uint32_t)columns[i].bytes;
        if (added.bytes[i] > 0)
            g_byte_array_append(stream->parts.fiber_bytes, columns[i].data, added.bytes[i]);
    }
    g_array_append_val(steps, added);
    if (steps->len * sizeof added + stream->parts.fiber_bytes->len > PZ_FIBER_QUEUE_MAX_BYTES)
        apply_first(stream, UINT64_MAX, (steps->len + 1) / 2);
}

bool pz_fiber_queue_switch(pz_stream *stream, pz_thread *host, const pz_wire_event *event,
                           int64_t time)
{
    pz_bytes rest = event->data;
    pz_fiber_data data = {.depth = UINT16_MAX};
    char name[PZ_FIBER_NAME_BYTES] = "";
    if ((rest.bytes > 0 && !pz_bytes_take(&rest, &data, PZ_FIBER_DATA_BYTES)) || host->fiber.is_row)
        return false;
    pz_bytes_take(&rest, name, MIN(rest.bytes, sizeof name - 1));

    if (!(data.flags & PZ_FIBER_ONLY_ENDS)) {
        host->fiber.is_inside = data.flags & PZ_FIBER_ENTERS;
        /* Ends may have been lost while the stream took the thread to be in a fiber. */
        if (!host->fiber.is_inside && data.depth < host->parts.zones->depth)
            pz_thread_unwind(stream, host, data.depth, time);
    }
    add(stream, host,
        (step){event->ticks, data.id, .depth = data.depth, .flags = data.flags, .is_switch = true},
        (pz_bytes[COLUMNS]){{(const uint8_t *)name, *name ? strlen(name) + 1 : 0}});
    return true;
}

void pz_fiber_queue_leave(pz_stream *stream, pz_thread *host, uint16_t flags, uint64_t ticks)
{
    if (host->fiber.is_inside)
        add(stream, host, (step){ticks, .flags = flags, .is_switch = true}, (pz_bytes[COLUMNS]){0});
    host->fiber.is_inside = false;
}

void pz_fiber_queue_events(pz_stream *stream, pz_thread *host, pz_event_decoder *decoder)
{
    const pz_event_decoder first = *decoder;
    pz_event_decoder ahead = first;
    uint64_t ticks = 0;

    for (pz_wire_event event; pz_event_next(&ahead, &event) && event.op != PZ_OP_FIBER;
         *decoder = ahead)
        ticks = decoder->ops == first.ops ? event.ticks : ticks;
    if (decoder->ops != first.ops)
        add(stream, host, (step){pz_clock_unwrap(&stream->clock, ticks), first.ticks},
            (pz_bytes[COLUMNS]){{first.ops, (size_t)(decoder->ops - first.ops)},
                                {first.times, (size_t)(decoder->times - first.times)},
                                {first.data, (size_t)(decoder->data - first.data)}});
}

static void store(pz_saved_map *map, const void *data, size_t size)
{
    void *stored = pz_saved_map_find(map, PZ_KEY(0, 0));
    if (size > 0)
        memcpy(pz_saved_map_put(map, PZ_KEY(0, 0), size), data, size);
    else if (stored)
        pz_saved_map_remove(map, stored);
}

void pz_fiber_queue_store(pz_stream *stream)
{
    const pz_stream_parts *parts = &stream->parts;
    store(pz_stream_map_of(stream, PZ_MAP_FIBER_STEPS), parts->fiber_steps->data,
          parts->fiber_steps->len * sizeof(step));
    store(pz_stream_map_of(stream, PZ_MAP_FIBER_BYTES), parts->fiber_bytes->data,
          parts->fiber_bytes->len);
}

void pz_fiber_queue_restore(pz_stream *stream)
{
    const void *steps =
        pz_saved_map_find(pz_stream_map_of(stream, PZ_MAP_FIBER_STEPS), PZ_KEY(0, 0));
    const void *bytes =
        pz_saved_map_find(pz_stream_map_of(stream, PZ_MAP_FIBER_BYTES), PZ_KEY(0, 0));
    if (steps)
        g_array_append_vals(stream->parts.fiber_steps, steps,
                            (guint)(pz_saved_map_size_of(steps) / sizeof(step)));
    if (bytes)
        g_byte_array_append(stream->parts.fiber_bytes, bytes, (guint)pz_saved_map_size_of(bytes));
}
