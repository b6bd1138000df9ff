/* SPDX-License-Identifier: MIT */
/* Hands each event to its thread's stack, and keeps that thread's counts, time and gaps. */
#include "pt/calls/calls.h"

#include "pt/calls/transfers.h"

void pz_pt_calls_init(pz_pt_calls *calls, pz_pt_tallies *tallies, pz_pt_spool *spool, bool has_time)
{
    *calls = (pz_pt_calls){tallies, spool, has_time, g_ptr_array_new()};
}

void pz_pt_calls_clear(pz_pt_calls *calls)
{
    for (guint i = 0; i < calls->threads->len; i++)
        g_clear_pointer(&((pz_pt_thread *)calls->threads->pdata[i])->stack, pz_pt_stack_free);
    g_ptr_array_unref(calls->threads);
}

static void open_in_mid_call(pz_pt_stack *stack, const pz_pt_block *block)
{
    pz_pt_function *function =
        block->function ? block->function->owner : pz_pt_module_entry(block->module, block->offset);

    pz_pt_stack_push(stack, function, PZ_PT_MARK_BEGAN_UNSEEN);
}

static inline void follow_run(pz_pt_calls *calls, pz_pt_stack *stack, const pz_pt_event *event)
{
    pz_pt_block *block = event->block;

    if (G_UNLIKELY(!stack->depth))
        open_in_mid_call(stack, block);
    pz_pt_stack_visit(stack, block, event->taken, event->cycles);
    stack->instructions += block->count;
    stack->cycles += event->cycles;
    stack->time = calls->has_time ? event->ns : stack->instructions;

    if (block->branch == PZ_X86_CONDITIONAL || block->branch <= PZ_X86_JUMP) {
        if (G_UNLIKELY(!event->target || event->target->function != block->function) &&
            event->taken)
            pz_pt_follow_jump(stack, event);
    } else if (block->branch == PZ_X86_RETURN) {
        pz_pt_follow_return(stack, event);
    } else if (block->branch == PZ_X86_CALL || block->branch == PZ_X86_CALL_INDIRECT) {
        pz_pt_follow_call(stack, event);
    } else if (block->branch == PZ_X86_JUMP_INDIRECT) {
        pz_pt_follow_jump(stack, event);
    } else {
        pz_pt_follow_far(stack, event);
    }
}

static void end_gap(pz_pt_stack *stack)
{
    if (stack->loss)
        pz_pt_spool_add(stack->spool, PZ_PT_SPOOLED_GAP, stack->time,
                        stack->time - MIN(stack->lost_time, stack->time), stack->loss);
    stack->loss = PZ_PT_LOSS_NONE;
}

/* Where only code is missing, the calls stay open: a return to one of them may yet be seen. */
static void follow_loss(pz_pt_calls *calls, pz_pt_stack *stack, const pz_pt_event *event)
{
    pz_pt_losses_add(&calls->losses, event->detail, event->to);
    if (event->detail != PZ_PT_LOSS_NO_CODE)
        pz_pt_stack_close_to(stack, 0, PZ_PT_MARK_LOST);
    pz_pt_stack_mark_lost(stack);
    stack->resume_ip = 0;
    if (!stack->loss && stack->time) {
        stack->loss = event->detail;
        stack->lost_time = stack->time;
    }
}

static void follow_interrupt(pz_pt_stack *stack, const pz_pt_event *event)
{
    if (stack->visit_count > stack->first_visit)
        stack->visits[stack->visit_count - 1].cycles += event->cycles;
    pz_pt_follow_interrupt(stack, event);
}

static void follow_event(pz_pt_calls *calls, const pz_pt_batch *batch, const pz_pt_event *event)
{
    pz_pt_stack *stack = calls->current;

    stack->cycles += event->cycles;
    if (calls->has_time && event->kind != PZ_PT_EVENT_LOSS)
        stack->time = MAX(stack->time, event->ns);

    if (event->kind == PZ_PT_EVENT_BEGIN) {
        end_gap(stack);
        pz_pt_follow_begin(stack, event);
    } else if (event->kind == PZ_PT_EVENT_LOSS) {
        follow_loss(calls, stack, event);
    } else if (event->kind == PZ_PT_EVENT_NOTE) {
        const struct pt_packet *note = &g_array_index(batch->notes, struct pt_packet, event->note);
        if (stack->loss != PZ_PT_LOSS_NO_CODE) /* with no branches traced, nothing else ends it */
            end_gap(stack);
        if (note->type == ppt_ptw)
            pz_pt_spool_add(calls->spool, PZ_PT_SPOOLED_PTWRITE, stack->time,
                            note->payload.ptw.payload, event->ip);
    } else if (event->kind != PZ_PT_EVENT_END) {
        follow_interrupt(stack, event);
    }
}

static pz_pt_stack *switch_to(pz_pt_calls *calls, pz_pt_thread *thread)
{
    if (!thread->stack) {
        thread->stack = g_new(pz_pt_stack, 1);
        *thread->stack = (pz_pt_stack){calls->tallies, calls->spool, calls->threads->len};
        pz_pt_stack_grow_visits(thread->stack);
        g_ptr_array_add(calls->threads, thread);
    }
    if (calls->current != thread->stack)
        pz_pt_stack_resume(thread->stack);
    return calls->current = thread->stack;
}

void pz_pt_calls_feed(pz_pt_calls *calls, const pz_pt_batch *batch)
{
    pz_pt_stack *stack = switch_to(calls, batch->thread);

    if (stack->space != batch->space) { /* it has run exec */
        pz_pt_stack_close_to(stack, 0, PZ_PT_MARK_UNFINISHED);
        stack->space = batch->space;
        stack->resume_ip = 0;
    }
    for (const pz_pt_event *event = batch->events; event < batch->events + batch->count; event++) {
        if (G_LIKELY(event->kind == PZ_PT_EVENT_RUN))
            follow_run(calls, stack, event);
        else
            follow_event(calls, batch, event);
    }
}

void pz_pt_calls_finish(pz_pt_calls *calls)
{
    for (guint i = 0; i < calls->threads->len; i++) {
        pz_pt_stack *stack = switch_to(calls, calls->threads->pdata[i]);
        end_gap(stack);
        pz_pt_stack_close_to(stack, 0, PZ_PT_MARK_UNFINISHED);
        calls->tallies->instructions += stack->instructions;
        calls->tallies->cycles += stack->cycles;
    }
}
