/* SPDX-License-Identifier: MIT */
/*
 * Each thread's own events for a set. They are opened at the thread's first region, and closed
 * when the thread exits or the set is closed. A forked child starts again with none.
 */
#ifndef PZ_COUNTERS_PERF_THREAD_COUNTERS_H
#define PZ_COUNTERS_PERF_THREAD_COUNTERS_H

#include "counters/perf/fault_ring.h"
#include "counters/perf/switch_watch.h"

enum {
    PZ_COUNTER_THREADS_MAX = 2048,
    PZ_THREAD_CACHE_ENTRIES = 4
};

typedef struct pz_thread_group {
    pz_counter_group events;
    /* On a hybrid CPU the other cores' groups stand still until the thread is switched out. */
    uint64_t idle_since_switches; /* PZ_COUNT_NONE unless `idle` is such a reading */
    uint64_t evictions;           /* times that a pinned group found its counters taken */
    pz_group_reading idle;
} pz_thread_group;

typedef struct pz_thread_counters {
    uint64_t generation; /* never reused: readings of different ones cannot be subtracted */
    pz_switch_watch watch;
    pz_fault_ring rings[PZ_FAULT_RINGS_MAX];
    pz_thread_group groups[]; /* as many as the plan has */
} pz_thread_counters;

struct pz_counters_backend {
    pz_counter_plan plan;
    pz_counters_backend *next;
    /* One mapping, touched only as far as it is used, so that a first region needs no malloc. */
    char *slots;
    size_t slot_bytes;
    _Atomic uint64_t owners[PZ_COUNTER_THREADS_MAX]; /* each slot's thread, or 0 */
};

typedef struct pz_counter_thread {
    uint64_t id; /* never reused; 0 until the thread's first region */
    bool busy;   /* opening or closing, so a signal handler must keep out */
    struct {
        uint64_t serial;
        pz_thread_counters *counters;
    } cache[PZ_THREAD_CACHE_ENTRIES];
} pz_counter_thread;

extern _Thread_local pz_counter_thread pz_this_counter_thread
    __attribute__((tls_model("initial-exec")));

/** False for lack of memory. */
bool pz_thread_counters_register(pz_counters_backend *backend);
void pz_thread_counters_unregister(pz_counters_backend *backend);

pz_thread_counters *pz_thread_counters_find(pz_counters *set);

/** The calling thread's events, if they are at hand. */
static inline pz_thread_counters *pz_thread_counters_cached(const pz_counters *set)
{
    size_t entry = set->serial % PZ_THREAD_CACHE_ENTRIES;
    return pz_this_counter_thread.cache[entry].serial == set->serial
               ? pz_this_counter_thread.cache[entry].counters
               : NULL;
}

/** The calling thread's events, opened if need be; NULL if there is no slot for it. */
static inline pz_thread_counters *pz_thread_counters_get(pz_counters *set)
{
    size_t entry = set->serial % PZ_THREAD_CACHE_ENTRIES;
    if (pz_this_counter_thread.cache[entry].serial == set->serial)
        return pz_this_counter_thread.cache[entry].counters;
    return pz_thread_counters_find(set);
}

#endif
