/* SPDX-License-Identifier: MIT */
/* The kinds that cross threads. Each stream tells one thread's story, and then the other's. */
#include "support/testing.h"

#include <inttypes.h>
#include <link.h>
#include <unistd.h>

#include "runtime/markup/lock_events.h"
#include "support/made_stream.h"
#include "symbols/symbol_store.h"
#include "symbols/symbols.h"

static pz_error err;

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

/* A stream with the threads A, B and C, the site ZONE, and the lock LOCK, which is named "m". */
enum {
    A = 1,
    B,
    C,
    ZONE = 1,
    LOCK = 0x10
};

static made_stream *three_threads(void)
{
    made_stream *s = made_stream_new(1);
    put_thread(s, "a");
    put_thread(s, "b");
    put_thread(s, "c");
    put_site(s, "work", "");
    put_record(s, (pz_record){PZ_RECORD_LOCK_NAME, .lock_name = {LOCK, 0, "m"}});
    return s;
}

static void put_hold(made_stream *s, uint32_t thread, uint64_t from, uint64_t to, uint32_t mode)
{
    put_lock(s, thread, from, PZ_OP_LOCK_ACQUIRE, LOCK, mode);
    put_lock(s, thread, to, PZ_OP_LOCK_RELEASE, LOCK, 0);
}

static void assert_kind(made_stream *s, pz_kind kind, const char *expected)
{
    g_autoptr(pz_trace) trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, kind, expected);
}

TEST(a_wait_is_blamed_on_the_hold_that_covered_most_of_it)
{
    g_autoptr(made_stream) s = three_threads();
    put_lock(s, C, 15000, PZ_OP_LOCK_WAIT, LOCK, 0);
    put_hold(s, C, 90000, 95000, 0);
    put_begin(s, B, 20500, ZONE);
    put_hold(s, B, 21000, 80000, 0);
    put_end(s, B, 81000);
    put_hold(s, A, 10000, 20000, 0);
    put_hold(s, A, 82000, 89000, 0);
    assert_kind(s, PZ_KIND_LOCK_WAIT,
                "c m 15000..90000 lock=0x10 holder_thread=b holder_zone=@20500 holder_site=work\n");
}

TEST(times_that_cross_by_a_little_still_find_the_holder)
{
    g_autoptr(made_stream) s = three_threads();
    put_hold(s, A, 10000, 20000, 0);
    put_lock(s, B, 20005, PZ_OP_LOCK_WAIT, LOCK, 0);
    put_hold(s, B, 20100, 30000, 0);
    put_hold(s, C, 29990, 40000, 0);
    assert_kind(s, PZ_KIND_LOCK_WAIT, "b m 20005..20100 lock=0x10 holder_thread=a\n");
    assert_kind(s, PZ_KIND_LOCK_HOLD,
                "a m 10000..20000 lock=0x10\nb m 20100..30000 lock=0x10\n"
                "c m 29990..40000 lock=0x10\n");
}

TEST(a_clock_that_is_a_little_behind_spoils_no_hold)
{
    g_autoptr(made_stream) s = three_threads();
    put_lock(s, A, 10000, PZ_OP_LOCK_ACQUIRE, LOCK, 0);
    put_memory(s, A, 19995, PZ_OP_ALLOC, 0x20, 1);
    put_lock(s, A, 20000, PZ_OP_LOCK_RELEASE, LOCK, 0);
    put_lock(s, B, 15000, PZ_OP_LOCK_WAIT, LOCK, 0);
    put_hold(s, B, 19990, 30000, 0);
    assert_kind(s, PZ_KIND_LOCK_WAIT, "b m 15000..19990 lock=0x10 holder_thread=a\n");
    assert_kind(s, PZ_KIND_LOCK_HOLD, "a m 10000..20000 lock=0x10\nb m 19990..30000 lock=0x10\n");
}

TEST(a_hold_whose_release_comes_much_too_late_is_incomplete)
{
    g_autoptr(made_stream) s = three_threads();
    put_hold(s, A, 10000, 50000, 0);
    put_hold(s, B, 20000, 30000, 0);
    assert_kind(s, PZ_KIND_LOCK_HOLD,
                "a m 10000..20000 incomplete lock=0x10\nb m 20000..30000 lock=0x10\n");
}

