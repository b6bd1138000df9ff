/* SPDX-License-Identifier: MIT */
/* Each limit in docs/internals/ingest.md: the last within it is kept, and the next is told. */
#include "support/testing.h"

#include "ingest/merge.h"
#include "support/made_stream.h"

static pz_error err;

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

enum {
    A = 1,
    ZONE = 1
};

static made_stream *one_thread(uint64_t id)
{
    made_stream *s = made_stream_new(id);
    put_thread(s, "a");
    put_site(s, "work", "");
    return s;
}

static void put_zone(made_stream *s, uint32_t thread, uint32_t site, uint64_t from)
{
    put_begin(s, thread, from, site);
    put_end(s, thread, from + 1);
}

static void assert_told(const pz_trace *trace, const char *words, uint64_t lost_events)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    assert_int_equal(pz_catalog_notice_count(catalog), 1);
    if (!strstr(pz_catalog_notice(catalog, 1), words))
        fail_msg("'%s' is not in '%s'", words, pz_catalog_notice(catalog, 1));
    assert_int_equal(pz_trace_describe(trace)->lost_events, lost_events);
}

static uint64_t spans_of(pz_trace *trace, pz_kind kind)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    uint64_t count = 0;
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++) {
        if (pz_catalog_track(catalog, id)->kind == kind)
            count += pz_trace_track_extent(trace, id).span_count;
    }
    return count;
}

static pz_status start_process(pz_ingest *ingest, uint64_t id, uint64_t lives_until)
{
    g_autoptr(made_stream) s = made_stream_new(id);
    put_watermark(s, lives_until);
    return feed_frame(ingest, s, 0);
}

TEST(a_process_too_many_is_left_out_unless_another_has_gone_silent)
{
    const uint64_t silence = PZ_INGEST_SILENCE_SECONDS * UINT64_C(1000000000);
    const char *path = scratch_path("processes.pz");
    g_autoptr(pz_writer) writer = NULL;
    g_autoptr(pz_ingest) ingest = NULL;
    g_autoptr(pz_trace) trace = NULL;
    assert_ok(pz_writer_create(path, NULL, &writer, &err));
    assert_ok(pz_ingest_open(writer, NULL, &ingest, &err));

    g_autoptr(made_stream) first = made_stream_new(1);
    put_watermark(first, silence);
    put_watermark(first, silence + 1);
    assert_int_equal(feed_frame(ingest, first, 0), PZ_OK);
    for (uint64_t id = 2; id <= PZ_INGEST_STREAMS_MAX; id++)
        assert_int_equal(start_process(ingest, id, id == 77 ? 1 : silence), PZ_OK);
    assert_int_equal(start_process(ingest, 9000, silence), PZ_ERR_LIMIT);

    assert_int_equal(feed_frame(ingest, first, 1), PZ_OK);
    assert_int_equal(start_process(ingest, 9001, silence), PZ_OK);
    assert_true(pz_ingest_stream(ingest, 77).ended);
    assert_int_equal(start_process(ingest, 9002, silence), PZ_ERR_LIMIT);

    assert_ok(pz_ingest_finish(ingest, &err));
    assert_ok(pz_trace_open(path, &trace, &err));
    assert_int_equal(pz_catalog_process_count(pz_trace_catalog(trace)), PZ_INGEST_STREAMS_MAX + 1);
    assert_told(trace, "a process was left out", 0);
}

TEST(a_thread_too_many_loses_its_events_until_another_ends)
{
    g_autoptr(made_stream) s = one_thread(1);
    while (s->thread_count < PZ_INGEST_THREADS_MAX - 1)
        put_thread(s, "");
    put_zone(s, put_thread(s, "last"), ZONE, 10);
    put_zone(s, put_thread(s, "excess"), ZONE, 20);
    put_record(s, (pz_record){PZ_RECORD_THREAD_END, .thread_end = {A, 25}});
    put_zone(s, put_thread(s, "next"), ZONE, 30);
    g_autoptr(pz_trace) trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_ZONE, "last work 10..11\nnext work 30..31\n");
    assert_told(trace, "too many threads", 1);
}

TEST(sites_past_the_limit_share_a_name)
{
    g_autoptr(made_stream) s = one_thread(1);
    s->site_count = PZ_INGEST_SITES_MAX - 1;
    put_zone(s, A, put_site(s, "last", ""), 10);
    put_zone(s, A, put_site(s, "excess", ""), 20);
    put_zone(s, A, put_site(s, "another", ""), 30);
    g_autoptr(pz_trace) trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_ZONE,
                 "a (other sites) 20..21\na (other sites) 30..31\na last 10..11\n");
    assert_told(trace, "share one name", 0);
}

static void put_stack(made_stream *s, uint64_t time, uint64_t address)
{
    put_event(s, A, time, PZ_OP_STACK, &address, sizeof address);
}

