/* SPDX-License-Identifier: MIT */
/* Where fibers ran. What is seen from outside, such as samples and waits, is known only of threads.
 */
#ifndef PZ_STORE_READ_FIBER_RUNS_H
#define PZ_STORE_READ_FIBER_RUNS_H

#include "store/read/trace.h"

typedef struct pz_thread_run {
    uint32_t thread;
    int64_t from, to;
} pz_thread_run;

static inline bool pz_is_fiber(const pz_catalog *catalog, uint32_t thread)
{
    return pz_catalog_track(catalog, thread)->owner == PZ_OWNER_FIBER;
}

/**
 * The parts of [from, to) in which a fiber ran, in time order, as an array of pz_thread_run. For a
 * thread it is the whole interval, on itself.
 */
GArray *pz_thread_runs(pz_trace *trace, uint32_t thread, int64_t from, int64_t to);

/** The fiber that the thread was running at that time, or else the thread itself. */
uint32_t pz_fiber_at(pz_trace *trace, uint32_t thread, int64_t time);

#endif
