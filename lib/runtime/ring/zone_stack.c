/* SPDX-License-Identifier: MIT */
/* Steps lie end to end in the order of their depths, so ending a zone cuts off the last few. */
#include "runtime/ring/zone_stack.h"

typedef struct step {
    uint64_t ticks;
    pz_earlier_data earlier; /* of a begin */
    uint32_t op;             /* as on the wire: a plain begin has its site added */
    uint32_t depth;          /* of its zone, from 1; one more for what no zone has claimed yet */
    uint32_t data_bytes;
    uint32_t previous_bytes; /* the size of the step before, or 0 */
} step;

PZ_HOT uint32_t size_of(size_t data_bytes)
{
    return (uint32_t)(sizeof(step) + (data_bytes + 7) / 8 * 8);
}

PZ_HOT bool is_begin(uint32_t op)
{
    return op >= PZ_OP_BEGIN || op == PZ_OP_BEGIN_VALUES;
}

PZ_HOT step *last_step(const pz_zone_stack *stack)
{
    return stack->bytes ? (step *)(stack->steps + stack->bytes - stack->last_bytes) : NULL;
}

PZ_HOT step *step_before(step *later)
{
    return later->previous_bytes ? (step *)((uint8_t *)later - later->previous_bytes) : NULL;
}

PZ_HOT step *begin_at(const pz_zone_stack *stack, uint32_t depth)
{
    for (step *each = last_step(stack); each && each->depth >= depth; each = step_before(each)) {
        if (each->depth == depth && is_begin(each->op))
            return each;
    }
    return NULL;
}

PZ_HOT void cut_to(pz_zone_stack *stack, uint32_t depth)
{
    for (const step *last; (last = last_step(stack)) && last->depth > depth;) {
        stack->bytes -= stack->last_bytes;
        stack->last_bytes = last->previous_bytes;
    }
}

PZ_HOT void push(pz_zone_stack *stack, uint32_t op, uint32_t depth, uint64_t ticks, pz_bytes data)
{
    step *added = (step *)(stack->steps + stack->bytes);

    if (size_of(data.bytes) > stack->capacity - stack->bytes)
        return;
    *added = (step){ticks, {0, 0}, op, depth, (uint32_t)data.bytes, stack->last_bytes};
    if (data.bytes > 0)
        memcpy(added + 1, data.data, data.bytes);
    stack->bytes += stack->last_bytes = size_of(data.bytes);
}

PZ_HOT void end_zone(pz_zone_stack *stack, uint64_t ticks)
{
    const step *ended = begin_at(stack, stack->depth);

    cut_to(stack, --stack->depth);
    step *parent = ended ? begin_at(stack, stack->depth) : NULL;
    if (parent && ticks > ended->ticks) {
        parent->earlier.child_ticks += ticks - ended->ticks;
        parent->earlier.suspended_ticks += ended->earlier.suspended_ticks;
    }
}

void pz_zone_stack_unwind(pz_zone_stack *stack, uint32_t depth, uint64_t ticks)
{
    while (stack->depth > (stack->is_relative ? 0 : depth))
        end_zone(stack, ticks);
}

void pz_zone_stack_forget(pz_zone_stack *stack, uint32_t depth)
{
    stack->bytes = stack->last_bytes = 0;
    stack->depth = depth;
}

void pz_zone_stack_add_suspension(pz_zone_stack *stack, uint64_t ticks)
{
    step *innermost = begin_at(stack, stack->depth);

    if (innermost)
        innermost->earlier.suspended_ticks += ticks;
}

/* Changes the size of the step at `offset`. With a size of 0 there is none, before or after. */
static void resize(pz_zone_stack *stack, uint32_t offset, uint32_t old_bytes, uint32_t new_bytes)
{
    memmove(stack->steps + offset + new_bytes, stack->steps + offset + old_bytes,
            stack->bytes - offset - old_bytes);
    stack->bytes += new_bytes - old_bytes;
}

static void link_from(pz_zone_stack *stack, uint32_t offset)
{
    stack->last_bytes = ((step *)(stack->steps + offset))->previous_bytes;
    for (; offset < stack->bytes; offset += stack->last_bytes) {
        step *each = (step *)(stack->steps + offset);

        each->previous_bytes = stack->last_bytes;
        stack->last_bytes = size_of(each->data_bytes);
    }
}

