/* SPDX-License-Identifier: MIT */
/* The method of these benchmarks: batches in thread CPU time, and their median. */
#ifndef PZ_BENCH_COUNTERS_TIMING_H
#define PZ_BENCH_COUNTERS_TIMING_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    BATCHES = 31
};

static inline double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline void print_median(const char *name, double *batches)
{
    qsort(batches, BATCHES, sizeof *batches, compare);
    printf("%s %.1f\n", name, batches[BATCHES / 2]);
}

#endif
