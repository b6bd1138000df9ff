/* SPDX-License-Identifier: MIT */
/*
 * What an answer lacks. The store notes it while a query reads, and the API's router and the
 * commands give it with every answer, so no query has to remember to.
 */
#ifndef PZ_QUERY_LACKS_H
#define PZ_QUERY_LACKS_H

#include "base/json.h"
#include "store/read/trace.h"

/* docs/report.md explains each. */
typedef enum pz_lack_cause {
    PZ_LACK_RETENTION,
    PZ_LACK_WIDENED,
    PZ_LACK_WIDENED_UNEVENLY,
    PZ_LACK_ESTIMATE,
    PZ_LACK_TIME_LIMIT,
    PZ_LACK_LOST_EVENTS,
    PZ_LACK_DAMAGE
} pz_lack_cause;

const char *pz_lack_cause_name(pz_lack_cause cause);

typedef struct pz_lack {
    pz_lack_cause cause;
    char *message;    /* a clause, with no full stop */
    int64_t from, to; /* the time that it is about; both 0 if no time in particular */
} pz_lack;

/** An array of pz_lack for the queries since pz_trace_hold(), for g_array_unref(). */
GArray *pz_lacks_list(pz_trace *trace);

/** Writes lacks: [{cause, message, trace, from, to}] into the open object. */
void pz_lacks_json(pz_json *json, pz_trace *const *traces, size_t count);

#endif
