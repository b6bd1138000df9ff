/* SPDX-License-Identifier: MIT */
/* Tells which collected traces have grown, for those who pass on what is new in them. */
#ifndef PZ_SERVER_TELEMETRY_FOLLOWED_H
#define PZ_SERVER_TELEMETRY_FOLLOWED_H

#include "store/read/trace.h"

typedef struct pz_follower pz_follower;

typedef struct pz_followed {
    char *session;
    /*
     * While there is no `state`: the calls that ended before this time of the trace are not new.
     * They came before the server started, or have been passed on. INT64_MIN if there are none.
     */
    int64_t from;
    void *state; /* the visitor's, which is freed once the session has ended or is long lost */
} pz_followed;

/** After a failure the trace is visited again in the next round. */
typedef pz_status pz_followed_visitor(void *context, pz_followed *followed, pz_trace *trace,
                                      pz_error *err);

/** Call before collecting starts. One thread at a time may use it. */
pz_follower *pz_follower_new(const char *dir, GDestroyNotify free_state);
void pz_follower_free(pz_follower *follower);

/**
 * Visits the traces that have changed, those that have waited longest first, until `progress`
 * cancels or a visit gives PZ_ERR_CANCELLED. Gives how many are still to be visited.
 */
unsigned pz_follower_visit(pz_follower *follower, const pz_progress *progress,
                           pz_followed_visitor *visit, void *context);

#endif
