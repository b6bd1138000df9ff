/* SPDX-License-Identifier: MIT */
/* The hardware path, rdpmc included, against a model of the PMU and its driver. */
#include <errno.h>

#include "fake_pmu.h"
#include "fake_sysfs.h"
#include "measuring.h"

enum {
    MS = 1000000
};

static void start(void (*make_sysfs)(void))
{
    if (!fake_pmu_reset()) {
        print_message("needs an x86-64 on which rdpmc traps\n");
        skip();
    }
    make_sysfs();
}

static pz_region_result measure(pz_counters *set, uint64_t units)
{
    pz_region region;
    pz_region_begin(set, &region);
    fake_pmu_work(units, 1000);
    pz_region_end(set, &region);
    return result_of(set, &region);
}

/* The model's moves come with a real context switch, as the kernel's would. */
static void move_to(uint32_t core)
{
    pmu.core = core;
    fake_pmu_schedule();
    nap(1);
}

/* A hundred units of work on a P core, and ten on an E core. */
static pz_region_result measure_on_both(pz_counters *set)
{
    pz_region region;
    pz_region_begin(set, &region);
    fake_pmu_work(100, 1000);
    move_to(FAKE_E_CORE);
    fake_pmu_work(10, 1000);
    move_to(FAKE_P_CORE);
    pz_region_end(set, &region);
    return result_of(set, &region);
}

#define assert_estimate(result, index, expected)                                                   \
    do {                                                                                           \
        assert_int_equal((result).status[index], PZ_COUNT_ESTIMATED);                              \
        assert_int_equal((result).values[index], expected);                                        \
    } while (0)

static void share_out(bool out)
{
    pmu.shared_out = out;
    fake_pmu_schedule();
}

static void rdpmc_is_exact_across_wrap_sign_and_retry(void **state)
{
    (void)state;
    start(fake_sysfs_one_core);
    pz_counters *set = open_set("branches,page-faults,cycles,instructions", 0, PZ_OK);
    uint64_t seed = 4;

    pmu.reads = 0;
    for (int i = 0; i < 300; i++) {
        uint64_t units = random_below(&seed, i % 3 ? 2000 : UINT64_C(1) << 40);
        pz_region region;
        pmu.rdpmc_races = random_below(&seed, 3) == 0;
        pz_region_begin(set, &region);
        fake_pmu_work(units, 1000);
        pmu.rdpmc_races = random_below(&seed, 3) == 0;
        pz_region_end(set, &region);

        pz_region_result result = result_of(set, &region);
        assert_count(result, 0, 5 * units);
        assert_count(result, 2, units);
        assert_count(result, 3, 2 * units);
        fake_pmu_schedule();
    }
    assert_int_equal(pmu.reads, 0);
    pz_counters_close(set);
}

static void the_kernel_is_asked_where_rdpmc_is_refused_or_slower(void **state)
{
    (void)state;
    for (int why = 0; why < 3; why++) {
        start(fake_sysfs_one_core);
        pmu.user_access = why != 0;
        pmu.rdpmc_is_slow = why == 1;
        pz_counters *set =
            open_set("cycles,instructions", why == 2 ? PZ_COUNTERS_SYSCALL_READS : 0, PZ_OK);

        pmu.reads = pmu.rdpmcs = 0;
        pz_region_result result = measure(set, 100);
        assert_count(result, 0, 100);
        assert_count(result, 1, 200);
        assert_int_equal(pmu.reads, 2);
        assert_int_equal(pmu.rdpmcs, 0);
        pz_counters_close(set);
    }
}

static void an_event_that_does_not_fit_is_named(void **state)
{
    (void)state;
    start(fake_sysfs_one_core);
    pmu.counters = 2;
    pz_counters *set = open_set("cycles,instructions,branches", 0, PZ_PARTIAL);
    assert_contains(pz_counters_last_error(), "branches: it does not fit on the PMU beside the 2");

    pz_region_result result = measure(set, 100);
    assert_count(result, 1, 200);
    assert_not_measured(result, 2, PZ_COUNT_NO_ROOM);
    pz_counters_close(set);
}

static void a_group_that_would_never_run_is_shrunk(void **state)
{
    (void)state;
    start(fake_sysfs_one_core);
    pmu.counters = 3;
    pmu.taken = 1;
    pz_counters *set = open_set("cycles,instructions,branches", 0, PZ_PARTIAL);
    assert_contains(pz_counters_reason(set, 2), "NMI watchdog");

    pz_region_result result = measure(set, 100);
    assert_count(result, 0, 100);
    assert_not_measured(result, 2, PZ_COUNT_BUSY);
    pz_counters_close(set);
    pmu.taken = 3;
    open_set("cycles", 0, PZ_ERR_BUSY);
}

