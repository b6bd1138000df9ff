/* SPDX-License-Identifier: MIT */
/* One call, in the detail that the other tracks of its thread add to it. */
#ifndef PZ_QUERY_CALLS_CALL_H
#define PZ_QUERY_CALLS_CALL_H

#include "query/result/result.h"
#include "store/read/scan.h"

/** The parts add up to the call's duration. */
typedef struct pz_time_split {
    int64_t running, blocked, preempted, suspended;
    int64_t unknown; /* no thread state was recorded for it */
} pz_time_split;

/** False if `progress`, which may be NULL, cancelled it; what was not read is then unknown. */
bool pz_call_time_split(pz_trace *trace, const pz_span *call, const pz_progress *progress,
                        pz_time_split *split);

/** All the zones inside the call, at any depth; its own children have it as `parent`. */
pz_scan *pz_call_scan_inside(pz_trace *trace, const pz_span *call);

/** The unit of the kind's column for that argument, or "". */
const char *pz_argument_unit(const pz_kind_info *kind, const char *argument);

extern const pz_row_type pz_call_row, pz_site_row;

/** Each adds a row to a result of its type. */
void pz_call_put(pz_result *calls, const pz_span *span);
void pz_site_put(pz_result *sites, const pz_site_info *site);

#endif
