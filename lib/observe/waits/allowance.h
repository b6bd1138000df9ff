/* SPDX-License-Identifier: MIT */
/* Bounds what the observation of waits may cost. */
#ifndef PZ_OBSERVE_WAITS_ALLOWANCE_H
#define PZ_OBSERVE_WAITS_ALLOWANCE_H

#include <stdbool.h>
#include <stdint.h>

#define PZ_US UINT64_C(1000)
#define PZ_MS UINT64_C(1000000)

#define PZ_IDLE_NS (1000 * PZ_MS) /* an older wait is most likely an idle thread's */
#define PZ_OBSERVER_ALLOWANCE_NS (50 * PZ_MS)

/** A share of time that may be spent, of which some can be saved up. */
typedef struct pz_allowance {
    int64_t used_ns;
    uint64_t refilled_ns;
} pz_allowance;

static inline void pz_allowance_refill(pz_allowance *allowance, uint64_t now_ns, uint64_t one_in)
{
    uint64_t earned_ns = (now_ns - allowance->refilled_ns) / one_in;
    allowance->used_ns =
        earned_ns < (uint64_t)allowance->used_ns ? allowance->used_ns - (int64_t)earned_ns : 0;
    allowance->refilled_ns = now_ns;
}

/** Whether a wait has proved long, but is not yet that of an idle thread. */
static inline bool pz_is_stall(uint64_t wait_age_ns)
{
    return wait_age_ns >= 8 * PZ_MS && wait_age_ns < PZ_IDLE_NS;
}

/** The last half is kept for stalls. */
static inline bool pz_allowance_covers(const pz_allowance *allowance, uint64_t most_ns,
                                       uint64_t wait_age_ns)
{
    return (uint64_t)allowance->used_ns < (pz_is_stall(wait_age_ns) ? most_ns : most_ns / 2);
}

#endif
