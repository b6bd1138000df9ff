/* SPDX-License-Identifier: MIT */
/* Waits and flows from made streams, and the paths through them. Times are in milliseconds. */
#include "support/testing.h"

#include <inttypes.h>

#include "query/critical_path.h"
#include "support/made_stream.h"

#define TEST(name) static void name(G_GNUC_UNUSED void **state)
#define MS UINT64_C(1000000)

enum {
    A = 1,
    B,
    C,
    FIRST_TID = 1000
};

static made_stream *threads(uint32_t count)
{
    made_stream *s = made_stream_new(1);
    for (uint32_t id = 1; id <= count; id++) {
        char name[] = {(char)('a' + (id - 1) % 26), 0};
        put_record(s, (pz_record){PZ_RECORD_THREAD, .thread = {id, FIRST_TID + id, 0, name, ""}});
    }
    return s;
}

static void put_state(made_stream *s, uint32_t thread, uint64_t ms, uint32_t state)
{
    pz_switch_entry entry = {ms * MS, state};
    put_record(s, (pz_record){PZ_RECORD_SWITCHES,
                              .switches = {thread, {(const uint8_t *)&entry, sizeof entry}}});
}

static void put_wait(made_stream *s, uint32_t thread, uint64_t from, uint64_t to, pz_wait_kind kind,
                     uint32_t waker)
{
    put_record(s, (pz_record){PZ_RECORD_WAIT, .wait = {thread, from * MS, (to - from) * MS, kind,
                                                       .waker_tid = waker ? FIRST_TID + waker : 0,
                                                       .call = "call"}});
}

static void put_flow(made_stream *s, uint32_t thread, uint64_t ms, pz_op op, uint64_t id)
{
    put_event(s, thread, ms * MS, op, &id, sizeof id);
}

static uint32_t thread_of(pz_trace *trace, uint32_t id)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    uint32_t track = 1;
    while (pz_catalog_track(catalog, track)->tid != FIRST_TID + id)
        track++;
    return track;
}

/* Thread a's, as "THREAD STATE END" for each step, with "?" if it is inferred. */
static void assert_path(made_stream *s, int64_t to, const char *expected)
{
    static const char *const states[] = {"runs", "waits", "queues", "unknown"};
    put_stop(s, 1000 * MS);
    g_autoptr(pz_trace) trace = ingest_stream(s, -1, NULL);
    g_auto(pz_critical_path) path =
        pz_critical_path_find(trace, thread_of(trace, A), 0, to * (int64_t)MS);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < path.steps->len; i++) {
        const pz_path_step *step = &g_array_index(path.steps, pz_path_step, i);
        g_string_append_printf(text, "%s%s %s %" PRId64 "%s", i ? ", " : "",
                               pz_catalog_track(pz_trace_catalog(trace), step->thread)->name,
                               states[step->state], (step->start + step->duration) / (int64_t)MS,
                               step->inferred ? "?" : "");
    }
    assert_string_equal(text->str, expected);
}

static made_stream *running_threads(void)
{
    made_stream *s = threads(3);
    for (uint32_t thread = A; thread <= C; thread++)
        put_state(s, thread, 0, PZ_SWITCH_RUNNING);
    return s;
}

TEST(it_follows_wakers_but_not_whoever_had_the_cpu)
{
    g_autoptr(made_stream) s = running_threads();
    put_wait(s, A, 10, 50, PZ_WAIT_CONDITION, B);
    put_wait(s, A, 50, 55, PZ_WAIT_CPU, C);
    put_wait(s, B, 2, 40, PZ_WAIT_PIPE, C);
    put_wait(s, C, 20, 30, PZ_WAIT_FILE, 0);
    assert_path(s, 60,
                "a runs 10, c runs 20, c waits 30, c runs 40, b runs 50, a queues 55, a runs 60");
}

TEST(a_deadlock_ends_the_path)
{
    g_autoptr(made_stream) s = running_threads();
    put_wait(s, A, 10, 50, PZ_WAIT_LOCK, B);
    put_wait(s, B, 20, 50, PZ_WAIT_LOCK, A);
    assert_path(s, 50, "a runs 10, b runs 20, b waits 50");
}

TEST(waits_that_time_out_and_repeat_are_for_the_last_ones_waker)
{
    g_autoptr(made_stream) s = running_threads();
    put_wait(s, A, 0, 5, PZ_WAIT_CONDITION, 0);
    put_wait(s, A, 10, 15, PZ_WAIT_CONDITION, 0);
    put_wait(s, A, 15, 18, PZ_WAIT_CONDITION, B);
    assert_path(s, 18, "a waits 5, a runs 10, b runs 15?, b runs 18");
}

TEST(a_thread_that_spins_for_flows_waits_for_the_last_sender)
{
    g_autoptr(made_stream) s = running_threads();
    put_flow(s, A, 10, PZ_OP_FLOW_OUT, 1);
    put_flow(s, B, 10, PZ_OP_FLOW_IN, 1);
    put_flow(s, C, 20, PZ_OP_FLOW_OUT, 2);
    put_flow(s, B, 40, PZ_OP_FLOW_OUT, 2);
    put_flow(s, A, 40, PZ_OP_FLOW_IN, 2);
    assert_path(s, 50, "a runs 10, b runs 40?, a runs 50");
}

