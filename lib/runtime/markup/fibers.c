/* SPDX-License-Identifier: MIT */
/*
 * A switch copies the writer's open zones out, and those of the other fiber or of the thread in, so
 * that the inline path knows nothing of fibers. It writes one event, and the thread's events from
 * there to the next switch are the fiber's.
 *
 * A switch that is not written, for lack of space or in a pause, is "untold". The thread's next
 * event then first says what it is running. A fiber gives up its open zones at an untold switch,
 * since nobody could say for how long they were suspended.
 */
#include "runtime/markup/fibers.h"

#include "runtime/markup/functions.h"
#include "runtime/markup/zones.h"
#include "wire/text.h"

/* What becomes of the fiber that is left. */
typedef enum fiber_fate {
    SUSPENDED,
    ENCLOSES, /* the next is nested in it */
    DESTROYED
} fiber_fate;

void pz_fibers_attach(pz_thread_writer *writer)
{
    writer->fiber =
        (pz_running_fiber){.seed = pz_zones_first_top(0) * PZ_ZONE_SEED_STEP ^ writer->tid << 40};
}

void pz_fibers_detach(pz_thread_writer *writer)
{
    if (!writer->fiber.runs)
        return;
    pz_functions_release(writer->own_stack.first_call_block);
    if (writer->fiber.kept)
        pz_fiber_remove(writer->fiber.kept);
}

/* Counters */

/* Counters belong to a thread, so each counted zone reports its share of this run. */
static PZ_COLD bool put_counters_so_far(pz_thread_writer *writer, uint64_t top)
{
    bool all_put = true;

    for (uint32_t depth = pz_inline_depth(top); depth > 0; depth--) {
        uint8_t data[sizeof depth + PZ_ZONE_COUNTS_MAX_BYTES];
        pz_op op;

        if (!(pz_peek(pz_zone_entry(writer, depth)) & PZ_ENTRY_COUNTED))
            continue;

        size_t bytes = pz_sources_end_zone(writer->sources, pz_zone_source_depth(writer, depth),
                                           &op, data + sizeof depth);
        /* Counts that come late cannot be added up, so the zone goes unmeasured. */
        bytes = sizeof depth + (op == PZ_OP_COUNTERS ? bytes : 0);
        memcpy(data, &depth, sizeof depth);

        pz_word *at = pz_reserve(writer, 1 + PZ_WORDS(bytes), true);
        if (at)
            pz_publish(writer, pz_put_untimed(at, PZ_OP_COUNTERS_SO_FAR, data, bytes));
        all_put &= at != NULL;
    }
    return all_put;
}

static PZ_COLD void restart_counters(pz_thread_writer *writer, uint64_t top)
{
    writer->fiber.has_counted = true;
    for (uint32_t depth = 1; depth <= pz_inline_depth(top); depth++) {
        if (pz_peek(pz_zone_entry(writer, depth)) & PZ_ENTRY_COUNTED)
            pz_sources_begin_zone(writer->sources, 0, pz_zone_source_depth(writer, depth));
    }
}

/* Stacks */

/* Gives the entries' marks. For those that are too deep to copy, it assumes counters. */
PZ_HOT uint64_t copy_entries(pz_zone *to, const pz_zone *from, uint64_t top)
{
    uint32_t depth = pz_inline_depth(top);
    uint64_t marks = 0;

    if (PZ_UNLIKELY(depth > PZ_INLINE_DEPTH_)) {
        depth = PZ_INLINE_DEPTH_;
        marks = PZ_ENTRY_COUNTED;
    }
    while (depth-- > 0) {
        pz_zone entry = pz_peek(&from[depth]);
        pz_poke(&to[depth], entry);
        marks |= entry;
    }
    return marks;
}

/* Entries past the inline ones change owner with their whole array. */
static PZ_COLD void swap_deep_zones(pz_thread_writer *writer, pz_saved_stack *stack)
{
    pz_zone *deep_zones = stack->deep_zones;

    stack->deep_zones = writer->deep_zones;
    pz_store(&writer->deep_zones, deep_zones);
}

PZ_HOT uint64_t save_stack(pz_thread_writer *writer, uint64_t top, pz_saved_stack *stack)
{
    pz_poke(&stack->is_plain, (uint32_t)pz_fibers_stack_is_plain(writer, top));
    pz_poke(&stack->top, top);
    stack->call = writer->call;
    stack->first_call_block = writer->first_call_block;
    stack->untracked_calls = writer->untracked_calls;
    return copy_entries(stack->open, writer->head.open, top);
}

