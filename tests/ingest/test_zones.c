/* SPDX-License-Identifier: MIT */
/* Zones through ingest: time, values, repairs after loss, counters and thread state. */
#include "support/testing.h"

#include <perfzone/counters.h>

#include "ingest/kinds/late_counters.h"
#include "store/read/scan.h"
#include "store/span.h"
#include "support/made_stream.h"

static made_stream *s;
static pz_trace *trace;
static uint32_t a, outer, inner;

static int begin_stream(void **state)
{
    (void)state;
    s = made_stream_new(1);
    a = put_thread(s, "a");
    outer = put_site(s, "outer", "");
    inner = put_site(s, "inner", "");
    return 0;
}

static int free_stream(void **state)
{
    (void)state;
    made_stream_free(s);
    pz_trace_close(g_steal_pointer(&trace));
    return 0;
}

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

static void put_zone(uint32_t thread, uint32_t site, uint64_t from, uint64_t to)
{
    put_begin(s, thread, from, site);
    put_end(s, thread, to);
}

static void put_clock(uint64_t ticks, uint64_t ns)
{
    put_record(s, (pz_record){PZ_RECORD_CLOCK, .clock = {ticks, ns}});
}

static void put_counter(uint64_t index, const char *name)
{
    put_record(s, (pz_record){PZ_RECORD_COUNTER, .counter = {index, .name = name}});
}

TEST(ticks_follow_the_clock_samples)
{
    put_clock(4000, 1000);
    put_clock(6000, 2000);
    put_zone(a, outer, 400, 5000);
    trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_ZONE, "a outer 100..1500\n");
}

/* Two ticks a nanosecond. The counter jumps to `resumed` 4 ms into a pass of 10 ms. */
static void sleep_in_a_pass(uint64_t resumed)
{
    const uint64_t ms = 2000000, hour = 3600000 * ms;
    put_clock(2000, 1000);
    put_clock(hour, hour / 2);
    put_begin(s, a, hour - ms, outer);
    put_watermark(s, hour);
    put_clock(resumed + 6 * ms, (hour + 10 * ms) / 2);
    put_zone(a, inner, hour + ms, hour + 2 * ms);
    put_zone(a, inner, resumed + ms, resumed + 3 * ms);
    put_lock(s, a, resumed + 4 * ms, PZ_OP_LOCK_ACQUIRE, 64, 0);
    put_watermark(s, resumed + 6 * ms);
    /* By now a counter that restarted is past its old value. */
    put_clock(resumed + 6 * ms + 2 * hour, (3 * hour + 10 * ms) / 2);
    put_lock(s, a, resumed + hour, PZ_OP_LOCK_RELEASE, 64, 0);
    put_end(s, a, resumed + hour + ms);
    put_stop(s, resumed + 2 * hour);
    trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_ZONE,
                 "a inner 3600001000000..3600002000000\n"
                 "a inner 3600005000000..3600007000000\n"
                 "a outer 3599999000000..7200005000000\n");
    g_autofree char *holds = spans_as_text(trace, PZ_KIND_LOCK_HOLD);
    assert_non_null(strstr(holds, " 3600008000000..7200004000000"));
}

TEST(a_counter_that_restarts_keeps_durations_true)
{
    sleep_in_a_pass(5000);
}

TEST(a_counter_that_runs_on_in_a_sleep_keeps_durations_true)
{
    sleep_in_a_pass(UINT64_C(100000000000000));
}

TEST(ninety_days_keep_their_nanoseconds)
{
    const uint64_t days = UINT64_C(90) * 86400 * 1000000000;
    put_clock(2000, 1000);
    put_begin(s, a, 20, outer);
    for (uint64_t i = 1; i <= 1000; i++)
        put_clock(2 * days / 1000 * i, days / 1000 * i);
    put_zone(a, inner, 2 * days - 10, 2 * days - 4);
    put_end(s, a, 2 * days);
    trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_ZONE,
                 "a inner 7775999999999995..7775999999999998\na outer 10..7776000000000000\n");
}

TEST(values_keep_their_types)
{
    uint32_t site = put_site(s, "f", "n=%hhd w=%*u s=%s t=%s");
    uint64_t words[] = {0x1ff, 3, 0xabc00000007, 2, UINT64_MAX, 'h' | 'i' << 8};
    for (uint64_t time = 10; time <= 30; time += 20) {
        put_words(s, a, time, PZ_OP_BEGIN_VALUES, site, words, G_N_ELEMENTS(words));
        put_end(s, a, time + 5);
    }
    trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_ZONE,
                 "a f 10..15 n=-1 w_width=3 w=7 s=hi t=(null)\n"
                 "a f 30..35 n=-1 w_width=3 w=7 s=hi t=(null)\n");
}

