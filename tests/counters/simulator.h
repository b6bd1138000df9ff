/* SPDX-License-Identifier: MIT */
/*
 * A seeded model of a Windows machine as ETW shows it: threads that make system calls, write
 * markers, and are pre-empted and moved at any point; buffers per CPU that are delivered in any
 * order or lost. It knows each region's true counts, which it keeps per thread and not per CPU.
 */
#ifndef PZ_TESTS_WINDOWS_SIMULATOR_H
#define PZ_TESTS_WINDOWS_SIMULATOR_H

#include <glib.h>

#include "counters/etw/regions.h"

enum {
    SIM_COUNTERS = 4
};

typedef struct sim_config {
    uint64_t seed;
    uint32_t cpus;
    uint32_t threads;         /* that write markers */
    uint32_t foreign_threads; /* of other programs */
    uint32_t events;
    uint32_t events_per_fence;
    uint32_t switch_one_in; /* chance of a switch at each step */
    uint32_t min_open;      /* regions that each thread keeps open */
    uint32_t max_open;
    uint32_t events_per_tick; /* above 1, many events share a timestamp */
    uint32_t bare_events;     /* the first ones carry no counters */
    uint32_t loss_one_in;     /* chance that a CPU starts to drop events; 0 for never */
    uint32_t reset_one_in;    /* chance that a CPU's counters start again from 0 */
} sim_config;

typedef enum sim_kind {
    SIM_SWITCH,
    SIM_ENTER,
    SIM_EXIT,
    SIM_OPEN,
    SIM_CLOSE,
    SIM_FENCE
} sim_kind;

typedef struct sim_event {
    uint8_t kind;
    bool has_counters;
    uint16_t cpu;
    uint32_t tid;    /* a marker's writer, or the thread that leaves the CPU */
    uint32_t detail; /* a marker's index in `regions`, or the thread that gets the CPU */
    uint64_t ticks;
    union {
        uint64_t counters[SIM_COUNTERS];
        pz_etw_fence fence;
        uint64_t region_id; /* from sim_register() */
    };
} sim_event;

typedef struct sim_region {
    uint64_t id; /* in the table that sim_register() was given */
    uint64_t opened_ticks;
    uint64_t closed_ticks; /* 0 for one that never closes */
    pz_etw_counts truth;
} sim_region;

typedef struct sim_run {
    GArray *events;     /* sim_event, in the order of delivery */
    GArray *regions;    /* sim_region */
    GArray *loss_ticks; /* uint64_t: when an event was dropped or counters were reset */
    uint64_t longest_fence_gap_ticks;
} sim_run;

sim_run sim_generate(const sim_config *config);
void sim_free(sim_run *run);

static const pz_etw_account_config sim_ample_limits = {.max_threads = 256,
                                                       .max_queue_bytes = 64 << 20};

/** An accounting with the limits given, which records its snapshots in `regions`. */
pz_etw_account *sim_account(const sim_config *config, pz_etw_account_config limits,
                            pz_etw_regions *regions);

/** Open and close every region in the table, then deliver all events. */
void sim_register(sim_run *run, pz_etw_regions *regions);
void sim_feed(const sim_run *run, pz_etw_account *account, pz_etw_regions *regions);

#endif
