/* SPDX-License-Identifier: MIT */
/* Opens and closes frames, and hands each finished call to the tallies and the spool. */
#include "pt/calls/stack.h"

void pz_pt_stack_free(pz_pt_stack *stack)
{
    g_free(stack->frames);
    g_free(stack->visits);
    g_free(stack);
}

void pz_pt_stack_resume(pz_pt_stack *stack)
{
    for (uint32_t i = 0; i < stack->visit_count; i++) {
        stack->visits[i].outer = stack->visits[i].block->visit;
        stack->visits[i].block->visit = i;
    }
    pz_pt_spool_add(stack->spool, PZ_PT_SPOOLED_THREAD, stack->time, stack->index, 0);
}

void pz_pt_stack_grow_visits(pz_pt_stack *stack)
{
    stack->visit_room = MAX(64, 2 * stack->visit_room);
    stack->visits = g_renew(pz_pt_visit, stack->visits, stack->visit_room);
}

pz_pt_frame *pz_pt_stack_push(pz_pt_stack *stack, pz_pt_function *function, uint16_t marks)
{
    /* Deeper than the store can hold: most likely returns that could not be matched. */
    if (stack->depth == PZ_DEPTH_MAX)
        pz_pt_stack_close_to(stack, 0, PZ_PT_MARK_LOST);
    if (stack->depth == stack->frame_room) {
        stack->frame_room = MAX(16, 2 * stack->frame_room);
        stack->frames = g_renew(pz_pt_frame, stack->frames, stack->frame_room);
    }
    stack->first_visit = stack->visit_count;
    stack->frames[stack->depth] =
        (pz_pt_frame){function,
                      .label_place = pz_pt_spool_begin(stack->spool, stack->time),
                      .start_instructions = stack->instructions,
                      .start_cycles = stack->cycles,
                      .first_visit = stack->visit_count,
                      .marks = stack->depth ? marks : marks & ~PZ_PT_MARK_TAIL_CALL};
    return &stack->frames[stack->depth++];
}

/* Of the frame that has just left the stack. A stub made no call of its own. */
static pz_pt_function *find_caller(const pz_pt_stack *stack)
{
    const pz_pt_frame *frame = stack->frames + stack->depth;

    while (frame > stack->frames && frame[-1].function->is_stub &&
           frame->marks & PZ_PT_MARK_TAIL_CALL)
        frame--;
    return frame > stack->frames ? frame[-1].function : NULL;
}

static void close_top(pz_pt_stack *stack, uint16_t more_marks)
{
    const pz_pt_frame *frame = &stack->frames[--stack->depth];
    uint16_t marks = frame->marks | more_marks;
    pz_pt_call call = {frame->function,
                       find_caller(stack),
                       stack->visits + frame->first_visit,
                       stack->visit_count - frame->first_visit,
                       stack->instructions - frame->start_instructions,
                       stack->cycles - frame->start_cycles};
    const pz_pt_path_tally *path;

    if (marks & PZ_PT_MARKS_NO_PATH) {
        pz_pt_tally *tally = pz_pt_tally_of(stack->tallies, frame->function);
        tally->incomplete_calls++;
        path = tally->other;
    } else {
        path = pz_pt_tally_call(stack->tallies, &call);
    }
    stack->tallies->calls_left_filter += (marks & PZ_PT_MARK_LEFT_FILTER) != 0;
    /* What its counters leave out, its caller's do too. */
    if (stack->depth &&
        marks & (PZ_PT_MARK_UNTRACED | PZ_PT_MARK_UNTRACED_CALLEES | PZ_PT_MARK_LEFT_FILTER))
        pz_pt_stack_top(stack)->marks |= PZ_PT_MARK_UNTRACED_CALLEES;
    pz_pt_spool_label(stack->spool, frame->label_place, path->index, marks);
    pz_pt_spool_add(stack->spool, PZ_PT_SPOOLED_END, stack->time, call.instructions, call.cycles);

    for (uint32_t i = 0; i < call.visit_count; i++)
        call.visits[i].block->visit = call.visits[i].outer;
    stack->visit_count = frame->first_visit;
    stack->first_visit = stack->depth ? frame[-1].first_visit : 0;
}

void pz_pt_stack_close_to(pz_pt_stack *stack, uint32_t depth, uint16_t marks)
{
    while (stack->depth > depth)
        close_top(stack, marks);
}

void pz_pt_stack_mark_lost(pz_pt_stack *stack)
{
    for (uint32_t i = stack->depth; i-- && !(stack->frames[i].marks & PZ_PT_MARK_LOST);)
        stack->frames[i].marks |= PZ_PT_MARK_LOST;
}
