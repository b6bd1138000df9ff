/* SPDX-License-Identifier: MIT */
/* The floor is two reads of the timestamp counter. */
#include "batches.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    ROUNDS = 101,
    MAX_THREADS = 2
};

double bench_real = 0.25;
const char *bench_text = "widget";

typedef struct job {
    batch_function *batch;
    batch_function *baseline;
    pthread_barrier_t *start;
    double *ns;
    double *floor_ns;
} job;

static inline void read_ticks(void)
{
#ifdef __x86_64__
    __asm__ __volatile__("rdtsc" ::: "rax", "rdx");
#else
    uint64_t ticks;
    __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
#endif
}

static void floor_batch(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        read_ticks();
        read_ticks();
    }
}

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double time_batch(batch_function *batch)
{
    double start = cpu_ns();
    batch();
    return (cpu_ns() - start) / BATCH_SIZE;
}

static void *run_job(void *argument)
{
    const job *work = argument;

    pthread_barrier_wait(work->start);
    for (int round = 0; round < ROUNDS; round++) {
        work->floor_ns[round] = time_batch(floor_batch);
        work->ns[round] = time_batch(work->batch);
        if (work->baseline)
            work->ns[round] -= time_batch(work->baseline);
    }
    return NULL;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare);
    return values[count / 2];
}

void measure(const char *name, batch_function *batch, batch_function *baseline, int threads)
{
    double ns[MAX_THREADS * ROUNDS];
    double floor_ns[MAX_THREADS * ROUNDS];
    pthread_t handles[MAX_THREADS];
    job jobs[MAX_THREADS];
    pthread_barrier_t start;

    pthread_barrier_init(&start, NULL, (unsigned)threads);
    for (int i = 0; i < threads; i++) {
        jobs[i] = (job){batch, baseline, &start, ns + i * ROUNDS, floor_ns + i * ROUNDS};
        if (pthread_create(&handles[i], NULL, run_job, &jobs[i]) != 0)
            abort();
    }
    for (int i = 0; i < threads; i++)
        pthread_join(handles[i], NULL);
    pthread_barrier_destroy(&start);
    printf("%s %.3f %.3f\n", name, median(ns, threads * ROUNDS),
           median(floor_ns, threads * ROUNDS));
    fflush(stdout);
}
