/* SPDX-License-Identifier: MIT */
/* Where a zone's own durations say that "slow" begins. */
#ifndef PZ_QUERY_CALLS_OUTLIERS_H
#define PZ_QUERY_CALLS_OUTLIERS_H

#include "store/summary/totals.h"

/** No ordinary call takes longer. It rests on the faster half, which slow calls cannot move. */
int64_t pz_outlier_fence(const pz_totals *totals);

/**
 * Calls longer than this are the outliers that matter: those that hold most of the time lost, and
 * those near them. It is the top of a bucket, so the histogram counts them exactly.
 */
int64_t pz_outlier_threshold(const pz_totals *totals);

#endif
