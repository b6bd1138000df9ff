/* SPDX-License-Identifier: MIT */
/* Decoded blocks, of which the least recently used make way. Values are GLib reference boxes. */
#ifndef PZ_STORE_READ_CACHE_H
#define PZ_STORE_READ_CACHE_H

#include <glib.h>
#include <stdint.h>

typedef struct pz_cache {
    GHashTable *entries;
    GQueue by_use;
    size_t bytes, limit_bytes;
} pz_cache;

void pz_cache_init(pz_cache *cache);
void pz_cache_set_limit(pz_cache *cache, size_t bytes);
void pz_cache_clear(pz_cache *cache);

/** A new reference to the value, or NULL. `release` is as it was put, and so names its type. */
void *pz_cache_get(pz_cache *cache, uint64_t key, GDestroyNotify release);

/** Takes a reference of its own, which it gives up through `release`. Gives `value`. */
void *pz_cache_put(pz_cache *cache, uint64_t key, void *value, size_t bytes,
                   GDestroyNotify release);

/** Forgets the values whose key has none of those bits. */
void pz_cache_forget_without(pz_cache *cache, uint64_t bits);

#endif
