/* SPDX-License-Identifier: MIT */
/* Seeded properties: ingest agrees with a simulation, and a crash changes nothing. */
#include "support/testing.h"

#include "store/read/totals.h"
#include "store/span.h"
#include "support/random_stream.h"

static pz_error err;

static void assert_totals(pz_trace *trace, pz_kind kind, uint64_t count, uint64_t time)
{
    g_auto(pz_site_totals) table = {0};
    pz_selection all = pz_select_all(kind);
    assert_ok(pz_trace_totals(trace, &all, &table, NULL, &err));
    assert_true(count > 0);
    for (uint32_t i = 0; i < table.count; i++) {
        count -= table.rows[i].count;
        time -= table.rows[i].total;
    }
    assert_int_equal(count, 0);
    assert_int_equal(time, 0);
}

/* The naive answer: of all holds of that lock, the most that one shares with the wait. */
static int64_t longest_overlap(pz_trace *trace, const pz_span *wait, uint64_t lock, uint32_t thread)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    pz_scan_filter all = pz_scan_all(pz_select_all(PZ_KIND_LOCK_HOLD));
    g_autoptr(pz_scan) holds = pz_scan_open(trace, &all);
    int64_t longest = 0;
    for (const pz_span *hold; (hold = pz_scan_next(holds));) {
        if (pz_span_number(hold, pz_catalog_site(catalog, hold->site), "lock") == lock &&
            (!thread || pz_catalog_track(catalog, pz_span_track(hold->id))->thread == thread))
            longest = MAX(longest, MIN(pz_span_end(hold), pz_span_end(wait)) -
                                       MAX(hold->start, wait->start));
    }
    return longest;
}

static void assert_holders(pz_trace *trace)
{
    pz_scan_filter all = pz_scan_all(pz_select_all(PZ_KIND_LOCK_WAIT));
    g_autoptr(pz_scan) waits = pz_scan_open(trace, &all);
    for (const pz_span *wait; (wait = pz_scan_next(waits));) {
        const pz_site_info *site = pz_catalog_site(pz_trace_catalog(trace), wait->site);
        uint64_t lock = pz_span_number(wait, site, "lock");
        uint32_t holder = (uint32_t)pz_span_number(wait, site, "holder_thread");
        assert_int_not_equal(holder, 0);
        assert_int_equal(longest_overlap(trace, wait, lock, holder),
                         longest_overlap(trace, wait, lock, 0));
    }
}

static void assert_peak(pz_trace *trace, uint64_t bytes)
{
    g_auto(pz_site_totals) table = {0};
    pz_selection all = pz_select_all(PZ_KIND_PLOT);
    assert_ok(pz_trace_totals(trace, &all, &table, NULL, &err));
    uint64_t peak = 0;
    for (uint32_t i = 0; i < table.count; i++) {
        if (strcmp(pz_catalog_site(pz_trace_catalog(trace), table.rows[i].site)->name, "heap") == 0)
            peak = (uint64_t)table.rows[i].value_max;
    }
    assert_int_equal(peak, bytes);
}

static void the_trace_agrees_with_the_simulation(G_GNUC_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        stream_truth truth;
        g_autoptr(made_stream) stream = random_stream(seed, 40, false, &truth);
        g_autoptr(pz_trace) trace = ingest_stream(stream, -1, NULL);
        assert_totals(trace, PZ_KIND_ZONE, truth.zones, truth.zone_time);
        assert_totals(trace, PZ_KIND_LOCK_HOLD, truth.holds, truth.hold_time);
        assert_totals(trace, PZ_KIND_LOCK_WAIT, truth.waits, truth.wait_time);
        assert_totals(trace, PZ_KIND_ALLOCATION, truth.frees, truth.lifetime);
        assert_peak(trace, truth.peak_bytes);
        assert_holders(trace);
    }
}

typedef struct collector {
    const char *path;
    pz_writer *writer;
    pz_ingest *ingest;
} collector;

