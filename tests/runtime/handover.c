/* SPDX-License-Identifier: MIT */
/* Two threads pass a lock, an address and an async span between them as fast as CPUs can. */
#include <perfzone/perfzone.h>
#include <sched.h>
#include <stdatomic.h>

#include "scenarios.h"

static _Alignas(128) atomic_bool taken;
static _Alignas(128) bool full;
static pthread_barrier_t barrier;
static cpu_set_t allowed;

/* Threads that take turns on one CPU never race. With only one allowed, both stay there. */
static void move_to_cpu(int rank)
{
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && rank-- == 0) {
            cpu_set_t one;
            CPU_ZERO(&one);
            CPU_SET(cpu, &one);
            CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
        }
    }
}

static void take(void)
{
    for (unsigned spins = 1; atomic_exchange(&taken, true); spins++) {
        if (spins % 65536 == 0)
            sched_yield();
    }
}

static void hold_and_plot(void)
{
    pz_lock_waiting(&taken, PZ_LOCK_EXCLUSIVE);
    take();
    pz_lock_acquired(&taken, PZ_LOCK_EXCLUSIVE);
    PZ_PLOT("inside", 1);
    pz_lock_releasing(&taken, PZ_LOCK_EXCLUSIVE);
    atomic_store_explicit(&taken, false, memory_order_release);
}

static void allocate_or_free(void)
{
    take();
    if ((full = !full))
        pz_memory_alloc(NULL, (uintptr_t)&full, 1);
    else
        pz_memory_free(NULL, (uintptr_t)&full);
    atomic_store_explicit(&taken, false, memory_order_release);
}

static void begin_or_end(void)
{
    take();
    if ((full = !full))
        PZ_ASYNC_BEGIN("full", 1);
    else
        PZ_ASYNC_END("full", 1);
    atomic_store_explicit(&taken, false, memory_order_release);
}

static void *run_steps(void *rank)
{
    void (*const steps[])(void) = {hold_and_plot, allocate_or_free, begin_or_end};
    unsigned seed = *(int *)rank;

    move_to_cpu(*(int *)rank);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        pthread_barrier_wait(&barrier);
        for (long left = strtol(argument, NULL, 10); left > 0; left--) {
            /* Uneven pauses let the threads meet at every point of each other's step. */
            for (volatile int pause = rand_r(&seed) % 128; pause > 0; pause--)
                continue;
            steps[i]();
        }
    }
    return NULL;
}

static void at_full_speed(void)
{
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_t other = start_thread(run_steps, &(int){1});
    run_steps(&(int){0});
    pthread_join(other, NULL);
}

static void when_told(void)
{
    announce("ready");
    await_test();
    at_full_speed();
    announce("done");
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {SCENARIO(at_full_speed), SCENARIO(when_told), {0}};
    return run_scenario(argc, argv, scenarios);
}
