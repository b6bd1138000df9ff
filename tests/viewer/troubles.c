/* SPDX-License-Identifier: MIT */
/*
 * What the browser tests search for and explain: viewer_troubles WHAT
 *
 *   values    thousands of calls, values that are easy to show wrongly, and a frame across a pause
 *   deadlock  two threads that wait for each other until the program is killed
 *   unmarked  the same, but the locks are not recorded
 *   causes    requests of which a few are slow, in a function or behind a thread that is not marked
 */
#include <perfzone/perfzone.h>

#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

enum {
    MILLISECOND = 1000000
};

static void sleep_ms(long ms)
{
    nanosleep(&(struct timespec){.tv_nsec = ms * MILLISECOND}, NULL);
}

static void record_values(void)
{
    for (int id = 0; id < 4000; id++) {
        PZ_ZONEF("request", "id=%d", id);
        PZ_ZONEF("tiny", "i=%d", id);
    }
    PZ_MESSAGE("evicted id=%d", 3);
    {
        PZ_ZONEF("odd", "big=%llu low=%lld ratio=%f key=%c mask=%x", 18446744073709551615ULL,
                 -9007199254740993LL, (double)NAN, 'A', 255u);
        sleep_ms(20);
    }
    for (int i = 0; i < 30; i++) {
        PZ_PLOT("narrow", 1234567 + i);
        PZ_FRAME();
        sleep_ms(2);
    }
    pz_pause();
    for (int i = 0; i < 3; i++) {
        sleep_ms(100);
        PZ_FRAME();
    }
    pz_resume();
    PZ_FRAME();
}

static pthread_mutex_t db = PTHREAD_MUTEX_INITIALIZER, cache = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;
static bool records_locks;

static void take_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
    pthread_mutex_lock(first);
    if (records_locks)
        pz_lock_acquired(first, PZ_LOCK_EXCLUSIVE);
    pthread_barrier_wait(&both_hold);
    if (records_locks)
        pz_lock_waiting(second, PZ_LOCK_EXCLUSIVE);
    pthread_mutex_lock(second);
}

static void *hog(void *unused)
{
    pz_thread_name("hog");
    PZ_ZONE("compact");
    take_both(&db, &cache);
    return unused;
}

static void deadlock(void)
{
    pthread_t thread;

    pz_lock_name(&db, "db");
    pz_lock_name(&cache, "cache");
    pthread_barrier_init(&both_hold, NULL, 2);
    pthread_create(&thread, NULL, hog, NULL);
    PZ_ZONEF("checkout", "cart=%d", 9);
    take_both(&cache, &db);
}

static volatile uint64_t sink;
static sem_t asked, answered;

/* By the thread's own clock, so that a loaded machine takes as many samples of it. */
static inline __attribute__((always_inline)) void work_for(long ms)
{
    struct timespec began, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &began);
    do {
        for (uint64_t i = 0; i < 100000; i++)
            sink += i;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - began.tv_sec) * 1000 + (now.tv_nsec - began.tv_nsec) / MILLISECOND < ms);
}

static __attribute__((noinline)) void parse_body(void)
{
    work_for(2);
}

static __attribute__((noinline)) void rehash_table(void)
{
    work_for(80);
}

static __attribute__((noinline)) void compress_block(void)
{
    work_for(120);
}

static void *compress_when_asked(void *unused)
{
    pz_thread_name("packer");
    PZ_MESSAGE("ready");
    sem_wait(&asked);
    compress_block();
    sem_post(&answered);
    return unused;
}

static void plant_causes(void)
{
    pthread_t thread;

    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    pthread_create(&thread, NULL, compress_when_asked, NULL);
    for (int id = 0; id < 100; id++) {
        PZ_ZONEF("request", "id=%d", id);
        parse_body();
        if (id % 20 == 7)
            rehash_table();
        if (id == 50) {
            sem_post(&asked);
            sem_wait(&answered);
        }
    }
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    const char *what = argc > 1 ? argv[1] : "";

    pz_thread_name("frontend");
    records_locks = strcmp(what, "deadlock") == 0;
    if (strcmp(what, "values") == 0)
        record_values();
    else if (records_locks || strcmp(what, "unmarked") == 0)
        deadlock();
    else if (strcmp(what, "causes") == 0)
        plant_causes();
    else
        return 2;
    return 0;
}
