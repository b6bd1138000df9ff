/* SPDX-License-Identifier: MIT */
/* The report's sections at the edges of a range, and where retention has dropped detail. */
#include "support/testing.h"

#include <math.h>

#include "query/sections/sections.h"
#include "store/write/writer.h"

static pz_error err;

static pz_writer *new_writer(void)
{
    static const pz_writer_options small = {.segment_bytes = 4096, .chunk_events = 16};
    pz_writer *writer = NULL;
    assert_ok(pz_writer_create(scratch_path("t.pz"), &small, &writer, &err));
    return writer;
}

static pz_track *add_track(pz_writer *writer, pz_track_info info)
{
    return pz_writer_track(writer, pz_writer_define_track(writer, &info));
}

static pz_trace *open_finished(pz_writer *writer)
{
    pz_trace *trace = NULL;
    assert_ok(pz_writer_finish(writer, &err));
    assert_ok(pz_trace_open(pz_writer_path(writer), &trace, &err));
    return trace;
}

static void thread_states_are_cut_to_the_range(G_GNUC_UNUSED void **state)
{
    enum {
        STATES = 400
    };
    g_autoptr(pz_writer) writer = new_writer();
    uint32_t thread = add_track(writer, (pz_track_info){.kind = PZ_KIND_ZONE})->events.track;
    pz_track *track =
        add_track(writer, (pz_track_info){.kind = PZ_KIND_THREAD_STATE, .thread = thread});
    int64_t starts[STATES + 1] = {0};
    uint64_t random = 1;
    for (int i = 0; i < STATES; i++) {
        pz_site_info site = {.kind = PZ_KIND_THREAD_STATE,
                             .name = i % 2 ? PZ_STATE_BLOCKED : PZ_STATE_RUNNING};
        starts[i + 1] = starts[i] + 1 + (int64_t)random_below(&random, 8);
        pz_track_add(track, pz_writer_define_site(writer, &site), starts[i], starts[i + 1], 0, 0,
                     NULL, NULL);
    }
    g_autoptr(pz_trace) trace = open_finished(writer);

    for (int round = 0; round < 500; round++) {
        pz_selection range = pz_select_all(PZ_KIND_ZONE);
        range.from = (int64_t)random_below(&random, (uint64_t)starts[STATES]);
        range.to = range.from + 1 + (int64_t)random_below(&random, round % 2 ? 4 : 1000);
        uint64_t times[2] = {0}, blocks = 0;
        for (int i = 0; i < STATES; i++) {
            int64_t shared = MIN(starts[i + 1], range.to) - MAX(starts[i], range.from);
            times[i % 2] += (uint64_t)MAX(shared, 0);
            blocks += i % 2 && shared > 0;
        }

        g_autoptr(pz_result) answer = NULL;
        assert_ok(pz_section_query(&pz_thread_states_section, trace, &range, &answer, &err));
        const pz_result *rows = pz_result_cell(answer, 0, "thread_states")->nested;
        assert_int_equal(pz_result_count(rows), 1);
        assert_int_equal(pz_result_cell(rows, 0, "running_ns")->integer, times[0]);
        assert_int_equal(pz_result_cell(rows, 0, "blocked_ns")->integer, times[1]);
        assert_int_equal(pz_result_cell(rows, 0, "blocks")->integer, blocks);
    }
}

enum {
    ALLOCATIONS = 4000,
    EARLY_PEAK = 300,
    LATE_PEAK = 3990
};

/* Allocation i lasts from 10 i to 10 i + 5. */
static pz_trace *memory_after_retention(void)
{
    static const pz_parameter size = {"size", PZ_VALUE_UINT}, value = {"value", PZ_VALUE_DOUBLE};
    g_autoptr(pz_writer) writer = new_writer();
    pz_track *pool = add_track(writer, (pz_track_info){.kind = PZ_KIND_ALLOCATION, .name = "heap"});
    pz_track *live = add_track(
        writer,
        (pz_track_info){.kind = PZ_KIND_PLOT, .name = "heap", .group = PZ_PLOT_GROUP_MEMORY});
    const pz_site_info *allocation = pz_writer_define_site(
        writer,
        &(pz_site_info){.kind = PZ_KIND_ALLOCATION, .parameter_count = 1, .parameters = &size});
    const pz_site_info *point = pz_writer_define_site(
        writer, &(pz_site_info){.kind = PZ_KIND_PLOT, .parameter_count = 1, .parameters = &value});
    for (int64_t i = 0; i < ALLOCATIONS; i++) {
        uint64_t bytes = i == EARLY_PEAK ? 900 : i == LATE_PEAK ? 500 : 8;
        pz_track_add(pool, allocation, 10 * i, 10 * i + 5, 0, 0, &(pz_value){.uint = bytes}, NULL);
        pz_track_add(live, point, 10 * i, 10 * i, 0, 0, &(pz_value){.real = (double)bytes}, NULL);
    }
    assert_ok(pz_writer_retain(writer, UINT64_MAX, 10 * ALLOCATIONS / 2, &err));
    return open_finished(writer);
}

