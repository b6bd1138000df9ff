/* SPDX-License-Identifier: MIT */
/*
 * What counters add to a zone, and what thread state adds to a context switch, while recording to
 * /dev/null. Prints one "name nanoseconds" a line.
 */
#include <perfzone/perfzone.h>
#include <pthread.h>
#include <sched.h>

#include "timing.h"

enum {
    ZONES = 10000,
    YIELDS = 1000
};

static void start(const char *counters, uint32_t every, uint32_t flags)
{
    pz_options options = {sizeof options, flags, .output = "/dev/null", .counters = counters,
                          .counter_every = every};
    if (pz_start(&options) != PZ_OK)
        exit(1);
}

static double time_zones(const char *counters, uint32_t every)
{
    double begun = 0;

    start(counters, every, 0);
    /* The first zone sets the thread up. */
    for (int i = 0; i <= ZONES; i++) {
        PZ_ZONE("empty");
        if (i == 0)
            begun = cpu_ns();
    }
    double ns = (cpu_ns() - begun) / ZONES;
    pz_stop();
    return ns;
}

static pthread_barrier_t both_ready;

static void *yield_to_twin(void *ns)
{
    PZ_ZONE("yielding");
    pthread_barrier_wait(&both_ready);
    double begun = cpu_ns();
    for (int i = 0; i < YIELDS; i++)
        sched_yield();
    *(double *)ns = (cpu_ns() - begun) / YIELDS;
    return NULL;
}

/* Two threads on one CPU hand it to each other. */
static double time_switches(uint32_t flags)
{
    pthread_attr_t on_this_cpu;
    cpu_set_t one;
    pthread_t twins[2];
    double ns[2];

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    pthread_attr_init(&on_this_cpu);
    pthread_attr_setaffinity_np(&on_this_cpu, sizeof one, &one);
    start(NULL, 0, flags);
    for (int i = 0; i < 2; i++)
        pthread_create(&twins[i], &on_this_cpu, yield_to_twin, &ns[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(twins[i], NULL);
    pz_stop();
    pthread_attr_destroy(&on_this_cpu);
    return (ns[0] + ns[1]) / 2;
}

int main(void)
{
    static const char events[] = "page-faults,context-switches";
    static const char *const names[] = {"zone", "zone_counted", "zone_every_100", "switch",
                                        "switch_recorded"};
    double batches[5][BATCHES];

    pthread_barrier_init(&both_ready, NULL, 2);
    for (int batch = 0; batch < BATCHES; batch++) {
        batches[0][batch] = time_zones(NULL, 0);
        batches[1][batch] = time_zones(events, 0);
        batches[2][batch] = time_zones(events, 100);
        batches[3][batch] = time_switches(PZ_START_NO_THREAD_STATE);
        batches[4][batch] = time_switches(0);
    }
    for (int i = 0; i < 5; i++)
        print_median(names[i], batches[i]);
    return 0;
}
