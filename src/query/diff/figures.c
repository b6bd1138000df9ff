/* SPDX-License-Identifier: MIT */
/* Reads a run's figures from its totals and its histogram. */
#include "query/diff/figures.h"

#include <math.h>

#define BUCKET_VARIANCE (0.0045 * 0.0045) /* of a logarithm, from rounding to a bucket */

/* A slow call is taken to count at most this much faster than its zone, or else at this rate. */
#define STALL_RATE_RATIO 10
#define STALL_EVENTS_PER_NS 1

static pz_run_figure read_quantile(const pz_totals *totals, double fraction)
{
    /* The order statistics two standard errors to either side bound it, whatever the shape. */
    double reach = 2 * sqrt(fraction * (1 - fraction) / (double)totals->count);
    double low = (double)pz_totals_quantile(totals, MAX(fraction - reach, 0));
    double high = (double)pz_totals_quantile(totals, MIN(fraction + reach, 1));
    return (pz_run_figure){(double)pz_totals_quantile(totals, fraction), 1,
                           pz_square(log((high + 1) / (low + 1)) / 4) + BUCKET_VARIANCE};
}

static pz_run_figure read_mean(const pz_totals *totals)
{
    double calls = (double)totals->count, mean = (double)totals->total / calls, squares = 0;
    uint64_t count;
    for (uint32_t bucket = 0; (count = pz_histogram_next(&totals->histogram, &bucket)); bucket++)
        squares += (double)count * pz_square((double)pz_bucket_low(bucket) - mean);
    return (pz_run_figure){mean, 1, squares / pz_square(calls * (mean + 1))};
}

/* The bucket that the run's rare calls are cut down to; PZ_BUCKETS if it has none. */
static uint32_t cap_of(const pz_totals *run, const pz_run_evening *evening)
{
    /* Those too rare to expect in every second run of the shorter side, and at least the slowest.
     */
    double calls = (double)run->count, rare = floor(calls / (2 * evening->fewer_calls));
    if (evening->more_calls >= 2 * evening->fewer_calls)
        rare = MAX(rare, 1);
    if (rare == 0 || rare >= calls)
        return PZ_BUCKETS;
    return pz_bucket_of(pz_totals_quantile(run, 1 - (rare + 0.5) / calls));
}

static double middle_of(uint32_t bucket)
{
    return ((double)pz_bucket_low(bucket) + (double)pz_bucket_high(bucket)) / 2;
}

static pz_run_figure read_capped_mean(const pz_totals *run, uint32_t cap)
{
    pz_totals capped = {.count = run->count};
    uint64_t count;
    for (uint32_t bucket = 0; (count = pz_histogram_next(&run->histogram, &bucket)); bucket++) {
        pz_histogram_add_bucket(&capped.histogram, MIN(bucket, cap), count);
        capped.total += count * (uint64_t)middle_of(MIN(bucket, cap));
    }
    pz_run_figure mean = read_mean(&capped);
    pz_totals_clear(&capped);
    return mean;
}

/*
 * A counter has no histogram, so what the calls above the cap added to it is bounded by their
 * extra time. A bound can only speak against a verdict, so it is taken from the higher side alone.
 */
static pz_run_figure read_counter(const pz_totals *run, const pz_counter_totals *counter,
                                  uint32_t cap)
{
    double calls = (double)counter->calls, mean = (double)counter->total / calls, extra_time = 0;
    uint64_t count;
    for (uint32_t bucket = cap + 1;
         bucket < PZ_BUCKETS && (count = pz_histogram_next(&run->histogram, &bucket)); bucket++)
        extra_time += (double)count * (middle_of(bucket) - middle_of(cap));
    double rate = mean * (double)run->count / (double)MAX(run->total, 1);
    double bound = extra_time * MAX(STALL_RATE_RATIO * rate, STALL_EVENTS_PER_NS);
    mean = MAX(mean - bound / (double)run->count, 0);
    return (pz_run_figure){mean, 0.5 / calls, 1 / (mean * calls + 0.5)};
}

bool pz_run_figure_read(const pz_totals *run, pz_side side, size_t index,
                        const pz_run_evening *evening, pz_run_figure *out)
{
    size_t slot = index - PZ_METRIC_COUNTERS;
    if (run->count == 0 && index != PZ_METRIC_COUNT)
        return false;
    uint32_t cap = evening ? cap_of(run, evening) : PZ_BUCKETS;
    if (index == PZ_METRIC_COUNT)
        *out = (pz_run_figure){(double)run->count, 0.5, 0};
    else if (index == PZ_METRIC_MEDIAN || index == PZ_METRIC_P99)
        *out = read_quantile(run, index == PZ_METRIC_P99 ? 0.99 : 0.5);
    else if (index == PZ_METRIC_MEAN)
        *out = cap < PZ_BUCKETS ? read_capped_mean(run, cap) : read_mean(run);
    else if (index == PZ_METRIC_MAX)
        *out = (pz_run_figure){(double)run->max, 1, 0};
    else if (slot < run->counter_count && run->counters[slot].calls)
        *out = read_counter(run, &run->counters[slot],
                            evening && side == evening->higher ? cap : PZ_BUCKETS);
    else
        return false;
    return true;
}
