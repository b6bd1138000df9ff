/* SPDX-License-Identifier: MIT */
/* Retention among many small tracks, whose summaries are no smaller than their events. */
#include "support/testing.h"

#include <stdlib.h>
#include <string.h>

#include "store/read/totals.h"
#include "store/write/writer.h"

enum {
    TRACKS = 2000
};

static pz_error err;

static uint64_t bytes_written(void)
{
    g_autofree char *counters = NULL;
    if (!g_file_get_contents("/proc/self/io", &counters, NULL, NULL)) {
        print_message("this kernel does not count what a process writes\n");
        skip();
    }
    return strtoull(strstr(counters, "wchar:") + strlen("wchar:"), NULL, 10);
}

/* Drops all that can go, and gives what that wrote, as a share of the trace's size before. */
static double cost_of_retention(const char *path, bool tracks_end)
{
    g_autoptr(pz_writer) writer = NULL;
    const pz_writer_options options = {.segment_bytes = 4096, .chunk_events = 2};
    assert_ok(pz_writer_create(path, &options, &writer, &err));
    const pz_site_info *site = pz_writer_define_site(writer, &(pz_site_info){.name = "work"});
    for (int64_t i = 1; i <= TRACKS; i++) {
        pz_track *track = pz_writer_track(
            writer, pz_writer_define_track(writer, &(pz_track_info){.tid = i, .name = "worker"}));
        for (int64_t start = i * 10000; start <= i * 10000 + 5000; start += 5000) {
            pz_track_begin(track, site, start, NULL);
            pz_track_end(track, start + i, 0, NULL);
        }
        if (tracks_end)
            pz_track_close(track, track->last_time);
    }
    assert_ok(pz_writer_commit(writer, &err));

    uint64_t size = pz_writer_disk_bytes(writer), before = bytes_written();
    assert_true(pz_writer_retain_some(writer, 0, INT64_MIN));
    assert_ok(pz_writer_retain(writer, 0, INT64_MIN, &err));
    double cost = (double)(bytes_written() - before) / (double)size;

    g_autoptr(pz_trace) trace = NULL;
    g_auto(pz_site_totals) table = {0};
    pz_selection all = pz_select_all(PZ_KIND_ZONE);
    assert_ok(pz_trace_open(path, &trace, &err));
    assert_ok(pz_trace_totals(trace, &all, &table, NULL, &err));
    assert_true(pz_trace_describe(trace)->detail_from > TRACKS * 10000);
    assert_int_equal(table.rows[0].count, 2 * TRACKS);
    assert_int_equal(table.rows[0].total, TRACKS * (TRACKS + 1));
    assert_null(*pz_trace_problems(trace));
    return cost;
}

static void tracks_that_have_ended_are_not_copied(G_GNUC_UNUSED void **state)
{
    assert_in_range(100 * cost_of_retention(scratch_path("ended.pz"), true), 0, 10);
}

static void idle_tracks_are_not_copied_from_level_to_level(G_GNUC_UNUSED void **state)
{
    assert_in_range(100 * cost_of_retention(scratch_path("idle.pz"), false), 0, 350);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tracks_that_have_ended_are_not_copied),
        cmocka_unit_test(idle_tracks_are_not_copied_from_level_to_level)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
