/* SPDX-License-Identifier: MIT */
/* Regions on the real kernel, with the software events that every machine has. */
#include <errno.h>
#include <pthread.h>

#include "counters/perf/region_clock.h"
#include "fake_sysfs.h"
#include "measuring.h"

enum {
    THREADS = 16
};

static void fresh_pages_fault_once_each_however_they_are_read(void **state)
{
    static const uint32_t ways[] = {0, PZ_COUNTERS_NO_FAULT_RING, PZ_COUNTERS_SYSCALL_READS};
    (void)state;

    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        pz_counters *set = open_set("page-faults,major-faults,minor-faults", ways[i], PZ_OK);
        pz_region_result result = measure_faults(set, 1000);
        assert_int_equal(result.count, 3);
        assert_faults(result, 0, 1000);
        assert_count(result, 1, 0);
        assert_faults(result, 2, 1000);
        pz_counters_close(set);
    }
}

static void the_fault_ring_is_not_throttled(void **state)
{
    (void)state;
    pz_counters *set = open_set("page-faults", 0, PZ_OK);
    pz_region_result result = measure_faults(set, 30000);
    assert_faults(result, 0, 30000);
    pz_counters_close(set);
}

static void regions_nest_and_overlap(void **state)
{
    (void)state;
    pz_counters *set = open_set("task-clock,page-faults", 0, PZ_OK);
    size_t page = (size_t)getpagesize();
    char *pages = fresh_pages(1111);
    pz_region a = {{0}}, b = {{0}}, inner = {{0}};

    measure_faults(set, 1);
    pz_region_begin(set, &a);
    touch_pages(pages, 1);
    pz_region_begin(set, &b);
    touch_pages(pages + page, 10);
    pz_region_begin(set, &inner);
    touch_pages(pages + 11 * page, 100);
    pz_region_end(set, &inner);
    pz_region_end(set, &a);
    touch_pages(pages + 111 * page, 1000);
    pz_region_end(set, &b);

    assert_faults(result_of(set, &inner), 1, 100);
    assert_faults(result_of(set, &a), 1, 111);
    assert_faults(result_of(set, &b), 1, 1110);
    assert_in_range(result_of(set, &inner).values[0], 1, result_of(set, &a).values[0] - 1);
    pz_counters_close(set);
}

typedef struct worker {
    pthread_t thread;
    pz_counters *set;
    pthread_barrier_t *start;
    size_t pages;
    pz_region_result result;
} worker;

static void *work(void *argument)
{
    worker *self = argument;
    pthread_barrier_wait(self->start);
    self->result = measure_faults(self->set, self->pages);
    return NULL;
}

