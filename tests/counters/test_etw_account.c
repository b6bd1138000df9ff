/* SPDX-License-Identifier: MIT */
/* The ETW accounting against a simulated machine: every region is exactly right, or marked. */
#include "counters/simulator.h"
#include "support/testing.h"

typedef struct tally {
    unsigned exact;
    unsigned marked;
    unsigned marked_far_from_loss;
} tally;

static sim_config random_machine(uint64_t seed)
{
    static const uint32_t cpu_counts[] = {1, 2, 4, 9, 130};
    uint64_t random = seed;
    return (sim_config){.seed = seed,
                        .cpus = cpu_counts[seed % G_N_ELEMENTS(cpu_counts)],
                        .threads = 1 + random_below(&random, 40),
                        .foreign_threads = 1 + random_below(&random, 20),
                        .events = 12000,
                        .events_per_fence = 20 + random_below(&random, 800),
                        .switch_one_in = 2 + random_below(&random, 30),
                        .max_open = 1 + random_below(&random, 6)};
}

static bool is_near_loss(const sim_run *run, const sim_region *region)
{
    uint64_t reach = run->longest_fence_gap_ticks;
    for (uint32_t i = 0; i < run->loss_ticks->len; i++) {
        uint64_t ticks = g_array_index(run->loss_ticks, uint64_t, i);
        if (ticks + reach >= region->opened_ticks && ticks <= region->closed_ticks + reach)
            return true;
    }
    return false;
}

static void check_run(const sim_config *config, pz_etw_account_config limits, tally *total)
{
    sim_run run = sim_generate(config);
    pz_etw_regions *regions = pz_etw_regions_new(run.regions->len + 1, SIM_COUNTERS);
    pz_etw_account *account = sim_account(config, limits, regions);
    sim_register(&run, regions);
    sim_feed(&run, account, regions);

    for (uint32_t i = 0; i < run.regions->len; i++) {
        const sim_region *region = &g_array_index(run.regions, sim_region, i);
        pz_etw_counts counts = {0};
        pz_etw_outcome outcome = pz_etw_regions_result(regions, region->id, &counts);
        if (!region->closed_ticks) {
            assert_int_equal(outcome, PZ_ETW_PENDING);
        } else if (outcome == PZ_ETW_EXACT) {
            if (memcmp(&counts, &region->truth, sizeof counts) != 0)
                fail_msg("seed %lu: region %u is wrong and not marked", config->seed, i);
            total->exact++;
        } else {
            assert_int_equal(outcome, PZ_ETW_EVENTS_LOST);
            total->marked++;
            total->marked_far_from_loss += !is_near_loss(&run, region);
        }
    }
    assert_int_equal(pz_etw_account_statistics(account).late_events, 0);
    pz_etw_account_free(account);
    pz_etw_regions_free(regions);
    sim_free(&run);
}

/* The fields of `trouble` are added to each of the random machines. */
static tally check_machines(sim_config trouble)
{
    const char *wanted = getenv("PZ_SIMULATOR_SEEDS");
    uint64_t seeds = wanted ? g_ascii_strtoull(wanted, NULL, 10) : 40;
    tally total = {0};
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        sim_config config = random_machine(seed);
        config.events_per_tick = trouble.events_per_tick;
        config.bare_events = trouble.bare_events;
        config.loss_one_in = trouble.loss_one_in;
        config.reset_one_in = trouble.reset_one_in;
        check_run(&config, sim_ample_limits, &total);
    }
    print_message("%u exact, %u marked\n", total.exact, total.marked);
    assert_true(total.exact > 1000);
    return total;
}

static void migration_and_reordering_spoil_nothing(void **state)
{
    (void)state;
    assert_int_equal(check_machines((sim_config){0}).marked, 0);
}

static void loss_spoils_only_regions_near_it(void **state)
{
    (void)state;
    tally total = check_machines((sim_config){.loss_one_in = 4000});
    assert_true(total.marked > 0);
    assert_int_equal(total.marked_far_from_loss, 0);
}

static void equal_timestamps_give_no_wrong_count(void **state)
{
    (void)state;
    tally total = check_machines((sim_config){.events_per_tick = 3});
    assert_true(total.exact > total.marked);
    check_machines((sim_config){.events_per_tick = 25});
}

