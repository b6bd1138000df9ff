/* SPDX-License-Identifier: MIT */
/* The second half of the ETW accounting: running totals for the threads that write markers. */
#ifndef PZ_COUNTERS_ETW_THREADS_H
#define PZ_COUNTERS_ETW_THREADS_H

#include "counters/etw/account.h"

typedef enum pz_etw_step_kind {
    PZ_ETW_STEP_IN,    /* the thread gets the CPU */
    PZ_ETW_STEP_EXIT,  /* its first system call exit since IN or a marker */
    PZ_ETW_STEP_ENTER, /* its last system call entry before OUT or a marker */
    PZ_ETW_STEP_OUT,
    PZ_ETW_STEP_OPEN, /* markers */
    PZ_ETW_STEP_CLOSE
} pz_etw_step_kind;

enum {
    PZ_ETW_STEP_BROKEN = 1,  /* the differences mean nothing */
    PZ_ETW_STEP_UNSEEN = 2,  /* the thread is on this CPU, though no switch brought it in */
    PZ_ETW_STEP_INSTANT = 4, /* IN of a slice that took no time, so its place is unknown */
};

/* What one thread did on one CPU. In a queue, the counters' differences follow each step. */
typedef struct pz_etw_step {
    uint64_t ticks;  /* for ENTER, of the event that made it the last */
    uint64_t region; /* of a marker */
    uint32_t tid;
    uint8_t kind;
    uint8_t flags;
} pz_etw_step;

typedef struct pz_etw_threads pz_etw_threads;
typedef struct pz_etw_thread pz_etw_thread;

pz_etw_threads *pz_etw_threads_new(const pz_etw_account_config *config);
void pz_etw_threads_free(pz_etw_threads *threads);

/** Follow this thread from now on. It may take the place of another, so not during a replay. */
void pz_etw_threads_follow(pz_etw_threads *threads, uint32_t tid, uint64_t ticks);

/** NULL for a thread that is not followed. */
pz_etw_thread *pz_etw_threads_find(pz_etw_threads *threads, uint32_t tid);

/** Apply a step. Each thread's steps must come in the order they happened. */
void pz_etw_threads_apply(pz_etw_threads *threads, pz_etw_thread *thread, uint32_t cpu,
                          const pz_etw_step *step, uint64_t lost_until_ticks);

/** Hand on the snapshots that have been gathered. A replay ends with this. */
void pz_etw_threads_deliver(pz_etw_threads *threads);

#endif
