/* SPDX-License-Identifier: MIT */
/* Where each thread's time went: its states, and the gaps in its record. */
#ifndef PZ_QUERY_SECTIONS_THREAD_TIME_H
#define PZ_QUERY_SECTIONS_THREAD_TIME_H

#include "query/sections/sections.h"

typedef struct pz_thread_states {
    uint32_t thread;
    uint64_t running, blocked, preempted;
    uint64_t blocks, preemptions;
} pz_thread_states;

/** Gives an array of pz_thread_states, cut to the range, most running first; for g_array_unref().
 */
pz_status pz_thread_states_query(pz_trace *trace, const pz_selection *zones, GArray **rows,
                                 pz_error *err);

typedef struct pz_gap_row {
    const pz_track_info *track; /* has no thread if the gaps are of the whole process */
    const char *cause;
    uint64_t gaps, time, lost_events;
} pz_gap_row;

/** Gives an array of pz_gap_row, most lost first, for g_array_unref(). */
pz_status pz_gaps_query(pz_trace *trace, const pz_selection *zones, GArray **rows, pz_error *err);

#endif