static void first_events_with_no_counters_are_not_read_as_zero(void **state)
{
    (void)state;
    tally total = check_machines((sim_config){.bare_events = 2000});
    assert_in_range(total.marked, 1, total.exact / 3);
}

static void a_falling_counter_marks_its_regions(void **state)
{
    (void)state;
    tally total = check_machines((sim_config){.reset_one_in = 1000});
    assert_in_range(total.marked, 1, total.exact / 10);
}

static void every_trouble_at_once_gives_no_wrong_count(void **state)
{
    (void)state;
    check_machines((sim_config){
        .events_per_tick = 4, .bare_events = 300, .loss_one_in = 900, .reset_one_in = 2000});
}

static void running_out_of_room_marks_regions(void **state)
{
    (void)state;
    const pz_etw_account_config cramped[] = {
        {.max_threads = 11, .max_queue_bytes = 1 << 20},
        {.max_threads = 64, .max_queue_bytes = 40000},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cramped); i++) {
        tally total = {0};
        for (uint64_t seed = 1; seed <= 20; seed++) {
            sim_config config = random_machine(seed);
            check_run(&config, cramped[i], &total);
        }
        assert_true(total.exact > 0 && total.marked > 0);
    }
}

static void a_long_region_outlives_unfetched_ones(void **state)
{
    (void)state;
    pz_etw_regions *regions = pz_etw_regions_new(8, 1);
    uint64_t outer = pz_etw_regions_open(regions);
    uint64_t first = pz_etw_regions_open(regions);
    pz_etw_regions_close(regions, first, 1);
    for (int i = 0; i < 1000; i++)
        pz_etw_regions_close(regions, pz_etw_regions_open(regions), 1);
    assert_int_equal(pz_etw_regions_result(regions, outer, NULL), PZ_ETW_PENDING);
    assert_int_equal(pz_etw_regions_result(regions, first, NULL), PZ_ETW_FORGOTTEN);
    pz_etw_regions_free(regions);
}

static void abandoned_regions_do_not_crowd_out_new_ones(void **state)
{
    (void)state;
    pz_etw_regions *regions = pz_etw_regions_new(8, 1);
    for (int i = 0; i < 1000; i++)
        pz_etw_regions_open(regions);
    uint64_t closed = pz_etw_regions_open(regions);
    pz_etw_regions_close(regions, closed, 1);
    pz_etw_regions_open(regions);
    assert_int_equal(pz_etw_regions_result(regions, closed, NULL), PZ_ETW_PENDING);
    pz_etw_regions_free(regions);
}

static void a_stale_id_cannot_reach_the_slots_next_region(void **state)
{
    (void)state;
    pz_etw_regions *regions = pz_etw_regions_new(1, 1);
    uint64_t stale = pz_etw_regions_open(regions);
    pz_etw_regions_release(regions, stale);
    uint64_t fresh = pz_etw_regions_open(regions);
    pz_etw_regions_record(regions, &(pz_etw_snapshot){.region = stale, .closing = true}, 1);
    pz_etw_regions_record(regions, &(pz_etw_snapshot){.region = UINT64_MAX, .closing = true}, 1);
    assert_int_equal(pz_etw_regions_result(regions, fresh, NULL), PZ_ETW_PENDING);
    pz_etw_regions_free(regions);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(migration_and_reordering_spoil_nothing),
        cmocka_unit_test(loss_spoils_only_regions_near_it),
        cmocka_unit_test(equal_timestamps_give_no_wrong_count),
        cmocka_unit_test(first_events_with_no_counters_are_not_read_as_zero),
        cmocka_unit_test(a_falling_counter_marks_its_regions),
        cmocka_unit_test(every_trouble_at_once_gives_no_wrong_count),
        cmocka_unit_test(running_out_of_room_marks_regions),
        cmocka_unit_test(a_long_region_outlives_unfetched_ones),
        cmocka_unit_test(abandoned_regions_do_not_crowd_out_new_ones),
        cmocka_unit_test(a_stale_id_cannot_reach_the_slots_next_region),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
