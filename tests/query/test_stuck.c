/* SPDX-License-Identifier: MIT */
/* Unfinished waits lead from thread to thread, whether a lock was recorded or only observed. */
#include "query/calls/stuck.h"
#include "store/read/scan.h"
#include "store/write/writer.h"
#include "support/testing.h"

enum {
    THREADS = 3
};

/* Thread i is in a zone and waits for thread awaited[i], or for none if that is 0. */
static void assert_stuck(const char *name, const uint32_t awaited[THREADS], guint links,
                         bool is_deadlock)
{
    const char *path = scratch_path(name);
    g_autoptr(pz_writer) writer = NULL;
    g_autoptr(pz_trace) trace = NULL;
    g_autoptr(GPtrArray) waits = g_ptr_array_new_with_free_func(g_free);
    pz_error err;

    assert_ok(pz_writer_create(path, NULL, &writer, &err));
    for (int i = 0; i < THREADS; i++)
        pz_writer_define_track(writer, &(pz_track_info){.tid = i});
    for (uint32_t thread = 1; thread <= THREADS; thread++) {
        pz_kind kind = thread == 2 ? PZ_KIND_LOCK_WAIT : PZ_KIND_WAIT;
        pz_parameter who = {thread == 2 ? "holder_thread" : "waker_thread", PZ_VALUE_TRACK};
        pz_site_info wait = {.kind = kind, .name = "db", .parameter_count = 1, .parameters = &who};
        uint32_t track =
            pz_writer_define_track(writer, &(pz_track_info){.kind = kind, .thread = thread});
        pz_track_begin(pz_writer_track(writer, thread),
                       pz_writer_define_site(writer, &(pz_site_info){.name = "call"}), 1, NULL);
        pz_track_add(pz_writer_track(writer, track), pz_writer_define_site(writer, &wait), 2, 9, 0,
                     awaited[thread - 1] ? PZ_SPAN_UNFINISHED : 0,
                     &(pz_value){.uint = awaited[thread - 1]}, NULL);
    }
    assert_ok(pz_writer_finish(writer, &err));

    assert_ok(pz_trace_open(path, &trace, &err));
    g_autofree pz_span *call = pz_trace_find_span(trace, pz_span_id(1, 0));
    assert_int_equal(pz_stuck_waits(trace, call, waits), is_deadlock);
    assert_int_equal(waits->len, links);
}

static void only_a_ring_of_waits_is_a_deadlock(G_GNUC_UNUSED void **state)
{
    assert_stuck("free.pz", (uint32_t[]){0, 1, 1}, 0, false);
    assert_stuck("chain.pz", (uint32_t[]){2, 3, 0}, 2, false);
    assert_stuck("ring.pz", (uint32_t[]){2, 3, 1}, 3, true);
    assert_stuck("behind.pz", (uint32_t[]){2, 3, 2}, 3, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_ring_of_waits_is_a_deadlock)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