/* Runs of one site take the zone loop's fastest path, and changes of site its others. */
TEST(many_values_come_back_as_printf_shows_them)
{
    const uint32_t sites[] = {put_site(s, "f", "%d"), put_site(s, "f", "%hu %ld %hhd"),
                              put_site(s, "f", "%s %u")};
    g_autoptr(GPtrArray) expected = g_ptr_array_new_with_free_func(g_free);
    uint64_t random = 1, which = 0;
    for (uint64_t time = 0; expected->len < 50000; time += 1 + random_below(&random, 300)) {
        which = random_below(&random, 4) ? which : random_below(&random, 3);
        uint64_t w[] = {random_next(&random), random_next(&random), random_next(&random), 0};
        if (which == 2) {
            w[0] %= 17;
            memcpy(&w[2], "sixteen letters!", 16);
        }
        g_ptr_array_add(expected,
                        which == 0 ? g_strdup_printf("%d", (int)w[0])
                        : which == 1
                            ? g_strdup_printf("%hu %ld %hhd", (unsigned short)w[0], (long)w[1],
                                              (signed char)w[2])
                            : g_strdup_printf("%.*s %u", (int)w[0], (char *)&w[2], (unsigned)w[1]));
        put_words(s, a, time, PZ_OP_BEGIN_VALUES, sites[which], w, which ? which + 2 : 1);
        put_end(s, a, time + 1);
    }
    trace = ingest_stream(s, -1, NULL);
    pz_scan_filter all = pz_scan_all(pz_select_all(PZ_KIND_ZONE));
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &all);
    for (guint i = 0; i < expected->len; i++) {
        const pz_span *span = pz_scan_next(scan);
        g_autoptr(GString) text = g_string_new(NULL);
        pz_span_text(span, pz_catalog_site(pz_trace_catalog(trace), span->site), text);
        assert_string_equal(text->str, expected->pdata[i]);
        assert_int_equal(span->duration, 1);
    }
}

TEST(a_lost_end_spoils_only_that_zone)
{
    put_begin(s, a, 100, outer);
    put_begin(s, a, 110, inner);
    put_event(s, a, 110, PZ_OP_GAP, &(pz_gap_data){120, 180, 4, 1, 1}, sizeof(pz_gap_data));
    put_begin(s, a, 185, inner);
    put_event(s, a, 190, PZ_OP_UNWIND, &(uint32_t){1}, sizeof(uint32_t));
    put_end(s, a, 200);
    put_end(s, a, 205);
    put_begin(s, a, 210, outer);
    put_stop(s, 300);
    trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_ZONE,
                 "a inner 110..120 incomplete\na inner 185..190 incomplete\n"
                 "a outer 100..200\na outer 210..300 unfinished\n");
    assert_spans(trace, PZ_KIND_GAP, "a dropped 120..180 count=5\n");
    assert_int_equal(pz_trace_describe(trace)->lost_events, 5);
}

TEST(a_missing_frame_never_pairs_the_wrong_ends)
{
    put_begin(s, a, 10, outer);
    put_watermark(s, 20);
    uint32_t b = put_thread(s, "b"), hidden = put_site(s, "hidden", "");
    put_end(s, a, 30);
    put_begin(s, a, 40, inner);
    put_begin(s, a, 41, inner);
    put_watermark(s, 50);
    /* Within a pass, the missing frame may have gone on past the watermark. */
    put_record(s, (pz_record){PZ_RECORD_WATERMARK, .watermark = {50, true}});
    put_zone(a, inner, 51, 52);
    put_end(s, a, 60);
    put_begin(s, a, 61, inner);
    put_event(s, a, 62, PZ_OP_UNWIND, &(uint32_t){1}, sizeof(uint32_t));
    put_end(s, a, 63);
    put_zone(b, hidden, 70, 80);
    put_watermark(s, 90);
    trace = ingest_stream(s, 1, NULL);
    assert_spans(trace, PZ_KIND_ZONE,
                 "(site 3, name lost) 70..80\na inner 51..52\na inner 61..62 incomplete\n"
                 "a outer 10..10 incomplete\n");
    assert_spans(trace, PZ_KIND_GAP, "stream damaged 20..90\n");
}

