/* SPDX-License-Identifier: MIT */
/* `zones`: the cost of a zone. `snapshots`: what a snapshot does to a thread that records. */
#include <perfzone/perfzone.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "../hot_path/batches.h"

enum {
    SNAPSHOTS = 20,
    ZONE_NS = 200,
    ZONES_TO_FILL = 2000000
};

static atomic_bool is_over;
static atomic_long zone_count;

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void empty_zones(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        PZ_ZONE("empty");
    }
}

static long times_blocked(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* It never blocks by itself, so each time that it does is a stall. */
static void *record_zones(void *stalls)
{
    long before = 0;

    for (long i = 0; !is_over; i++) {
        PZ_ZONEF("work", "i=%ld", i);
        before = i == ZONES_TO_FILL ? times_blocked() : before;
        atomic_store_explicit(&zone_count, i, memory_order_relaxed);
        for (double end = now_ns() + ZONE_NS; now_ns() < end;)
            continue;
    }
    *(long *)stalls = times_blocked() - before;
    return NULL;
}

/* Prints the time of each snapshot, and then the stalls. */
static int take_snapshots(void)
{
    pthread_t thread;
    long stalls = 0;

    if (pthread_create(&thread, NULL, record_zones, &stalls) != 0)
        return 1;
    while (zone_count <= ZONES_TO_FILL)
        usleep(10000);
    for (int i = 0; i < SNAPSHOTS; i++) {
        unlink("snapshot.pzs");
        double start = now_ns();
        if (pz_snapshot("snapshot.pzs") != PZ_OK)
            return 1;
        printf("%.0f\n", now_ns() - start);
    }
    is_over = true;
    pthread_join(thread, NULL);
    printf("%ld\n", stalls);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "snapshots") == 0)
        return take_snapshots();
    measure("empty", empty_zones, NULL, 1);
    return 0;
}
