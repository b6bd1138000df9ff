/* SPDX-License-Identifier: MIT */
/*
 * How each event of a set will be counted on Linux. It is worked out once, by trying things on the
 * thread that opens the set; every thread then opens its own events to the same plan.
 */
#ifndef PZ_COUNTERS_PERF_PLAN_H
#define PZ_COUNTERS_PERF_PLAN_H

#include "counters/perf/calls.h"
#include "counters/perf/sysfs.h"

enum {
    PZ_GROUPS_MAX = 12,
    PZ_FAULT_RINGS_MAX = 3, /* all, minor and major */
    PZ_NO_CORE = -1,
    PZ_UNASKED_EVENT = PZ_COUNTERS_MAX /* the place of a leader that the set did not ask for */
};

typedef enum pz_event_source {
    PZ_SOURCE_NONE,       /* it was refused */
    PZ_SOURCE_GROUPS,     /* the sum of its members in one group or, on a hybrid CPU, several */
    PZ_SOURCE_FAULT_RING, /* the length of a ring that gets a record per fault */
    PZ_SOURCE_SWITCHES,   /* the scheduler's own count, fetched only after a switch */
    PZ_SOURCE_MIGRATIONS  /* likewise */
} pz_event_source;

/** Events that go on and off the PMU together, and are read together. */
typedef struct pz_group_plan {
    uint32_t type;   /* of the PMU, unless it is a core's */
    int core_kind;   /* or PZ_NO_CORE */
    bool pinned;     /* never multiplexed: counts whenever the thread is on its kind of core */
    bool user_reads; /* by rdpmc or mrs */
    unsigned count;
    uint8_t events[PZ_COUNTERS_MAX]; /* each member's place in the set */
    pz_perf_code codes[PZ_COUNTERS_MAX];
} pz_group_plan;

typedef struct pz_event_plan {
    pz_event_source source;
    uint32_t groups;   /* a bit for each group it is in */
    uint8_t ring;      /* which ring it is in */
    bool on_all_cores; /* on a hybrid CPU, every kind of core has it */
    bool approximate;  /* a top-down share */
    uint32_t scale;    /* 0 for none */
} pz_event_plan;

typedef struct pz_counter_plan {
    pz_event_plan events[PZ_COUNTERS_MAX];
    unsigned group_count, first_core_group, ring_count;
    uint8_t ring_events[PZ_FAULT_RINGS_MAX];
    pz_perf_code ring_codes[PZ_FAULT_RINGS_MAX];
    bool watch_switches;     /* a dummy event's page tells when the thread was switched out */
    bool counts_migrations;  /* some event needs them */
    bool migrations_by_perf; /* we have the privilege; otherwise they come from /proc */
    bool cpu_clock;
    pz_group_plan groups[PZ_GROUPS_MAX]; /* those of a core come last */
} pz_counter_plan;

/** Refuses the set's events that cannot be counted. `plan` must arrive zeroed. */
void pz_counter_plan_make(pz_counters *set, pz_counter_plan *plan);

#endif
