/* SPDX-License-Identifier: MIT */
/* The rate of calls over a threshold, and stalls that are too rare to have a rate. */
#include <math.h>

#include "query/calls/outliers.h"
#include "query/diff/family.h"

enum {
    STALL_RATIO = 3,   /* to the longest call of the other side */
    STALL_MEDIANS = 10 /* and to its own side's median */
};

#define RARE 0.02
#define EXPECTED_IN_A_RUN 0.5

/* The chance, at its worst, that an event of any frequency hits all runs of one side only. */
static double chance_of_clean_split(const pz_diff *diff)
{
    double a = (double)diff->run_counts[PZ_BEFORE], b = (double)diff->run_counts[PZ_AFTER];
    return pow(a / (a + b), a) * pow(b / (a + b), b);
}

/* Whether each run of one side has a call far longer than all of the other's, and than its own. */
static bool may_stall(const pz_diff *diff, const pz_diff_zone *zone, pz_side side, int64_t *least,
                      int64_t *other)
{
    *least = INT64_MAX, *other = 0;
    for (size_t run = 0; run < zone->run_count; run++) {
        int64_t max = zone->runs[run].count ? zone->runs[run].max : 0;
        if (pz_diff_side(diff, run) == side)
            *least = MIN(*least, max);
        else
            *other = MAX(*other, max);
    }
    /* A zone that is slower all round has a higher maximum too, but no stall. */
    const double *medians = pz_diff_metric(zone, PZ_METRIC_MEDIAN)->values;
    double scale = fmax(medians[side] / medians[!side], 1);
    return *other && (double)*least >= STALL_RATIO * scale * (double)*other &&
           (double)*least >= STALL_MEDIANS * medians[side];
}

static void choose_threshold(const pz_diff *diff, pz_diff_zone *zone)
{
    /* From both sides together, so that the choice favours neither. */
    pz_totals all = {0};
    for (size_t run = 0; run < zone->run_count && diff->options.over < 0; run++)
        pz_totals_merge(&all, &zone->runs[run]);
    zone->threshold = diff->options.over < 0 ? pz_outlier_threshold(&all) : diff->options.over;

    for (pz_side side = 0; side < PZ_SIDES; side++) {
        int64_t least, other;
        if (!may_stall(diff, zone, side, &least, &other))
            continue;
        /* The hiccups that both sides have would hide it. */
        if (diff->options.over < 0 && (zone->threshold < other || zone->threshold >= least))
            zone->threshold =
                pz_bucket_high(pz_bucket_of((int64_t)sqrt((double)least * (double)other)));
        zone->stalls[side] = other <= zone->threshold && zone->threshold < least;
    }
    pz_totals_clear(&all);
}

/* A shift too small to matter can still carry a crowd of calls over a threshold of our choosing. */
static bool outlasts_min_effect(const pz_diff *diff, const pz_diff_zone *zone,
                                const pz_metric *rate)
{
    pz_side worse = rate->verdict == PZ_VERDICT_REGRESSION ? PZ_AFTER : PZ_BEFORE;
    double raised = MIN((double)zone->threshold * (1 + diff->options.min_effect), 0x1p62),
           still_over = 0;
    for (size_t run = 0; run < zone->run_count; run++)
        if (pz_diff_side(diff, run) == worse)
            still_over += (double)pz_totals_count_over(&zone->runs[run], (int64_t)raised);
    return diff->options.over >= 0 ||
           rate->values[worse] * still_over / (double)zone->calls_over[worse] >
               (rate->values[PZ_BEFORE] + rate->values[PZ_AFTER]) / 2;
}

/* What happens once a run, such as a cold first call, is a larger share of a shorter run. */
static bool outlasts_run_lengths(const pz_diff *diff, const pz_diff_zone *zone,
                                 const pz_metric *rate, const double calls[PZ_SIDES])
{
    pz_side worse = rate->verdict == PZ_VERDICT_REGRESSION ? PZ_AFTER : PZ_BEFORE;
    double runs = (double)diff->run_counts[worse];
    return 2 * calls[worse] / runs > calls[!worse] / (double)diff->run_counts[!worse] ||
           ((double)zone->calls_over[worse] - runs) / calls[worse] >
               (rate->values[PZ_BEFORE] + rate->values[PZ_AFTER]) / 2;
}

