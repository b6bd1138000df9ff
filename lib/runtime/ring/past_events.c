/* SPDX-License-Identifier: MIT */
/*
 * A thread's own events go straight to its stack. Those that it ran for a fiber wait in the
 * backlog, as runs, and so do the ends of async spans.
 */
#include "runtime/ring/past.h"

#include "wire/text.h"

bool pz_past_load(const pz_past *past, pz_open_kind kind, uint64_t id, pz_open_entry *entry,
                  pz_zone_stack *stack)
{
    pz_bytes stored = pz_keyed_log_find(&past->open, pz_log_key(kind, id, 0));
    bool is_known = pz_bytes_take(&stored, entry, sizeof *entry);

    if (is_known)
        memcpy(stack->steps, stored.data, stored.bytes);
    else
        *entry = (pz_open_entry){.kind = kind};
    stack->bytes = (uint32_t)stored.bytes;
    stack->last_bytes = entry->last_bytes;
    stack->depth = entry->depth;
    stack->is_relative = kind == PZ_OPEN_THREAD && past->lost_track;
    return is_known;
}

static bool put(pz_past *past, uint64_t key, const pz_open_entry *entry, pz_bytes rest,
                pz_priority priority)
{
    pz_open_entry *room = pz_keyed_log_put(&past->open, key, sizeof *entry + rest.bytes, priority);

    if (room) {
        *room = *entry;
        memcpy(room + 1, rest.data, rest.bytes);
    }
    return room != NULL;
}

static bool store(pz_past *past, uint64_t id, pz_open_entry *entry, const pz_zone_stack *stack)
{
    entry->depth = stack->depth;
    entry->last_bytes = stack->last_bytes;
    return put(past, pz_log_key(entry->kind, id, 0), entry, (pz_bytes){stack->steps, stack->bytes},
               entry->kind == PZ_OPEN_THREAD ? PZ_PRIORITY_HIGH : PZ_PRIORITY_NORMAL);
}

/* Crossings, in time order */

static void apply_run(pz_past *past, const pz_crossing *run, const pz_bytes *parts)
{
    pz_zone_stack *stack = &past->fiber_stack;
    pz_open_entry fiber;
    bool is_known = pz_past_load(past, PZ_OPEN_FIBER, run->id, &fiber, stack);

    /* A later run has been applied before this one, so what it left cannot be trusted. */
    if (run->ticks < (is_known ? fiber.ticks : past->forced_ticks)) {
        pz_zone_stack_forget(stack, stack->depth);
        if (is_known)
            store(past, run->id, &fiber, stack);
        return;
    }
    if (run->depth != stack->depth || fiber.thread != (run->enters ? 0 : run->thread))
        pz_zone_stack_forget(stack, run->depth);
    if (run->enters)
        pz_zone_stack_add_suspension(stack, run->ticks - fiber.ticks);
    if (run->enters || !is_known)
        fiber.ticks = run->ticks;
    if (parts[PZ_CROSSING_NAME].bytes > 0) {
        memset(fiber.name, 0, sizeof fiber.name);
        memcpy(fiber.name, parts[PZ_CROSSING_NAME].data, parts[PZ_CROSSING_NAME].bytes);
    }

    pz_event_decoder decoder = pz_event_decoder_of(&(pz_events_record){
        0, run->ticks, parts[PZ_CROSSING_OPS], parts[PZ_CROSSING_TIMES], parts[PZ_CROSSING_DATA]});
    for (pz_wire_event event = {0}; pz_event_next(&decoder, &event);)
        pz_zone_stack_apply(stack, &event);

    fiber.fiber = run->id;
    fiber.thread = run->leaves ? 0 : run->thread;
    fiber.ticks = run->leaves ? decoder.ticks : fiber.ticks;
    if (run->leaves &&
        (stack->depth == 0 || (run->leave_flags & (PZ_FIBER_ENDS_PREVIOUS | PZ_FIBER_IS_LATE))))
        pz_keyed_log_remove(&past->open, pz_log_key(PZ_OPEN_FIBER, run->id, 0));
    else
        store(past, run->id, &fiber, stack);
}

static void keep_event(pz_past *past, uint64_t key, uint32_t thread, const pz_wire_event *event)
{
    const pz_open_entry *earlier = (const void *)pz_keyed_log_find(&past->open, key).data;

    if (!earlier || earlier->ticks <= event->ticks)
        put(past, key, &(pz_open_entry){PZ_OPEN_EVENT, thread, event->ticks, .op = event->op},
            event->data, event->op == PZ_OP_ASYNC_BEGIN ? PZ_PRIORITY_LOW : PZ_PRIORITY_NORMAL);
}

