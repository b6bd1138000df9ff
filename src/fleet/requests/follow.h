/* SPDX-License-Identifier: MIT */
/* Follows slow calls into the other processes that worked on the same request. */
#ifndef PZ_FLEET_REQUESTS_FOLLOW_H
#define PZ_FLEET_REQUESTS_FOLLOW_H

#include "fleet/requests/lookup.h"

typedef struct pz_slow_call {
    int64_t id, duration;
    /* From `trace_context` in the answer of why. The id is "" if the call has none. */
    char trace_id[PZ_TRACE_ID_DIGITS + 1];
    int64_t joined_id, joined_start;
} pz_slow_call;

/** Told of a finding of kind "remote". `slowest` is the slowest call that waited for `callee`. */
typedef void pz_remote_visitor(void *context, const pz_slow_call *slowest,
                               const pz_joined_call *callee, const char *summary, double strength);

typedef struct pz_following {
    const GPtrArray *sources;
    const pz_progress *progress;
    int64_t normal; /* how long such a call takes when it is not slow */
    pz_remote_visitor *visit;
    void *context;
    pz_result
        *request; /* of pz_request_call_row: gets the slowest request that has several calls */
} pz_following;

/** Sorts the array of pz_slow_call, and follows the slowest few. */
pz_status pz_follow_slow_calls(const pz_following *job, GArray *calls, pz_error *err);

/** Moves the findings from that row on to the top: a cause elsewhere is the root of those here. */
void pz_findings_put_first(pz_result *findings, size_t row);

/** Adds to a pz_why_answer what the sources know of its slow calls' requests. */
pz_status pz_follow_why(const GPtrArray *sources, const pz_progress *progress, pz_result *answer,
                        pz_error *err);

/** One request, from all the sources within the question's time. */
extern const pz_row_type pz_request_answer;
pz_status pz_follow_request(const GPtrArray *sources, const pz_question *question,
                            const char *trace_id, pz_result *answer, pz_error *err);

#endif