TEST(another_thread_may_release_a_short_hold)
{
    g_autoptr(made_stream) s = three_threads();
    put_lock(s, B, 10100, PZ_OP_LOCK_RELEASE, LOCK, 0);
    put_lock(s, A, 10000, PZ_OP_LOCK_ACQUIRE, LOCK, 0);
    assert_kind(s, PZ_KIND_LOCK_HOLD, "a m 10000..10100 lock=0x10\n");
}

/* Several hand-overs fall in one tick of a coarse clock, and the threads arrive in any order. */
TEST(a_coarse_clock_spoils_no_hold)
{
    enum {
        HOLDS = 200,
        TICK = 100
    };
    for (uint64_t seed = 1; seed <= 20; seed++) {
        uint64_t random = seed, now = 10000, ticks[HOLDS][2];
        uint32_t holders[HOLDS];
        for (int i = 0; i < HOLDS; i++) {
            holders[i] = A + (uint32_t)random_below(&random, 3);
            for (int end = 0; end < 2; end++) {
                now += 10 + random_below(&random, TICK);
                ticks[i][end] = now / TICK * TICK;
            }
        }
        g_autoptr(made_stream) s = three_threads();
        for (uint32_t thread = A; thread <= C; thread++) {
            for (int i = 0; i < HOLDS; i++) {
                if (holders[i] != thread)
                    continue;
                put_lock(s, thread, ticks[i][0], PZ_OP_LOCK_ACQUIRE, LOCK, 0);
                put_words(s, thread, ticks[i][1], PZ_OP_PLOT, ZONE, (uint64_t[]){0}, 1);
                put_lock(s, thread, ticks[i][1], PZ_OP_LOCK_RELEASE, LOCK, 0);
            }
        }
        g_autoptr(pz_trace) trace = ingest_stream(s, -1, NULL);
        g_autofree char *holds = spans_as_text(trace, PZ_KIND_LOCK_HOLD);
        for (int i = 0; i < HOLDS; i++) {
            g_autofree char *hold = g_strdup_printf("%c m %" PRIu64 "..%" PRIu64 " lock=0x10\n",
                                                    'a' + holders[i] - A, ticks[i][0], ticks[i][1]);
            if (!strstr(holds, hold))
                fail_msg("seed %" PRIu64 " lacks %s", seed, hold);
        }
        assert_null(strstr(holds, "incomplete"));
    }
}

TEST(within_one_tick_a_cause_goes_before_its_effect)
{
    g_autoptr(made_stream) s = three_threads();
    uint32_t job = put_site(s, "job", "");
    put_memory(s, B, 10, PZ_OP_FREE, 0x20, 0);
    put_memory(s, B, 30, PZ_OP_ALLOC, 0x20, 3);
    put_words(s, B, 40, PZ_OP_ASYNC_END, job, (uint64_t[]){1}, 1);
    put_words(s, B, 60, PZ_OP_ASYNC_BEGIN, job, (uint64_t[]){1}, 1);
    put_lock(s, B, 80, PZ_OP_LOCK_DESTROY, LOCK, 0);
    put_memory(s, A, 10, PZ_OP_ALLOC, 0x20, 1);
    put_memory(s, A, 20, PZ_OP_ALLOC, 0x20, 2);
    put_memory(s, A, 30, PZ_OP_FREE, 0x20, 0);
    put_words(s, A, 40, PZ_OP_ASYNC_BEGIN, job, (uint64_t[]){1}, 1);
    put_words(s, A, 50, PZ_OP_ASYNC_BEGIN, job, (uint64_t[]){1}, 1);
    put_words(s, A, 60, PZ_OP_ASYNC_END, job, (uint64_t[]){1}, 1);
    put_hold(s, A, 70, 80, 0);
    put_stop(s, 90);
    assert_kind(s, PZ_KIND_ALLOCATION,
                "heap 10..10 size=1 address=0x20 thread=a\n"
                "heap 20..30 size=2 address=0x20 thread=a\n"
                "heap 30..90 unfinished size=3 address=0x20 thread=b\n");
    assert_kind(s, PZ_KIND_ASYNC,
                "job 40..40 async_id=1 begin_thread=a end_thread=b\n"
                "job 50..60 async_id=1 begin_thread=a end_thread=a\n"
                "job 60..90 unfinished async_id=1 begin_thread=b\n");
    assert_kind(s, PZ_KIND_LOCK_HOLD, "a m 70..80 lock=0x10\n");
}

