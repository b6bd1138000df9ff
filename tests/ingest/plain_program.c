/* SPDX-License-Identifier: MIT */
/*
 * A program that reports no lock or allocation by itself. With MARKED it has zones, and one use
 * of a wrapper. It exits with 0 only if every call behaved as it does with nothing preloaded.
 */
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <threads.h>

#ifndef MARKED
#define PERFZONE_DISABLE
#endif
#include <perfzone/pthread_locks.h>

#include "ingest/blocking.h"

#define EXPECT(condition) ((condition) ? (void)0 : (puts(#condition), exit(1)))

static pthread_mutex_t busy_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t wrapped_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t checked_lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_cond_t queue_changed = PTHREAD_COND_INITIALIZER;
static struct {
    long before;
    pthread_rwlock_t lock;
} cache = {0, PTHREAD_RWLOCK_INITIALIZER};
static mtx_t c11_lock;
static bool queue_filled;
static void *volatile kept;

static void *contend(void *unused)
{
    EXPECT(pthread_mutex_timedlock(&busy_lock, &(struct timespec){0}) == ETIMEDOUT);
    announce_thread();
    pthread_mutex_lock(&busy_lock);
    pthread_mutex_unlock(&busy_lock);

    usleep(50000);
    pthread_mutex_lock(&queue_lock);
    queue_filled = true;
    pthread_cond_signal(&queue_changed);
    pthread_mutex_unlock(&queue_lock);
    return unused;
}

static void use_locks(void)
{
    PZ_ZONE("use_locks");
    pthread_t thread;
    pthread_mutex_lock(&busy_lock);
    pthread_create(&thread, NULL, contend, NULL);
    await_blocked_thread(&busy_lock);
    pthread_mutex_lock(&queue_lock);
    pthread_mutex_unlock(&busy_lock);
    while (!queue_filled)
        pthread_cond_wait(&queue_changed, &queue_lock);
    pthread_mutex_unlock(&queue_lock);
    pthread_join(thread, NULL);

    pthread_rwlock_rdlock(&cache.lock);
    EXPECT(pthread_rwlock_trywrlock(&cache.lock) == EBUSY);
    pthread_rwlock_unlock(&cache.lock);
    pz_pthread_mutex_lock(&wrapped_lock);
    pz_pthread_mutex_unlock(&wrapped_lock);
    EXPECT(pthread_mutex_lock(&checked_lock) == 0);
    EXPECT(pthread_mutex_lock(&checked_lock) == EDEADLK);
    EXPECT(pthread_mutex_unlock(&checked_lock) == 0);
    EXPECT(mtx_init(&c11_lock, mtx_plain) == thrd_success && mtx_lock(&c11_lock) == thrd_success);
    mtx_unlock(&c11_lock);
    mtx_destroy(&c11_lock);
}

static __attribute__((noinline)) void leak(void)
{
    PZ_ZONE("leak");
    kept = malloc(1000003);
    EXPECT(kept);
}

static void use_memory(void)
{
    PZ_ZONE("use_memory");
    void *aligned = NULL;
    errno = 77;
    free(kept = calloc(1000, 3000));
    kept = realloc(kept = malloc(10), 20);
    free(kept);
    EXPECT(posix_memalign(&aligned, 256, 300) == 0 && (uintptr_t)aligned % 256 == 0);
    free(aligned);
    free(kept = aligned_alloc(64, 640));
    EXPECT(errno == 77);
    volatile size_t too_much = SIZE_MAX / 2;
    EXPECT((kept = malloc(too_much)) == NULL && errno == ENOMEM);
}

static void *churn(void *unused)
{
    for (int i = 0; i < 20000; i++) {
        pthread_mutex_lock(&busy_lock);
        free(kept);
        kept = malloc(100);
        pthread_mutex_unlock(&busy_lock);
    }
    return unused;
}

static int churn_and_fork(void)
{
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, churn, NULL);
    pid_t child = fork();
    if (child == 0) {
        leak();
        exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    return status != 0;
}

int main(int argc, __attribute__((unused)) char **argv)
{
    if (argc > 1)
        return churn_and_fork();
    use_locks();
    use_memory();
    leak();
    return 0;
}
