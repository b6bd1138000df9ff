/* SPDX-License-Identifier: MIT */
/* Which of a thread's calls each transfer of control opens or closes. */
#ifndef PZ_PT_CALLS_TRANSFERS_H
#define PZ_PT_CALLS_TRANSFERS_H

#include "pt/calls/stack.h"
#include "pt/decode/flow.h"

/* These take a RUN event that ends in such a branch. A call must be open. */
void pz_pt_follow_call(pz_pt_stack *stack, const pz_pt_event *event);
void pz_pt_follow_return(pz_pt_stack *stack, const pz_pt_event *event);
void pz_pt_follow_jump(pz_pt_stack *stack, const pz_pt_event *event);
void pz_pt_follow_far(pz_pt_stack *stack, const pz_pt_event *event);

/** Tracing starts, or finds its place again. */
void pz_pt_follow_begin(pz_pt_stack *stack, const pz_pt_event *event);

/** An INTERRUPT or SUSPEND event. */
void pz_pt_follow_interrupt(pz_pt_stack *stack, const pz_pt_event *event);

#endif
