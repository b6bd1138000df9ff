/* SPDX-License-Identifier: MIT */
/*
 * The critical path of an interval on a thread: for each moment of it, the one thread whose
 * progress decided when the interval ended. While the thread waits for another, the path is on
 * that other thread, and so on through any number of them. query/waits.h says who waited for whom.
 */
#ifndef PZ_QUERY_CRITICAL_PATH_H
#define PZ_QUERY_CRITICAL_PATH_H

#include "query/waits.h"

typedef enum pz_step_state {
    PZ_STEP_RUNNING,
    PZ_STEP_WAITING, /* for no known thread: a sleep, a timeout, a disk, another machine */
    PZ_STEP_PREEMPTED,
    PZ_STEP_UNKNOWN /* the thread's state was not recorded; it may well have been running */
} pz_step_state;

typedef struct pz_path_step {
    uint32_t thread;
    int64_t start, duration;
    pz_step_state state;
    uint32_t hops; /* how many waits lie between the interval's thread and this one */
    bool inferred; /* one of those waits has an inferred waker */
    /* The thread's own wait, if it is waiting or pre-empted and that was recorded; else NULL.
       For a pre-emption, its waker is the thread that had the CPU. */
    const pz_wait *wait;
    const pz_wait *via;   /* the wait that this thread kept waiting; NULL with no hops */
    const pz_wait *first; /* the wait of the interval's own thread that led here; likewise */
} pz_path_step;

typedef struct pz_critical_path {
    GArray *steps;    /* of pz_path_step, in time order; they cover the interval exactly */
    GPtrArray *waits; /* owns what the steps point to */
} pz_critical_path;

pz_critical_path pz_critical_path_find(pz_trace *trace, uint32_t thread, int64_t from, int64_t to);
void pz_critical_path_clear(pz_critical_path *path);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_critical_path, pz_critical_path_clear)

#endif
