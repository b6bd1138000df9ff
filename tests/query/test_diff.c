/* SPDX-License-Identifier: MIT */
/* The error rates of `diff`, over seeded trials, and its distributions against tables. */
#include <math.h>

#include "query/diff/steps.h"
#include "query/significance.h"
#include "support/testing.h"

typedef struct experiment {
    int zones, calls, runs[PZ_SIDES];
    double noise;                  /* between runs, for each zone apart */
    double shared_noise;           /* between runs, for all zones alike */
    int noisy_zones;               /* these have five times the noise */
    double slowdown;               /* of zone 0 */
    double stall_chance[PZ_SIDES]; /* that a run of a zone has a burst of stalls */
    bool starts_cold;              /* the first call takes a hundred times as long */
} experiment;

static double uniform(uint64_t *seed)
{
    return (double)(random_next(seed) >> 11) * 0x1p-53;
}

/* Near enough to normal, and cheap. */
static double gaussian(uint64_t *seed)
{
    uint64_t bits = random_next(seed);
    return ((double)((bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) +
                     (bits >> 48)) /
                65536 -
            2) *
           sqrt(3);
}

static void add_call(pz_totals *totals, int64_t duration)
{
    totals->min = totals->count ? MIN(totals->min, duration) : duration;
    totals->max = totals->count ? MAX(totals->max, duration) : duration;
    totals->count++;
    totals->total += (uint64_t)duration;
    pz_histogram_add(&totals->histogram, duration);
}

static void add_run(pz_diff *diff, const experiment *e, pz_side side, uint64_t *seed)
{
    pz_diff_begin_run(diff, side);
    double shared = e->shared_noise * gaussian(seed);
    for (int zone = 0; zone < e->zones; zone++) {
        g_autofree char *name = g_strdup_printf("zone %d", zone);
        pz_totals *totals = pz_diff_zone_totals(diff, name);
        double noise = e->noise * (zone >= e->zones - e->noisy_zones ? 5 : 1);
        double typical = 10000 * (1 + zone * 0.137) * exp(shared + noise * gaussian(seed));
        typical *= zone == 0 && side == PZ_AFTER ? 1 + e->slowdown : 1;
        for (int call = 0; call < e->calls; call++)
            add_call(totals, (int64_t)(typical * exp(0.15 * gaussian(seed))));
        if (e->starts_cold)
            add_call(totals, (int64_t)(100 * typical));
        for (int burst = uniform(seed) < e->stall_chance[side] ? 3 : 0; burst > 0; burst--)
            add_call(totals, (int64_t)(20e6 * (1 + 0.1 * uniform(seed))));
        pz_totals_reserve_counters(totals, diff->counter_names->len);
        if (totals->counter_count) /* two instructions a nanosecond */
            totals->counters[0] = (pz_counter_totals){totals->count, 2 * totals->total};
    }
}

static pz_diff *compare(const experiment *e, uint64_t seed)
{
    pz_error err;
    pz_diff *diff = pz_diff_new(&PZ_DIFF_DEFAULTS);
    for (pz_side side = 0; side < PZ_SIDES; side++)
        for (int run = 0; run < e->runs[side]; run++)
            add_run(diff, e, side, &seed);
    assert_ok(pz_diff_finish(diff, &err));
    return diff;
}

static const pz_diff_zone *first_zone(const pz_diff *diff)
{
    return g_hash_table_lookup(diff->zone_by_name, "zone 0");
}

