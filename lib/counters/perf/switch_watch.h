/* SPDX-License-Identifier: MIT */
/*
 * A thread's context switches and migrations, with no privilege and usually no system call.
 *
 * perf's own events for them read 0 unless they may count in the kernel. But the lock word in a
 * dummy event's page moves whenever the thread is switched in, so while it stands still the
 * scheduler's counts, fetched last time, still hold.
 */
#ifndef PZ_COUNTERS_PERF_SWITCH_WATCH_H
#define PZ_COUNTERS_PERF_SWITCH_WATCH_H

#include "counters/perf/group.h"

typedef struct pz_switch_watch {
    pz_perf_page *page; /* NULL: fetch the counts every time */
    uint32_t lock;      /* as it was when they were fetched */
    bool counts_migrations;
    uint64_t switches;
    uint64_t migrations; /* PZ_COUNT_NONE if they could not be fetched */
    pz_counter_group migration_event;
} pz_switch_watch;

/** Whether this kernel moves the lock as described, which it does not promise. Sleeps once. */
bool pz_switch_watch_works(void);

/** Whether migrations can be counted by perf; and by reading /proc. */
bool pz_migrations_by_perf(void);
uint64_t pz_migrations_from_proc(void);

void pz_switch_watch_open(const pz_counter_plan *plan, pz_switch_watch *watch);
void pz_switch_watch_close(pz_switch_watch *watch, bool unmap);
void pz_switch_watch_fetch(pz_switch_watch *watch);

static inline bool pz_switch_watch_is_current(const pz_switch_watch *watch)
{
    return watch->page && watch->page->lock == watch->lock;
}

#endif