TEST(a_reused_tid_is_another_thread)
{
    put_record(s, (pz_record){PZ_RECORD_THREAD_NAME, .thread_name = {0, 101, "first"}});
    put_begin(s, a, 10, outer);
    put_record(s, (pz_record){PZ_RECORD_THREAD_END, .thread_end = {a, 20}});
    put_record(s, (pz_record){PZ_RECORD_THREAD_NAME, .thread_name = {0, 101, "second"}});
    put_record(s, (pz_record){PZ_RECORD_THREAD, .thread = {2, 101}});
    put_zone(2, outer, 30, 40);
    trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_ZONE, "first outer 10..20 unfinished\nsecond outer 30..40\n");
}

typedef struct __attribute__((packed)) two_counts {
    uint64_t values[2];
    uint8_t statuses[2];
} two_counts;

TEST(a_counter_that_was_not_measured_is_not_zero)
{
    put_counter(0, "x");
    put_counter(1, "y");
    put_begin(s, a, 10, outer);
    put_begin(s, a, 11, inner);
    two_counts counts = {{5, 0}, {PZ_COUNT_ESTIMATED, PZ_COUNT_LOST}};
    put_event(s, a, 11, PZ_OP_COUNTERS, &counts, sizeof counts);
    end_frame(s);
    put_end(s, a, 12);
    put_end(s, a, 13);
    trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_ZONE, "a inner 11..12 x~5\na outer 10..13\n");
}

static void put_pending_zone(uint64_t from, uint64_t ticket)
{
    put_begin(s, a, from, inner);
    put_event(s, a, from, PZ_OP_COUNTERS_PENDING, &ticket, sizeof ticket);
    put_end(s, a, from + 1);
}

static void put_answer(uint64_t ticket)
{
    two_counts counts = {{ticket * 100}, {PZ_COUNT_EXACT, PZ_COUNT_LOST}};
    put_record(s, (pz_record){PZ_RECORD_LATE_COUNTERS,
                              .late_counters = {a, ticket, {(uint8_t *)&counts, sizeof counts}}});
}

TEST(late_counters_join_their_zones_in_any_order)
{
    put_counter(0, "x");
    put_answer(1);
    for (uint64_t ticket = 1; ticket <= 4; ticket++)
        put_pending_zone(10 * ticket, ticket);
    put_memory(s, a, 50, PZ_OP_ALLOC, 8, 1);
    put_memory(s, put_thread(s, "b"), 60, PZ_OP_FREE, 8, 0);
    put_watermark(s, 100);
    put_answer(4);
    put_watermark(s, 200);
    put_answer(2);
    put_watermark(s, 300);
    put_watermark(s, (PZ_LATE_WAIT_SECONDS + 1) * UINT64_C(1000000000));
    put_answer(3);
    trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_ZONE,
                 "a inner 10..11 x:100\na inner 20..21 x:200\na inner 30..31\n"
                 "a inner 40..41 x:400\n");
    assert_spans(trace, PZ_KIND_ALLOCATION, "heap 50..60 size=1 address=0x8 thread=a\n");
}

TEST(a_thread_is_held_back_in_bounded_memory)
{
    uint32_t site = put_site(s, "padded", "");
    put_counter(0, "x");
    put_pending_zone(10, 1);
    uint64_t padding[30] = {0};
    for (size_t bytes = 0; bytes <= PZ_LATE_HELD_MAX_BYTES; bytes += sizeof padding)
        put_words(s, a, 20, PZ_OP_BEGIN - 1, site, padding, G_N_ELEMENTS(padding));
    put_watermark(s, 30);
    put_answer(1);
    trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_ZONE, "a inner 10..11\n");
}

static void put_switches(uint64_t thread, const pz_switch_entry *entries, size_t count)
{
    put_record(s, (pz_record){PZ_RECORD_SWITCHES,
                              .switches = {thread, {(uint8_t *)entries, count * sizeof *entries}}});
}

TEST(thread_state_is_not_extended_past_what_is_known)
{
    put_switches(a,
                 (pz_switch_entry[]){{10, PZ_SWITCH_RUNNING, 1},
                                     {20, PZ_SWITCH_BLOCKED, 1},
                                     {30, PZ_SWITCH_UNKNOWN},
                                     {40, PZ_SWITCH_PREEMPTED},
                                     {50, PZ_SWITCH_RUNNING}},
                 5);
    put_switches(0, &(pz_switch_entry){70}, 1);
    put_record(s, (pz_record){PZ_RECORD_END, .end = {100, PZ_END_VANISHED}});
    trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_THREAD_STATE,
                 "a blocked 20..30 cpu=1\na preempted 40..50\na running 10..20 cpu=1\n"
                 "a running 50..70\n");
}

