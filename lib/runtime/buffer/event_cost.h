/* SPDX-License-Identifier: MIT */
/* What one event costs its thread, which is nearly all the cost of its timestamp. */
#ifndef PZ_RUNTIME_BUFFER_EVENT_COST_H
#define PZ_RUNTIME_BUFFER_EVENT_COST_H

/** Put a first figure in the header of a freshly formatted buffer. It takes some 15 us. */
void pz_event_cost_measure(void);

/** For the sender: measure again, unless that has been done often enough, and keep the least. */
void pz_event_cost_refine(void);

#endif
