/* SPDX-License-Identifier: MIT */
/*
 * What an answer lacks. The store notes it while a query reads, and the API's router and the
 * commands give it with every answer, so no query has to remember to. A query adds only what it
 * chose to leave out.
 */
#ifndef PZ_QUERY_LACKS_H
#define PZ_QUERY_LACKS_H

#include "base/json.h"
#include "query/result/result.h"

/* docs/report.md explains each. */
typedef enum pz_lack_cause {
    PZ_LACK_RETENTION,
    PZ_LACK_WIDENED,
    PZ_LACK_WIDENED_UNEVENLY,
    PZ_LACK_ESTIMATE,
    PZ_LACK_TIME_LIMIT,
    PZ_LACK_LOST_EVENTS,
    PZ_LACK_DAMAGE,
    PZ_LACK_ROW_LIMIT,
    PZ_LACK_SAMPLED,
    PZ_LACK_LEFT_OUT,
    PZ_LACK_UNREACHABLE,
    PZ_LACK_BEHIND,
    PZ_LACK_CAUSE_COUNT
} pz_lack_cause;

const char *pz_lack_cause_name(pz_lack_cause cause);

/** A name that this release does not know gives PZ_LACK_LEFT_OUT. */
pz_lack_cause pz_lack_cause_named(const char *name);

typedef struct pz_lack {
    pz_lack_cause cause;
    char *message;    /* a clause, with no full stop */
    int64_t from, to; /* the time that it is about; both 0 if no time in particular */
} pz_lack;

/** An array of pz_lack for the queries since pz_trace_hold(), for g_array_unref(). */
GArray *pz_lacks_list(pz_trace *trace);

/** Adds a lack to the answer that `part` belongs to. */
void pz_result_lack(pz_result *part, pz_lack_cause cause, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/** Has an answer that is about no one trace list its lacks, even if it has none. */
void pz_result_expect_lacks(pz_result *part);

extern const pz_row_type pz_lack_row;

/** Writes the lacks of the traces and of the answer, which may be NULL, into the open object. */
void pz_lacks_json(pz_json *json, const pz_result *answer, pz_trace *const *traces, size_t count);

#endif