TEST(readers_share_and_recursion_is_one_hold)
{
    g_autoptr(made_stream) s = three_threads();
    put_hold(s, A, 10000, 30000, PZ_LOCK_SHARED);
    put_hold(s, B, 11000, 50000, PZ_LOCK_SHARED);
    put_lock(s, C, 12000, PZ_OP_LOCK_WAIT, LOCK, 0);
    put_lock(s, C, 51000, PZ_OP_LOCK_ACQUIRE, LOCK, 0);
    put_hold(s, C, 52000, 53000, 0);
    put_lock(s, C, 60000, PZ_OP_LOCK_RELEASE, LOCK, 0);
    assert_kind(s, PZ_KIND_LOCK_WAIT, "c m 12000..51000 lock=0x10 holder_thread=b\n");
    assert_kind(s, PZ_KIND_LOCK_HOLD,
                "a m 10000..30000 lock=0x10 shared=1\nb m 11000..50000 lock=0x10 shared=1\n"
                "c m 51000..60000 lock=0x10\n");
}

TEST(failed_tries_timeouts_and_deadlocks_name_the_holder)
{
    g_autoptr(made_stream) s = three_threads();
    put_lock(s, B, 20, PZ_OP_LOCK_FAIL, LOCK, PZ_LOCK_TRY);
    put_lock(s, B, 30, PZ_OP_LOCK_WAIT, LOCK, 0);
    put_lock(s, B, 40, PZ_OP_LOCK_FAIL, LOCK, 0);
    put_lock(s, C, 50, PZ_OP_LOCK_WAIT, LOCK, 0);
    put_lock(s, A, 10, PZ_OP_LOCK_ACQUIRE, LOCK, 0);
    put_stop(s, 90);
    assert_kind(s, PZ_KIND_LOCK_WAIT,
                "b m 20..20 lock=0x10 holder_thread=a failed=1\n"
                "b m 30..40 lock=0x10 holder_thread=a failed=1\n"
                "c m 50..90 unfinished lock=0x10 holder_thread=a\n");
}

TEST(nobody_is_blamed_across_a_gap_or_a_pause)
{
    for (int paused = 0; paused <= 1; paused++) {
        g_autoptr(made_stream) s = three_threads();
        put_lock(s, A, 10000, PZ_OP_LOCK_ACQUIRE, LOCK, 0);
        if (paused) {
            put_record(s, (pz_record){PZ_RECORD_PAUSE, .pause = {20000, 1}});
            put_record(s, (pz_record){PZ_RECORD_PAUSE, .pause = {30000, 0}});
        } else {
            pz_gap_data gap = {20000, 30000, 0, 1, PZ_GAP_SAME_DEPTH};
            put_event(s, A, 10000, PZ_OP_GAP, &gap, sizeof gap);
        }
        put_lock(s, B, 40000, PZ_OP_LOCK_WAIT, LOCK, 0);
        put_hold(s, B, 50000, 60000, 0);
        assert_kind(s, PZ_KIND_LOCK_WAIT, "b m 40000..50000 lock=0x10\n");
        assert_kind(s, PZ_KIND_LOCK_HOLD,
                    "a m 10000..50000 incomplete lock=0x10\nb m 50000..60000 lock=0x10\n");
    }
}

