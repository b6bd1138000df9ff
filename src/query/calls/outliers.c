/* SPDX-License-Identifier: MIT */
/* Outliers, from a histogram alone. */
#include "query/calls/outliers.h"

static int64_t top_of_bucket(double value)
{
    return pz_bucket_high(pz_bucket_of((int64_t)MIN(value, 0x1p62)));
}

static int64_t fence_at(const pz_totals *totals, double least_ratio)
{
    double median = (double)pz_totals_quantile(totals, 0.5);
    double quartile = (double)pz_totals_quantile(totals, 0.25);
    return top_of_bucket(MAX(median * least_ratio, median + 6 * (median - quartile)));
}

int64_t pz_outlier_fence(const pz_totals *totals)
{
    return fence_at(totals, 2);
}

/* For a zone with two speeds, of which the slower is common: the widest gap between them. */
static int64_t widest_gap(const pz_totals *totals)
{
    double widest = 1.5;
    int64_t found = INT64_MAX, previous = 0;
    uint64_t below = 0, count;
    for (uint32_t bucket = 0; (count = pz_histogram_next(&totals->histogram, &bucket)); bucket++) {
        double gap = (double)pz_bucket_low(bucket) / (double)MAX(previous, 1);
        if (below && below >= totals->count / 10 && gap > widest) {
            widest = gap;
            found = previous;
        }
        previous = pz_bucket_high(bucket);
        below += count;
    }
    return found;
}

int64_t pz_outlier_threshold(const pz_totals *totals)
{
    int64_t fence = pz_outlier_fence(totals);
    if (totals->max <= fence) {
        int64_t lower = MIN(widest_gap(totals), fence_at(totals, 1.2));
        return totals->max > lower ? lower : fence;
    }

    double median = (double)pz_totals_quantile(totals, 0.5), lost = 0;
    uint32_t first = pz_bucket_of(fence) + 1, bucket;
    uint64_t count;
    for (bucket = first; (count = pz_histogram_next(&totals->histogram, &bucket)); bucket++)
        lost += (double)count * ((double)pz_bucket_low(bucket) - median);

    /* Many small hiccups would drown the evidence about one long stall. */
    double spare = lost / 10;
    for (bucket = first; (count = pz_histogram_next(&totals->histogram, &bucket)); bucket++)
        if ((spare -= (double)count * ((double)pz_bucket_low(bucket) - median)) < 0)
            return MAX(fence, top_of_bucket((double)pz_bucket_low(bucket) / 4));
    return fence;
}
