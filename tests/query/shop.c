/* SPDX-License-Identifier: MIT */
/* A program with a little of every kind of data, and one request that keeps another waiting. */
#include <math.h>
#include <perfzone/perfzone.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <time.h>

enum {
    REQUESTS = 2000,
    STALLED = 777,
    LARGE = 65536
};

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;
static sem_t held, waiting;

static void request(int id, int size)
{
    PZ_ZONEF("request", "id=%d size=%d", id, size);
    if (pthread_mutex_trylock(&cache) != 0) {
        pz_lock_waiting(&cache, 0);
        sem_post(&waiting);
        pthread_mutex_lock(&cache);
    }
    pz_lock_acquired(&cache, 0);
    if (size == LARGE) {
        PZ_ZONE("rehash");
        sem_post(&held);
        sem_wait(&waiting);
        nanosleep(&(struct timespec){.tv_nsec = 400000000}, NULL);
    }
    pz_lock_releasing(&cache, 0);
    pthread_mutex_unlock(&cache);
}

static void *serve_one(void *unused)
{
    pz_thread_name("second");
    sem_wait(&held);
    request(STALLED + 1, 16);
    return unused;
}

static void leave_odd_data(const char *nothing)
{
    static char block[64];
    const uint64_t big = UINT64_MAX;
    PZ_ZONEF_IN("odd", "=odd;one", "%s big=%llu at=%p x=%g y=%.1f none=%s", "=1+1,\"é\"\n",
                (unsigned long long)big, (void *)0x10, 2.0, HUGE_VAL, nothing);
    PZ_ASYNC_BEGINF("load", 9, "file=%s", "a.txt");
    PZ_ALLOC(block, sizeof block);
    PZ_FRAME();
    PZ_PLOT("depth", 1.5);
    PZ_MESSAGE("code=%d", 404);
    PZ_FRAME();
    PZ_FREE(block);
    PZ_ASYNC_END("load", 9);
}

int main(int argc, char **argv)
{
    pthread_t second;
    sem_init(&held, 0, 0);
    sem_init(&waiting, 0, 0);
    pz_thread_name("first");
    pz_lock_name(&cache, "cache");
    leave_odd_data(argv[argc]);
    pthread_create(&second, NULL, serve_one, NULL);
    for (int id = 0; id < REQUESTS; id++) {
        if (id == STALLED + 1)
            pthread_join(second, NULL);
        else
            request(id, id == STALLED ? LARGE : 16 + id * 7919 % 240);
    }
    PZ_BEGIN(never_ended, "unfinished");
    (void)never_ended;
    return 0;
}