static void a_region_that_lost_its_counters_is_never_exact(void **state)
{
    (void)state;
    start(fake_sysfs_one_core);
    pz_counters *set = open_set("cycles", 0, PZ_OK);
    pz_region across;

    pz_region_begin(set, &across);
    fake_pmu_work(100, 50 * MS);
    share_out(true);
    pz_region_result while_out = measure(set, 100);
    share_out(false);
    pz_region_end(set, &across);

    assert_not_measured(while_out, 0, PZ_COUNT_NOT_SCHEDULED);
    assert_not_measured(result_of(set, &across), 0, PZ_COUNT_NOT_SCHEDULED);
    pz_region_result afterwards = measure(set, 100);
    assert_count(afterwards, 0, 100);
    pz_counters_close(set);
}

static void multiplexed_events_are_estimated_over_long_regions_only(void **state)
{
    (void)state;
    start(fake_sysfs_one_core);
    pmu.counters = 2;
    pz_counters *set = open_set("cycles,instructions,branches", PZ_COUNTERS_MULTIPLEX, PZ_OK);
    pz_region whole, brief;

    pz_region_begin(set, &whole);
    for (int turn = 0; turn < 20; turn++) {
        if (turn == 18)
            pz_region_begin(set, &brief);
        share_out(turn % 2);
        fake_pmu_work(1000, 4 * MS);
    }
    pz_region_end(set, &brief);
    pz_region_end(set, &whole);

    assert_estimate(result_of(set, &whole), 2, 5 * 20 * 1000);
    assert_not_measured(result_of(set, &brief), 2, PZ_COUNT_NOT_SCHEDULED);
    pz_counters_close(set);
}

static void hybrid_cores_add_up_or_are_marked(void **state)
{
    (void)state;
    for (int user_access = 0; user_access < 2; user_access++) {
        start(fake_sysfs_hybrid);
        pmu.user_access = user_access;
        pmu.e_cores_lack = 1 << PERF_COUNT_HW_BUS_CYCLES;
        pz_counters *set = open_set("instructions,bus-cycles", 0, PZ_OK);
        pz_region across;

        pz_region_begin(set, &across);
        pz_region_result on_p = measure(set, 100);
        move_to(FAKE_E_CORE);
        pz_region_result on_e = measure(set, 10);
        move_to(FAKE_P_CORE);
        fake_pmu_work(1, 1000);
        pz_region_end(set, &across);

        assert_count(on_p, 0, 200);
        assert_count(on_p, 1, 700);
        assert_count(on_e, 0, 20);
        assert_not_measured(on_e, 1, PZ_COUNT_OTHER_CORE);
        assert_count(result_of(set, &across), 0, 222);
        assert_not_measured(result_of(set, &across), 1, PZ_COUNT_OTHER_CORE);
        pz_counters_close(set);
    }
}

static void an_idle_kind_of_core_costs_no_system_call(void **state)
{
    (void)state;
    start(fake_sysfs_hybrid);
    pz_counters *set = open_set("instructions", 0, PZ_OK);

    uint64_t switches = kernel_switches();
    pmu.reads = 0;
    for (int i = 0; i < 200; i++)
        measure(set, 1);
    assert_in_range(pmu.reads, 0, kernel_switches() - switches + 1);
    pz_counters_close(set);
}

static void eviction_on_one_kind_of_core_spoils_only_the_regions_it_touches(void **state)
{
    (void)state;
    start(fake_sysfs_hybrid);
    pz_counters *set = open_set("instructions", 0, PZ_OK);
    pz_region across;

    pz_region_begin(set, &across);
    move_to(FAKE_E_CORE);
    pmu.taken = pmu.counters;
    fake_pmu_schedule();
    fake_pmu_work(10, 1000);
    pmu.taken = 0;
    move_to(FAKE_P_CORE);
    pz_region_result discovering = measure(set, 1), afterwards = measure(set, 1);
    pz_region_end(set, &across);

    assert_not_measured(result_of(set, &across), 0, PZ_COUNT_BUSY);
    assert_not_measured(discovering, 0, PZ_COUNT_BUSY);
    assert_count(afterwards, 0, 2);
    pz_counters_close(set);
}