static void equal_builds_rarely_fail_the_gate(void **state)
{
    (void)state;
    enum {
        TRIALS = 100
    };
    static const experiment experiments[] = {
        {50, 200, {5, 5}, .noise = 0.02},
        {50, 50, {5, 5}, .noise = 0.15},
        {30, 50, {5, 5}, .shared_noise = 0.1},
        {30, 50, {3, 3}, .noise = 0.02, .noisy_zones = 3},
        {20, 200, {1, 1}, .noise = 0.05, .stall_chance = {0.3, 0.3}},
        {20, 50, {2, 6}, .noise = 0.1},
        {7, 200, {5, 5}, .noise = 0.02, .stall_chance = {0.5, 0.5}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(experiments); i++) {
        int alarms = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            g_autoptr(pz_diff) diff = compare(&experiments[i], 1000 * i + (uint64_t)trial);
            alarms += diff->regressions > 0;
        }
        print_message("experiment %zu: %d false alarms in %d\n", i, alarms, TRIALS);
        assert_in_range(alarms, 0, TRIALS / 20);
    }
}

static void a_tenth_slower_is_caught_among_fifty_zones(void **state)
{
    (void)state;
    enum {
        TRIALS = 100
    };
    int caught = 0, covered = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        g_autoptr(pz_diff) diff = compare(
            &(experiment){50, 200, {5, 5}, .noise = 0.02, .slowdown = 0.1}, (uint64_t)trial);
        const pz_metric *median = pz_diff_metric(first_zone(diff), PZ_METRIC_MEDIAN);
        caught += first_zone(diff)->verdict == PZ_VERDICT_REGRESSION;
        covered += median->low <= 0.1 && 0.1 <= median->high;
    }
    print_message("caught in %d of %d\n", caught, TRIALS);
    assert_in_range(caught, TRIALS * 8 / 10, TRIALS);
    assert_in_range(covered, TRIALS * 95 / 100, TRIALS);
}

static void one_run_a_side_proves_only_a_large_change(void **state)
{
    (void)state;
    g_autoptr(pz_diff) small = compare(&(experiment){3, 20000, {1, 1}, .slowdown = 0.1}, 1);
    g_autoptr(pz_diff) large = compare(&(experiment){3, 20000, {1, 1}, .slowdown = 1}, 1);
    assert_int_equal(first_zone(small)->verdict, PZ_VERDICT_NOT_ENOUGH_EVIDENCE);
    assert_int_equal(first_zone(large)->verdict, PZ_VERDICT_REGRESSION);
}

static void the_fix_of_a_stall_shows_where_the_quantiles_are_blind(void **state)
{
    (void)state;
    for (int runs = 1; runs <= 5; runs += 4) {
        g_autoptr(pz_diff) diff =
            compare(&(experiment){3, 2000, {runs, runs}, .noise = 0.02, .stall_chance = {1, 0}}, 2);
        const pz_diff_zone *zone = first_zone(diff);
        assert_true(pz_diff_metric(zone, PZ_METRIC_MEDIAN)->verdict >=
                    PZ_VERDICT_NOT_ENOUGH_EVIDENCE);
        assert_true(pz_diff_metric(zone, PZ_METRIC_P99)->verdict >= PZ_VERDICT_NOT_ENOUGH_EVIDENCE);
        assert_true(zone->stalls[PZ_BEFORE]);
        assert_int_equal(zone->calls_over[PZ_BEFORE], 3 * runs);
        assert_int_equal(zone->verdict,
                         runs == 1 ? PZ_VERDICT_NOT_ENOUGH_EVIDENCE : PZ_VERDICT_IMPROVEMENT);
        assert_non_null(strstr(zone->summary, "stall is gone"));
    }
}

static void longer_runs_do_not_make_an_old_stall_new(void **state)
{
    (void)state;
    pz_error err;
    uint64_t seed = 1;
    g_autoptr(pz_diff) diff = pz_diff_new(&PZ_DIFF_DEFAULTS);
    for (int run = 0; run < 5; run++)
        add_run(diff, &(experiment){1, 200}, PZ_BEFORE, &seed);
    for (int run = 0; run < 5; run++)
        add_run(diff, &(experiment){1, 20000, .stall_chance = {1, 1}}, PZ_AFTER, &seed);
    assert_ok(pz_diff_finish(diff, &err));
    assert_false(first_zone(diff)->stalls[PZ_AFTER]);
    assert_int_not_equal(pz_diff_metric(first_zone(diff), PZ_METRIC_RATE_OVER)->verdict,
                         PZ_VERDICT_REGRESSION);
}

