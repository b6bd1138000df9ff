/* SPDX-License-Identifier: MIT */
/* What the steps of a diff share. */
#ifndef PZ_QUERY_DIFF_STEPS_H
#define PZ_QUERY_DIFF_STEPS_H

#include "query/calls/tree.h"
#include "query/diff/diff.h"

static inline pz_side pz_diff_side(const pz_diff *diff, size_t run)
{
    return g_array_index(diff->sides, pz_side, run);
}

static inline pz_metric *pz_diff_metric(const pz_diff_zone *zone, size_t index)
{
    return &g_array_index(zone->metrics, pz_metric, index);
}

static inline bool pz_diff_has_changed(const pz_diff_zone *zone)
{
    return zone->verdict <= PZ_VERDICT_GONE || zone->stalls[PZ_BEFORE] || zone->stalls[PZ_AFTER];
}

/** Fills in the zones' metrics, with intervals that take this share of the error allowed. */
void pz_diff_measure(const pz_diff *diff, const GPtrArray *zones, double error_share);

/** Gives each zone its verdict and summary, orders the zones, and writes the headline. */
void pz_diff_conclude(pz_diff *diff);

typedef struct pz_diff_tree pz_diff_tree;
pz_diff_tree *pz_diff_tree_new(void);
void pz_diff_tree_free(pz_diff_tree *tree);
void pz_diff_add_tree(pz_diff *diff, pz_side side, const pz_call_tree *calls);

/** After the verdicts, since only a change that is believed is traced to its origin. */
void pz_diff_find_origins(pz_diff *diff);
pz_status pz_diff_find_functions(pz_diff *diff, pz_error *err);

#endif
