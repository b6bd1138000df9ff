/* SPDX-License-Identifier: MIT */
/*
 * The observer's perf events, and the rings that the kernel fills from them. Each CPU has a timer,
 * which also reports switches, threads and mappings, and a sampler of page faults. A thread passes
 * its events on to the threads that it starts. A ring is a mapping, and needs no descriptor.
 */
#ifndef PZ_OBSERVE_RINGS_H
#define PZ_OBSERVE_RINGS_H

#include "counters/perf/calls.h"
#include "observe/observer.h"
#include "observe/unwinder.h"

enum {
    /* A frequency would not do: the kernel holds to it by the wall clock, and adapts slowly. */
    PZ_FAULTS_PER_SAMPLE = 211
};

/** The ids of the events that were opened on one thread. Zeroed, it holds every id. */
typedef struct pz_event_ids {
    uint64_t first, last;
} pz_event_ids;

typedef struct pz_ring_record {
    struct perf_event_header header;
    uint32_t pid, tid, cpu;
    uint64_t ns, event_id;
    bool is_fault; /* it is from the sampler of page faults */
    pz_bytes body; /* after the header; aligned to 8 */
} pz_ring_record;

typedef struct pz_rings pz_rings;

/** NULL with no memory. */
pz_rings *pz_rings_new(const pz_observer_options *options);

/** Opens events on a thread. Gives 0, an errno, or ENOBUFS for a lack of locked memory. */
int pz_rings_attach(pz_rings *rings, uint32_t tid, pz_event_ids *ids);

/** No more threads will be attached. */
void pz_rings_seal(pz_rings *rings);

/** Whether the timer also samples a thread that is in the kernel, which needs privilege. */
bool pz_rings_see_kernel(const pz_rings *rings);

/** One more than the highest CPU's number. */
uint32_t pz_rings_cpu_count(const pz_rings *rings);

/** Visits the records from before `until_ns`, in time order. */
void pz_rings_drain(pz_rings *rings, uint64_t until_ns,
                    void (*visit)(void *context, const pz_ring_record *record), void *context);

/** Has an event give the samples that pz_ring_sample_read() takes. */
void pz_ring_sample_ask(struct perf_event_attr *attr, uint32_t stack_bytes);

/** Reads a PERF_RECORD_SAMPLE. False if it has no registers of a 64-bit program. */
bool pz_ring_sample_read(const pz_ring_record *record, pz_thread_snapshot *out);

/** Closes the descriptors, and touches nothing else: a fork child has no rings. */
void pz_rings_forget(pz_rings *rings);
void pz_rings_free(pz_rings *rings); /* accepts NULL */

#endif
