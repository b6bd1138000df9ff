/* SPDX-License-Identifier: MIT */
/*
 * The usual switch: between a thread and a fiber that both have a few zones open and nothing else.
 * It calls nothing, and leaves every other case to fibers.c, which says how switches work.
 */
#include "runtime/markup/fibers.h"

/* As pz_lease_take(), but empty unless the stack is plain and the block has space. */
PZ_HOT pz_lease plain_lease(void)
{
    pz_thread_writer *writer = (pz_thread_writer *)pz_inline_writer();
    uint64_t top = pz_peek(&writer->head.top);

    if (PZ_UNLIKELY(!pz_peek(&pz_gate) || pz_inline_depth(top) > PZ_PLAIN_STACK_DEPTH))
        return (pz_lease){0};
    pz_poke(&writer->head.top, PZ_BUSY);
    pz_compiler_barrier();

    const pz_window *window = pz_peek(&writer->head.window);
    if (PZ_LIKELY(window->limit - window->cursor > (ptrdiff_t)PZ_FIBER_EVENT_MAX_WORDS &&
                  pz_fibers_stack_is_plain(writer, top)))
        return (pz_lease){writer, top};
    pz_store(&writer->head.top, top);
    return (pz_lease){0};
}

/* Most stacks at a switch have one or two zones. */
PZ_HOT void copy_plain(pz_zone *to, const pz_zone *from, uint64_t top)
{
    memcpy(to, from, 2 * sizeof *to);
    if (PZ_UNLIKELY(pz_inline_depth(top) > 2))
        memcpy(to + 2, from + 2, (PZ_PLAIN_STACK_DEPTH - 2) * sizeof *to);
}

PZ_HOT void save_plain(pz_lease lease, pz_saved_stack *stack)
{
    pz_poke(&stack->top, lease.top);
    pz_poke(&stack->is_plain, 1U);
    stack->call = NULL;
    stack->first_call_block = stack->untracked_calls = 0;
    copy_plain(stack->open, lease.writer->head.open, lease.top);
}

PZ_HOT void load_plain(pz_lease *lease, const pz_saved_stack *stack)
{
    lease->top = stack->top;
    copy_plain(lease->writer->head.open, stack->open, lease->top);
}

PZ_HOT void finish_entering(pz_lease lease, uint64_t id, size_t name_bytes, uint64_t ticks)
{
    pz_word *at = lease.writer->slot->window.cursor;
    uint32_t rest = pz_inline_depth(lease.top) | PZ_FIBER_ENTERS << 16;

    *at = (pz_word){(uint32_t)ticks, PZ_TAG(PZ_OP_FIBER, PZ_FIBER_DATA_BYTES + name_bytes)};
    memcpy(at + 1, &id, sizeof id);
    memcpy(at + 2, &rest, sizeof rest);
    pz_publish(lease.writer, at + 1 + PZ_WORDS(PZ_FIBER_DATA_BYTES + name_bytes));
    pz_lease_drop(lease);
}

/* False if the time needs more than an event's head, or comes from another clock than the CPU's. */
PZ_HOT bool read_plain_ticks(const pz_thread_writer *writer, uint64_t *ticks)
{
    return (*ticks = pz_ticks_read(true)) >> 32 == writer->slot->window.ticks_high;
}

/* Gives the name's length, which is PZ_FIBER_NAME_BYTES if it must be cut. */
PZ_HOT size_t put_plain_name(pz_thread_writer *writer, const char *name)
{
    char *out = (char *)(writer->slot->window.cursor + 1) + PZ_FIBER_DATA_BYTES;
    size_t bytes = 0;

    for (char next; name && bytes < PZ_FIBER_NAME_BYTES && (next = name[bytes]) != 0; bytes++)
        out[bytes] = writer->fiber.name[bytes] = next;
    writer->fiber.name_bytes = (uint32_t)bytes;
    return bytes;
}

PZ_HOT bool enter_plain(pz_lease lease, uint64_t id, const char *name)
{
    pz_running_fiber *running = &lease.writer->fiber;
    pz_fiber *next = pz_fiber_find(id);
    size_t name_bytes = 0;
    uint64_t ticks;

    if (running->runs || !read_plain_ticks(lease.writer, &ticks))
        return false;
    if (next ? pz_load(&next->is_running) || !pz_peek(&next->stack.is_plain) ||
                   pz_inline_depth(next->stack.top) == 0 || ticks <= next->left_ticks
             : (name_bytes = put_plain_name(lease.writer, name)) == PZ_FIBER_NAME_BYTES)
        return false;

    save_plain(lease, &lease.writer->own_stack);
    pz_poke(&running->runs, 1U);
    running->id = id;
    running->kept = next;
    if (next) {
        pz_poke(&next->is_running, 1U);
        load_plain(&lease, &next->stack);
    } else {
        pz_fibers_load_empty_stack(&lease);
    }
    finish_entering(lease, id, name_bytes, ticks);
    return true;
}

PZ_HOT bool leave_plain(pz_lease lease)
{
    pz_running_fiber *running = &lease.writer->fiber;
    pz_fiber *left = running->kept;
    uint64_t ticks;

    if (!running->runs || !pz_peek(&lease.writer->own_stack.is_plain) ||
        (left ? left->is_nested || pz_inline_depth(lease.top) == 0
              : pz_inline_depth(lease.top) > 0) ||
        !read_plain_ticks(lease.writer, &ticks))
        return false;
    if (left) {
        save_plain(lease, &left->stack);
        running->last_left = &left->stack;
        left->left_ticks = ticks;
        pz_store(&left->is_running, 0U);
    }
    pz_poke(&running->runs, 0U);
    load_plain(&lease, &lease.writer->own_stack);

    pz_word *at = lease.writer->slot->window.cursor;
    *at = (pz_word){(uint32_t)ticks, PZ_TAG(PZ_OP_FIBER, 0)};
    pz_publish(lease.writer, at + 1);
    pz_lease_drop(lease);
    return true;
}

void pz_fiber_enter(uint64_t id, const char *name)
{
    pz_lease lease = plain_lease();

    if (PZ_LIKELY(lease.writer)) {
        if (PZ_LIKELY(enter_plain(lease, id, name)))
            return;
        pz_lease_drop(lease);
    }
    pz_fibers_enter_fully(id, name);
}

void pz_fiber_leave(void)
{
    pz_lease lease = plain_lease();

    if (PZ_LIKELY(lease.writer)) {
        if (PZ_LIKELY(leave_plain(lease)))
            return;
        pz_lease_drop(lease);
    }
    pz_fibers_leave_fully();
}
