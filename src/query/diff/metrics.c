/* SPDX-License-Identifier: MIT */
/*
 * Intervals for each figure's change. The run is the unit of evidence: a figure is taken once a
 * run, and the logarithms of the two sides are compared with a t interval. The error allowed is
 * divided among the zones and, unequally, among a zone's figures (Bonferroni).
 */
#include <math.h>

#include "query/counter_names.h"
#include "query/diff/family.h"
#include "query/diff/figures.h"

enum {
    P99_MIN_CALLS = 200,
    TAIL_NOISE = 3, /* tails vary this much more between runs than medians do */
};

/* The count and the maximum cannot fail the gate, so their shares are not taken from the rest. */
static const double error_shares[] = {
    [PZ_METRIC_COUNT] = 0.1,   [PZ_METRIC_MEDIAN] = 0.45, [PZ_METRIC_MEAN] = 0.1,
    [PZ_METRIC_P99] = 0.1,     [PZ_METRIC_MAX] = 0.1,     [PZ_METRIC_RATE_OVER] = 0.25,
    [PZ_METRIC_COUNTERS] = 0.1};

typedef struct side_sums {
    double runs, calls, value, logarithm, squares, within;
} side_sums;

/* One figure of one zone. */
typedef struct estimate {
    side_sums sides[PZ_SIDES];
    double degrees, variance; /* between runs, pooled */
    bool has_zero;
} estimate;

/* `evening` is NULL for the figure as it is. */
static estimate estimate_figure(const pz_diff *diff, const pz_diff_zone *zone, size_t index,
                                const pz_run_evening *evening)
{
    estimate e = {0};
    for (size_t run = 0; run < zone->run_count; run++) {
        pz_run_figure r;
        if (!pz_run_figure_read(&zone->runs[run], pz_diff_side(diff, run), index, evening, &r))
            continue;
        side_sums *side = &e.sides[pz_diff_side(diff, run)];
        double logarithm = log(r.value > 0 ? r.value : r.shift), step = logarithm - side->logarithm;
        side->runs++;
        side->logarithm += step / side->runs;
        side->squares += step * (logarithm - side->logarithm);
        side->value += (r.value - side->value) / side->runs;
        side->calls += ((double)zone->runs[run].count - side->calls) / side->runs;
        side->within += (r.variance - side->within) / side->runs;
        e.has_zero |= r.value == 0;
    }
    if (e.sides[PZ_BEFORE].runs && e.sides[PZ_AFTER].runs)
        e.degrees = e.sides[PZ_BEFORE].runs + e.sides[PZ_AFTER].runs - 2;
    if (e.degrees)
        e.variance = (e.sides[PZ_BEFORE].squares + e.sides[PZ_AFTER].squares) / e.degrees;
    return e;
}

double pz_diff_quantile(const pz_diff_family *f, double degrees)
{
    void *key = GINT_TO_POINTER((int)degrees);
    if (!g_hash_table_contains(f->quantiles, key)) {
        double quantile = pz_student_quantile(degrees, f->tail);
        g_hash_table_insert(f->quantiles, key, g_memdup2(&quantile, sizeof quantile));
    }
    return *(double *)g_hash_table_lookup(f->quantiles, key);
}

