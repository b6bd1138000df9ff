/* SPDX-License-Identifier: MIT */
/* One call, in the detail that the other tracks of its thread add to it. */
#ifndef PZ_QUERY_CALLS_CALL_H
#define PZ_QUERY_CALLS_CALL_H

#include "base/json.h"
#include "store/read/scan.h"

/** The parts add up to the call's duration. */
typedef struct pz_time_split {
    int64_t running, blocked, preempted;
    int64_t unknown; /* no thread state was recorded for it */
} pz_time_split;

/** False if `progress`, which may be NULL, cancelled it; what was not read is then unknown. */
bool pz_call_time_split(pz_trace *trace, const pz_span *call, const pz_progress *progress,
                        pz_time_split *split);

/** The spans of that kind on the call's thread that overlap it; none if it has no such track. */
pz_scan *pz_call_scan_thread(pz_trace *trace, const pz_span *call, pz_kind kind);

/** All the zones inside the call, at any depth; its own children have it as `parent`. */
pz_scan *pz_call_scan_inside(pz_trace *trace, const pz_span *call);

/**
 * Writes a span's members into the open object: id, parent_id, track_id, thread_id, site_id, kind,
 * name, depth, start, duration_ns, self_ns, complete, unfinished, text, args: [{name, type,
 * value}] and counters: [{name, value, estimated}]. Integers past 2^53 and references are strings.
 */
void pz_span_json(pz_json *json, const pz_trace *trace, const pz_span *span);

#endif
