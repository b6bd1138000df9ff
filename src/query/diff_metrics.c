/* SPDX-License-Identifier: MIT */
/*
 * Intervals for each figure's change. The run is the unit of evidence: a figure is taken once a
 * run, and the logarithms of the two sides are compared with a t interval. The error allowed is
 * divided among the zones and, unequally, among a zone's figures (Bonferroni).
 */
#include <math.h>

#include "query/diff_steps.h"
#include "query/outliers.h"
#include "query/significance.h"

enum {
    P99_MIN_CALLS = 200,
    DEPENDENCE = 4,  /* so many calls in a row are taken to be worth one independent call */
    TAIL_NOISE = 3,  /* tails vary this much more between runs than medians do */
    FEW_DEGREES = 2, /* up to here the runs say little about their own spread */
    STALL_RATIO = 3,
    STALL_MEDIANS = 10
};

#define BUCKET_VARIANCE (0.0045 * 0.0045) /* of a logarithm, from rounding to a bucket */
#define RARE 0.02

/* The count and the maximum cannot fail the gate, so their shares are not taken from the rest. */
static const double error_shares[] = {
    [PZ_METRIC_COUNT] = 0.1,   [PZ_METRIC_MEDIAN] = 0.45, [PZ_METRIC_MEAN] = 0.1,
    [PZ_METRIC_P99] = 0.1,     [PZ_METRIC_MAX] = 0.1,     [PZ_METRIC_RATE_OVER] = 0.25,
    [PZ_METRIC_COUNTERS] = 0.1};

/* One figure of one run. */
typedef struct reading {
    double value;
    double shift;    /* added before the logarithm is taken, where the value may be 0 */
    double variance; /* of that logarithm, from the run's own calls */
} reading;

typedef struct side_sums {
    double runs, calls, value, logarithm, squares, within;
} side_sums;

/* One figure of one zone. */
typedef struct estimate {
    side_sums sides[PZ_SIDES];
    double degrees, variance; /* between runs, pooled */
    bool has_zero;
} estimate;

/* One figure of all zones. */
typedef struct family {
    const pz_diff *diff;
    size_t index;
    double tail; /* the error allowed on either side of each interval */
    double noise, normal_quantile;
    pz_variance_prior prior;
    GHashTable *quantiles; /* by degrees of freedom */
} family;

static double square(double x)
{
    return x * x;
}

static reading read_quantile(const pz_totals *totals, double fraction)
{
    /* The order statistics two standard errors to either side bound it, whatever the shape. */
    double reach = 2 * sqrt(fraction * (1 - fraction) / (double)totals->count);
    double low = (double)pz_totals_quantile(totals, MAX(fraction - reach, 0));
    double high = (double)pz_totals_quantile(totals, MIN(fraction + reach, 1));
    return (reading){(double)pz_totals_quantile(totals, fraction), 1,
                     square(log((high + 1) / (low + 1)) / 4) + BUCKET_VARIANCE};
}

static reading read_mean(const pz_totals *totals)
{
    double calls = (double)totals->count, mean = (double)totals->total / calls, squares = 0;
    uint64_t count;
    for (uint32_t bucket = 0; (count = pz_histogram_next(&totals->histogram, &bucket)); bucket++)
        squares += (double)count * square((double)pz_bucket_low(bucket) - mean);
    return (reading){mean, 1, squares / square(calls * (mean + 1))};
}

static bool read_figure(const pz_totals *totals, size_t index, reading *out)
{
    size_t slot = index - PZ_METRIC_COUNTERS;
    if (index == PZ_METRIC_COUNT) {
        *out = (reading){(double)totals->count, 0.5, 0};
    } else if (totals->count == 0) {
        return false;
    } else if (index == PZ_METRIC_MEDIAN || index == PZ_METRIC_P99) {
        *out = read_quantile(totals, index == PZ_METRIC_P99 ? 0.99 : 0.5);
    } else if (index == PZ_METRIC_MEAN) {
        *out = read_mean(totals);
    } else if (index == PZ_METRIC_MAX) {
        *out = (reading){(double)totals->max, 1, 0};
    } else if (slot < totals->counter_count && totals->counters[slot].calls) {
        double calls = (double)totals->counters[slot].calls,
               total = (double)totals->counters[slot].total;
        *out = (reading){total / calls, 0.5 / calls, 1 / (total + 0.5)};
    } else {
        return false;
    }
    return true;
}

