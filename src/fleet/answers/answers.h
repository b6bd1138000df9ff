/* SPDX-License-Identifier: MIT */
/* The answers about many processes. Each fills an empty record; docs/fleet.md lists the members. */
#ifndef PZ_FLEET_ANSWERS_ANSWERS_H
#define PZ_FLEET_ANSWERS_ANSWERS_H

#include "fleet/survey.h"
#include "query/diff/diff.h"

extern const pz_row_type pz_fleet_report_answer, pz_fleet_why_answer, pz_fleet_chart_answer,
    pz_fleet_labels_answer;

/** `sort` is a key of pz_stats_sort(). */
pz_status pz_fleet_report(const GPtrArray *sources, const pz_question *question, const char *sort,
                          pz_result *answer, pz_error *err);

/** With no zone in the question, it takes the one that loses most time. `over` is as for `why`. */
pz_status pz_fleet_why(const GPtrArray *sources, const pz_question *question, int64_t over,
                       pz_result *answer, pz_error *err);

/** The question's zone over time, in about that many steps unless the question has its own. */
pz_status pz_fleet_chart(const GPtrArray *sources, const pz_question *question, int steps,
                         pz_result *answer, pz_error *err);

/** The labels of the question's processes, and their values. */
pz_status pz_fleet_labels(const GPtrArray *sources, const pz_question *question, pz_result *answer,
                          pz_error *err);

/** The processes of one side of a comparison. */
typedef struct pz_fleet_side {
    const GPtrArray *sources;
    char *const *where; /* NAME=VALUE texts besides the question's, or values of its label */
} pz_fleet_side;

/**
 * Fills a pz_diff_answer, with each process as a run. If the sides are the same, the two values of
 * the label in the question's `by` tell them apart. `*diff` is for pz_diff_free().
 */
pz_status pz_fleet_diff(const pz_fleet_side sides[PZ_SIDES], const pz_question *question,
                        pz_diff_options options, size_t limit, pz_diff **diff, pz_result *answer,
                        pz_error *err);

#endif
