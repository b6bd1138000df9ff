/* SPDX-License-Identifier: MIT */
/* Finding the calls that have joined a W3C trace, in whichever process. */
#ifndef PZ_FLEET_REQUESTS_LOOKUP_H
#define PZ_FLEET_REQUESTS_LOOKUP_H

#include "fleet/survey.h"
#include "query/calls/trace_context.h"

enum {
    PZ_LOOKUP_TRACES_MAX = 10,
    PZ_LOOKUP_CALLS_MAX = 1000 /* of one W3C trace in one session */
};

/* Other hosts' clocks may be off by this much. */
#define PZ_LOOKUP_MARGIN_NS (10 * PZ_MINUTE_NS)

typedef struct pz_wanted_trace {
    char trace_id[PZ_TRACE_ID_DIGITS + 1];
    int64_t since, until; /* about when it ran */
} pz_wanted_trace;

typedef struct pz_joined_call {
    const pz_member *member;
    const char *zone;
    int64_t id, duration;
    int64_t start; /* a time of day, by its own host's clock */
    pz_trace_context_ids ids;
} pz_joined_call;

struct pz_lookup {
    pz_wanted_trace wanted[PZ_LOOKUP_TRACES_MAX];
    int wanted_count;
    bool is_own_only; /* a collector is not to ask the others */
    GArray *calls;    /* of pz_joined_call */
    /* Owns the calls' members and texts, and has the lacks. Its question covers all the times. */
    pz_survey *survey;
};

/** Call once `wanted` is filled in. */
void pz_lookup_begin(pz_lookup *lookup, const pz_progress *progress);
void pz_lookup_clear(pz_lookup *lookup);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_lookup, pz_lookup_clear)

/** A source's `look_up`, for the trace at `path`. One that cannot be opened is a lack. */
pz_status pz_look_up_in_trace(pz_lookup *lookup, pz_source *source, const char *session,
                              const char *path, pz_error *err);

#endif
