/* SPDX-License-Identifier: MIT */
/* Who ended a wait. No waker is better than a wrong one: being busy at the time is no evidence. */
#ifndef PZ_OBSERVE_WAITS_WAKERS_H
#define PZ_OBSERVE_WAITS_WAKERS_H

#include "observe/waits/runs.h"
#include "observe/waits/watches.h"

typedef struct pz_waking {
    uint32_t waker; /* a tid, or 0 */
    bool is_inferred;
    bool has_timed_out;
    uint64_t ready_ns; /* from here to the wait's end, the thread only waited for a CPU */
} pz_waking;

/** For a wait that has ended. */
pz_waking pz_waking_of(const pz_observed_wait *wait, const pz_runs *runs,
                       const pz_watches *watches);

/** For a wait whose thread has ended at once: whether it was woken only to be killed. */
bool pz_wait_was_cut_off(const pz_observed_wait *wait, const pz_watches *watches, pz_waking waking);

#endif