PZ_HOT uint64_t load_stack(pz_lease *lease, pz_saved_stack *stack)
{
    pz_thread_writer *writer = lease->writer;

    lease->top = stack->top;
    writer->call = stack->call;
    writer->first_call_block = stack->first_call_block;
    writer->untracked_calls = stack->untracked_calls;
    if (PZ_UNLIKELY(pz_inline_depth(lease->top) > PZ_INLINE_DEPTH_))
        swap_deep_zones(writer, stack);
    return copy_entries(writer->head.open, stack->open, lease->top);
}

PZ_HOT void save_deep_zones(pz_thread_writer *writer, pz_saved_stack *stack)
{
    if (PZ_UNLIKELY(pz_inline_depth(stack->top) > PZ_INLINE_DEPTH_))
        swap_deep_zones(writer, stack);
}

/* Switching */

pz_fiber *pz_fibers_keep(pz_thread_writer *writer)
{
    pz_running_fiber *running = &writer->fiber;

    if (running->kept)
        return running->kept;

    /* It has an entry if it was entered before another thread had left it. That one is stale. */
    pz_fiber *stale = pz_fiber_find(running->id);
    if (stale && pz_load(&stale->is_running))
        return NULL;
    if (stale) {
        pz_functions_release(stale->stack.first_call_block);
        pz_fiber_remove(stale);
    }
    if ((running->kept = pz_fiber_add(running->id))) {
        running->kept->name_bytes = (uint16_t)running->name_bytes;
        memcpy(running->kept->name, running->name, sizeof running->name);
    }
    return running->kept;
}

PZ_HOT bool is_coroutine(const pz_thread_writer *writer)
{
    return writer->fiber.kept && writer->fiber.kept->coroutine.guard;
}

/* False if the counters of its zones were lost. */
PZ_HOT bool put_fiber_away(pz_thread_writer *writer, uint64_t top, fiber_fate fate, pz_fiber **kept)
{
    bool has_state =
        fate == ENCLOSES ||
        (fate == SUSPENDED && (pz_inline_depth(top) > 0 || writer->call || is_coroutine(writer)));
    pz_fiber *fiber =
        has_state && !writer->fiber.kept ? pz_fibers_keep(writer) : writer->fiber.kept;
    bool is_whole = true;

    if (has_state && fiber) {
        if (PZ_UNLIKELY(save_stack(writer, top, &fiber->stack) & PZ_ENTRY_COUNTED))
            is_whole = put_counters_so_far(writer, top);
        save_deep_zones(writer, &fiber->stack);
        writer->fiber.last_left = &fiber->stack;
        *kept = fiber;
        return is_whole;
    }
    if (PZ_UNLIKELY(pz_inline_depth(top) > 0))
        put_counters_so_far(writer, top);
    if (PZ_UNLIKELY(writer->first_call_block != 0))
        pz_functions_release(writer->first_call_block);
    if (fiber)
        pz_fiber_remove(fiber);
    return true;
}

PZ_HOT void copy_name(pz_running_fiber *running, const char *name)
{
    size_t bytes = name ? strlen(name) : 0;

    if (PZ_UNLIKELY(bytes >= sizeof running->name))
        bytes = pz_text_fit((uint8_t *)running->name, sizeof running->name - 1,
                            (pz_bytes){(const uint8_t *)name, bytes});
    else if (name)
        memmove(running->name, name, bytes);
    running->name_bytes = (uint32_t)bytes;
}

PZ_HOT void put_event(pz_thread_writer *writer, pz_word *at, pz_fiber_data data, size_t name_bytes,
                      uint64_t ticks)
{
    size_t bytes = PZ_FIBER_DATA_BYTES + name_bytes;
    uint32_t rest = data.depth | (uint32_t)data.flags << 16;

    memcpy(at + 1, &data.id, sizeof data.id);
    memcpy(at + 2, &rest, sizeof rest);
    pz_publish(writer, pz_put(writer, at, PZ_TAG(PZ_OP_FIBER, bytes), PZ_WORDS(bytes), ticks));
}