/* One side makes a hundred times the calls, and the runs count instructions too. */
static pz_diff *compare_short_and_long(pz_side longer, experiment e)
{
    pz_error err;
    uint64_t seed = 1;
    pz_diff *diff = pz_diff_new(&PZ_DIFF_DEFAULTS);
    g_ptr_array_add(diff->counter_names, "instructions:u");
    e.zones = 1;
    for (pz_side side = 0; side < PZ_SIDES; side++) {
        e.calls = side == longer ? 20000 : 200;
        for (int run = 0; run < 5; run++)
            add_run(diff, &e, side, &seed);
    }
    assert_ok(pz_diff_finish(diff, &err));
    return diff;
}

static void assert_means_are(const pz_diff *diff, pz_verdict verdict)
{
    assert_int_equal(pz_diff_metric(first_zone(diff), PZ_METRIC_MEAN)->verdict, verdict);
    assert_int_equal(pz_diff_metric(first_zone(diff), PZ_METRIC_COUNTERS)->verdict, verdict);
}

static void the_length_of_runs_does_not_decide_a_mean(void **state)
{
    (void)state;
    for (pz_side longer = 0; longer < PZ_SIDES; longer++) {
        const experiment causes[] = {{.stall_chance = {longer == PZ_BEFORE, longer == PZ_AFTER}},
                                     {.starts_cold = true}};
        for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
            g_autoptr(pz_diff) diff = compare_short_and_long(longer, causes[i]);
            assert_means_are(diff, PZ_VERDICT_NOT_ENOUGH_EVIDENCE);
            assert_int_equal(diff->regressions + diff->improvements, 0);
        }
    }
}

static void a_slowdown_shows_whatever_the_length_of_runs(void **state)
{
    (void)state;
    for (pz_side longer = 0; longer < PZ_SIDES; longer++) {
        g_autoptr(pz_diff) diff = compare_short_and_long(longer, (experiment){.slowdown = 0.2});
        assert_means_are(diff, PZ_VERDICT_REGRESSION);
    }
    g_autoptr(pz_diff) diff =
        compare_short_and_long(PZ_AFTER, (experiment){.slowdown = 0.2, .stall_chance = {0, 1}});
    assert_int_equal(pz_diff_metric(first_zone(diff), PZ_METRIC_MEAN)->verdict,
                     PZ_VERDICT_REGRESSION);
}

static void distributions_agree_with_the_tables(void **state)
{
    (void)state;
    assert_float_equal(pz_student_quantile(1, 0.025), 12.706, 0.001);
    assert_float_equal(pz_student_quantile(2, 0.005), 9.925, 0.001);
    assert_float_equal(pz_student_quantile(5, 0.025), 2.571, 0.001);
    assert_float_equal(pz_student_quantile(8, 0.0005), 5.041, 0.001);
    assert_float_equal(pz_student_quantile(INFINITY, 0.025), 1.960, 0.001);
    /* The lady tasting tea: three or more of four cups right by chance. */
    assert_float_equal(exp(pz_log_chance_of_hits(8, 4, 4, 3)), 17.0 / 70, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_builds_rarely_fail_the_gate),
        cmocka_unit_test(a_tenth_slower_is_caught_among_fifty_zones),
        cmocka_unit_test(one_run_a_side_proves_only_a_large_change),
        cmocka_unit_test(the_fix_of_a_stall_shows_where_the_quantiles_are_blind),
        cmocka_unit_test(longer_runs_do_not_make_an_old_stall_new),
        cmocka_unit_test(the_length_of_runs_does_not_decide_a_mean),
        cmocka_unit_test(a_slowdown_shows_whatever_the_length_of_runs),
        cmocka_unit_test(distributions_agree_with_the_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
