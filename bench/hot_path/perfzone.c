/* SPDX-License-Identifier: MIT */
/* What perfzone's markup costs the thread that runs it. */
#include <perfzone/pthread_locks.h>

#include "batches.h"

void call_batch(void);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void empty_zones(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        PZ_ZONE("empty");
    }
}

static void zones_with_values(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        PZ_ZONEF("values", "i=%d x=%f s=%s", i, bench_real, bench_text);
    }
}

static void zones_with_an_integer(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        PZ_ZONEF("integer", "i=%d", i);
    }
}

static void zones_with_a_long_string(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        PZ_ZONEF("long", "i=%d url=%s", i, "/api/v1/sessions/current/zones?limit=100");
    }
}

static void zones_with_six_values(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        PZ_ZONEF("six", "%d %f %s %d %f %s", i, bench_real, bench_text, i, bench_real, bench_text);
    }
}

static void plain_locks(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
}

static void wrapped_locks(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        pz_pthread_mutex_lock(&mutex);
        pz_pthread_mutex_unlock(&mutex);
    }
}

static void plot_points(void)
{
    for (int i = 0; i < BATCH_SIZE; i++)
        PZ_PLOT("plot", i);
}

int main(void)
{
    if (!pz_is_recording()) {
        measure("off", empty_zones, NULL, 1);
        return 0;
    }
    measure("empty", empty_zones, NULL, 1);
    measure("empty_2", empty_zones, NULL, 2);
    measure("integer", zones_with_an_integer, NULL, 1);
    measure("values", zones_with_values, NULL, 1);
    measure("long", zones_with_a_long_string, NULL, 1);
    measure("six", zones_with_six_values, NULL, 1);
    measure("function", call_batch, NULL, 1);
    measure("lock", wrapped_locks, plain_locks, 1);
    measure("plot", plot_points, NULL, 1);
    pz_pause();
    measure("paused", empty_zones, NULL, 1);
    measure("paused_values", zones_with_values, NULL, 1);
    return 0;
}
