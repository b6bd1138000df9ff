/* SPDX-License-Identifier: MIT */
/* Frames, async spans and messages: a row for each name, with one span to look at. */
#ifndef PZ_QUERY_SECTIONS_MARKS_H
#define PZ_QUERY_SECTIONS_MARKS_H

#include "query/sections/sections.h"
#include "query/stats.h"

typedef struct pz_mark_example {
    int64_t id, start;
    char *text;
} pz_mark_example;

typedef struct pz_marks {
    pz_stats stats;            /* messages come most frequent first */
    pz_mark_example *examples; /* for each row: its slowest span, or a message's first; or zeros */
} pz_marks;

/** Only the first `example_count` rows get an example. */
pz_status pz_marks_query(pz_trace *trace, const pz_selection *zones, pz_kind kind,
                         size_t example_count, pz_marks *out, pz_error *err);
void pz_marks_clear(pz_marks *marks);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_marks, pz_marks_clear)

#endif