static estimate estimate_figure(const pz_diff *diff, const pz_diff_zone *zone, size_t index)
{
    estimate e = {0};
    for (size_t run = 0; run < zone->run_count; run++) {
        reading r;
        if (!read_figure(&zone->runs[run], index, &r))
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

static double quantile_for(const family *f, double degrees)
{
    void *key = GINT_TO_POINTER((int)degrees);
    if (!g_hash_table_contains(f->quantiles, key)) {
        double quantile = pz_student_quantile(degrees, f->tail);
        g_hash_table_insert(f->quantiles, key, g_memdup2(&quantile, sizeof quantile));
    }
    return *(double *)g_hash_table_lookup(f->quantiles, key);
}

/* Half the width of the interval, in logarithms. */
static double reach_of(const family *f, const estimate *e)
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
        reach = MAX(quantile_for(f, degrees) * sqrt(variance), f->normal_quantile * sqrt(within));
    }
    if (e->degrees <= FEW_DEGREES) {
        /* A figure of few calls is the more at the mercy of cold caches and interrupts. */
        double assumed = square(f->noise) * (1 + 16 / MAX(MIN(a->calls, b->calls), 1));
        double variance = MAX(assumed, e->variance) * weight + DEPENDENCE * within;
        /* A mean that rests on a handful of long calls could be nearly anything. */
        if (f->index != PZ_METRIC_MEAN || square(f->normal_quantile) * DEPENDENCE * within < 1)
            reach = MIN(reach, f->normal_quantile * sqrt(variance));
    }
    return reach;
}

static pz_verdict judge(const family *f, const pz_metric *metric, double change, bool more_is_worse)
{
    double effect = f->diff->options.min_effect;
    if (metric->low > 0 && change >= effect)
        return more_is_worse ? PZ_VERDICT_REGRESSION : PZ_VERDICT_CHANGED;
    if (metric->high < 0 && change <= -MIN(effect, 0.999))
        return more_is_worse ? PZ_VERDICT_IMPROVEMENT : PZ_VERDICT_CHANGED;
    return metric->low >= -effect && metric->high <= effect ? PZ_VERDICT_UNCHANGED
                                                            : PZ_VERDICT_NOT_ENOUGH_EVIDENCE;
}

static pz_metric unknown_metric(const char *name)
{
    return (pz_metric){name, {NAN, NAN}, NAN, NAN, NAN, PZ_VERDICT_NOT_ENOUGH_EVIDENCE};
}

static pz_metric compare_figure(const family *f, const char *name, const estimate *e)
{
    pz_metric metric = unknown_metric(name);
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
    if ((f->index == PZ_METRIC_MAX && e->degrees <= FEW_DEGREES) ||
        (f->index == PZ_METRIC_P99 && MIN(a->calls, b->calls) < P99_MIN_CALLS))
        return metric;

    double difference = b->logarithm - a->logarithm, reach = reach_of(f, e);
    if (isinf(reach))
        return metric;
    metric.low = b->value ? expm1(difference - reach) : -1;
    metric.high = a->value ? expm1(difference + reach) : INFINITY;
    bool gates = f->index < PZ_METRIC_COUNTERS
                     ? f->index != PZ_METRIC_COUNT && f->index != PZ_METRIC_MAX
                     : !strcmp(name, "instructions") || !strcmp(name, "cycles");
    metric.verdict = judge(f, &metric, metric.change, gates);
    return metric;
}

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

/*
 * Of all calls over the threshold, the share that came after is binomial. Its Wilson interval,
 * widened as far as the runs disagree, gives that of the ratio of the rates.
 */