/* Says what the writer is running. The reader has the name of a fiber with zones open. */
PZ_HOT void put_switch(pz_thread_writer *writer, pz_word *at, uint32_t depth, unsigned flags,
                       uint64_t ticks)
{
    const pz_running_fiber *running = &writer->fiber;
    pz_fiber_data data = {0, (uint16_t)depth, (uint16_t)flags};
    size_t name_bytes = 0;

    if (running->runs) {
        data.id = running->id;
        data.flags |= PZ_FIBER_ENTERS;
    }
    if (running->runs && data.depth == 0) {
        name_bytes = running->kept ? running->kept->name_bytes : running->name_bytes;
        memcpy((uint8_t *)(at + 1) + PZ_FIBER_DATA_BYTES,
               running->kept ? running->kept->name : running->name, PZ_FIBER_NAME_BYTES);
    }
    put_event(writer, at, data, name_bytes, ticks);
}

bool pz_fibers_catch_up(pz_thread_writer *writer)
{
    writer->fiber.is_untold = false;

    pz_word *at = pz_reserve_anew(writer, PZ_FIBER_EVENT_MAX_WORDS + 1, true);
    if (at)
        put_switch(writer, at, writer->fiber.untold_depth, PZ_FIBER_IS_LATE, pz_ticks());
    writer->fiber.is_untold = !at;
    return at != NULL;
}

static void drop_zones(uint64_t *top)
{
    pz_poke(top, *top - pz_inline_depth(*top));
}

/* With `enters` false, to the thread's own stack. */
static void switch_to(pz_lease *lease, bool enters, uint64_t id, const char *name, fiber_fate fate)
{
    pz_thread_writer *writer = lease->writer;
    pz_running_fiber *running = &writer->fiber;
    bool had_zones = running->runs && pz_inline_depth(lease->top) > 0;
    bool is_paused = !pz_peek(&pz_gate);
    bool is_whole = true;
    pz_fiber *left = NULL;

    if (PZ_UNLIKELY(is_paused))
        pz_zones_note_hidden(writer, lease->top);
    if (running->runs) {
        is_whole = put_fiber_away(writer, lease->top, fate, &left);
    } else {
        save_stack(writer, lease->top, &writer->own_stack);
        save_deep_zones(writer, &writer->own_stack);
    }

    pz_fiber *next = enters ? pz_fiber_find(id) : NULL;
    if (PZ_UNLIKELY(next && pz_load(&next->is_running)))
        next = NULL; /* the program has it on two threads */

    bool is_needed = !is_paused || had_zones || (next && pz_inline_depth(next->stack.top) > 0);
    pz_word *at =
        is_needed && is_whole ? pz_reserve(writer, PZ_FIBER_EVENT_MAX_WORDS, had_zones) : NULL;
    uint64_t ticks = pz_ticks();

    if (PZ_UNLIKELY(!at)) {
        if (is_needed)
            pz_count_loss(writer, PZ_LOSS_OTHER);
        if (left)
            drop_zones(&left->stack.top);
        if (next)
            drop_zones(&next->stack.top);
    }
    /* A CPU may read its clock early, but the reader puts a fiber's runs in order by these times.
     */
    if (next && PZ_UNLIKELY(ticks <= next->left_ticks) &&
        next->left_ticks - ticks < PZ_RESTART_TICKS)
        ticks = next->left_ticks + 1;
    if (left) {
        left->left_ticks = ticks;
        pz_store(&left->is_running, 0U);
    }

    uint64_t marks = 0;
    pz_poke(&running->runs, (uint32_t)enters);
    running->id = id;
    running->kept = next;
    if (next) {
        pz_poke(&next->is_running, 1U);
        marks = load_stack(lease, &next->stack);
    } else if (enters) {
        pz_fibers_load_empty_stack(lease);
        copy_name(running, name);
    } else {
        marks = load_stack(lease, &writer->own_stack) & ~PZ_ENTRY_COUNTED;
    }

    if (PZ_LIKELY(at)) {
        put_switch(writer, at, pz_inline_depth(lease->top),
                   fate == DESTROYED ? PZ_FIBER_ENDS_PREVIOUS : 0, ticks);
    } else {
        running->is_untold = true;
        running->untold_depth = pz_inline_depth(lease->top);
        pz_empty_window(writer);
    }
    if (PZ_UNLIKELY(marks & PZ_ENTRY_COUNTED))
        restart_counters(writer, lease->top);
    if (PZ_UNLIKELY(marks & PZ_ENTRY_MOVED)) {
        pz_lease copy = *lease; /* so that the common path can keep the lease in registers */
        pz_zones_drop_moved(&copy);
        lease->top = copy.top;
    }
}

