/* SPDX-License-Identifier: MIT */
/* The start of a snapshot: the definitions, where its window begins, and what was open there. */
#include "runtime/ring/past.h"

#define RECORD_SLACK_BYTES 256

/* Three columns, and then the record that is made of them. */
size_t pz_past_scratch_bytes(const pz_past *past)
{
    return 4 * (size_t)past->thread_stack.capacity + RECORD_SLACK_BYTES;
}

static pz_event_encoder columns_of(const pz_past *past, const pz_record_sink *sink)
{
    size_t bytes = past->thread_stack.capacity;
    return (pz_event_encoder){sink->scratch, sink->scratch + bytes, sink->scratch + 2 * bytes, 0};
}

static void put(const pz_past *past, const pz_record_sink *sink, pz_record record)
{
    uint8_t *start = sink->scratch + 3 * (size_t)past->thread_stack.capacity;
    sink->put(sink->context, (pz_bytes){start, (size_t)(pz_record_encode(&record, start) - start)});
}

static void put_zones(const pz_past *past, const pz_record_sink *sink, const pz_zone_stack *stack,
                      pz_open_zones_record zones)
{
    const pz_event_encoder start = columns_of(past, sink);
    pz_event_encoder end = start;

    zones.flags |= pz_zone_stack_encode(stack, &end) ? 0 : PZ_OPEN_ZONES_HIDE_SOME;
    zones.events = pz_event_record(zones.events.thread, &start, &end).events;
    put(past, sink, (pz_record){PZ_RECORD_OPEN_ZONES, .open_zones = zones});
}

static void put_fiber(const pz_past *past, const pz_record_sink *sink, const pz_open_entry *fiber)
{
    put_zones(past, sink, &past->fiber_stack,
              (pz_open_zones_record){{.thread = fiber->thread},
                                     PZ_OPEN_ZONES_OF_FIBER,
                                     fiber->fiber,
                                     fiber->ticks,
                                     fiber->name});
}

static void put_thread(pz_past *past, const pz_record_sink *sink, uint32_t id)
{
    pz_open_entry thread, fiber;

    pz_past_load(past, PZ_OPEN_THREAD, id, &thread, &past->thread_stack);
    put_zones(past, sink, &past->thread_stack, (pz_open_zones_record){{.thread = id}});
    if (!thread.is_in_fiber)
        return;
    pz_past_load(past, PZ_OPEN_FIBER, thread.fiber, &fiber, &past->fiber_stack);
    if (fiber.thread != id) {
        fiber = (pz_open_entry){PZ_OPEN_FIBER, id, past->last_clock.ticks, thread.fiber};
        pz_zone_stack_forget(&past->fiber_stack, thread.fiber_depth);
    }
    put_fiber(past, sink, &fiber);
}

static void put_event(const pz_past *past, const pz_record_sink *sink, const pz_open_entry *event,
                      pz_bytes data)
{
    const pz_event_encoder start = columns_of(past, sink);
    pz_event_encoder end = start;

    if (data.bytes + RECORD_SLACK_BYTES > past->thread_stack.capacity ||
        !pz_keyed_log_find(&past->definitions, pz_log_key(PZ_RECORD_THREAD, event->thread, 0)).data)
        return;
    memcpy(pz_event_put_data(&end, (pz_op)event->op, event->ticks, data.bytes), data.data,
           data.bytes);
    put(past, sink, pz_event_record(event->thread, &start, &end));
}

static void put_entries(pz_past *past, const pz_record_sink *sink, pz_open_kind kind)
{
    pz_open_entry entry;
    uint32_t cursor = 0;

    for (pz_bytes stored; stored = pz_keyed_log_next(&past->open, &cursor),
                          pz_bytes_take(&stored, &entry, sizeof entry);) {
        if (entry.kind != kind)
            continue;
        if (kind == PZ_OPEN_EVENT) {
            put_event(past, sink, &entry, stored);
        } else if (kind == PZ_OPEN_THREAD) {
            put_thread(past, sink, entry.thread);
        } else if (entry.thread == 0) {
            pz_past_load(past, PZ_OPEN_FIBER, entry.fiber, &entry, &past->fiber_stack);
            put_fiber(past, sink, &entry);
        }
    }
}

void pz_past_write(pz_past *past, const pz_record_sink *sink)
{
    uint32_t cursor = 0;

    for (pz_bytes record; (record = pz_keyed_log_next(&past->definitions, &cursor)).data;)
        sink->put(sink->context, record);
    if (past->lost_names)
        put(past, sink,
            (pz_record){PZ_RECORD_NOTICE,
                        .notice = {past->last_clock.ticks,
                                   "the ring had no room for some names; use a larger buffer"}});
    if (!past->has_events)
        return;

    pz_past_settle(past, UINT64_MAX);
    put(past, sink,
        (pz_record){PZ_RECORD_WINDOW, .window = {past->last_clock.ticks, past->lost_track}});
    /* Events go first, while their threads are in no zone that began after them. */
    put_entries(past, sink, PZ_OPEN_EVENT);
    put_entries(past, sink, PZ_OPEN_FIBER);
    put_entries(past, sink, PZ_OPEN_THREAD);
}
