/* SPDX-License-Identifier: MIT */
/*
 * Catches a waker in the act. While a thread waits, the threads that could wake it are watched:
 * for a write to its futex, or for a call such as write() on the other end of its descriptor.
 */
#ifndef PZ_OBSERVE_WAITS_WATCHES_H
#define PZ_OBSERVE_WAITS_WATCHES_H

#include "observe/waits/breakpoint.h"
#include "observe/waits/wait.h"

enum {
    PZ_WATCHES_MAX = 96,
    PZ_WATCHED_FUNCTIONS_MAX = 20
};

typedef struct pz_watch {
    pz_breakpoint breakpoint;   /* it has no page if this entry is free */
    pz_observed_thread *thread; /* NULL once it has ended */
    uint32_t tid, pid;
    uint64_t address;
    int function; /* 0 for a futex */
    uint32_t charged_hits;
    uint64_t set_ns, wanted_ns;
} pz_watch;

typedef struct pz_watches {
    pz_watch items[PZ_WATCHES_MAX];
    uint64_t functions[PZ_WATCHED_FUNCTIONS_MAX]; /* in our own C library */
    pz_file_place libc_place;                     /* of the first of them */
    bool has_sought_functions;
    int refusal; /* an errno, once the kernel has said that it gives no breakpoints */
} pz_watches;

/** Sets the watches that the waits from `first` on need, within `allowance`, and clears the stale.
 */
void pz_watches_update(pz_watches *watches, const pz_tasks *tasks, const pz_observed_wait *first,
                       uint64_t now_ns, const pz_allowance *allowance);

/** The thread is about to run, which costs more while it is watched. */
void pz_watches_charge_switch(pz_observed_thread *thread);
void pz_watches_end_thread(pz_observed_thread *thread);
void pz_watches_clear(pz_watches *watches);

/** The last time in [from_ns, to_ns] that `watch` saw what would end the wait, or 0. */
uint64_t pz_watch_last_act(const pz_watch *watch, const pz_observed_wait *wait, uint64_t from_ns,
                           uint64_t to_ns);

/** Whether any write by the thread to the wait's futex since then would have been seen. */
bool pz_watches_cover(const pz_watches *watches, const pz_observed_wait *wait, uint32_t tid,
                      uint64_t from_ns);

#endif