pz_lease pz_fibers_lease(void)
{
    bool recording = pz_peek(&pz_gate) != 0;

    if (!recording && (!pz_peek(&pz_now.open) || pz_peek(&pz_now.halted)))
        return (pz_lease){0};
    return pz_lease_take(recording ? PZ_LOSS_OTHER : PZ_LOSS_NONE);
}

static bool is_running(const pz_thread_writer *writer, uint64_t id)
{
    return writer->fiber.runs && writer->fiber.id == id;
}

static bool is_nested(const pz_thread_writer *writer)
{
    return writer->fiber.runs && writer->fiber.kept && writer->fiber.kept->is_nested;
}

static void nest_in(pz_thread_writer *writer, uint64_t outer_id)
{
    pz_fiber *fiber = pz_fibers_keep(writer);

    if (fiber) {
        fiber->is_nested = true;
        fiber->outer_id = outer_id;
    }
}

static void leave(pz_lease *lease, fiber_fate fate)
{
    pz_fiber *fiber = lease->writer->fiber.kept;
    bool nested = is_nested(lease->writer);

    if (nested)
        fiber->is_nested = false;
    switch_to(lease, nested, nested ? fiber->outer_id : 0, NULL, fate);
}

void pz_fibers_leave(pz_lease *lease)
{
    leave(lease, SUSPENDED);
}

void pz_fibers_enter_nested(pz_lease *lease, uint64_t id, const char *name)
{
    pz_running_fiber *running = &lease->writer->fiber;
    uint64_t outer_id = running->id;
    bool nests = running->runs;

    if (is_running(lease->writer, id))
        return;
    switch_to(lease, true, id, name, ENCLOSES);
    if (nests)
        nest_in(lease->writer, outer_id);
}

/* From one fiber straight to another, which takes its place. */
static void replace(pz_lease *lease, uint64_t id, const char *name)
{
    pz_fiber *fiber = lease->writer->fiber.kept;
    bool nested = is_nested(lease->writer);
    uint64_t outer_id = nested ? fiber->outer_id : 0;

    if (nested)
        fiber->is_nested = false;
    switch_to(lease, true, id, name, SUSPENDED);
    if (nested && outer_id != id)
        nest_in(lease->writer, outer_id);
}

void pz_fibers_enter_fully(uint64_t id, const char *name)
{
    pz_lease lease = pz_fibers_lease();

    if (!lease.writer)
        return;
    if (!is_running(lease.writer, id))
        replace(&lease, id, name);
    pz_lease_drop(lease);
}

void pz_fibers_leave_fully(void)
{
    pz_lease lease = pz_fibers_lease();

    if (!lease.writer)
        return;
    if (lease.writer->fiber.runs)
        leave(&lease, SUSPENDED);
    pz_lease_drop(lease);
}

void pz_fibers_enter_nested_fully(uint64_t id, const char *name)
{
    pz_lease lease = pz_fibers_lease();

    if (!lease.writer)
        return;
    pz_fibers_enter_nested(&lease, id, name);
    pz_lease_drop(lease);
}

static void destroy_suspended(pz_thread_writer *writer, uint64_t id)
{
    pz_fiber *fiber = pz_fiber_find(id);
    bool has_zones = false;

    if (fiber && !pz_load(&fiber->is_running)) {
        has_zones = pz_inline_depth(fiber->stack.top) > 0;
        pz_functions_release(fiber->stack.first_call_block);
        pz_fiber_remove(fiber);
    }
    if (!has_zones && !pz_peek(&pz_gate))
        return;

    pz_word *at = pz_reserve(writer, PZ_FIBER_EVENT_MAX_WORDS, has_zones);
    pz_ticks_fence();
    if (at)
        put_event(writer, at, (pz_fiber_data){id, .flags = PZ_FIBER_ONLY_ENDS}, 0, pz_ticks());
    else
        pz_count_loss(writer, PZ_LOSS_OTHER);
}

void pz_fiber_destroyed(uint64_t id)
{
    pz_lease lease = pz_fibers_lease();

    if (!lease.writer)
        return;
    if (is_running(lease.writer, id))
        leave(&lease, DESTROYED);
    else
        destroy_suspended(lease.writer, id);
    pz_lease_drop(lease);
}
