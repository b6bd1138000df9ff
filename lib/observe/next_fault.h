/* SPDX-License-Identifier: MIT */
/*
 * Samples the next page fault of one thread. A fork makes all of its caller's memory read-only, so
 * the first fault after it comes while the C library's fork() is still on the stack.
 */
#ifndef PZ_OBSERVE_NEXT_FAULT_H
#define PZ_OBSERVE_NEXT_FAULT_H

#include "observe/rings.h"

/** Zeroed, it waits for nothing. */
typedef struct pz_next_fault {
    struct perf_event_mmap_page *page;
    uint64_t since_ns;
} pz_next_fault;

/** Forgets any earlier fault. It holds no descriptor. */
void pz_next_fault_await(pz_next_fault *fault, uint32_t tid);
void pz_next_fault_clear(pz_next_fault *fault);

/** When it came, or 0. `*out` lasts until the next of the calls above. */
uint64_t pz_next_fault_read(const pz_next_fault *fault, pz_thread_snapshot *out);

#endif