TEST(a_holder_that_reports_nothing_is_not_mistaken_for_one_before_or_after)
{
    g_autoptr(made_stream) s = three_threads();
    put_hold(s, A, 10000, 20000, 0);
    put_lock(s, B, 5000000, PZ_OP_LOCK_WAIT, LOCK, 0);
    put_lock(s, C, 6000000, PZ_OP_LOCK_WAIT, LOCK, 0);
    put_hold(s, B, 9000000, 9001000, 0);
    put_hold(s, C, 9002000, 9003000, 0);
    assert_kind(s, PZ_KIND_LOCK_WAIT,
                "b m 5000000..9000000 lock=0x10\nc m 6000000..9002000 lock=0x10\n");
}

TEST(a_slow_release_is_blamed_if_no_holder_can_be_unseen)
{
    g_autoptr(made_stream) s = three_threads();
    put_hold(s, A, 10000, 20000, 0);
    put_lock(s, B, 5000000, PZ_OP_LOCK_WAIT, LOCK, PZ_LOCK_ALL_REPORTED);
    put_hold(s, B, 9000000, 9001000, 0);
    assert_kind(s, PZ_KIND_LOCK_WAIT, "b m 5000000..9000000 lock=0x10 holder_thread=a\n");
}

TEST(a_wait_whose_thread_was_cancelled_is_no_deadlock)
{
    g_autoptr(made_stream) s = three_threads();
    put_lock(s, A, 5, PZ_OP_LOCK_ACQUIRE, LOCK, 0);
    put_lock(s, B, 10, PZ_OP_LOCK_WAIT, LOCK, 0);
    put_record(s, (pz_record){PZ_RECORD_THREAD_END, .thread_end = {B, 20}});
    put_stop(s, 90);
    assert_kind(s, PZ_KIND_LOCK_WAIT, "b m 10..20 incomplete lock=0x10 holder_thread=a\n");
}

TEST(a_wait_that_ended_in_a_pause_is_no_deadlock)
{
    g_autoptr(made_stream) s = three_threads();
    put_lock(s, B, 10, PZ_OP_LOCK_WAIT, LOCK, 0);
    put_record(s, (pz_record){PZ_RECORD_PAUSE, .pause = {20, 1}});
    put_stop(s, 90);
    assert_kind(s, PZ_KIND_LOCK_WAIT, "b m 10..10 incomplete lock=0x10\n");
}

TEST(a_busy_lock_keeps_its_name_among_a_great_many)
{
    g_autoptr(made_stream) s = three_threads();
    uint64_t now = 0;
    for (uint64_t lock = 0x1000; lock < 0x1000 + 5 * PZ_INGEST_LOCK_NAMES_MAX; lock++) {
        put_lock(s, A, ++now, PZ_OP_LOCK_ACQUIRE, lock, 0);
        put_lock(s, A, ++now, PZ_OP_LOCK_RELEASE, lock, 0);
    }
    put_lock(s, A, 200000, PZ_OP_LOCK_ACQUIRE, 0x20, 0);
    put_lock(s, B, 200001, PZ_OP_LOCK_FAIL, 0x20, PZ_LOCK_TRY);
    put_lock(s, B, 200002, PZ_OP_LOCK_FAIL, LOCK, PZ_LOCK_TRY);
    g_autoptr(pz_trace) trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_LOCK_WAIT,
                 "b 0x20 200001..200001 lock=0x20 holder_thread=a failed=1\n"
                 "b m 200002..200002 lock=0x10 failed=1\n");
    assert_in_range(pz_catalog_site_count(pz_trace_catalog(trace)), PZ_INGEST_LOCK_NAMES_MAX,
                    PZ_INGEST_LOCK_NAMES_MAX + 10);
}

TEST(a_destroyed_lock_loses_its_name)
{
    g_autoptr(made_stream) s = three_threads();
    put_hold(s, A, 10, 20, 0);
    put_lock(s, A, 30, PZ_OP_LOCK_DESTROY, LOCK, 0);
    put_hold(s, A, 40, 50, 0);
    assert_kind(s, PZ_KIND_LOCK_HOLD, "a 0x10 40..50 lock=0x10\na m 10..20 lock=0x10\n");
}