static void start(collector *server)
{
    static const pz_writer_options small = {.chunk_events = 64};
    if (g_file_test(server->path, G_FILE_TEST_EXISTS))
        assert_ok(pz_writer_resume(server->path, &small, &server->writer, &err));
    else
        assert_ok(pz_writer_create(server->path, &small, &server->writer, &err));
    assert_ok(pz_ingest_open(server->writer, &(pz_ingest_options){.resumable = true},
                             &server->ingest, &err));
}

static void crash(collector *server)
{
    pz_ingest_free(server->ingest);
    pz_writer_free(server->writer);
}

/*
 * Feeds two streams by turns. After a crash, or after being given up for lost, each resends from
 * a little before it was asked to.
 */
static pz_trace *collect(const char *name, made_stream *const *streams, uint64_t crash_seed)
{
    collector server = {scratch_path(name)};
    uint64_t random = crash_seed;
    start(&server);
    for (guint turn = 0; turn / 2 < MAX(streams[0]->frames->len, streams[1]->frames->len); turn++) {
        const made_stream *stream = streams[turn % 2];
        if (turn / 2 < stream->frames->len)
            assert_int_equal(feed_frame(server.ingest, stream, turn / 2), PZ_OK);
        if (crash_seed && random_below(&random, 3) == 0)
            assert_ok(pz_writer_commit(server.writer, &err));
        if (crash_seed && random_below(&random, 12) == 0) {
            if (random_below(&random, 2) == 0)
                assert_ok(pz_ingest_finish_for_now(server.ingest, &err));
            crash(&server);
            start(&server);
            uint64_t next = MIN(pz_ingest_stream(server.ingest, streams[0]->id).next_sequence,
                                pz_ingest_stream(server.ingest, streams[1]->id).next_sequence);
            turn = 2 * (guint)(next - MIN(next, 2)) - 1;
        }
    }
    assert_int_equal(pz_ingest_count(server.ingest).open_streams, 0);
    assert_ok(pz_ingest_finish(server.ingest, &err));
    crash(&server);
    pz_trace *trace = NULL;
    assert_ok(pz_trace_open(server.path, &trace, &err));
    return trace;
}

/* A provisional ending may put a fiber on another row, and leave an empty track on that. */
static uint32_t count_tracks(pz_trace *trace)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    uint32_t count = 0;
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++) {
        uint32_t thread = pz_catalog_track(catalog, id)->thread;
        count +=
            !thread || thread == id || pz_catalog_track(catalog, thread)->owner != PZ_OWNER_FIBER;
    }
    return count;
}

static void crashes_lose_nothing_and_double_nothing(G_GNUC_UNUSED void **state)
{
    for (uint64_t seed = 1; seed <= 6; seed++) {
        g_autoptr(made_stream) one = random_stream(seed, 25, true, NULL);
        g_autoptr(made_stream) another = random_stream(100 + seed, 20, true, NULL);
        made_stream *streams[] = {one, another};
        g_autofree char *calm_name = g_strdup_printf("calm-%d.pz", (int)seed);
        g_autofree char *crashed_name = g_strdup_printf("crashed-%d.pz", (int)seed);
        g_autoptr(pz_trace) calm = collect(calm_name, streams, 0);
        g_autoptr(pz_trace) crashed = collect(crashed_name, streams, seed);
        for (pz_kind kind = 0; kind < PZ_KIND_COUNT; kind++) {
            g_autofree char *expected = spans_as_text(calm, kind);
            assert_true(*expected);
            assert_spans(crashed, kind, expected);
        }
        assert_int_equal(count_tracks(crashed), count_tracks(calm));
        assert_int_equal(pz_trace_describe(crashed)->lost_events,
                         pz_trace_describe(calm)->lost_events);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_trace_agrees_with_the_simulation),
                                       cmocka_unit_test(crashes_lose_nothing_and_double_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
