/* SPDX-License-Identifier: MIT */
/*
 * The programs that the whole road is measured on.
 *
 * usage: bench_workload floor|empty|counting|random|reference ZONES
 * Prints the floor as batches.h does, or else its own peak memory in KiB and the clock's step in
 * ns.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <perfzone/perfzone.h>

#include "../hot_path/batches.h"
#include "runtime/os/ticks.h"

enum {
    LEVELS = 6,
    SITES = 50,
    CALLEES = 3
};

static uint64_t random_state = 1;
static long zones_made;
static double ticks_per_ns;

static uint64_t next_random(void)
{
    random_state ^= random_state << 13;
    random_state ^= random_state >> 7;
    return random_state ^= random_state << 17;
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void do_nothing(void)
{
}

/* Also finds the clock's step: the largest number of ticks that most differences are made of. */
static double calibrate(void)
{
    enum {
        SAMPLES = 1000
    };
    uint64_t differences[SAMPLES], first = pz_ticks_read(true), step = 1;
    double start = seconds();
    for (int i = 0; i < SAMPLES; i++) {
        uint64_t before = pz_ticks_read(true);
        for (volatile int spin = 0; spin < 1000 + i; spin++)
            continue;
        differences[i] = pz_ticks_read(true) - before;
    }
    ticks_per_ns = (double)(pz_ticks_read(true) - first) / ((seconds() - start) * 1e9);
    for (uint64_t candidate = 2; candidate < 100; candidate++) {
        int multiples = 0;
        for (int i = 0; i < SAMPLES; i++)
            multiples += differences[i] % candidate == 0;
        step = multiples > SAMPLES * 3 / 4 ? candidate : step;
    }
    return (double)step / ticks_per_ns;
}

static void call(int site, int level);

/* Makes 0 to 3 calls; with none, it spins for a log-uniform 50 ns to 50 us. */
static void work(int site, int level)
{
    static const int first_of_level[LEVELS + 1] = {0, 3, 10, 20, 30, 40, SITES};
    int calls = level + 1 < LEVELS ? (int)(next_random() % 4) : 0;
    zones_made++;
    for (int i = 0; i < calls; i++) {
        int first = first_of_level[level + 1], count = first_of_level[level + 2] - first;
        call(first + (site * CALLEES + (int)(next_random() % CALLEES)) % count, level + 1);
    }
    if (calls == 0) {
        double ns = 50 * pow(1000, (double)(next_random() >> 11) * 0x1p-53);
        for (uint64_t end = pz_ticks_read(true) + (uint64_t)(ns * ticks_per_ns);
             pz_ticks_read(true) < end;)
            continue;
    }
}

#define SITE(n)                                                                                    \
    case (n)-100: {                                                                                \
        PZ_ZONE("site " #n);                                                                       \
        work(site, level);                                                                         \
    } break;
#define FIVE_SITES(a, b, c, d, e) SITE(a) SITE(b) SITE(c) SITE(d) SITE(e)
#define TEN_SITES(n)                                                                               \
    FIVE_SITES(n##0, n##1, n##2, n##3, n##4) FIVE_SITES(n##5, n##6, n##7, n##8, n##9)

static void call(int site, int level)
{
    switch (site) {
        TEN_SITES(10) TEN_SITES(11) TEN_SITES(12) TEN_SITES(13) TEN_SITES(14)
    }
}

static long peak_kib(void)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long peak = 0;
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            peak = strtol(line + 6, NULL, 10);
    if (status)
        fclose(status);
    return peak;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const char *mode = argv[1];
    long zones = strtol(argv[2], NULL, 10);
    double step_ns = 0;

    if (strcmp(mode, "floor") == 0) {
        measure("floor", do_nothing, NULL, 1);
        return 0;
    }
    if (strcmp(mode, "empty") == 0) {
        for (long i = 0; i < zones; i++) {
            PZ_ZONE("empty");
        }
    } else if (strcmp(mode, "counting") == 0) {
        for (long i = 0; i < zones; i++) {
            PZ_ZONEF("counting", "i=%d", (int)i);
        }
    } else if (strcmp(mode, "random") == 0) {
        for (long i = 0; i < zones; i++) {
            PZ_ZONEF("random", "i=%d", (int)next_random());
        }
    } else {
        for (step_ns = calibrate(); zones_made < zones;)
            call((int)(next_random() % 3), 0);
    }
    printf("%ld %.1f\n", peak_kib(), step_ns);
    return 0;
}
