/* SPDX-License-Identifier: MIT */
/*
 * Counts that arrive after their zone has ended, as on Windows. The zone gets a ticket, and the
 * sender thread sends the answer.
 */
#ifndef PZ_RUNTIME_SOURCES_LATE_COUNTERS_H
#define PZ_RUNTIME_SOURCES_LATE_COUNTERS_H

#include <perfzone/counters.h>

/** Takes no memory unless this system's results are late. */
void pz_late_counters_start(pz_counters *set);

/** Copy an ended region into the queue. Gives its ticket, or 0 if the queue is full. */
uint64_t pz_late_counters_expect(uint32_t thread, const pz_region *region);

/** Send the answers that have arrived. The second waits a moment for the rest. */
void pz_late_counters_poll(void);
void pz_late_counters_finish(void);

/** Give the memory back, with whatever is in it. */
void pz_late_counters_forget(void);

#endif
