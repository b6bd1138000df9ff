/* SPDX-License-Identifier: MIT */
/* The distributions that tell a real difference from chance. */
#ifndef PZ_QUERY_SIGNIFICANCE_H
#define PZ_QUERY_SIGNIFICANCE_H

#include <stddef.h>

/**
 * The logarithm of the chance that `drawn` items of `all` include at least `hits` of the `marked`
 * ones: Fisher's exact test, one-sided.
 */
double pz_log_chance_of_hits(size_t all, size_t marked, size_t drawn, size_t hits);

/** The value that Student's t exceeds with probability `tail`. INFINITY degrees give the normal. */
double pz_student_quantile(double degrees, double tail);

/** What many variances have in common: a typical one, worth so many degrees of freedom. */
typedef struct pz_variance_prior {
    double variance, degrees;
} pz_variance_prior;

/** From positive sample variances of `degrees` each, by the moments of their logarithms. */
pz_variance_prior pz_fit_variance_prior(const double *variances, size_t count, double degrees);

#endif
