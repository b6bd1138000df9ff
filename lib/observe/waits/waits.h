/* SPDX-License-Identifier: MIT */
/*
 * Waits, as the observer sees them. Context switches say when a thread blocks. At each poll, a look
 * at the blocked threads finds the call, what it is on, and the stack. When the thread runs again,
 * wakers.h says who ended the wait, and a record is sent. docs/internals/waits.md has the method.
 */
#ifndef PZ_OBSERVE_WAITS_WAITS_H
#define PZ_OBSERVE_WAITS_WAITS_H

#include "observe/waits/allowance.h"
#include "wire/record.h"

enum {
    PZ_THREAD_WATCHES_MAX = 4 /* a CPU's breakpoints */
};

/** What is kept in each thread; it starts as zero. */
typedef struct pz_thread_waits {
    struct pz_observed_wait *wait;
    uint64_t last_block_ns;
    uint64_t refused_block_ns; /* the block that could not be looked at */
    uint64_t seen_ready_ns;    /* when a look last found it woken, but not yet running */
    struct pz_watch *watches[PZ_THREAD_WATCHES_MAX];
    pz_allowance allowance;  /* for what watches cost the thread */
    uint64_t libc_shift;     /* from our C library's addresses to those of its own */
    uint32_t libc_sought_at; /* its count of mappings then */
    bool has_our_libc;
} pz_thread_waits;

typedef struct pz_waits pz_waits;
struct pz_tasks;
struct pz_observed_thread;

/** NULL with no memory. */
pz_waits *pz_waits_open(struct pz_tasks *tasks);

/** Call these in time order over all CPUs, and before the thread's `state` changes. */
void pz_waits_switch(pz_waits *waits, struct pz_observed_thread *thread, pz_switch_entry next);
void pz_waits_end_thread(pz_waits *waits, struct pz_observed_thread *thread, uint64_t ns);

/** Switches up to `ns` may have been lost. */
void pz_waits_lose(pz_waits *waits, uint64_t ns);

/** Call it when the switches up to about now have been given. */
void pz_waits_poll(pz_waits *waits);

/** Every thread must have been ended. Accepts NULL. */
void pz_waits_close(pz_waits *waits);

#endif
