/* SPDX-License-Identifier: MIT */
/* Sets a zone's slow calls against its normal ones, and says what differs. */
#ifndef PZ_QUERY_WHY_WHY_H
#define PZ_QUERY_WHY_WHY_H

#include "base/json.h"
#include "store/read/trace.h"

#define PZ_WHY_OWN_OUTLIERS (-1)

typedef struct pz_finding {
    const char *kind; /* argument, child, lock, off_cpu, counter or path */
    char *name, *summary;
    double strength; /* 0 to 1: about the share of the extra time that it accounts for */
} pz_finding;

/** Durations follow an argument that only counts up or down, and so may just follow the time. */
typedef struct pz_trend {
    char *name, *summary;
} pz_trend;

typedef struct pz_blamed_call {
    pz_span *span;
    char *summary;
} pz_blamed_call;

typedef struct pz_why {
    char *zone, *headline;
    uint64_t calls, slow_calls;
    uint64_t examined_calls; /* the slow calls that were looked into */
    int64_t threshold, slow_median, normal_median;
    GArray *findings;           /* of pz_finding, strongest first */
    GArray *trends;             /* of pz_trend */
    GArray *culprits, *victims; /* of pz_blamed_call, slowest first */
    GPtrArray *not_measured;    /* sentences */
} pz_why;

/** Calls longer than `over` are slow. Clear `out` whether or not this fails. */
pz_status pz_why_query(pz_trace *trace, const pz_selection *selection, const char *zone,
                       int64_t over, pz_why *out, pz_error *err);
void pz_why_clear(pz_why *why);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_why, pz_why_clear)

/** Writes the members that docs/why.md lists into the open object. */
void pz_why_json(pz_json *json, const pz_trace *trace, const pz_why *why);

#endif
