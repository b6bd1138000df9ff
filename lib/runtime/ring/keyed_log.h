/* SPDX-License-Identifier: MIT */
/* A hash table of byte strings in fixed memory. It lists them in the order they were added. */
#ifndef PZ_RUNTIME_RING_KEYED_LOG_H
#define PZ_RUNTIME_RING_KEYED_LOG_H

#include "wire/varint.h"

typedef struct pz_keyed_log {
    uint8_t *memory; /* the buckets, then the entries */
    uint32_t capacity, bucket_count;
    uint32_t end, live_bytes;
} pz_keyed_log;

/** How many eighths of the log may be full for an entry to be let in. */
typedef enum pz_priority {
    PZ_PRIORITY_LOW = 5,
    PZ_PRIORITY_NORMAL = 6,
    PZ_PRIORITY_HIGH = 7
} pz_priority;

/** Never 0. Keys are taken not to collide. */
PZ_HOT uint64_t pz_log_key(uint64_t kind, uint64_t first, uint64_t second)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (kind + 1) * odd;

    hash = (hash ^ hash >> 32 ^ first) * odd;
    hash = (hash ^ hash >> 32 ^ second) * odd;
    return (hash ^ hash >> 32) | UINT64_C(1) << 63;
}

void pz_keyed_log_init(pz_keyed_log *log, uint8_t *memory, size_t bytes);

/** `data` is NULL if there is no such entry. It is aligned to 8, and lasts until the next put. */
pz_bytes pz_keyed_log_find(const pz_keyed_log *log, uint64_t key);

/** Room for the key's new value, at the end of the order. With no room: NULL, and it has none. */
void *pz_keyed_log_put(pz_keyed_log *log, uint64_t key, size_t bytes, pz_priority priority);

void pz_keyed_log_remove(pz_keyed_log *log, uint64_t key);

/** The entry after `*cursor`, which starts as 0. `data` is NULL after the last. */
pz_bytes pz_keyed_log_next(const pz_keyed_log *log, uint32_t *cursor);

#endif
