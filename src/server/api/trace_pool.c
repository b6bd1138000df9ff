/* SPDX-License-Identifier: MIT */
/* The pool of open traces. The one used last is lent first, since its cache is warm. */
#include "server/api/trace_pool.h"

#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

enum {
    IDLE_HANDLES_MAX = 16,
    IDLE_US = 30 * G_USEC_PER_SEC,
    /* A handle's share of this is set whenever it is lent. */
    ALL_CACHES_BYTES = 96 << 20,
    CACHE_MAX_BYTES = 48 << 20
};

typedef struct handle {
    pz_trace *trace;
    char *path;
    ino_t inode; /* tells a new recording under the same name from the old one */
    int64_t returned_us;
} handle;

struct pz_trace_pool {
    pthread_mutex_t lock;
    GPtrArray *idle; /* the latest is last */
    GHashTable *lent;
};

static void close_handle(handle *open)
{
    if (!open)
        return;
    pz_trace_close(open->trace);
    g_free(open->path);
    g_free(open);
}

pz_trace_pool *pz_trace_pool_new(void)
{
    pz_trace_pool *pool = g_new0(pz_trace_pool, 1);
    pthread_mutex_init(&pool->lock, NULL);
    pool->idle = g_ptr_array_new();
    pool->lent = g_hash_table_new(NULL, NULL);
    return pool;
}

void pz_trace_pool_free(pz_trace_pool *pool)
{
    for (guint i = 0; i < pool->idle->len; i++)
        close_handle(pool->idle->pdata[i]);
    g_ptr_array_unref(pool->idle);
    g_hash_table_unref(pool->lent);
    pthread_mutex_destroy(&pool->lock);
    g_free(pool);
}

static handle *take_idle(pz_trace_pool *pool, const char *path, ino_t inode)
{
    handle *found = NULL;

    pthread_mutex_lock(&pool->lock);
    for (guint i = pool->idle->len; !found && i-- > 0;) {
        const handle *open = pool->idle->pdata[i];
        if (open->inode == inode && strcmp(open->path, path) == 0)
            found = g_ptr_array_steal_index(pool->idle, i);
    }
    pthread_mutex_unlock(&pool->lock);
    return found;
}

/* Call with the lock. */
static void share_out_caches(pz_trace_pool *pool, pz_trace *newly_lent)
{
    size_t share = ALL_CACHES_BYTES / (pool->idle->len + g_hash_table_size(pool->lent));
    share = MIN(share, CACHE_MAX_BYTES);
    pz_trace_set_cache(newly_lent, share);
    for (guint i = 0; i < pool->idle->len; i++)
        pz_trace_set_cache(((handle *)pool->idle->pdata[i])->trace, share);
}

pz_status pz_trace_pool_borrow(pz_trace_pool *pool, const char *path, pz_trace **out, pz_error *err)
{
    struct stat folder;
    if (stat(path, &folder) != 0)
        return pz_fail_errno(err, "%s", path);

    handle *open = take_idle(pool, path, folder.st_ino);
    if (open && pz_trace_refresh(open->trace, NULL) != PZ_OK)
        g_clear_pointer(&open, close_handle);
    if (!open) {
        pz_trace *trace;
        PZ_TRY(pz_trace_open(path, &trace, err));
        open = g_memdup2(&(handle){trace, g_strdup(path), folder.st_ino}, sizeof *open);
    }

    pthread_mutex_lock(&pool->lock);
    g_hash_table_insert(pool->lent, open->trace, open);
    share_out_caches(pool, open->trace);
    pthread_mutex_unlock(&pool->lock);
    *out = open->trace;
    return PZ_OK;
}

void pz_trace_pool_give_back(pz_trace_pool *pool, pz_trace *trace)
{
    pthread_mutex_lock(&pool->lock);
    handle *open = g_hash_table_lookup(pool->lent, trace);
    g_hash_table_remove(pool->lent, trace);
    open->returned_us = g_get_monotonic_time();
    g_ptr_array_add(pool->idle, open);
    handle *spare =
        pool->idle->len > IDLE_HANDLES_MAX ? g_ptr_array_steal_index(pool->idle, 0) : NULL;
    pthread_mutex_unlock(&pool->lock);
    close_handle(spare);
}

void pz_trace_pool_sweep(pz_trace_pool *pool)
{
    int64_t stale_us = g_get_monotonic_time() - IDLE_US;

    pthread_mutex_lock(&pool->lock);
    while (pool->idle->len && ((handle *)pool->idle->pdata[0])->returned_us < stale_us)
        close_handle(g_ptr_array_steal_index(pool->idle, 0));
    pthread_mutex_unlock(&pool->lock);
}