static pz_metric compare_rate(const family *f, pz_diff_zone *zone)
{
    pz_metric metric = unknown_metric("rate_over");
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
                square((double)pz_totals_count_over(&zone->runs[run], zone->threshold) - expected) /
                expected;
    }

    double z = f->normal_quantile * sqrt(DEPENDENCE), widening = 1;
    if (degrees > FEW_DEGREES) {
        /* A side with no events says nothing about their spread. */
        for (pz_side side = 0; side < PZ_SIDES; side++)
            if (!zone->calls_over[side])
                degrees = MAX(degrees - (double)f->diff->run_counts[side] + 1, 1);
        z = MAX(z, quantile_for(f, degrees) * sqrt(pearson / degrees));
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
    metric.verdict = judge(f, &metric, metric.change, true);
    if (metric.verdict <= PZ_VERDICT_IMPROVEMENT && !outlasts_min_effect(f->diff, zone, &metric))
        metric.verdict = PZ_VERDICT_NOT_ENOUGH_EVIDENCE;

    /* A stall or two a run is too few to count, but it can be there in every run. */

    if ((zone->stalls[PZ_BEFORE] || zone->stalls[PZ_AFTER]) &&
        chance_of_clean_split(f->diff) <= f->tail)
        metric.verdict = zone->stalls[PZ_AFTER] ? PZ_VERDICT_REGRESSION : PZ_VERDICT_IMPROVEMENT;
    return metric;
}

static void measure_figure(family *f, const char *name)
{
    const GPtrArray *zones = f->diff->zones;
    g_autofree estimate *estimates = g_new(estimate, zones->len);
    g_autofree double *variances = g_new(double, zones->len);
    double degrees = (double)f->diff->sides->len - 2;
    size_t count = 0;
    for (guint i = 0; i < zones->len; i++) {
        estimates[i] = estimate_figure(f->diff, zones->pdata[i], f->index);
        if (estimates[i].degrees == degrees && estimates[i].variance > 0)
            variances[count++] = estimates[i].variance;
    }
    /* Where most zones do not vary at all, the few that do are no guide to them. */
    if (count > zones->len / 2)
        f->prior = pz_fit_variance_prior(variances, count, degrees);
    for (guint i = 0; i < zones->len; i++) {
        pz_metric metric = compare_figure(f, name, &estimates[i]);
        if (f->index < PZ_METRIC_COUNTERS || estimates[i].sides[PZ_BEFORE].runs ||
            estimates[i].sides[PZ_AFTER].runs)
            g_array_append_val(((pz_diff_zone *)zones->pdata[i])->metrics, metric);
    }
}

static size_t count_compared_zones(const pz_diff *diff)
{
    size_t count = 0;
    for (guint i = 0; i < diff->zones->len; i++) {
        const pz_diff_zone *zone = diff->zones->pdata[i];
        bool seen[PZ_SIDES] = {false};
        for (size_t run = 0; run < zone->run_count; run++)
            seen[pz_diff_side(diff, run)] |= zone->runs[run].count > 0;
        count += seen[PZ_BEFORE] && seen[PZ_AFTER];
    }
    return count;
}

void pz_diff_measure(pz_diff *diff)
{
    static const char *const names[] = {"count", "median", "mean", "p99", "max"};
    double tail = (1 - PZ_DIFF_CONFIDENCE) / 2 / (double)MAX(count_compared_zones(diff), 1);
    for (size_t index = 0; index < PZ_METRIC_COUNTERS + diff->counter_names->len; index++) {
        g_autoptr(GHashTable) quantiles = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        bool is_counter = index >= PZ_METRIC_COUNTERS;
        family f = {.diff = diff,
                    .index = index,
                    .tail = is_counter
                                ? tail * error_shares[PZ_METRIC_COUNTERS] / diff->counter_names->len
                                : tail * error_shares[index],
                    .noise = diff->unit == PZ_UNIT_INSTRUCTIONS ? 0 : diff->options.noise,
                    .quantiles = quantiles};
        f.noise *= index >= PZ_METRIC_P99 && !is_counter ? TAIL_NOISE : 1;
        f.normal_quantile = pz_student_quantile(INFINITY, f.tail);
        if (index != PZ_METRIC_RATE_OVER) {
            measure_figure(&f, is_counter ? diff->counter_names->pdata[index - PZ_METRIC_COUNTERS]
                                          : names[index]);
            continue;
        }
        for (guint i = 0; i < diff->zones->len; i++) {
            pz_diff_zone *zone = diff->zones->pdata[i];
            pz_metric metric = compare_rate(&f, zone);
            g_array_append_val(zone->metrics, metric);
        }
    }
}
