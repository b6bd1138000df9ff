/* SPDX-License-Identifier: MIT */
/*
 * The program that the browser tests look at. Its last request waits for a lock for far longer
 * than any other took, however loaded the machine is. With --live it then beats until it is ended;
 * with --idle it does nothing.
 */
#include <perfzone/perfzone.h>

#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define MARKUP "<img src=x onerror=window.injected=1>"

enum {
    REQUESTS = 200,
    MILLISECOND = 1000000,
    SECOND = 1000 * MILLISECOND
};

static pthread_mutex_t index_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t held, waiting;
static int64_t hold_ns = 100 * (int64_t)MILLISECOND;

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec;
}

static void sleep_ns(int64_t ns)
{
    nanosleep(&(struct timespec){.tv_sec = ns / SECOND, .tv_nsec = ns % SECOND}, NULL);
}

static void *rebuild(void *unused)
{
    pz_thread_name("indexer");
    pz_thread_group("Background");
    PZ_ZONEF("rebuild_index", "shard=%d", 7);
    pthread_mutex_lock(&index_lock);
    pz_lock_acquired(&index_lock, PZ_LOCK_EXCLUSIVE);
    sem_post(&held);
    sem_wait(&waiting);
    sleep_ns(hold_ns);
    pz_lock_releasing(&index_lock, PZ_LOCK_EXCLUSIVE);
    pthread_mutex_unlock(&index_lock);
    return unused;
}

static void serve(int id)
{
    PZ_ZONEF_WITH(PZ_SITE_STACK, "web", "request", "id=%d url=%s", id,
                  id == REQUESTS ? "/search"
                  : id % 2       ? "/home"
                                 : "/news");
    if (id == REQUESTS) {
        pz_lock_waiting(&index_lock, PZ_LOCK_EXCLUSIVE);
        sem_post(&waiting);
    }
    pthread_mutex_lock(&index_lock);
    pz_lock_acquired(&index_lock, PZ_LOCK_EXCLUSIVE);
    PZ_BEGIN(render, "render");
    sleep_ns(MILLISECOND / 10);
    PZ_END(render);
    pz_lock_releasing(&index_lock, PZ_LOCK_EXCLUSIVE);
    pthread_mutex_unlock(&index_lock);
}

static void *use_markup_as_names(void *unused)
{
    static char object;

    pz_thread_name(MARKUP);
    pz_thread_group(MARKUP);
    pz_lock_name(&object, MARKUP);
    PZ_ZONEF_IN(MARKUP, MARKUP, "text=%s", MARKUP);
    pz_lock_acquired(&object, PZ_LOCK_EXCLUSIVE);
    PZ_MESSAGE("%s", MARKUP);
    PZ_PLOT(MARKUP, 1);
    PZ_ALLOC_IN(MARKUP, &object, 4000);
    sleep_ns(5 * (int64_t)MILLISECOND);
    pz_lock_releasing(&object, PZ_LOCK_EXCLUSIVE);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc > 1 && strcmp(argv[1], "--idle") == 0)
        return 0;
    pz_thread_name("frontend");
    pz_lock_name(&index_lock, "index");
    sem_init(&held, 0, 0);
    sem_init(&waiting, 0, 0);
    for (int id = 1; id < REQUESTS; id++) {
        int64_t began = now_ns();
        PZ_FRAME();
        PZ_ASYNC_BEGIN("connection", id);
        serve(id);
        PZ_ASYNC_END("connection", id);
        PZ_PLOT("served", id);
        int64_t dwarfing_ns = 10 * (now_ns() - began);
        hold_ns = dwarfing_ns > hold_ns ? dwarfing_ns : hold_ns;
    }
    if (pthread_create(&thread, NULL, rebuild, NULL) != 0)
        return 1;
    sem_wait(&held);
    serve(REQUESTS);
    pthread_join(thread, NULL);

    if (pthread_create(&thread, NULL, use_markup_as_names, NULL) != 0)
        return 1;
    pthread_join(thread, NULL);

    while (argc > 1 && strcmp(argv[1], "--live") == 0) {
        PZ_ZONE("heartbeat");
        sleep_ns(5 * (int64_t)MILLISECOND);
    }
    PZ_BEGIN(never_ended, "shut_down");
    (void)never_ended;
    PZ_MESSAGE("goodbye");
    return 0;
}
