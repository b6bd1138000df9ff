/* SPDX-License-Identifier: MIT */
/* Records every kind of data through the C API, in amounts that the test knows. */
#include <perfzone/pthread_locks.h>
#include <stdint.h>
#include <string.h>

#include "ingest/blocking.h"

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static char arena[4096];

static __attribute__((noinline)) void pay(void)
{
    PZ_ZONE("pay");
    if (pz_pthread_mutex_trylock(&ledger) == 0)
        abort();
    announce_thread();
    pz_pthread_mutex_lock(&ledger);
    pz_pthread_mutex_unlock(&ledger);
}

static void *work(void *unused)
{
    pz_thread_name("clerk");
    pay();
    pz_pthread_rwlock_rdlock(&table);
    pz_pthread_rwlock_unlock(&table);
    for (int job = 0; job < 3; job++)
        PZ_ASYNC_END("job", job);
    PZ_FREE_IN("arena", arena + 1000);
    return unused;
}

static __attribute__((noinline)) void load(void)
{
    PZ_ZONE_WITH(PZ_SITE_STACK, NULL, "load");
    PZ_ALLOC_IN("arena", arena, 1000);
    PZ_ALLOC_IN("arena", arena + 1000, 2000);
}

static void run_frames(void)
{
    for (int frame = 0; frame <= 10; frame++) {
        PZ_FRAME();
        PZ_PLOT("depth", frame - 3);
        PZ_MESSAGE("frame %d of %s", frame, "ten");
    }
}

static void *take_other_lock(void *unused)
{
    PZ_ZONE("reader");
    pz_pthread_rwlock_rdlock(&table);
    announce_thread();
    pz_pthread_mutex_lock(&ledger);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pz_thread_name("main");
    pz_lock_name(&ledger, "ledger <1>");
    load();
    for (int job = 0; job < 4; job++)
        PZ_ASYNC_BEGINF("job", job, "kind=%s", "report");

    PZ_BEGIN(audit, "audit");
    pz_pthread_mutex_lock(&ledger);
    pthread_create(&thread, NULL, argc > 1 && !strcmp(argv[1], "deadlock") ? take_other_lock : work,
                   NULL);
    await_blocked_thread(&ledger);
    if (argc > 1)
        _exit(0);
    pz_pthread_mutex_unlock(&ledger);
    PZ_END(audit);
    pthread_join(thread, NULL);

    PZ_ALLOC_IN("arena", arena + 1000, 500);
    run_frames();
    return 0;
}
