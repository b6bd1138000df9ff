/* SPDX-License-Identifier: MIT */
/* Finds the events in a stream of JSON, and hands them over one at a time. */
#ifndef PZ_FORMATS_CHROME_PARSER_H
#define PZ_FORMATS_CHROME_PARSER_H

#include <glib.h>

#include "base/error.h"
#include "base/progress.h"

typedef enum pz_chrome_field {
    PZ_CHROME_NAME,
    PZ_CHROME_PHASE,
    PZ_CHROME_TIME,
    PZ_CHROME_DURATION,
    PZ_CHROME_PID,
    PZ_CHROME_TID,
    PZ_CHROME_CATEGORY,
    PZ_CHROME_ID,
    PZ_CHROME_GLOBAL_ID,
    PZ_CHROME_SCOPE,
    /* Only perfzone writes these. */
    PZ_CHROME_SITE,
    PZ_CHROME_DEPTH,
    PZ_CHROME_ORDINAL,
    PZ_CHROME_FIELD_COUNT
} pz_chrome_field;

typedef struct pz_chrome_event {
    /* As text, since producers write numbers in quotes and out of them; "" if absent. */
    GString *fields[PZ_CHROME_FIELD_COUNT];
    /* See chrome_arguments.h. Objects are flattened to `outer.inner`; arrays are JSON text. */
    GByteArray *arguments;
} pz_chrome_event;

typedef struct pz_chrome_remarks {
    uint64_t not_events;    /* items of the list that are not objects */
    uint64_t samples;       /* items of the "samples" list */
    uint64_t cut_arguments; /* past the limit for one event */
    char cut_short[128];    /* where the file ended too soon, or "" */
} pz_chrome_remarks;

typedef pz_status pz_chrome_visit(void *context, const pz_chrome_event *event, pz_error *err);

pz_status pz_chrome_parse(const char *path, pz_chrome_visit *visit, void *context,
                          pz_chrome_remarks *remarks, const pz_progress *progress, pz_error *err);

#endif
