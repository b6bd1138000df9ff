/* SPDX-License-Identifier: MIT */
/* The time split of a very long call, which has to stop when its client leaves. */
#include "support/testing.h"

#include "query/calls/call.h"
#include "support/made_stream.h"

enum {
    SWITCHES = 100000
};

static bool cancel(void *steps, G_GNUC_UNUSED uint64_t done, G_GNUC_UNUSED uint64_t total)
{
    ++*(int *)steps;
    return false;
}

static void a_long_split_is_exact_or_cancelled(G_GNUC_UNUSED void **state)
{
    g_autoptr(made_stream) s = made_stream_new(1);
    uint32_t thread = put_thread(s, "a");
    put_begin(s, thread, 0, put_site(s, "main", ""));
    for (uint64_t time = 0; time < 5 * SWITCHES; time += 10) {
        pz_switch_entry entries[] = {{time, PZ_SWITCH_RUNNING}, {time + 3, PZ_SWITCH_BLOCKED}};
        put_record(s, (pz_record){PZ_RECORD_SWITCHES,
                                  .switches = {thread, {(uint8_t *)entries, sizeof entries}}});
    }
    put_end(s, thread, 5 * SWITCHES);
    put_stop(s, 5 * SWITCHES);
    g_autoptr(pz_trace) trace = ingest_stream(s, -1, NULL);
    g_autofree pz_span *call = pz_trace_find_span(trace, pz_span_id(1, 0));

    pz_time_split split;
    assert_true(pz_call_time_split(trace, call, NULL, &split));
    assert_int_equal(split.running, 3 * SWITCHES / 2);
    assert_int_equal(split.blocked, 7 * SWITCHES / 2);

    int steps = 0;
    assert_false(pz_call_time_split(trace, call, &(pz_progress){cancel, &steps}, &split));
    assert_int_equal(steps, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_long_split_is_exact_or_cancelled)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