/* Half the width of the interval, in logarithms. */
static double reach_of(const pz_diff_family *f, const estimate *e)
{
    const side_sums *a = &e->sides[PZ_BEFORE], *b = &e->sides[PZ_AFTER];
    bool exact = f->diff->unit == PZ_UNIT_INSTRUCTIONS;
    double within = exact ? 0 : a->within / a->runs + b->within / b->runs;
    double weight = 1 / a->runs + 1 / b->runs, reach = INFINITY;
    if (e->degrees) {
        /* Other zones may lend degrees of freedom, but never make this one seem steadier. */
        double degrees = e->degrees + f->prior.degrees;
        double blended =
            (e->variance * e->degrees + f->prior.variance * f->prior.degrees) / degrees;
        double variance = MAX(blended, e->variance) * weight;
        /* With unequal sides, pooling would hide the spread of the smaller. */
        const side_sums *fewer = a->runs < b->runs ? a : b;
        if (a->runs != b->runs && fewer->runs > 1)
            variance = MAX(variance, fewer->squares / (fewer->runs - 1) * weight);
        reach =
            MAX(pz_diff_quantile(f, degrees) * sqrt(variance), f->normal_quantile * sqrt(within));
    }
    if (e->degrees <= PZ_DIFF_FEW_DEGREES) {
        /* A figure of few calls is the more at the mercy of cold caches and interrupts. */
        double assumed = pz_square(f->noise) * (1 + 16 / MAX(MIN(a->calls, b->calls), 1));
        double variance = MAX(assumed, e->variance) * weight + PZ_DIFF_DEPENDENCE * within;
        /* A mean that rests on a handful of long calls could be nearly anything. */
        if (f->index != PZ_METRIC_MEAN ||
            pz_square(f->normal_quantile) * PZ_DIFF_DEPENDENCE * within < 1)
            reach = MIN(reach, f->normal_quantile * sqrt(variance));
    }
    return reach;
}

pz_verdict pz_diff_judge(const pz_diff_family *f, const pz_metric *metric, bool more_is_worse)
{
    double effect = f->diff->options.min_effect, change = metric->change;
    if (metric->low > 0 && change >= effect)
        return more_is_worse ? PZ_VERDICT_REGRESSION : PZ_VERDICT_CHANGED;
    if (metric->high < 0 && change <= -MIN(effect, 0.999))
        return more_is_worse ? PZ_VERDICT_IMPROVEMENT : PZ_VERDICT_CHANGED;
    return metric->low >= -effect && metric->high <= effect ? PZ_VERDICT_UNCHANGED
                                                            : PZ_VERDICT_NOT_ENOUGH_EVIDENCE;
}

pz_metric pz_diff_unknown_metric(const char *name)
{
    return (pz_metric){name, {NAN, NAN}, NAN, NAN, NAN, PZ_VERDICT_NOT_ENOUGH_EVIDENCE};
}

static pz_metric compare_figure(const pz_diff_family *f, const char *name, const estimate *e)
{
    pz_metric metric = pz_diff_unknown_metric(name);
    const side_sums *a = &e->sides[PZ_BEFORE], *b = &e->sides[PZ_AFTER];
    for (pz_side side = 0; side < PZ_SIDES; side++)
        if (e->sides[side].runs)
            metric.values[side] = e->has_zero || e->sides[side].squares == 0
                                      ? e->sides[side].value
                                      : exp(e->sides[side].logarithm);
    if (!a->runs || !b->runs)
        return metric;
    metric.change = metric.values[PZ_AFTER] / metric.values[PZ_BEFORE] - 1;
    if (a->value == b->value &&
        (a->value == 0 || (f->index == PZ_METRIC_COUNT && e->variance == 0))) {
        metric.verdict = PZ_VERDICT_UNCHANGED;
        return metric;
    }
    /* One interrupt moves these at will, so a run or two say nothing about them. */
    if ((f->index == PZ_METRIC_MAX && e->degrees <= PZ_DIFF_FEW_DEGREES) ||
        (f->index == PZ_METRIC_P99 && MIN(a->calls, b->calls) < P99_MIN_CALLS))
        return metric;

    double difference = b->logarithm - a->logarithm, reach = reach_of(f, e);
    if (isinf(reach))
        return metric;
    metric.low = b->value ? expm1(difference - reach) : -1;
    metric.high = a->value ? expm1(difference + reach) : INFINITY;
    bool gates = f->index < PZ_METRIC_COUNTERS
                     ? f->index != PZ_METRIC_COUNT && f->index != PZ_METRIC_MAX
                     : pz_counter_is(name, "instructions") || pz_counter_is(name, "cycles");
    metric.verdict = pz_diff_judge(f, &metric, gates);
    return metric;
}

