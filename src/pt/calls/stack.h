/* SPDX-License-Identifier: MIT */
/* One thread's open calls, and what each has run so far. transfers.c opens and closes them. */
#ifndef PZ_PT_CALLS_STACK_H
#define PZ_PT_CALLS_STACK_H

#include "pt/calls/spool.h"

typedef struct pz_pt_frame {
    pz_pt_function *function;
    uint64_t return_ip; /* 0 if the call was not seen */
    uint64_t resume_ip; /* of a handler: where what it interrupted goes on */
    uint64_t label_place;
    uint64_t start_instructions, start_cycles;
    uint32_t first_visit;
    uint32_t inner_calls; /* into its own middle, as a retpoline makes */
    uint16_t marks;
} pz_pt_frame;

typedef struct pz_pt_stack {
    pz_pt_tallies *tallies;
    pz_pt_spool *spool;
    uint32_t index; /* among the threads */
    const pz_pt_space *space;

    pz_pt_frame *frames;
    uint32_t depth, frame_room;
    pz_pt_visit *visits; /* of all the frames, end to end */
    uint32_t visit_count, visit_room;
    uint32_t first_visit; /* the top frame's */

    uint64_t instructions, cycles, time;
    uint64_t resume_ip; /* while the kernel runs unseen: where the thread should go on */
    pz_pt_loss loss;    /* while the trace is lost: why, and since when */
    uint64_t lost_time;
} pz_pt_stack;

void pz_pt_stack_free(pz_pt_stack *stack);

/** Call when other threads have run, since blocks remember their place in only one stack. */
void pz_pt_stack_resume(pz_pt_stack *stack);

pz_pt_frame *pz_pt_stack_push(pz_pt_stack *stack, pz_pt_function *function, uint16_t marks);

/** Closes calls until `depth` are left, adding `marks` to each. */
void pz_pt_stack_close_to(pz_pt_stack *stack, uint32_t depth, uint16_t marks);

/** Marks every open call as touched by a loss. */
void pz_pt_stack_mark_lost(pz_pt_stack *stack);

void pz_pt_stack_grow_visits(pz_pt_stack *stack);

static inline pz_pt_frame *pz_pt_stack_top(pz_pt_stack *stack)
{
    return &stack->frames[stack->depth - 1];
}

/** The top frame ran `block`. */
static inline void pz_pt_stack_visit(pz_pt_stack *stack, pz_pt_block *block, bool taken,
                                     uint64_t cycles)
{
    uint32_t at = block->visit;

    if (at - stack->first_visit < stack->visit_count - stack->first_visit &&
        stack->visits[at].block == block) {
        stack->visits[at].runs++;
        stack->visits[at].taken += taken;
        stack->visits[at].cycles += cycles;
        return;
    }
    if (stack->visit_count == stack->visit_room)
        pz_pt_stack_grow_visits(stack);
    block->visit = stack->visit_count;
    stack->visits[stack->visit_count++] = (pz_pt_visit){block, 1, taken, cycles, at};
}

#endif