static void a_move_just_before_rdpmc_never_faults(void **state)
{
    (void)state;
    /* Each list needs a register that only P cores have: a fixed one, then a general one. */
    static const char *const lists[] = {"instructions,cycles,slots",
                                        "instructions,r1,r2,r3,r4,r5,r6,r7"};

    for (size_t list = 0; list < 2; list++) {
        start(fake_sysfs_hybrid);
        fake_sysfs_intel_events("cpu_core");
        pmu.counters = 12;
        /* Here rdpmc proves quicker, so it is chosen for both kinds. */
        pmu.core = FAKE_E_CORE;
        pz_counters *set = open_set(lists[list], 0, PZ_OK);
        size_t last = pz_counters_count(set) - 1;
        pmu.rdpmcs = 0;
        measure(set, 1);
        assert_int_not_equal(pmu.rdpmcs, 0);

        for (unsigned at = 1; at <= 16; at++) {
            move_to(FAKE_P_CORE);
            pmu.moves_at_rdpmc = pmu.rdpmcs + at;
            pz_region_result result = measure(set, 100);
            assert_int_equal(pmu.faults, 0);
            assert_count(result, 0, 200);
        }
        pmu.moves_at_rdpmc = 0;
        move_to(FAKE_P_CORE);
        for (uint64_t units = 1; units < 4; units++) {
            pz_region_result result = measure(set, units);
            assert_count(result, last, units * (list ? 8 : FAKE_SLOTS + 1));
        }
        pz_counters_close(set);
    }
}

static void a_raw_code_is_not_added_up_over_unlike_cores(void **state)
{
    (void)state;
    start(fake_sysfs_hybrid);
    pz_counters *set = open_set("r20d1,cpu_atom/config=0x20d1/", 0, PZ_OK);

    pz_region_result on_p = measure(set, 1), on_both = measure_on_both(set);
    move_to(FAKE_E_CORE);
    pz_region_result on_e = measure(set, 1);
    assert_count(on_p, 0, 0x20d2);
    assert_not_measured(on_both, 0, PZ_COUNT_OTHER_CORE);
    assert_not_measured(on_e, 0, PZ_COUNT_OTHER_CORE);
    assert_count(on_e, 1, 0x20d2);
    pz_counters_close(set);
}

static void a_raw_code_adds_up_where_arm_gives_it_one_meaning(void **state)
{
    (void)state;
    start(fake_sysfs_big_little);
    /* A common event; BUS_ACCESS_RD on both cores; an event of the A72 alone; one of the A53. */
    pz_counters *set = open_set("r8,r60,r40,rc2", 0, PZ_OK);

    pz_region_result result = measure_on_both(set);
    assert_count(result, 0, 110 * 9);
    assert_count(result, 1, 110 * 0x61);
    assert_not_measured(result, 2, PZ_COUNT_OTHER_CORE);
    assert_not_measured(result, 3, PZ_COUNT_OTHER_CORE);
    pz_counters_close(set);
}

static void load_latency_is_refused_however_it_is_spelt(void **state)
{
    (void)state;
    start(fake_sysfs_one_core);
    fake_sysfs_intel_events("cpu");
    pz_counters *set = open_set("mem-stores,mem-loads,cpu/mem-loads,ldlat=30/,r1cd,"
                                "cpu/config=0x1cd,config1=4/,mem-loads-aux",
                                0, PZ_PARTIAL);

    pz_region_result result = measure(set, 1);
    assert_int_equal(result.status[0], PZ_COUNT_EXACT);
    for (size_t i = 1; i < pz_counters_count(set); i++) {
        assert_not_measured(result, i, PZ_COUNT_UNSUPPORTED);
        assert_contains(pz_counters_reason(set, i), "L1-dcache-loads");
    }
    pz_counters_close(set);
}

static void top_down_shares_get_their_leader(void **state)
{
    (void)state;
    static const struct {
        const char *events;
        int instructions, retiring, slots; /* their places, or -1 */
    } lists[] = {
        {"topdown-retiring", -1, 0, -1},
        {"instructions,r8000,topdown-bad-spec", 0, 1, -1},
        {"topdown-retiring,instructions,slots", 1, 0, 2},
        {"instructions,slots,topdown-retiring", 0, 2, 1},
    };

    for (size_t i = 0; i < 2 * G_N_ELEMENTS(lists); i++) {
        size_t list = i / 2;
        start(i % 2 ? fake_sysfs_hybrid : fake_sysfs_one_core);
        fake_sysfs_intel_events(i % 2 ? "cpu_core" : "cpu");
        pz_counters *set = open_set(lists[list].events, 0, PZ_OK);

        pz_region_result result = measure(set, 10);
        assert_estimate(result, lists[list].retiring, 10 * (FAKE_RETIRING + 1));
        if (lists[list].instructions >= 0)
            assert_count(result, lists[list].instructions, 20);
        if (lists[list].slots >= 0)
            assert_count(result, lists[list].slots, 10 * (FAKE_SLOTS + 1));
        pz_counters_close(set);
    }
}

