/* SPDX-License-Identifier: MIT */
/* One thread's open copy of a group of perf events. */
#ifndef PZ_COUNTERS_PERF_GROUP_H
#define PZ_COUNTERS_PERF_GROUP_H

#include "counters/perf/plan.h"
#include "counters/perf/user_read.h"

typedef struct pz_counter_group {
    unsigned count;         /* members; 0 unless it is open */
    bool user_reads;        /* every member has a page */
    pz_count_status status; /* why it could not be opened */
    /* A mapping keeps its event alive, so a member has a page or a descriptor; the leader both. */
    pz_perf_page *pages[PZ_COUNTERS_MAX];
    pz_perf_handle handles[PZ_COUNTERS_MAX];
} pz_counter_group;

typedef struct pz_group_reading {
    uint64_t enabled_ns; /* only from the kernel */
    uint64_t missed_ns;  /* enabled but off the PMU */
    uint64_t values[PZ_COUNTERS_MAX];
} pz_group_reading;

/** Start the group on the calling thread, for a trial. Gives 0, or an errno with nothing open. */
int pz_counter_group_try(const pz_group_plan *plan, pz_counter_group *group);

/** The same for good, with the cause of any failure left in `group->status`. */
void pz_counter_group_start(const pz_group_plan *plan, pz_counter_group *group);

/** A forked child has the descriptors but not the mappings, so it must not `unmap`. */
void pz_counter_group_close(pz_counter_group *group, bool unmap);

/**
 * Ask the kernel. PZ_COUNT_BUSY if a pinned group found its counters taken; it is then started
 * again. PZ_COUNT_LOST if the descriptor is no longer ours.
 */
pz_count_status pz_counter_group_read(pz_counter_group *group, pz_group_reading *reading);

/** The first member's count, from the kernel, or PZ_COUNT_NONE. */
uint64_t pz_counter_group_value(pz_counter_group *group);

/** Read in user space, if that is possible at this moment. */
static inline bool pz_counter_group_user_read(const pz_counter_group *group, bool hybrid,
                                              pz_group_reading *reading)
{
    uint64_t same_for_all;

    if (!pz_user_read(group->pages[0], hybrid, &reading->values[0], &reading->missed_ns))
        return false;
    for (unsigned i = 1; i < group->count; i++)
        if (!pz_user_read(group->pages[i], hybrid, &reading->values[i], &same_for_all))
            return false;
    reading->enabled_ns = 0;
    return true;
}

#endif