/* A verdict on a mean must not come from the length of the runs alone. */
static void allow_for_run_lengths(const pz_diff_family *f, const pz_diff_zone *zone,
                                  const estimate *e, pz_metric *mean)
{
    double before = e->sides[PZ_BEFORE].calls, after = e->sides[PZ_AFTER].calls;
    pz_run_evening evening = {MIN(before, after), MAX(before, after),
                              mean->change > 0 ? PZ_AFTER : PZ_BEFORE};
    estimate evened = estimate_figure(f->diff, zone, f->index, &evening);
    pz_metric check = compare_figure(f, mean->name, &evened);
    if (check.verdict == mean->verdict && (check.change > 0) == (mean->change > 0))
        return;
    mean->verdict = PZ_VERDICT_NOT_ENOUGH_EVIDENCE;
    mean->low = fmin(mean->low, check.low);
    mean->high = fmax(mean->high, check.high);
}

static void measure_figure(pz_diff_family *f, const GPtrArray *zones, const char *name)
{
    estimate *estimates = g_new(estimate, zones->len);
    double *variances = g_new(double, zones->len);
    double degrees = (double)f->diff->sides->len - 2;
    size_t count = 0;
    for (guint i = 0; i < zones->len; i++) {
        estimates[i] = estimate_figure(f->diff, zones->pdata[i], f->index, NULL);
        if (estimates[i].degrees == degrees && estimates[i].variance > 0)
            variances[count++] = estimates[i].variance;
    }
    /* Where most zones do not vary at all, the few that do are no guide to them. */
    if (count > zones->len / 2)
        f->prior = pz_fit_variance_prior(variances, count, degrees);
    for (guint i = 0; i < zones->len; i++) {
        pz_metric metric = compare_figure(f, name, &estimates[i]);
        bool is_mean = f->index == PZ_METRIC_MEAN || f->index >= PZ_METRIC_COUNTERS;
        if (is_mean && metric.verdict <= PZ_VERDICT_CHANGED)
            allow_for_run_lengths(f, zones->pdata[i], &estimates[i], &metric);
        if (f->index < PZ_METRIC_COUNTERS || estimates[i].sides[PZ_BEFORE].runs ||
            estimates[i].sides[PZ_AFTER].runs)
            g_array_append_val(((pz_diff_zone *)zones->pdata[i])->metrics, metric);
    }
    g_free(estimates);
    g_free(variances);
}

static size_t count_compared_zones(const pz_diff *diff, const GPtrArray *zones)
{
    size_t count = 0;
    for (guint i = 0; i < zones->len; i++) {
        const pz_diff_zone *zone = zones->pdata[i];
        bool seen[PZ_SIDES] = {false};
        for (size_t run = 0; run < zone->run_count; run++)
            seen[pz_diff_side(diff, run)] |= zone->runs[run].count > 0;
        count += seen[PZ_BEFORE] && seen[PZ_AFTER];
    }
    return count;
}

void pz_diff_measure(const pz_diff *diff, const GPtrArray *zones, double error_share)
{
    static const char *const names[] = {"count", "median", "mean", "p99", "max"};
    double tail = (1 - PZ_DIFF_CONFIDENCE) * error_share / 2 /
                  (double)MAX(count_compared_zones(diff, zones), 1);
    for (size_t index = 0; index < PZ_METRIC_COUNTERS + diff->counter_names->len; index++) {
        g_autoptr(GHashTable) quantiles = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        bool is_counter = index >= PZ_METRIC_COUNTERS;
        pz_diff_family f = {.diff = diff,
                            .index = index,
                            .tail = is_counter ? tail * error_shares[PZ_METRIC_COUNTERS] /
                                                     diff->counter_names->len
                                               : tail * error_shares[index],
                            .noise = diff->unit == PZ_UNIT_INSTRUCTIONS ? 0 : diff->options.noise,
                            .quantiles = quantiles};
        f.noise *= index >= PZ_METRIC_P99 && !is_counter ? TAIL_NOISE : 1;
        f.normal_quantile = pz_student_quantile(INFINITY, f.tail);
        if (index != PZ_METRIC_RATE_OVER) {
            measure_figure(&f, zones,
                           is_counter ? diff->counter_names->pdata[index - PZ_METRIC_COUNTERS]
                                      : names[index]);
            continue;
        }
        for (guint i = 0; i < zones->len; i++) {
            pz_diff_zone *zone = zones->pdata[i];
            pz_metric metric = pz_diff_compare_rate(&f, zone);
            g_array_append_val(zone->metrics, metric);
        }
    }
}