static void a_share_never_joins_a_leader_of_other_modes(void **state)
{
    (void)state;
    start(fake_sysfs_one_core);
    fake_sysfs_intel_events("cpu");
    pz_counters *set = open_set("topdown-retiring,topdown-bad-spec:k", 0, PZ_PARTIAL);
    assert_int_equal(pz_counters_status(set, 1), PZ_COUNT_NO_ROOM);
    pz_counters_close(set);
}

static void an_alias_is_multiplied_by_its_scale(void **state)
{
    (void)state;
    start(fake_sysfs_one_core);
    fake_pmu_file("cpu", "format/event", "config:0-7");
    fake_pmu_file("cpu", "events/topdown-total-slots", "event=0x3c");
    fake_pmu_file("cpu", "events/topdown-total-slots.scale", "4");
    pz_counters *set = open_set("topdown-total-slots,r3c", 0, PZ_OK);

    pz_region_result result = measure(set, 10);
    assert_count(result, 0, 4 * 10 * 0x3d);
    assert_count(result, 1, 10 * 0x3d);
    pz_counters_close(set);
}

static void big_little_counts_generic_events_on_old_kernels(void **state)
{
    (void)state;
    /* Linux 5.13 to 6.5, and before. */
    static const int errors[] = {ENOENT, EINVAL};

    for (size_t i = 0; i < 2; i++) {
        start(fake_sysfs_big_little);
        pmu.choice_error = errors[i];
        pz_counters *set = open_set("cycles,instructions,L1-dcache-load-misses,branches,bus-cycles",
                                    0, PZ_PARTIAL);

        pz_region_result result = measure_on_both(set);
        assert_count(result, 0, 110 * 0x12);
        assert_count(result, 1, 110 * 9);
        assert_count(result, 2, 110 * 4);
        assert_not_measured(result, 3, PZ_COUNT_OTHER_CORE);
        assert_not_measured(result, 4, PZ_COUNT_UNSUPPORTED);
        pz_counters_close(set);
    }
}

static void apple_cores_count_on_old_and_new_kernels(void **state)
{
    (void)state;
    for (int old = 0; old < 2; old++) {
        start(fake_sysfs_apple);
        pmu.host_only = true;
        pmu.choice_error = old ? ENOENT : 0;
        pz_counters *set = open_set("cycles,instructions,r8", 0, PZ_OK);

        pz_region_result result = measure_on_both(set);
        assert_count(result, 0, 110 * (old ? 3 : 1));
        assert_count(result, 1, 110 * (old ? 0x8d : 2));
        assert_not_measured(result, 2, PZ_COUNT_OTHER_CORE);
        pz_counters_close(set);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rdpmc_is_exact_across_wrap_sign_and_retry),
        cmocka_unit_test(the_kernel_is_asked_where_rdpmc_is_refused_or_slower),
        cmocka_unit_test(an_event_that_does_not_fit_is_named),
        cmocka_unit_test(a_group_that_would_never_run_is_shrunk),
        cmocka_unit_test(a_region_that_lost_its_counters_is_never_exact),
        cmocka_unit_test(multiplexed_events_are_estimated_over_long_regions_only),
        cmocka_unit_test(hybrid_cores_add_up_or_are_marked),
        cmocka_unit_test(an_idle_kind_of_core_costs_no_system_call),
        cmocka_unit_test(eviction_on_one_kind_of_core_spoils_only_the_regions_it_touches),
        cmocka_unit_test(a_move_just_before_rdpmc_never_faults),
        cmocka_unit_test(a_raw_code_is_not_added_up_over_unlike_cores),
        cmocka_unit_test(a_raw_code_adds_up_where_arm_gives_it_one_meaning),
        cmocka_unit_test(load_latency_is_refused_however_it_is_spelt),
        cmocka_unit_test(top_down_shares_get_their_leader),
        cmocka_unit_test(a_share_never_joins_a_leader_of_other_modes),
        cmocka_unit_test(an_alias_is_multiplied_by_its_scale),
        cmocka_unit_test(big_little_counts_generic_events_on_old_kernels),
        cmocka_unit_test(apple_cores_count_on_old_and_new_kernels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
