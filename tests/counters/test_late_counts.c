/* SPDX-License-Identifier: MIT */
/*
 * Zones whose counts arrive late, as on Windows. This file stands in for the backend: a region
 * counts the calls to work(), and its result is held back until the test lets it go.
 */
#include <glib.h>
#include <perfzone/perfzone.h>
#include <stdatomic.h>

#include "counters/backend.h"
#include "ingest/files/stream_file.h"
#include "query/stats.h"
#include "support/testing.h"

typedef struct late_region {
    uint64_t count;
    uint64_t number; /* in the order of ending */
} late_region;

static uint64_t work_done, regions_ended;
static _Atomic uint64_t regions_answered;

pz_status pz_counters_backend_open(pz_counters *set)
{
    (void)set;
    return PZ_OK;
}

void pz_counters_backend_close(pz_counters *set)
{
    (void)set;
}

void pz_counters_backend_begin(pz_counters *set, pz_region *region)
{
    (void)set;
    ((late_region *)pz_region_backend_state(region))->count = work_done;
}

pz_status pz_counters_backend_end(pz_counters *set, pz_region *region)
{
    late_region *state = pz_region_backend_state(region);
    (void)set;
    *state = (late_region){work_done - state->count, ++regions_ended};
    return PZ_OK;
}

bool pz_counters_backend_has_totals(const pz_counters *set)
{
    (void)set;
    return false;
}

uint64_t pz_counters_backend_peek(pz_counters *set, bool at_end, uint64_t *totals)
{
    (void)set, (void)at_end, (void)totals;
    return 0;
}

pz_status pz_counters_backend_collect(pz_counters *set, pz_region *region, uint32_t timeout_ms,
                                      pz_region_result *result)
{
    const late_region *state = pz_region_backend_state(region);
    (void)set;
    (void)timeout_ms;
    result->values[0] = state->count;
    return state->number <= regions_answered ? PZ_OK : PZ_ERR_TIMEOUT;
}

static void call_zones(int calls)
{
    for (int call = 0; call < calls; call++) {
        PZ_ZONE("outer");
        work_done += 1;
        PZ_ZONE("inner");
        work_done += 100;
    }
}

static void late_counts_reach_their_zones_and_missing_ones_stay_missing(void **state)
{
    (void)state;
    pz_options options = {sizeof options, .output = scratch_path("late.pzs"), .counters = "work"};

    assert_int_equal(pz_start(&options), PZ_OK);
    call_zones(50);
    regions_answered = regions_ended;
    call_zones(3);
    assert_int_equal(pz_stop(), PZ_OK);

    pz_error err;
    g_autofree char *path = NULL;
    g_autoptr(pz_trace) trace = NULL;
    g_auto(pz_stats) stats = {0};
    assert_ok(pz_stream_file_index(options.output, NULL, &path, &err));
    assert_ok(pz_trace_open(path, &trace, &err));
    pz_selection all = pz_select_all(PZ_KIND_ZONE);
    assert_ok(pz_stats_query(trace, &all, false, &stats, &err));

    const pz_totals *outer = &pz_stats_find(&stats, "outer")->totals;
    assert_int_equal(outer->count, 53);
    assert_int_equal(outer->counters[0].calls, 50);
    assert_int_equal(outer->counters[0].total, 50 * 101);
    assert_int_equal(outer->counters[0].self, 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(late_counts_reach_their_zones_and_missing_ones_stay_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