static void apply(void *context, const pz_crossing *crossing, const pz_bytes *parts)
{
    pz_past *past = context;

    if (crossing->kind == PZ_CROSSING_RUN)
        apply_run(past, crossing, parts);
    else if (crossing->kind == PZ_CROSSING_FIBER_END)
        pz_keyed_log_remove(&past->open, pz_log_key(PZ_OPEN_FIBER, crossing->id, 0));
    else if (crossing->kind == PZ_CROSSING_ASYNC_END || crossing->ticks < past->forced_ticks)
        pz_keyed_log_remove(&past->open, crossing->id);
    else
        keep_event(
            past, crossing->id, crossing->thread,
            &(pz_wire_event){PZ_OP_ASYNC_BEGIN, 0, crossing->ticks, parts[PZ_CROSSING_DATA]});
}

void pz_past_settle(pz_past *past, uint64_t ticks)
{
    pz_backlog_take(&past->backlog, ticks, apply, past);
}

static void add_crossing(pz_past *past, pz_crossing crossing, const pz_bytes *parts)
{
    if (pz_backlog_add(&past->backlog, crossing, parts))
        return;
    pz_past_settle(past, UINT64_MAX);
    apply(past, &crossing, parts);
    past->forced_ticks = past->last_clock.ticks;
}

/* A thread's events, in the order of its record */

typedef struct thread_scan {
    pz_past *past;
    pz_open_entry thread;
    pz_event_decoder decoder;
    /* While it is in a fiber. */
    pz_crossing run;
    pz_event_decoder run_start;
    pz_bytes name;
} thread_scan;

static void begin_run(thread_scan *scan, bool enters, pz_bytes name)
{
    scan->run = (pz_crossing){.ticks = scan->decoder.ticks,
                              .id = scan->thread.fiber,
                              .thread = scan->thread.thread,
                              .depth = scan->thread.fiber_depth,
                              .kind = PZ_CROSSING_RUN,
                              .enters = enters};
    scan->run_start = scan->decoder;
    scan->name = name;
}

static void end_run(thread_scan *scan, bool leaves, uint16_t flags)
{
    const pz_event_decoder *from = &scan->run_start, *to = &scan->decoder;

    /* A job that ran from start to end leaves nothing to remember. */
    if (scan->run.enters && scan->run.depth == 0 && leaves && scan->thread.fiber_depth == 0)
        return;
    scan->run.leaves = leaves;
    scan->run.leave_flags = flags;
    add_crossing(scan->past, scan->run,
                 (pz_bytes[]){{from->ops, (size_t)(to->ops - from->ops)},
                              {from->times, (size_t)(to->times - from->times)},
                              {from->data, (size_t)(to->data - from->data)},
                              scan->name});
}

static void switch_fiber(thread_scan *scan, const pz_wire_event *event)
{
    pz_bytes name = event->data;
    pz_fiber_data data = {.depth = UINT16_MAX};

    pz_bytes_take(&name, &data, PZ_FIBER_DATA_BYTES);
    if (name.bytes >= PZ_FIBER_NAME_BYTES)
        return;
    if (data.flags & PZ_FIBER_ONLY_ENDS) {
        add_crossing(scan->past,
                     (pz_crossing){event->ticks, data.id, .kind = PZ_CROSSING_FIBER_END},
                     (pz_bytes[PZ_CROSSING_PARTS]){{0}});
        return;
    }
    if (scan->thread.is_in_fiber)
        end_run(scan, true, data.flags);
    scan->thread.is_in_fiber = data.flags & PZ_FIBER_ENTERS;
    scan->thread.fiber = data.id;
    scan->thread.fiber_depth = data.depth;
    if (scan->thread.is_in_fiber)
        begin_run(scan, true, name);
    else if (data.depth < scan->past->thread_stack.depth)
        pz_zone_stack_unwind(&scan->past->thread_stack, data.depth, event->ticks);
}

