/* SPDX-License-Identifier: MIT */
/* Splits a thread's control flow into calls. */
#ifndef PZ_PT_CALLS_CALLS_H
#define PZ_PT_CALLS_CALLS_H

#include "pt/calls/stack.h"
#include "pt/decode/decoder.h"

typedef struct pz_pt_calls {
    pz_pt_tallies *tallies;
    pz_pt_spool *spool;
    bool has_time;      /* otherwise time is the thread's instruction count */
    GPtrArray *threads; /* pz_pt_thread, each with its stack */
    pz_pt_stack *current;
    pz_pt_losses losses;
} pz_pt_calls;

void pz_pt_calls_init(pz_pt_calls *calls, pz_pt_tallies *tallies, pz_pt_spool *spool,
                      bool has_time);
void pz_pt_calls_clear(pz_pt_calls *calls);

void pz_pt_calls_feed(pz_pt_calls *calls, const pz_pt_batch *batch);

/** Closes the calls that are still open, as unfinished. */
void pz_pt_calls_finish(pz_pt_calls *calls);

#endif
