/* SPDX-License-Identifier: MIT */
/* One figure of one run: its count, a quantile, its mean or a counter's mean. */
#ifndef PZ_QUERY_DIFF_FIGURES_H
#define PZ_QUERY_DIFF_FIGURES_H

#include "query/diff/diff.h"

typedef struct pz_run_figure {
    double value;
    double shift;    /* stands in for a value of 0 when the logarithm is taken */
    double variance; /* of that logarithm, from the run's own calls */
} pz_run_figure;

/**
 * Asks for means without what a run's length adds to them. Long runs meet stalls that short ones
 * miss, and what happens once a run, such as a cold first call, weighs more in short ones.
 */
typedef struct pz_run_evening {
    double fewer_calls, more_calls; /* in a run of either side */
    pz_side higher;                 /* the side whose mean is the higher */
} pz_run_evening;

/** `index` is a pz_metric_index or a counter's. False if the run lacks it. `evening` may be NULL.
 */
bool pz_run_figure_read(const pz_totals *run, pz_side side, size_t index,
                        const pz_run_evening *evening, pz_run_figure *out);

static inline double pz_square(double x)
{
    return x * x;
}

#endif