TEST(a_thread_that_polls_for_a_flow_waits_for_its_sender)
{
    g_autoptr(made_stream) s = running_threads();
    put_flow(s, A, 10, PZ_OP_FLOW_OUT, 1);
    put_flow(s, B, 35, PZ_OP_FLOW_OUT, 2);
    put_flow(s, A, 40, PZ_OP_FLOW_IN, 2);
    put_state(s, A, 10, PZ_SWITCH_BLOCKED);
    put_state(s, A, 40, PZ_SWITCH_RUNNING);
    for (uint64_t ms = 10; ms < 40; ms += 10)
        put_wait(s, A, ms, ms + 10, PZ_WAIT_SLEEP, 0);
    assert_path(s, 50, "a runs 10, b runs 35?, a waits 40, a runs 50");
}

TEST(work_that_lay_ready_while_its_taker_worked_kept_nobody_waiting)
{
    g_autoptr(made_stream) s = running_threads();
    put_flow(s, B, 20, PZ_OP_FLOW_OUT, 1);
    put_flow(s, A, 40, PZ_OP_FLOW_IN, 1);
    assert_path(s, 50, "a runs 50");
}

TEST(flows_fan_in_and_out_and_their_ids_are_used_again)
{
    g_autoptr(made_stream) s = threads(3);
    put_flow(s, C, 1, PZ_OP_FLOW_IN, 9);
    put_flow(s, A, 2, PZ_OP_FLOW_OUT, 9);
    put_flow(s, B, 3, PZ_OP_FLOW_OUT, 9);
    put_flow(s, C, 4, PZ_OP_FLOW_IN, 9);
    put_flow(s, C, 5, PZ_OP_FLOW_OUT, 9);
    put_flow(s, A, 6, PZ_OP_FLOW_IN, 9);
    put_flow(s, B, 7, PZ_OP_FLOW_IN, 9);
    put_stop(s, 10 * MS);
    g_autoptr(pz_trace) trace = ingest_stream(s, -1, NULL);
    assert_spans(trace, PZ_KIND_FLOW,
                 "a flow 5000000..6000000 flow_id=9 from_thread=c since_last_flow=4000000\n"
                 "b flow 5000000..7000000 flow_id=9 from_thread=c since_last_flow=4000000\n"
                 "c flow 2000000..4000000 flow_id=9 from_thread=a since_last_flow=3000000\n"
                 "c flow 3000000..4000000 flow_id=9 from_thread=b since_last_flow=3000000\n");
}

TEST(a_chain_may_have_any_length)
{
    enum {
        THREADS = 500
    };
    g_autoptr(made_stream) s = threads(THREADS);
    for (uint32_t thread = 1; thread < THREADS; thread++)
        put_wait(s, thread, 0, 10, PZ_WAIT_PIPE, thread + 1);
    put_stop(s, 10 * MS);
    g_autoptr(pz_trace) trace = ingest_stream(s, -1, NULL);
    g_auto(pz_critical_path) path = pz_critical_path_find(trace, thread_of(trace, A), 0, 10 * MS);
    assert_int_equal(path.steps->len, 1);
    assert_int_equal(g_array_index(path.steps, pz_path_step, 0).hops, THREADS - 1);
}

/* The waits and flows make no sense: they overlap, and their wakers go round in circles. */
TEST(the_steps_always_cover_the_interval)
{
    for (uint64_t seed = 1, random = 1; seed <= 10; random = ++seed) {
        g_autoptr(made_stream) s = running_threads();
        for (uint64_t ms = 0; ms < 100; ms++) {
            uint32_t thread = A + (uint32_t)random_below(&random, 3);
            if (random_below(&random, 2))
                put_flow(s, thread, ms, PZ_OP_FLOW_OUT + random_below(&random, 2), ms / 10);
            else
                put_wait(s, thread, ms, ms + random_below(&random, 12),
                         random_below(&random, PZ_WAIT_KIND_COUNT),
                         (uint32_t)random_below(&random, 4));
            put_state(s, thread, ms, (uint32_t)random_below(&random, 4));
        }
        put_stop(s, 120 * MS);
        g_autoptr(pz_trace) trace = ingest_stream(s, -1, NULL);
        int64_t at = 7 * MS;
        g_auto(pz_critical_path) path =
            pz_critical_path_find(trace, thread_of(trace, A), at, 93 * MS);
        for (guint i = 0; i < path.steps->len; i++) {
            const pz_path_step *step = &g_array_index(path.steps, pz_path_step, i);
            assert_int_equal(step->start, at);
            assert_true(step->duration > 0);
            at += step->duration;
        }
        assert_int_equal(at, 93 * MS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_follows_wakers_but_not_whoever_had_the_cpu),
        cmocka_unit_test(a_deadlock_ends_the_path),
        cmocka_unit_test(waits_that_time_out_and_repeat_are_for_the_last_ones_waker),
        cmocka_unit_test(a_thread_that_spins_for_flows_waits_for_the_last_sender),
        cmocka_unit_test(a_thread_that_polls_for_a_flow_waits_for_its_sender),
        cmocka_unit_test(work_that_lay_ready_while_its_taker_worked_kept_nobody_waiting),
        cmocka_unit_test(flows_fan_in_and_out_and_their_ids_are_used_again),
        cmocka_unit_test(a_chain_may_have_any_length),
        cmocka_unit_test(the_steps_always_cover_the_interval)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
