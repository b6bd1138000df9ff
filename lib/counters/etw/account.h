/* SPDX-License-Identifier: MIT */
/*
 * ETW accounting: turns the kernel's running totals per CPU into running totals per thread.
 * It is plain C with no Windows calls, and one thread drives it.
 *
 *   events --> a queue per CPU --(fence)--> threads, slice by slice --> a snapshot per marker
 *
 * Events keep their order within a CPU but not across CPUs, so a queue only takes differences and
 * queues them. A fence promises that everything older has been delivered or counted as lost; the
 * queues are then replayed. A region is two snapshots, so open regions cost nothing here.
 *
 * A marker has no counters of its own. An opening marker stands for its thread's next system call
 * exit, and a closing one for the latest entry, on whichever CPU those happen.
 */
#ifndef PZ_COUNTERS_ETW_ACCOUNT_H
#define PZ_COUNTERS_ETW_ACCOUNT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* As many sources as any CPU has offered, and the clock, which is a running total like them. */
enum {
    PZ_ETW_MAX_COUNTERS = 17
};

typedef struct pz_etw_account pz_etw_account;

/* A thread's totals at one marker. */
typedef struct pz_etw_snapshot {
    uint64_t region;
    bool closing;
    uint64_t marker_ticks;
    uint64_t epoch;              /* totals compare only within one epoch; 0 has no totals */
    uint64_t unsure_until_ticks; /* events up to this time may be missing or misordered */
    uint64_t switches;
    uint64_t totals[PZ_ETW_MAX_COUNTERS];
} pz_etw_snapshot;

typedef struct pz_etw_account_config {
    uint32_t cpu_count;
    uint32_t counter_count; /* at most PZ_ETW_MAX_COUNTERS */
    uint32_t max_threads;   /* that write markers; past it, the least recent is forgotten */
    size_t max_queue_bytes; /* for events that wait for a fence; the excess counts as lost */
    void (*on_snapshots)(void *context, const pz_etw_snapshot *snapshots, size_t count);
    void *context;
} pz_etw_account_config;

/* Where and when an event happened. */
typedef struct pz_etw_event {
    uint64_t ticks;
    uint32_t cpu;
    const uint64_t *counters; /* the CPU's totals, or NULL when the event carries none */
} pz_etw_event;

typedef struct pz_etw_fence {
    uint64_t settled_ticks; /* every event before this has been delivered, or is in lost_total */
    uint64_t counted_ticks; /* lost_total was read between settled_ticks and this */
    uint64_t lost_total;
} pz_etw_fence;

typedef struct pz_etw_account_stats {
    uint64_t late_events; /* that broke a fence's promise */
    uint64_t loss_windows;
} pz_etw_account_stats;

/** NULL when out of memory or past PZ_ETW_MAX_COUNTERS. */
pz_etw_account *pz_etw_account_new(const pz_etw_account_config *config);
void pz_etw_account_free(pz_etw_account *account);

void pz_etw_account_switch(pz_etw_account *account, const pz_etw_event *event, uint32_t old_tid,
                           uint32_t new_tid);
void pz_etw_account_enter(pz_etw_account *account, const pz_etw_event *event);
void pz_etw_account_exit(pz_etw_account *account, const pz_etw_event *event);
void pz_etw_account_marker(pz_etw_account *account, const pz_etw_event *event, uint32_t tid,
                           uint64_t region, bool closing);

/** Something is missing, somewhere between the last fence and the next. */
void pz_etw_account_lost(pz_etw_account *account);

/** Replay what the fence settles, giving its markers' snapshots to on_snapshots in order. */
void pz_etw_account_fence(pz_etw_account *account, const pz_etw_fence *fence);

pz_etw_account_stats pz_etw_account_statistics(const pz_etw_account *account);

#endif