TEST(a_stack_too_many_is_left_off_its_event)
{
    g_autoptr(made_stream) s = one_thread(1);
    for (uint64_t address = 1; address <= PZ_INGEST_STACKS_MAX; address++)
        put_stack(s, 10, address);
    put_zone(s, A, ZONE, 10);
    put_stack(s, 20, PZ_INGEST_STACKS_MAX + 1);
    put_zone(s, A, ZONE, 20);
    put_stack(s, 30, 1);
    put_zone(s, A, ZONE, 30);
    g_autoptr(pz_trace) trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_ZONE,
                 "a work 10..11 stack=<\na work 20..21\na work 30..31 stack=<\n");
    assert_told(trace, "call stacks past", 0);
}

TEST(a_thread_too_many_at_a_lock_is_counted)
{
    g_autoptr(made_stream) s = made_stream_new(1);
    for (uint64_t time = 0; time <= PZ_INGEST_CLAIMS_MAX; time++)
        put_lock(s, put_thread(s, ""), time, PZ_OP_LOCK_WAIT, 0x10, 0);
    g_autoptr(pz_trace) trace = ingest_stream(s, -1, NULL);
    assert_int_equal(spans_of(trace, PZ_KIND_LOCK_WAIT), PZ_INGEST_CLAIMS_MAX);
    assert_told(trace, "at one lock", 1);
}

TEST(a_counter_too_many_is_not_recorded)
{
    g_autoptr(made_stream) s = one_thread(1);
    for (uint64_t i = 0; i <= PZ_TRACE_COUNTERS_MAX; i++) {
        g_autofree char *name = g_strdup_printf("c%d", (int)i);
        put_record(s, (pz_record){PZ_RECORD_COUNTER, .counter = {i % 2, .name = name}});
    }
    struct __attribute__((packed)) {
        uint64_t values[2];
        uint8_t statuses[2];
    } counts = {{5, 6}};
    put_begin(s, A, 10, ZONE);
    put_event(s, A, 11, PZ_OP_COUNTERS, &counts, sizeof counts);
    put_end(s, A, 11);
    g_autoptr(pz_trace) trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_ZONE, "a work 10..11 c31:6\n");
    assert_told(trace, "counters past", 0);
}

TEST(locks_and_async_spans_past_the_memory_limit_are_lost_or_incomplete)
{
    enum {
        MADE = 2000
    };
    g_autoptr(made_stream) s = one_thread(1);
    for (uint64_t id = 1; id <= MADE; id++) {
        put_words(s, A, id, PZ_OP_ASYNC_BEGIN, ZONE, &id, 1);
        put_lock(s, A, id, PZ_OP_LOCK_ACQUIRE, id, 0);
    }
    g_autoptr(pz_trace) trace = ingest_stream(s, -1, &(pz_ingest_options){.memory_bytes = 100000});
    uint64_t holds = spans_of(trace, PZ_KIND_LOCK_HOLD);
    assert_in_range(holds, 100, MADE / 2);
    assert_int_equal(spans_of(trace, PZ_KIND_ASYNC), MADE);
    assert_told(trace, "100 kB", MADE - holds);
}

static pz_trace *old_event_after_waiting(uint64_t waiting)
{
    g_autoptr(made_stream) s = one_thread(1);
    for (uint64_t i = 0; i < waiting; i++)
        put_memory(s, A, 10 + i, PZ_OP_FREE, 0x20, 0);
    put_memory(s, put_thread(s, "b"), 5, PZ_OP_ALLOC, 0x20, 1);
    return ingest_stream(s, -1, NULL);
}

TEST(an_event_that_comes_too_late_to_be_put_in_order_is_told)
{
    g_autoptr(pz_trace) within = old_event_after_waiting(PZ_UNMERGED_MAX - 1);
    assert_spans(within, PZ_KIND_ALLOCATION, "heap 5..10 size=1 address=0x20 thread=b\n");
    assert_int_equal(pz_catalog_notice_count(pz_trace_catalog(within)), 0);
    g_autoptr(pz_trace) past = old_event_after_waiting(PZ_UNMERGED_MAX);
    assert_told(past, "put in order", 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_too_many_is_left_out_unless_another_has_gone_silent),
        cmocka_unit_test(a_thread_too_many_loses_its_events_until_another_ends),
        cmocka_unit_test(sites_past_the_limit_share_a_name),
        cmocka_unit_test(a_stack_too_many_is_left_off_its_event),
        cmocka_unit_test(a_thread_too_many_at_a_lock_is_counted),
        cmocka_unit_test(a_counter_too_many_is_not_recorded),
        cmocka_unit_test(an_event_that_comes_too_late_to_be_put_in_order_is_told),
        cmocka_unit_test(locks_and_async_spans_past_the_memory_limit_are_lost_or_incomplete)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
