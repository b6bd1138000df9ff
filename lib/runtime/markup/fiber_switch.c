/* SPDX-License-Identifier: MIT */
/*
 * The usual switch: between a thread and a fiber that both have a few zones open and nothing else.
 * It calls nothing, and leaves every other case to fibers.c, which says how switches work.
 */
#include "runtime/buffer/quick.h"
#include "runtime/markup/fibers.h"

PZ_HOT bool take_plain(pz_quick *quick)
{
    if (PZ_UNLIKELY(!pz_peek(&pz_gate)) ||
        !pz_quick_take(quick, PZ_PLAIN_STACK_DEPTH + 1, PZ_FIBER_EVENT_MAX_WORDS))
        return false;
    return PZ_LIKELY(pz_fibers_stack_is_plain(quick->writer, quick->top)) || pz_quick_drop(quick);
}

/* Most stacks at a switch have one or two zones. */
PZ_HOT void copy_plain(pz_zone *to, const pz_zone *from, uint64_t top)
{
    memcpy(to, from, 2 * sizeof *to);
    if (PZ_UNLIKELY(pz_inline_depth(top) > 2))
        memcpy(to + 2, from + 2, (PZ_PLAIN_STACK_DEPTH - 2) * sizeof *to);
}

PZ_HOT void save_plain(const pz_quick *quick, pz_saved_stack *stack)
{
    const pz_zone *open = quick->writer->head.open;

    pz_poke(&stack->top, quick->top);
    pz_poke(&stack->is_plain, 1U);
    stack->call = NULL;
    stack->first_call_block = stack->untracked_calls = 0;
    copy_plain(stack->open, open, quick->top);
}

PZ_HOT void load_plain(pz_quick *quick, const pz_saved_stack *stack)
{
    quick->top = stack->top;
    copy_plain(quick->writer->head.open, stack->open, quick->top);
}

PZ_HOT uint64_t whole_ticks(const pz_quick *quick, uint32_t low)
{
    return (uint64_t)quick->window->ticks_high << 32 | low;
}

PZ_HOT void start_entering(const pz_quick *quick, uint64_t id, pz_fiber *kept)
{
    pz_running_fiber *running = &quick->writer->fiber;

    save_plain(quick, &quick->writer->own_stack);
    pz_poke(&running->runs, 1U);
    running->id = id;
    running->kept = kept;
    memcpy(quick->at + 1, &id, sizeof id);
}

PZ_HOT bool finish_entering(const pz_quick *quick, uint32_t low, size_t name_bytes)
{
    uint32_t rest = pz_inline_depth(quick->top) | PZ_FIBER_ENTERS << 16;
    size_t bytes = PZ_FIBER_DATA_BYTES + name_bytes;

    memcpy(quick->at + 2, &rest, sizeof rest);
    pz_quick_publish(quick, low, PZ_TAG(PZ_OP_FIBER, bytes), PZ_WORDS(bytes));
    pz_quick_drop(quick);
    return true;
}

PZ_HOT bool resume(pz_quick *quick, uint64_t id, pz_fiber *next, uint32_t low)
{
    if (PZ_UNLIKELY(pz_load(&next->is_running) || !pz_peek(&next->stack.is_plain) ||
                    pz_inline_depth(next->stack.top) == 0 ||
                    whole_ticks(quick, low) <= next->left_ticks))
        return pz_quick_drop(quick);
    start_entering(quick, id, next);
    pz_poke(&next->is_running, 1U);
    load_plain(quick, &next->stack);
    return finish_entering(quick, low, 0);
}

/* Gives the name's length, which is PZ_FIBER_NAME_BYTES if it must be cut. */
PZ_HOT size_t put_name(const pz_quick *quick, const char *name)
{
    char *out = (char *)(quick->at + 1) + PZ_FIBER_DATA_BYTES;
    char *kept = quick->writer->fiber.name;
    size_t bytes = 0;

    for (char next; name && bytes < PZ_FIBER_NAME_BYTES && (next = name[bytes]) != 0; bytes++)
        out[bytes] = kept[bytes] = next;
    quick->writer->fiber.name_bytes = (uint32_t)bytes;
    return bytes;
}

/* A fiber with no zone open. */
PZ_HOT bool start(pz_quick *quick, uint64_t id, const char *name, uint32_t low)
{
    size_t name_bytes = put_name(quick, name);

    if (PZ_UNLIKELY(name_bytes == PZ_FIBER_NAME_BYTES))
        return pz_quick_drop(quick);
    start_entering(quick, id, NULL);
    quick->top = pz_fibers_empty_top(quick->writer);
    return finish_entering(quick, low, name_bytes);
}

PZ_HOT bool enter_plain(uint64_t id, const char *name)
{
    pz_quick quick;
    uint32_t low;

    if (!take_plain(&quick))
        return false;
    /* The time comes first, so that the CPU does the rest while it reads its counter. */
    if (PZ_UNLIKELY(quick.writer->fiber.runs || !pz_quick_ticks(&quick, &low)))
        return pz_quick_drop(&quick);

    pz_fiber *next = pz_fiber_find(id);
    return next ? resume(&quick, id, next, low) : start(&quick, id, name, low);
}

PZ_HOT bool leave_plain(void)
{
    pz_quick quick;
    uint32_t low;

    if (!take_plain(&quick))
        return false;

    pz_running_fiber *running = &quick.writer->fiber;
    pz_fiber *left = running->kept;
    bool has_zones = pz_inline_depth(quick.top) > 0;
    if (PZ_UNLIKELY(!running->runs || !pz_peek(&quick.writer->own_stack.is_plain) ||
                    (left ? left->is_nested || !has_zones : has_zones) ||
                    !pz_quick_ticks(&quick, &low)))
        return pz_quick_drop(&quick);
    if (left) {
        left->left_ticks = whole_ticks(&quick, low);
        save_plain(&quick, &left->stack);
        running->last_left = &left->stack;
        pz_store(&left->is_running, 0U);
    }
    pz_poke(&running->runs, 0U);
    load_plain(&quick, &quick.writer->own_stack);
    pz_quick_publish(&quick, low, PZ_TAG(PZ_OP_FIBER, 0), 0);
    pz_quick_drop(&quick);
    return true;
}

void pz_fiber_enter(uint64_t id, const char *name)
{
    if (PZ_UNLIKELY(!enter_plain(id, name)))
        pz_fibers_enter_fully(id, name);
}

/* With no fiber running, there is nothing to nest in. */
void pz_fiber_enter_nested(uint64_t id, const char *name)
{
    if (PZ_UNLIKELY(!enter_plain(id, name)))
        pz_fibers_enter_nested_fully(id, name);
}

void pz_fiber_leave(void)
{
    if (PZ_UNLIKELY(!leave_plain()))
        pz_fibers_leave_fully();
}
