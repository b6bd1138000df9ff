/* SPDX-License-Identifier: MIT */
/* The bounded cache. */
#include "store/read/cache.h"

typedef struct entry {
    uint64_t key;
    GList link;
    void *value;
    size_t bytes;
    GDestroyNotify release;
} entry;

static guint hash(const void *a)
{
    return (guint)(((const entry *)a)->key * 0x9e3779b97f4a7c15u >> 32);
}

static gboolean equal(const void *a, const void *b)
{
    const entry *x = a, *y = b;
    return x->key == y->key && x->release == y->release;
}

void pz_cache_init(pz_cache *cache)
{
    *cache = (pz_cache){g_hash_table_new(hash, equal), G_QUEUE_INIT};
}

static void forget(pz_cache *cache, entry *old)
{
    g_hash_table_remove(cache->entries, old);
    g_queue_unlink(&cache->by_use, &old->link);
    cache->bytes -= old->bytes;
    old->release(old->value);
    g_free(old);
}

static void make_room(pz_cache *cache, size_t bytes)
{
    while (cache->by_use.tail && cache->bytes + bytes > cache->limit_bytes)
        forget(cache, cache->by_use.tail->data);
}

void pz_cache_set_limit(pz_cache *cache, size_t bytes)
{
    cache->limit_bytes = bytes;
    make_room(cache, 0);
}

void pz_cache_forget_without(pz_cache *cache, uint64_t bits)
{
    for (GList *link = cache->by_use.head, *next; link; link = next) {
        next = link->next;
        if (!(((entry *)link->data)->key & bits))
            forget(cache, link->data);
    }
}

void pz_cache_clear(pz_cache *cache)
{
    pz_cache_forget_without(cache, 0);
    g_hash_table_unref(cache->entries);
}

void *pz_cache_get(pz_cache *cache, uint64_t key, GDestroyNotify release)
{
    entry *found = g_hash_table_lookup(cache->entries, &(entry){key, .release = release});
    if (!found)
        return NULL;
    g_queue_unlink(&cache->by_use, &found->link);
    g_queue_push_head_link(&cache->by_use, &found->link);
    return g_rc_box_acquire(found->value);
}

void *pz_cache_put(pz_cache *cache, uint64_t key, void *value, size_t bytes, GDestroyNotify release)
{
    entry *added = g_new(entry, 1);
    *added = (entry){key, {added}, g_rc_box_acquire(value), bytes + sizeof *added, release};
    make_room(cache, added->bytes);
    g_hash_table_add(cache->entries, added);
    g_queue_push_head_link(&cache->by_use, &added->link);
    cache->bytes += added->bytes;
    return value;
}
