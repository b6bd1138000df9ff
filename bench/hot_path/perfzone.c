/* SPDX-License-Identifier: MIT */
/* What perfzone's markup costs the thread that runs it. */
#include <perfzone/dynamic.h>
#include <perfzone/pthread_locks.h>
#include <string.h>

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

/* Measured less empty_zones(). */
static void late_integers(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        PZ_ZONE("late");
        PZ_VALUES("i=%d", i);
    }
}

static pz_site *make_site(const pz_argument_spec *arguments, size_t count)
{
    return pz_site_make(&(pz_site_spec){sizeof(pz_site_spec), .name = {"made", 4},
                                        .arguments = arguments, .argument_count = count});
}

static void zones_of_a_made_site(void)
{
    pz_site *site = make_site(NULL, 0);
    for (int i = 0; i < BATCH_SIZE; i++) {
        PZ_ZONE_AT(site);
    }
}

static void values_of_a_made_site(void)
{
    pz_site *site = make_site((pz_argument_spec[]){{.type = PZ_TYPE_INT},
                                                   {.type = PZ_TYPE_DOUBLE},
                                                   {.type = PZ_TYPE_STRING}},
                              3);
    pz_string text = {bench_text, strlen(bench_text)};
    for (int i = 0; i < BATCH_SIZE; i++) {
        pz_zone zone = pz_zone_begin_with(
            site, (pz_datum[]){{.integer = i}, {.real = bench_real}, {.string = text}});
        PZ_END(zone);
    }
}

/* With a zone open on the thread and another on the fiber. */
static void fiber_switches(void)
{
    PZ_ZONE("scheduler");
    pz_fiber_enter(1, "job");
    PZ_BEGIN(job, "job");
    for (int i = 0; i < BATCH_SIZE; i++) {
        pz_fiber_leave();
        pz_fiber_enter(1, "job");
    }
    PZ_END(job);
    pz_fiber_leave();
}

static void idle_fiber_switches(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        pz_fiber_enter(2, "idle job");
        pz_fiber_leave();
    }
}

/* As the bindings switch, around each step of a task. */
static void nested_fiber_switches(void)
{
    pz_fiber_enter_nested(3, "task");
    PZ_BEGIN(task, "task");
    for (int i = 0; i < BATCH_SIZE; i++) {
        pz_fiber_leave();
        pz_fiber_enter_nested(3, "task");
    }
    PZ_END(task);
    pz_fiber_leave();
}

/* The recording attaches counters to zones of this name. */
static void counted_zones(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        PZ_ZONE("counted");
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
    measure("late", late_integers, empty_zones, 1);
    measure("made", zones_of_a_made_site, NULL, 1);
    measure("made_values", values_of_a_made_site, NULL, 1);
    measure("fiber", fiber_switches, NULL, 1);
    measure("idle_fiber", idle_fiber_switches, NULL, 1);
    measure("nested_fiber", nested_fiber_switches, NULL, 1);
    measure("counted", counted_zones, NULL, 1);
    measure("function", call_batch, NULL, 1);
    measure("lock", wrapped_locks, plain_locks, 1);
    measure("plot", plot_points, NULL, 1);
    pz_pause();
    measure("paused", empty_zones, NULL, 1);
    measure("paused_values", zones_with_values, NULL, 1);
    return 0;
}
