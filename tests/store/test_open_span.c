/* SPDX-License-Identifier: MIT */
/* A span that goes on shows to readers until the track's next span takes its place. */
#include "store/read/scan.h"
#include "store/write/writer.h"
#include "support/testing.h"

/* Commits, and gives each span as ORDINAL:START-END, with a + if it is unfinished. */
static void assert_committed(pz_writer *writer, const char *expected)
{
    g_autoptr(GString) spans = g_string_new(NULL);
    g_autoptr(pz_trace) trace = NULL;
    pz_scan_filter all = pz_scan_all(pz_select_all(PZ_KIND_LOCK_WAIT));
    pz_error err;

    assert_ok(pz_writer_commit(writer, &err));
    assert_ok(pz_trace_open(pz_writer_path(writer), &trace, &err));
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &all);
    for (const pz_span *span; (span = pz_scan_next(scan));)
        g_string_append_printf(spans, "%d:%d-%d%s ", (int)pz_span_ordinal(span->id),
                               (int)span->start, (int)pz_span_end(span),
                               span->flags & PZ_SPAN_UNFINISHED ? "+" : "");
    assert_string_equal(spans->str, expected);
}

static void an_open_span_gives_way_to_its_end(G_GNUC_UNUSED void **state)
{
    const char *path = scratch_path("open.pz");
    g_autoptr(pz_writer) writer = NULL;
    pz_error err;

    assert_ok(pz_writer_create(path, &(pz_writer_options){.chunk_events = 2}, &writer, &err));
    uint32_t id = pz_writer_define_track(writer, &(pz_track_info){.kind = PZ_KIND_LOCK_WAIT});
    pz_site_info db =
        *pz_writer_define_site(writer, &(pz_site_info){.kind = PZ_KIND_LOCK_WAIT, .name = "db"});
    pz_track *track = pz_writer_track(writer, id);

    pz_track_add(track, &db, 1, 2, 0, PZ_ADD_STILL_OPEN, NULL, NULL);
    assert_committed(writer, "0:1-2+ ");
    pz_track_add(track, &db, 1, 3, 0, PZ_ADD_STILL_OPEN, NULL, NULL);
    assert_committed(writer, "0:1-3+ ");
    pz_track_add(track, &db, 1, 4, 0, PZ_ADD_STILL_OPEN, NULL, NULL);
    pz_track_add(track, &db, 1, 5, 0, 0, NULL, NULL);
    assert_committed(writer, "0:1-5 ");

    pz_track_add(track, &db, 6, 7, 0, 0, NULL, NULL);
    pz_track_add(track, &db, 8, 9, 0, PZ_ADD_STILL_OPEN, NULL, NULL);
    assert_committed(writer, "0:1-5 1:6-7 2:8-9+ ");
    pz_track_close(track, 9);
    assert_committed(writer, "0:1-5 1:6-7 2:8-9+ ");

    g_clear_pointer(&writer, pz_writer_free);
    assert_ok(pz_writer_resume(path, NULL, &writer, &err));
    pz_track_add(pz_writer_track(writer, id), &db, 8, 20, 0, 0, NULL, NULL);
    assert_committed(writer, "0:1-5 1:6-7 2:8-20 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_open_span_gives_way_to_its_end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
