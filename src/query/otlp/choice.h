/* SPDX-License-Identifier: MIT */
/* Which calls go out as OpenTelemetry spans. */
#ifndef PZ_QUERY_OTLP_CHOICE_H
#define PZ_QUERY_OTLP_CHOICE_H

#include "store/read/scan.h"

#define PZ_OTLP_SLOW_CALLS (-1)

typedef struct pz_otlp_options {
    char *const *zones; /* patterns, ending with NULL; none for every zone */
    int64_t over;       /* calls longer than this; or PZ_OTLP_SLOW_CALLS for each zone's outliers */
    const char *url;    /* of the viewer that the spans link back to */
} pz_otlp_options;

typedef struct pz_otlp_choice {
    pz_trace *trace;
    const pz_otlp_options *options;
    int64_t *thresholds; /* by site: a call that is longer is chosen */
    int64_t least;       /* no chosen call is shorter */
} pz_otlp_choice;

/** Outliers are judged against all the trace's calls so far. */
pz_status pz_otlp_choose(pz_trace *trace, const pz_otlp_options *options, pz_otlp_choice *choice,
                         pz_error *err);
void pz_otlp_choice_clear(pz_otlp_choice *choice);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_otlp_choice, pz_otlp_choice_clear)

bool pz_otlp_is_chosen(const pz_otlp_choice *choice, const pz_span *span);

/** The complete calls of a thread that end in [from, to) and are long enough to be tested. */
pz_scan *pz_otlp_scan(const pz_otlp_choice *choice, uint32_t thread, int64_t from, int64_t to,
                      const pz_progress *progress);

#endif