/*
 * Of all calls over the threshold, the share that came after is binomial. Its Wilson interval,
 * widened as far as the runs disagree, gives that of the ratio of the rates.
 */
pz_metric pz_diff_compare_rate(const pz_diff_family *f, pz_diff_zone *zone)
{
    pz_metric metric = pz_diff_unknown_metric("rate_over");
    choose_threshold(f->diff, zone);
    double calls[PZ_SIDES] = {0}, pearson = 0, degrees = -2;
    for (size_t run = 0; run < zone->run_count; run++) {
        calls[pz_diff_side(f->diff, run)] += (double)zone->runs[run].count;
        zone->calls_over[pz_diff_side(f->diff, run)] +=
            pz_totals_count_over(&zone->runs[run], zone->threshold);
        degrees += zone->runs[run].count > 0;
    }
    for (pz_side side = 0; side < PZ_SIDES; side++) {
        metric.values[side] = calls[side] ? (double)zone->calls_over[side] / calls[side] : NAN;
        zone->stalls[side] &= zone->calls_over[side] && metric.values[side] <= RARE;
        /* Runs with far fewer calls would have missed it anyway. */
        zone->stalls[side] &= metric.values[side] * calls[!side] >=
                              EXPECTED_IN_A_RUN * (double)f->diff->run_counts[!side];
    }
    double events = (double)(zone->calls_over[PZ_BEFORE] + zone->calls_over[PZ_AFTER]);
    if (!calls[PZ_BEFORE] || !calls[PZ_AFTER] || !events) {
        metric.verdict =
            calls[PZ_BEFORE] && calls[PZ_AFTER] ? PZ_VERDICT_UNCHANGED : metric.verdict;
        return metric;
    }
    for (size_t run = 0; run < zone->run_count; run++) {
        double expected = metric.values[pz_diff_side(f->diff, run)] * (double)zone->runs[run].count;
        if (expected > 0)
            pearson +=
                pow((double)pz_totals_count_over(&zone->runs[run], zone->threshold) - expected, 2) /
                expected;
    }

    double z = f->normal_quantile * sqrt(PZ_DIFF_DEPENDENCE), widening = 1;
    if (degrees > PZ_DIFF_FEW_DEGREES) {
        /* A side with no events says nothing about their spread. */
        for (pz_side side = 0; side < PZ_SIDES; side++)
            if (!zone->calls_over[side])
                degrees = MAX(degrees - (double)f->diff->run_counts[side] + 1, 1);
        z = MAX(z, pz_diff_quantile(f, degrees) * sqrt(pearson / degrees));
    } else {
        widening = exp(f->normal_quantile * f->noise * M_SQRT2);
    }
    double after = (double)zone->calls_over[PZ_AFTER], before = events - after;
    double reach = z * sqrt(after * before / events + z * z / 4),
           exposure = calls[PZ_BEFORE] / calls[PZ_AFTER];
    metric.change = metric.values[PZ_AFTER] / metric.values[PZ_BEFORE] - 1;
    metric.low =
        MAX(after + z * z / 2 - reach, 0) / (before + z * z / 2 + reach) * exposure / widening - 1;
    metric.high =
        before
            ? (after + z * z / 2 + reach) / (before + z * z / 2 - reach) * exposure * widening - 1
            : INFINITY;
    metric.verdict = pz_diff_judge(f, &metric, true);
    if (metric.verdict <= PZ_VERDICT_IMPROVEMENT &&
        !(outlasts_min_effect(f->diff, zone, &metric) &&
          outlasts_run_lengths(f->diff, zone, &metric, calls)))
        metric.verdict = PZ_VERDICT_NOT_ENOUGH_EVIDENCE;

    /* A stall or two a run is too few to count, but it can be there in every run. */
    if ((zone->stalls[PZ_BEFORE] || zone->stalls[PZ_AFTER]) &&
        chance_of_clean_split(f->diff) <= f->tail)
        metric.verdict = zone->stalls[PZ_AFTER] ? PZ_VERDICT_REGRESSION : PZ_VERDICT_IMPROVEMENT;
    return metric;
}
