/* SPDX-License-Identifier: MIT */
/*
 * Page faults with no system call. The event writes an empty sample for each fault into a
 * read-only ring that overwrites itself, so the ring's head, which never wraps, counts them.
 */
#ifndef PZ_COUNTERS_PERF_FAULT_RING_H
#define PZ_COUNTERS_PERF_FAULT_RING_H

#include "counters/perf/group.h"

typedef struct pz_fault_ring {
    pz_perf_page *page;
    pz_counter_group fallback; /* a plain counter, when there is no locked memory for the ring */
} pz_fault_ring;

void pz_fault_ring_open(const pz_perf_code *code, pz_fault_ring *ring);
void pz_fault_ring_close(pz_fault_ring *ring, bool unmap);

/** The faults so far, in a ring that has its page. */
static inline uint64_t pz_fault_ring_length(const pz_fault_ring *ring)
{
    return ring->page->data_head / sizeof(struct perf_event_header);
}

/** The faults so far, or PZ_COUNT_NONE with the cause in `ring->fallback.status`. */
static inline uint64_t pz_fault_ring_count(pz_fault_ring *ring)
{
    return ring->page ? pz_fault_ring_length(ring) : pz_counter_group_value(&ring->fallback);
}

#endif
