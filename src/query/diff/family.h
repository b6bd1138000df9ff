/* SPDX-License-Identifier: MIT */
/* What the intervals of one figure have in common across all zones. */
#ifndef PZ_QUERY_DIFF_FAMILY_H
#define PZ_QUERY_DIFF_FAMILY_H

#include "query/diff/steps.h"
#include "query/significance.h"

enum {
    PZ_DIFF_DEPENDENCE = 4, /* so many calls in a row are taken to be worth one independent call */
    PZ_DIFF_FEW_DEGREES = 2 /* up to here the runs say little about their own spread */
};

typedef struct pz_diff_family {
    const pz_diff *diff;
    size_t index;
    double tail; /* the error allowed on either side of each interval */
    double noise, normal_quantile;
    pz_variance_prior prior;
    GHashTable *quantiles; /* by degrees of freedom */
} pz_diff_family;

/** Student's t at the family's tail. */
double pz_diff_quantile(const pz_diff_family *f, double degrees);

pz_metric pz_diff_unknown_metric(const char *name);

/** The verdict that the metric's change and interval give. */
pz_verdict pz_diff_judge(const pz_diff_family *f, const pz_metric *metric, bool more_is_worse);

/** Also sets the zone's threshold and stalls. Its median must have been compared. */
pz_metric pz_diff_compare_rate(const pz_diff_family *f, pz_diff_zone *zone);

#endif
