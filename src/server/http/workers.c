/* SPDX-License-Identifier: MIT */
/* The threads that run queries. */
#include "server/http/workers.h"

#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <sys/resource.h>

struct pz_workers {
    void (*run)(void *job);
    pthread_mutex_t lock;
    pthread_cond_t changed;
    GPtrArray *jobs;
    bool stopping;
    int niceness;
    unsigned count;
    pthread_t threads[];
};

static void *work(void *context)
{
    pz_workers *workers = context;

    pthread_setname_np(pthread_self(), "pz-query");
    /* On Linux this is the calling thread's own. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + workers->niceness);
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        if (workers->jobs->len == 0) {
            pthread_cond_wait(&workers->changed, &workers->lock);
            continue;
        }
        void *job = g_ptr_array_steal_index(workers->jobs, 0);
        pthread_mutex_unlock(&workers->lock);
        workers->run(job);
        pthread_mutex_lock(&workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

pz_status pz_workers_start(unsigned count, int niceness, void (*run)(void *job), pz_workers **out,
                           pz_error *err)
{
    pz_workers *workers = g_malloc0(sizeof *workers + count * sizeof(pthread_t));
    workers->run = run;
    workers->niceness = niceness;
    workers->jobs = g_ptr_array_new();
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->changed, NULL);

    for (; workers->count < count; workers->count++) {
        errno = pthread_create(&workers->threads[workers->count], NULL, work, workers);
        if (errno) {
            pz_status status = pz_fail_errno(err, "cannot start a thread");
            pz_workers_stop(workers);
            return status;
        }
    }
    *out = workers;
    return PZ_OK;
}

void pz_workers_add(pz_workers *workers, void *job)
{
    pthread_mutex_lock(&workers->lock);
    g_ptr_array_add(workers->jobs, job);
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->changed);
}

void pz_workers_stop(pz_workers *workers)
{
    if (!workers)
        return;
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->changed);
    pthread_mutex_unlock(&workers->lock);

    for (unsigned i = 0; i < workers->count; i++)
        pthread_join(workers->threads[i], NULL);
    pthread_cond_destroy(&workers->changed);
    pthread_mutex_destroy(&workers->lock);
    g_ptr_array_unref(workers->jobs);
    g_free(workers);
}