TEST(live_bytes_follow_time_and_not_arrival)
{
    g_autoptr(made_stream) s = three_threads();
    put_memory(s, B, 5, PZ_OP_FREE, 0x99, 0);
    put_memory(s, B, 30, PZ_OP_FREE, 0x20, 0);
    end_frame(s);
    put_begin(s, A, 9, ZONE);
    put_memory(s, A, 10, PZ_OP_ALLOC, 0x20, 100);
    put_end(s, A, 11);
    put_memory(s, A, 20, PZ_OP_ALLOC, 0x30, 5);
    put_watermark(s, 25);
    put_memory(s, A, 40, PZ_OP_ALLOC, 0x30, 7);
    put_stop(s, 50);
    assert_kind(s, PZ_KIND_ALLOCATION,
                "heap 10..30 size=100 address=0x20 thread=a zone=@9 site=work\n"
                "heap 20..40 incomplete size=5 address=0x30 thread=a\n"
                "heap 40..50 unfinished size=7 address=0x30 thread=a\n");
    assert_kind(s, PZ_KIND_PLOT,
                "heap 10..10 value=100\nheap 20..20 value=105\nheap 30..30 value=5\n"
                "heap 40..40 value=7\n");
}

TEST(async_spans_join_by_name_and_id)
{
    g_autoptr(made_stream) s = three_threads();
    uint32_t begin = put_site(s, "job", "n=%d"), end = put_site(s, "job", "");
    uint32_t other = put_site(s, "other", "");
    put_words(s, B, 30, PZ_OP_ASYNC_END, end, (uint64_t[]){1}, 1);
    put_words(s, B, 50, PZ_OP_ASYNC_END, end, (uint64_t[]){9}, 1);
    put_words(s, A, 10, PZ_OP_ASYNC_BEGIN, begin, (uint64_t[]){1, 42}, 2);
    put_words(s, A, 20, PZ_OP_ASYNC_BEGIN, other, (uint64_t[]){1}, 1);
    put_stop(s, 60);
    assert_kind(s, PZ_KIND_ASYNC,
                "job 10..30 n=42 async_id=1 begin_thread=a end_thread=b\n"
                "job 50..50 incomplete async_id=9 end_thread=b\n"
                "other 20..60 unfinished lane=1 async_id=1 begin_thread=a\n");
}

TEST(a_frame_across_a_pause_is_incomplete)
{
    g_autoptr(made_stream) s = three_threads();
    uint32_t one = put_site(s, "frame", ""), another = put_site(s, "frame", "");
    put_words(s, B, 20, PZ_OP_FRAME, another, NULL, 0);
    put_words(s, A, 10, PZ_OP_FRAME, one, NULL, 0);
    put_record(s, (pz_record){PZ_RECORD_PAUSE, .pause = {25, 1}});
    put_record(s, (pz_record){PZ_RECORD_PAUSE, .pause = {85, 0}});
    put_words(s, A, 90, PZ_OP_FRAME, one, NULL, 0);
    put_words(s, A, 99, PZ_OP_FRAME, one, NULL, 0);
    assert_kind(s, PZ_KIND_FRAME,
                "frame 10..20 number=1 thread=b\nframe 20..90 incomplete number=2 thread=a\n"
                "frame 90..99 number=3 thread=a\n");
    assert_kind(s, PZ_KIND_GAP, "paused 25..85\n");
}

static long a_global_lock[2];

static int note_bias(struct dl_phdr_info *module, G_GNUC_UNUSED size_t size, void *bias)
{
    *(uint64_t *)bias = module->dlpi_addr;
    return 1;
}

/* A stream that claims to come from this very program, at a path that does exist. */
static made_stream *from_this_program(const pz_build_id *id)
{
    made_stream *s = three_threads();
    pz_module_record module = {1, .end = UINT64_MAX, .build_id = {id->bytes, id->size},
                               .path = "/proc/self/exe"};
    dl_iterate_phdr(note_bias, &module.bias);
    module.start = module.bias;
    put_record(s, (pz_record){PZ_RECORD_MODULE, .module = module});
    put_record(
        s, (pz_record){PZ_RECORD_SITE, .site = {2, .address = (uintptr_t)note_bias, .module = 1}});
    put_event(s, A, 10, PZ_OP_STACK, (uint64_t[]){(uintptr_t)note_bias + 1}, sizeof(uint64_t));
    put_begin(s, A, 10, 2);
    put_lock(s, A, 11, PZ_OP_LOCK_ACQUIRE, (uintptr_t)&a_global_lock[1], 0);
    put_lock(s, A, 12, PZ_OP_LOCK_RELEASE, (uintptr_t)&a_global_lock[1], 0);
    put_end(s, A, 20);
    put_stop(s, 30);
    return s;
}

