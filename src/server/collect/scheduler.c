/* SPDX-License-Identifier: MIT */
/* Each waiting thread has its own condition variable, and only the first waits with a timeout. */
#include "server/collect/scheduler.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static GQueue inside;  /* of pz_ticket, latest first */
static GQueue waiting; /* of pthread_cond_t */

/* When the next thread may enter, even if none leaves. */
static int64_t next_place_us(void)
{
    static guint places;
    places = places ? places : g_get_num_processors();
    const pz_ticket *last_counted = g_queue_peek_nth(&inside, places - 1);
    return last_counted ? last_counted->entered_us + PZ_SCHEDULER_STAY_US : 0;
}

static void wake_first(void)
{
    if (waiting.head)
        pthread_cond_signal(waiting.head->data);
}

void pz_scheduler_enter(pz_ticket *ticket)
{
    int64_t latest_us = g_get_monotonic_time() + PZ_SCHEDULER_WAIT_US;
    pthread_cond_t called = PTHREAD_COND_INITIALIZER;
    GList in_line = {&called};

    pthread_mutex_lock(&lock);
    g_queue_push_tail_link(&waiting, &in_line);
    while (waiting.head != &in_line)
        pthread_cond_wait(&called, &lock);
    for (int64_t us; (us = MIN(next_place_us(), latest_us)) > g_get_monotonic_time();)
        pthread_cond_clockwait(&called, &lock, CLOCK_MONOTONIC,
                               &(struct timespec){us / G_USEC_PER_SEC, us % G_USEC_PER_SEC * 1000});
    g_queue_unlink(&waiting, &in_line);
    *ticket = (pz_ticket){{ticket}, g_get_monotonic_time()};
    g_queue_push_head_link(&inside, &ticket->link);
    wake_first();
    pthread_mutex_unlock(&lock);
    pthread_cond_destroy(&called);
}

void pz_scheduler_leave(pz_ticket *ticket)
{
    pthread_mutex_lock(&lock);
    g_queue_unlink(&inside, &ticket->link);
    wake_first();
    pthread_mutex_unlock(&lock);
}