static void memory_says_what_retention_took(G_GNUC_UNUSED void **state)
{
    g_autoptr(pz_trace) trace = memory_after_retention();
    int64_t detail_from = pz_trace_describe(trace)->detail_from;
    assert_in_range(detail_from, 10 * EARLY_PEAK + 2000, 10 * ALLOCATIONS / 2);

    pz_selection range = pz_select_all(PZ_KIND_ZONE);
    g_autoptr(pz_result) all = NULL, late = NULL;
    assert_ok(pz_section_query(&pz_memory_section, trace, &range, &all, &err));
    const pz_result *memory = pz_result_cell(all, 0, "memory")->nested;
    const pz_result *pools = pz_result_cell(memory, 0, "pools")->nested;
    assert_true(pz_result_cell(memory, 0, "partial")->integer);
    assert_int_equal(pz_result_cell(pools, 0, "allocations")->integer,
                     ALLOCATIONS - (detail_from + 4) / 10);
    assert_true(pz_result_cell(pools, 0, "peak_bytes")->real == 900);
    assert_int_equal(pz_result_cell(pools, 0, "peak_at")->type, PZ_CELL_NULL);

    range.from = 10 * (ALLOCATIONS - 100);
    assert_ok(pz_section_query(&pz_memory_section, trace, &range, &late, &err));
    memory = pz_result_cell(late, 0, "memory")->nested;
    pools = pz_result_cell(memory, 0, "pools")->nested;
    assert_false(pz_result_cell(memory, 0, "partial")->integer);
    assert_int_equal(pz_result_cell(pools, 0, "allocations")->integer, 100);
    assert_int_equal(pz_result_cell(pools, 0, "peak_at")->integer, 10 * LATE_PEAK);
}

static void a_plot_ends_on_its_last_point_finite_or_not(G_GNUC_UNUSED void **state)
{
    static const pz_parameter value = {"value", PZ_VALUE_DOUBLE};
    const double points[] = {1, INFINITY, 2, NAN};
    g_autoptr(pz_writer) writer = new_writer();
    pz_track *plot = add_track(writer, (pz_track_info){.kind = PZ_KIND_PLOT, .name = "load"});
    const pz_site_info *site = pz_writer_define_site(
        writer, &(pz_site_info){.kind = PZ_KIND_PLOT, .parameter_count = 1, .parameters = &value});
    for (int64_t i = 0; i < 4; i++)
        pz_track_add(plot, site, 10 * i, 10 * i, 0, 0, &(pz_value){.real = points[i]}, NULL);
    g_autoptr(pz_trace) trace = open_finished(writer);

    for (int64_t i = 0; i < 4; i++) {
        pz_selection range = pz_select_all(PZ_KIND_ZONE);
        range.to = 10 * i + 5;
        g_autoptr(pz_result) answer = NULL;
        assert_ok(pz_section_query(&pz_plots_section, trace, &range, &answer, &err));
        const pz_result *rows = pz_result_cell(answer, 0, "plots")->nested;
        assert_int_equal(pz_result_cell(rows, 0, "last")->type, PZ_CELL_REAL);
        assert_memory_equal(&pz_result_cell(rows, 0, "last")->real, &points[i], sizeof(double));
        assert_true(pz_result_cell(rows, 0, "max")->real == (i < 2 ? 1 : 2));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thread_states_are_cut_to_the_range),
        cmocka_unit_test(memory_says_what_retention_took),
        cmocka_unit_test(a_plot_ends_on_its_last_point_finite_or_not)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
