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

/** Fills in each zone's metrics, with their intervals and verdicts. */
void pz_diff_measure(pz_diff *diff);

/** Gives each zone its verdict and summary, orders the zones, and writes the headline. */
void pz_diff_conclude(pz_diff *diff);

typedef struct pz_diff_tree pz_diff_tree;
pz_diff_tree *pz_diff_tree_new(void);
void pz_diff_tree_free(pz_diff_tree *tree);
void pz_diff_add_tree(pz_diff *diff, pz_side side, const pz_call_tree *calls);

/** After the verdicts, since only a change that is believed is traced to its origin. */
void pz_diff_find_origins(pz_diff *diff);

#endif