/* Values take the place of those that their site gave before, so a loop cannot fill the stack. */
static void add_values(pz_zone_stack *stack, const pz_wire_event *event)
{
    pz_bytes values = event->data;
    uint32_t site, depth = stack->depth;

    if (!pz_bytes_take(&values, &site, sizeof site) ||
        (event->op == PZ_OP_VALUES_AT &&
         (stack->is_relative || !pz_bytes_take(&values, &depth, sizeof depth))))
        return;

    const step *begin = begin_at(stack, depth);
    size_t data_bytes = sizeof site + values.bytes;
    if (!begin || size_of(data_bytes) > stack->capacity - stack->bytes)
        return;

    uint32_t begin_offset = (uint32_t)((const uint8_t *)begin - stack->steps);
    uint32_t offset = begin_offset + size_of(begin->data_bytes);
    step *at;
    while (at = (step *)(stack->steps + offset), offset < stack->bytes && at->depth == depth) {
        if (memcmp(at + 1, &site, sizeof site) == 0)
            resize(stack, offset, size_of(at->data_bytes), 0);
        else
            offset += size_of(at->data_bytes);
    }
    resize(stack, offset, 0, size_of(data_bytes));
    *at = (step){begin->ticks, {0, 0}, PZ_OP_VALUES, depth, (uint32_t)data_bytes, 0};
    memcpy(at + 1, &site, sizeof site);
    memcpy((uint8_t *)(at + 1) + sizeof site, values.data, values.bytes);
    link_from(stack, begin_offset);
}

uint32_t pz_depth_left_by(const pz_wire_event *event)
{
    pz_bytes data = event->data;
    pz_gap_data gap = {.lowest_depth = UINT32_MAX};

    if (event->op == PZ_OP_UNWIND)
        pz_bytes_take(&data, &gap.lowest_depth, sizeof gap.lowest_depth);
    else if (event->op == PZ_OP_GAP)
        pz_bytes_take(&data, &gap, sizeof gap);
    return gap.lowest_depth;
}

static void apply_other(pz_zone_stack *stack, const pz_wire_event *event)
{
    if (event->op == PZ_OP_STACK || event->op == PZ_OP_LOCK_WAIT)
        push(stack, event->op, stack->depth + 1, event->ticks, event->data);
    else if (event->op == PZ_OP_VALUES || event->op == PZ_OP_VALUES_AT)
        add_values(stack, event);
    else if (pz_depth_left_by(event) != UINT32_MAX)
        pz_zone_stack_unwind(stack, pz_depth_left_by(event), event->ticks);
}

void pz_zone_stack_apply(pz_zone_stack *stack, const pz_wire_event *event)
{
    const step *last = last_step(stack);

    /* A call stack belongs to the next event, and a wait is over once its thread goes on. */
    if (PZ_UNLIKELY(last && last->depth > stack->depth) &&
        !(last->op == PZ_OP_STACK && (is_begin(event->op) || event->op == PZ_OP_LOCK_WAIT)))
        cut_to(stack, stack->depth);

    if (event->op == PZ_OP_BEGIN)
        push(stack, PZ_OP_BEGIN + event->site, ++stack->depth, event->ticks, (pz_bytes){NULL, 0});
    else if (event->op == PZ_OP_BEGIN_VALUES)
        push(stack, PZ_OP_BEGIN_VALUES, ++stack->depth, event->ticks, event->data);
    else if (event->op != PZ_OP_END)
        apply_other(stack, event);
    else if (stack->depth > 0)
        end_zone(stack, event->ticks);
}

static void put_data(pz_event_encoder *out, uint32_t op, uint64_t ticks, pz_bytes data)
{
    memcpy(pz_event_put_data(out, (pz_op)op, ticks, data.bytes), data.data, data.bytes);
}

bool pz_zone_stack_encode(const pz_zone_stack *stack, pz_event_encoder *out)
{
    uint32_t hidden = stack->depth;

    for (step *each = last_step(stack); each && each->depth >= hidden; each = step_before(each))
        hidden -= each->depth == hidden && is_begin(each->op);

    for (uint32_t offset = 0; offset < stack->bytes;) {
        const step *each = (const step *)(stack->steps + offset);

        offset += size_of(each->data_bytes);
        if (each->depth <= hidden)
            continue;
        if (each->op >= PZ_OP_BEGIN)
            pz_event_put(out, each->op, each->ticks);
        else
            put_data(out, each->op, each->ticks,
                     (pz_bytes){(const uint8_t *)(each + 1), each->data_bytes});
        if (each->earlier.child_ticks || each->earlier.suspended_ticks)
            put_data(out, PZ_OP_EARLIER, each->ticks,
                     (pz_bytes){(const uint8_t *)&each->earlier, sizeof each->earlier});
    }
    return hidden == 0 && !stack->is_relative;
}
