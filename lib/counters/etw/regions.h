/* SPDX-License-Identifier: MIT */
/*
 * Regions in flight: pairs the accounting's snapshots and keeps each result until it is fetched.
 * Markers carry a checked id into this table, never a pointer, so the caller's memory may go at
 * any time. The table is plain C with no Windows calls; the caller does the locking.
 */
#ifndef PZ_COUNTERS_ETW_REGIONS_H
#define PZ_COUNTERS_ETW_REGIONS_H

#include "counters/etw/account.h"

typedef struct pz_etw_regions pz_etw_regions;

typedef enum pz_etw_outcome {
    PZ_ETW_PENDING,
    PZ_ETW_EXACT,
    PZ_ETW_EVENTS_LOST, /* or misordered, or with no usable counters */
    PZ_ETW_MARKER_FAILED,
    PZ_ETW_FORGOTTEN /* displaced by newer regions */
} pz_etw_outcome;

typedef struct pz_etw_counts {
    uint64_t switches;
    uint64_t values[PZ_ETW_MAX_COUNTERS];
} pz_etw_counts;

/** `capacity` is at least 1. NULL when out of memory. */
pz_etw_regions *pz_etw_regions_new(uint32_t capacity, uint32_t counter_count);
void pz_etw_regions_free(pz_etw_regions *regions);

/** The id of a new region; never 0. In a full table it displaces an old one. */
uint64_t pz_etw_regions_open(pz_etw_regions *regions);

/** The closing marker was written no later than `ticks`. */
void pz_etw_regions_close(pz_etw_regions *regions, uint64_t id, uint64_t ticks);

/** Snapshots with an unknown or stale id are ignored. */
void pz_etw_regions_record(pz_etw_regions *regions, const pz_etw_snapshot *snapshots, size_t count);

/** No snapshot older than `ticks` is still to come, so a region that lacks one has lost it. */
void pz_etw_regions_settle(pz_etw_regions *regions, uint64_t ticks);

/** `counts`, which may be NULL, is written only for PZ_ETW_EXACT. */
pz_etw_outcome pz_etw_regions_result(const pz_etw_regions *regions, uint64_t id,
                                     pz_etw_counts *counts);

/** The result has been fetched, so its slot is the first to go when one is needed. */
void pz_etw_regions_release(pz_etw_regions *regions, uint64_t id);

#endif
