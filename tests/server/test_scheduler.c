/* SPDX-License-Identifier: MIT */
/* The scheduler lets every thread in, even while others never leave. */
#include "support/testing.h"

#include <pthread.h>

#include "server/collect/scheduler.h"

enum {
    THREADS = 16,
    TURNS = 50
};

static void a_full_scheduler_is_waited_for_but_not_for_ever(G_GNUC_UNUSED void **state)
{
    guint places = g_get_num_processors();
    g_autofree pz_ticket *tickets = g_new(pz_ticket, places + 1);

    for (guint i = 0; i <= places; i++)
        pz_scheduler_enter(&tickets[i]);
    assert_true(tickets[places].entered_us >= tickets[0].entered_us + PZ_SCHEDULER_STAY_US);
    for (guint i = 0; i <= places; i++)
        pz_scheduler_leave(&tickets[i]);
}

static void *take_turns(void *taken)
{
    for (pz_ticket ticket; *(int *)taken < TURNS; ++*(int *)taken) {
        pz_scheduler_enter(&ticket);
        g_usleep(1);
        pz_scheduler_leave(&ticket);
    }
    return NULL;
}

static void nobody_is_left_waiting(G_GNUC_UNUSED void **state)
{
    pthread_t threads[THREADS];
    int taken[THREADS] = {0};

    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, take_turns, &taken[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(taken[i], TURNS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_scheduler_is_waited_for_but_not_for_ever),
        cmocka_unit_test(nobody_is_left_waiting)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