static void each_thread_counts_only_itself(void **state)
{
    (void)state;
    pz_counters *set = open_set("page-faults,task-clock", 0, PZ_OK);
    worker workers[THREADS];
    pthread_barrier_t start;

    pthread_barrier_init(&start, NULL, THREADS);
    for (size_t i = 0; i < THREADS; i++) {
        workers[i] = (worker){.set = set, .start = &start, .pages = 100 * (i + 1)};
        pthread_create(&workers[i].thread, NULL, work, &workers[i]);
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    for (size_t i = 0; i < THREADS; i++)
        assert_faults(workers[i].result, 0, workers[i].pages);
    pthread_barrier_destroy(&start);
    pz_counters_close(set);
}

static void switches_match_the_schedulers_own_count(void **state)
{
    (void)state;
    pz_counters *set = open_set("context-switches", 0, PZ_OK);

    for (unsigned naps = 0; naps < 40; naps++) {
        pz_region region;
        uint64_t outer = kernel_switches();
        pz_region_begin(set, &region);
        uint64_t inner = kernel_switches();
        nap(naps % 8);
        inner = kernel_switches() - inner;
        pz_region_end(set, &region);
        outer = kernel_switches() - outer;

        pz_region_result result = result_of(set, &region);
        assert_in_range(result.context_switches, inner, outer);
        assert_count(result, 0, result.context_switches);
        nap(1);
    }
    pz_counters_close(set);
}

static void counts_follow_a_thread_between_cpus(void **state)
{
    (void)state;
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    if (CPU_COUNT(&allowed) < 2) {
        print_message("needs two CPUs\n");
        skip();
    }
    pz_counters *set = open_set("cpu-migrations,page-faults", 0, PZ_OK);
    char *pages = fresh_pages(600);
    pz_region region;

    assert_true(move_to_cpu(&allowed, 0));
    measure_faults(set, 1);
    pz_region_begin(set, &region);
    for (size_t i = 0; i < 6; i++) {
        move_to_cpu(&allowed, i % 2 == 0);
        touch_pages(pages + i * 100 * (size_t)getpagesize(), 100);
    }
    pz_region_end(set, &region);
    sched_setaffinity(0, sizeof allowed, &allowed);

    assert_count(result_of(set, &region), 0, 6);
    assert_faults(result_of(set, &region), 1, 600);
    pz_counters_close(set);
}

static void elapsed_time_agrees_with_the_system_clock(void **state)
{
    (void)state;
    pz_counters *set = open_set("", 0, PZ_OK);
    pz_region region;

    uint64_t outer = clock_ns(CLOCK_MONOTONIC_RAW);
    pz_region_begin(set, &region);
    uint64_t inner = clock_ns(CLOCK_MONOTONIC_RAW);
    nap(100);
    inner = clock_ns(CLOCK_MONOTONIC_RAW) - inner;
    pz_region_end(set, &region);
    outer = clock_ns(CLOCK_MONOTONIC_RAW) - outer;

    pz_region_result result = result_of(set, &region);
    assert_in_range(result.elapsed_ns, inner - inner / 500, outer + outer / 500);
    assert_true(result.elapsed_ticks > 0);
    assert_int_equal(result.count, 0);
    pz_counters_close(set);
}

static bool is_steady_among(const char *clocks)
{
    fake_sysfs_start();
    fake_sysfs_file("sys/devices/system/clocksource/clocksource0/available_clocksource", clocks);
    bool steady = pz_cpu_clock_is_steady();
    pz_sysfs_set_root(NULL);
    return steady;
}

static void a_tsc_that_the_kernel_has_rejected_is_not_used(void **state)
{
    (void)state;
    assert_true(is_steady_among("tsc hpet "));
    assert_true(is_steady_among("kvm-clock tsc "));
#ifdef __x86_64__
    assert_false(is_steady_among("hpet acpi_pm "));
    assert_false(is_steady_among("hyperv_clocksource_tsc_page tsc-early "));
#endif
}

static void *end_elsewhere(void *argument)
{
    void **pair = argument;
    return (void *)(intptr_t)pz_region_end(pair[0], pair[1]);
}

static void misuse_is_refused_and_harms_nothing(void **state)
{
    (void)state;
    pz_counters *set = open_set("page-faults", 0, PZ_OK), *other = open_set("cs", 0, PZ_OK);
    pz_region region = {{0}};
    pz_region_result result;
    pthread_t thread;
    void *status;

    assert_int_equal(pz_region_begin(NULL, &region), PZ_ERR_ARGUMENT);
    assert_int_equal(pz_region_end(set, &region), PZ_ERR_STATE);
    assert_int_equal(pz_region_begin(set, &region), PZ_OK);
    assert_false(pz_region_ready(set, &region));
    assert_int_equal(pz_region_wait(set, &region, PZ_WAIT_FOREVER, &result), PZ_ERR_STATE);
    assert_int_equal(pz_region_end(other, &region), PZ_ERR_STATE);
    pthread_create(&thread, NULL, end_elsewhere, (void *[]){set, &region});
    pthread_join(thread, &status);
    assert_int_equal((intptr_t)status, PZ_ERR_STATE);

    errno = EDOM;
    assert_int_equal(pz_region_end(set, &region), PZ_OK);
    assert_int_equal(errno, EDOM);
    assert_int_equal(pz_region_end(set, &region), PZ_ERR_STATE);
    pz_region copy = region;
    assert_true(pz_region_ready(set, &copy));
    assert_int_equal(result_of(set, &copy).elapsed_ns, result_of(set, &region).elapsed_ns);
    pz_counters_close(set);
    pz_counters_close(other);
}

static void many_sets_serve_one_thread_at_once(void **state)
{
    (void)state;
    pz_counters *sets[9];
    pz_region regions[9] = {{{0}}};
    char *pages = fresh_pages(50);

    for (size_t i = 0; i < 9; i++)
        sets[i] = open_set("page-faults", 0, PZ_OK);
    measure_faults(sets[0], 1);
    for (size_t i = 0; i < 9; i++)
        pz_region_begin(sets[i], &regions[i]);
    touch_pages(pages, 50);
    for (size_t i = 0; i < 9; i++)
        pz_region_end(sets[i], &regions[i]);
    for (size_t i = 0; i < 9; i++) {
        assert_faults(result_of(sets[i], &regions[i]), 0, 50);
        pz_counters_close(sets[i]);
    }
}

static void an_empty_region_has_a_measured_cost(void **state)
{
    (void)state;
    pz_counters *set = open_set("page-faults,task-clock,no-such-event", 0, PZ_PARTIAL);
    pz_region_result cost;

    assert_int_equal(pz_counters_overhead(set, &cost), PZ_OK);
    assert_count(cost, 0, 0);
    assert_in_range(cost.values[1], 1, measure_faults(set, 1000).values[1]);
    assert_not_measured(cost, 2, PZ_COUNT_UNKNOWN_EVENT);
    pz_counters_close(set);
}

static void a_list_that_fails_gives_way_to_the_next(void **state)
{
    static const char *const lists[] = {"page-faults,page-fualts", "cpu/", "task-clock", "cs"};
    (void)state;
    pz_counters *set;
    size_t chosen;

    skip_if_perf_is_refused();
    assert_int_equal(pz_counters_open_first(lists, 4, 0, &set, &chosen), PZ_OK);
    assert_int_equal(chosen, 2);
    assert_string_equal(pz_counters_name(set, 0), "task-clock");
    assert_contains(pz_counters_last_error(), "page-fualts: unknown event; did you mean");
    assert_contains(pz_counters_last_error(), "closing '/'");
    pz_counters_close(set);

    assert_int_equal(pz_counters_open_first(lists, 1, 0, &set, &chosen), PZ_PARTIAL);
    pz_counters_close(set);
    assert_null(open_set(lists[0], PZ_COUNTERS_ALL_OR_NONE, PZ_ERR_NOT_FOUND));
    assert_null(open_set("page-fualts", 0, PZ_ERR_NOT_FOUND));
    pz_counters_close(open_set("page-fualts", PZ_COUNTERS_ALLOW_NONE, PZ_PARTIAL));
    pz_counters_close(open_set("cs", 0, PZ_OK));
    assert_string_equal(pz_counters_last_error(), "");
}

static void keep_line(void *context, const char *line)
{
    strncat(context, line, 255 - strlen(context));
}

static void the_log_tells_how_each_event_is_counted(void **state)
{
    (void)state;
    char log[256] = "";

    skip_if_perf_is_refused();
    pz_counters_set_log(keep_line, log);
    pz_counters_close(open_set("page-faults,task-clock", 0, PZ_OK));
    pz_counters_set_log(NULL, NULL);
    assert_contains(log, "page-faults: counted by a ring");
    assert_contains(log, "task-clock: counted by read()");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fresh_pages_fault_once_each_however_they_are_read),
        cmocka_unit_test(the_fault_ring_is_not_throttled),
        cmocka_unit_test(regions_nest_and_overlap),
        cmocka_unit_test(each_thread_counts_only_itself),
        cmocka_unit_test(switches_match_the_schedulers_own_count),
        cmocka_unit_test(counts_follow_a_thread_between_cpus),
        cmocka_unit_test(elapsed_time_agrees_with_the_system_clock),
        cmocka_unit_test(a_tsc_that_the_kernel_has_rejected_is_not_used),
        cmocka_unit_test(misuse_is_refused_and_harms_nothing),
        cmocka_unit_test(many_sets_serve_one_thread_at_once),
        cmocka_unit_test(an_empty_region_has_a_measured_cost),
        cmocka_unit_test(a_list_that_fails_gives_way_to_the_next),
        cmocka_unit_test(the_log_tells_how_each_event_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