/* Sites with one name are one series, or one kind of async span. */
static uint64_t key_by_name(const pz_past *past, pz_op family, pz_bytes data)
{
    uint32_t id = 0;
    uint64_t async_id = 0;
    pz_record site;

    pz_bytes_take(&data, &id, sizeof id);
    if (family == PZ_OP_ASYNC_BEGIN)
        pz_bytes_take(&data, &async_id, sizeof async_id);

    pz_bytes encoded = pz_keyed_log_find(&past->definitions, pz_log_key(PZ_RECORD_SITE, id, 0));
    uint64_t name = pz_record_next(&encoded, &site)
                        ? pz_text_hash(family, (pz_bytes){(const uint8_t *)site.site.name,
                                                          strlen(site.site.name)})
                        : id;
    return pz_log_key(PZ_OPEN_EVENT, name, async_id);
}

static void note_other(thread_scan *scan, const pz_wire_event *event)
{
    pz_past *past = scan->past;
    uint32_t thread = scan->thread.thread;
    pz_bytes data = event->data;
    uint64_t lock;

    switch (event->op) {
    case PZ_OP_FIBER:
        switch_fiber(scan, event);
        break;
    case PZ_OP_PLOT:
        keep_event(past, key_by_name(past, PZ_OP_PLOT, data), thread, event);
        break;
    case PZ_OP_FRAME:
    case PZ_OP_FRAME_BEGIN:
    case PZ_OP_FRAME_END:
        keep_event(past, key_by_name(past, PZ_OP_FRAME, data), thread, event);
        break;
    case PZ_OP_ASYNC_BEGIN:
    case PZ_OP_ASYNC_END:
        add_crossing(past,
                     (pz_crossing){event->ticks, key_by_name(past, PZ_OP_ASYNC_BEGIN, data), thread,
                                   .kind = event->op == PZ_OP_ASYNC_END ? PZ_CROSSING_ASYNC_END
                                                                        : PZ_CROSSING_ASYNC_BEGIN},
                     (pz_bytes[PZ_CROSSING_PARTS]){[PZ_CROSSING_DATA] = data});
        break;
    case PZ_OP_LOCK_DESTROY:
        if (pz_bytes_take(&data, &lock, sizeof lock))
            pz_past_forget_lock_name(past, lock, event->ticks);
        break;
    default:
        break;
    }
}

static uint32_t depth_after(uint32_t depth, const pz_wire_event *event)
{
    if (event->op == PZ_OP_BEGIN || event->op == PZ_OP_BEGIN_VALUES)
        return depth + 1;
    if (event->op == PZ_OP_END)
        return depth - (depth > 0);
    return pz_depth_left_by(event) < depth ? pz_depth_left_by(event) : depth;
}

void pz_past_absorb_events(pz_past *past, const pz_events_record *record)
{
    thread_scan scan = {.past = past, .decoder = pz_event_decoder_of(record)};

    pz_past_load(past, PZ_OPEN_THREAD, record->thread, &scan.thread, &past->thread_stack);
    scan.thread.thread = (uint32_t)record->thread;
    begin_run(&scan, false, (pz_bytes){NULL, 0});
    for (pz_wire_event event = {0}; pz_event_next(&scan.decoder, &event);) {
        if (scan.thread.is_in_fiber)
            scan.thread.fiber_depth = depth_after(scan.thread.fiber_depth, &event);
        else
            pz_zone_stack_apply(&past->thread_stack, &event);
        if (PZ_UNLIKELY(event.op > PZ_OP_BEGIN_VALUES && event.op < PZ_OP_BEGIN))
            note_other(&scan, &event);
    }
    if (scan.thread.is_in_fiber)
        end_run(&scan, false, 0);

    if (scan.thread.is_in_fiber || past->thread_stack.depth > 0 || past->thread_stack.bytes > 0)
        past->lost_track |= !store(past, record->thread, &scan.thread, &past->thread_stack);
    else
        pz_keyed_log_remove(&past->open, pz_log_key(PZ_OPEN_THREAD, record->thread, 0));
}

void pz_past_end_thread(pz_past *past, const pz_ending_record *record)
{
    pz_open_entry thread;

    pz_past_load(past, PZ_OPEN_THREAD, record->id, &thread, &past->thread_stack);
    pz_keyed_log_remove(&past->open, pz_log_key(PZ_OPEN_THREAD, record->id, 0));
    if (thread.is_in_fiber)
        add_crossing(past,
                     (pz_crossing){record->ticks, thread.fiber, .kind = PZ_CROSSING_FIBER_END},
                     (pz_bytes[PZ_CROSSING_PARTS]){{0}});
}
