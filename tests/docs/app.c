/* SPDX-License-Identifier: MIT */
/*
 * The program that the manual calls app, game or server. It has all that the pages ask about.
 *
 * usage: app [--slowly]     (--slowly lasts over two seconds, for ranges of time)
 */
#include <perfzone/perfzone.h>
#include <perfzone/pthread_locks.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t cache_is_held;
static unsigned pause_us;
static char kept[64];
static volatile int sum;

static __attribute__((noinline)) void parse(void)
{
    for (int i = 0; i < 10; i++)
        sum += i;
}

static void serve(int id, int size)
{
    PZ_ZONEF("request", "id=%d size=%d", id, size);
    parse();
    pz_pthread_mutex_lock(&cache);
    if (size > 1000) {
        PZ_ZONE("rehash");
        PZ_ALLOC(kept, sizeof kept);
        PZ_MESSAGE("the cache grows to %d", size);
        pthread_barrier_wait(&cache_is_held);
        usleep(150000 + 20 * pause_us);
    }
    pz_pthread_mutex_unlock(&cache);
}

static void *work(void *unused)
{
    pz_thread_name("worker 1");
    pthread_barrier_wait(&cache_is_held);
    for (int id = 1; id <= 50; id++) {
        serve(id, 16 + id % 4);
        usleep(pause_us);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t worker;

    pause_us = argc > 1 && strcmp(argv[1], "--slowly") == 0 ? 30000 : 0;
    pz_lock_name(&cache, "cache");
    pthread_barrier_init(&cache_is_held, NULL, 2);
    if (pthread_create(&worker, NULL, work, NULL) != 0)
        return EXIT_FAILURE;
    serve(0, 65536);
    return pthread_join(worker, NULL);
}