static void assert_begins(const char *path, pz_kind kind, const char *expected)
{
    g_autoptr(pz_trace) trace = NULL;
    assert_ok(pz_trace_open(path, &trace, &err));
    g_autofree char *text = spans_as_text(trace, kind);
    if (!g_str_has_prefix(text, expected))
        fail_msg("%s does not begin with %s", text, expected);
}

TEST(symbols_that_arrive_later_rename_what_was_recorded)
{
    g_autoptr(pz_symbols) own = NULL;
    assert_ok(pz_symbols_open("/proc/self/exe", NULL, &own, &err));
    const pz_build_id *id = pz_symbols_build_id(own);
    g_autoptr(made_stream) s = from_this_program(id);
    const char *path = scratch_path("renamed.pz"), *upload = scratch_path("upload");
    pz_ingest_options options = {.symbol_store = scratch_path("symbols")};
    g_autoptr(pz_writer) writer = NULL;
    g_autoptr(pz_ingest) ingest = NULL;
    assert_ok(pz_writer_create(path, NULL, &writer, &err));
    assert_ok(pz_ingest_open(writer, &options, &ingest, &err));
    assert_int_equal(feed_frame(ingest, s, 0), PZ_OK);
    assert_ok(pz_writer_commit(writer, &err));
    assert_begins(path, PZ_KIND_ZONE, "a exe+0x");

    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    assert_int_equal(symlink(program, upload), 0);
    assert_ok(pz_symbol_store_adopt(options.symbol_store, id, upload, &err));
    pz_ingest_symbols_arrived(ingest, (pz_bytes){id->bytes, id->size});
    assert_ok(pz_writer_commit(writer, &err));
    assert_begins(path, PZ_KIND_ZONE, "a note_bias 10..20 stack=<note_bias\n");
    assert_begins(path, PZ_KIND_LOCK_HOLD, "a a_global_lock+0x8 11..12");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_is_blamed_on_the_hold_that_covered_most_of_it),
        cmocka_unit_test(times_that_cross_by_a_little_still_find_the_holder),
        cmocka_unit_test(a_clock_that_is_a_little_behind_spoils_no_hold),
        cmocka_unit_test(a_hold_whose_release_comes_much_too_late_is_incomplete),
        cmocka_unit_test(another_thread_may_release_a_short_hold),
        cmocka_unit_test(a_coarse_clock_spoils_no_hold),
        cmocka_unit_test(within_one_tick_a_cause_goes_before_its_effect),
        cmocka_unit_test(readers_share_and_recursion_is_one_hold),
        cmocka_unit_test(failed_tries_timeouts_and_deadlocks_name_the_holder),
        cmocka_unit_test(nobody_is_blamed_across_a_gap_or_a_pause),
        cmocka_unit_test(a_holder_that_reports_nothing_is_not_mistaken_for_one_before_or_after),
        cmocka_unit_test(a_slow_release_is_blamed_if_no_holder_can_be_unseen),
        cmocka_unit_test(a_wait_whose_thread_was_cancelled_is_no_deadlock),
        cmocka_unit_test(a_wait_that_ended_in_a_pause_is_no_deadlock),
        cmocka_unit_test(a_busy_lock_keeps_its_name_among_a_great_many),
        cmocka_unit_test(a_destroyed_lock_loses_its_name),
        cmocka_unit_test(live_bytes_follow_time_and_not_arrival),
        cmocka_unit_test(async_spans_join_by_name_and_id),
        cmocka_unit_test(a_frame_across_a_pause_is_incomplete),
        cmocka_unit_test(symbols_that_arrive_later_rename_what_was_recorded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