TEST(what_passes_the_memory_limit_is_counted)
{
    enum {
        MADE = 5000
    };
    for (uint64_t i = 1; i <= MADE; i++)
        put_memory(s, a, i, PZ_OP_ALLOC, i, 1);
    trace = ingest_stream(s, -1, &(pz_ingest_options){.memory_bytes = 100000});
    const pz_catalog *catalog = pz_trace_catalog(trace);
    uint64_t kept = 0, lost = pz_trace_describe(trace)->lost_events;
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++) {
        if (pz_catalog_track(catalog, id)->kind == PZ_KIND_ALLOCATION)
            kept += pz_trace_track_extent(trace, id).span_count;
    }
    assert_in_range(kept, 100, 2000);
    assert_int_equal(kept + lost, MADE);
    assert_non_null(strstr(pz_catalog_notice(catalog, 1), "100 kB"));
}

/* Loops of one zone have ways of their own through ingest and into a chunk. */
TEST(loops_come_back_call_by_call)
{
    static const char *const formats[] = {"", "x=%d", "x=%d", "x=%d y=%u"};
    static const uint64_t longest_steps[] = {100, 300, 20000, 70000};
    struct call {
        uint64_t start, end, value;
        uint32_t site, value_count;
    };
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(struct call));
    uint32_t sites[120]; /* the later ones have ops of two bytes */
    uint64_t seed = 1, now = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(sites); i++)
        sites[i] = put_site(s, (char[]){(char)(1 + i), 0}, formats[i % 4]);
    while (calls->len < 60000) {
        uint32_t i = (uint32_t)random_below(&seed, G_N_ELEMENTS(sites));
        uint64_t longest = longest_steps[random_below(&seed, 4)];
        for (uint64_t left = random_below(&seed, 300); left > 0; left--) {
            struct call call = {now += random_below(&seed, longest), .site = i, (i % 4 + 1) / 2};
            call.end = now += random_below(&seed, longest);
            call.value = random_below(&seed, UINT32_MAX);
            if (call.value_count)
                put_words(s, a, call.start, PZ_OP_BEGIN_VALUES, sites[i],
                          (uint64_t[]){call.value, call.value}, call.value_count);
            else
                put_begin(s, a, call.start, sites[i]);
            put_end(s, a, call.end);
            g_array_append_val(calls, call);
        }
    }

    trace = ingest_stream(s, -1, NULL);
    pz_scan_filter all = pz_scan_all(pz_select_all(PZ_KIND_ZONE));
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &all);
    for (guint i = 0; i < calls->len; i++) {
        const struct call *call = &g_array_index(calls, struct call, i);
        const pz_span *span = pz_scan_next(scan);
        assert_non_null(span);
        const pz_site_info *site = pz_catalog_site(pz_trace_catalog(trace), span->site);
        pz_value values[PZ_SPAN_ARGUMENTS_MAX];
        assert_int_equal(site->name[0], 1 + call->site);
        assert_int_equal(span->start, call->start);
        assert_int_equal(pz_span_end(span), call->end);
        assert_int_equal(pz_span_ordinal(span->id), i);
        assert_int_equal(pz_span_arguments(span, site, values), call->value_count);
        assert_true(call->value_count < 1 || values[0].integer == (int32_t)call->value);
        assert_true(call->value_count < 2 || values[1].uint == call->value);
    }
    assert_null(pz_scan_next(scan));
}

#define LISTED(name) cmocka_unit_test_setup_teardown(name, begin_stream, free_stream)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(ticks_follow_the_clock_samples),
        LISTED(a_counter_that_restarts_keeps_durations_true),
        LISTED(a_counter_that_runs_on_in_a_sleep_keeps_durations_true),
        LISTED(ninety_days_keep_their_nanoseconds),
        LISTED(values_keep_their_types),
        LISTED(many_values_come_back_as_printf_shows_them),
        LISTED(loops_come_back_call_by_call),
        LISTED(a_lost_end_spoils_only_that_zone),
        LISTED(a_missing_frame_never_pairs_the_wrong_ends),
        LISTED(a_reused_tid_is_another_thread),
        LISTED(a_counter_that_was_not_measured_is_not_zero),
        LISTED(late_counters_join_their_zones_in_any_order),
        LISTED(a_thread_is_held_back_in_bounded_memory),
        LISTED(thread_state_is_not_extended_past_what_is_known),
        LISTED(what_passes_the_memory_limit_is_counted)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
