/* SPDX-License-Identifier: MIT */
/* Entries are appended, and slid together when the end is reached. That frees at least an eighth.
 */
#include "runtime/ring/keyed_log.h"

#include <string.h>

typedef struct entry {
    uint64_t key;  /* 0 once it is removed */
    uint32_t next; /* in its bucket, as an offset; or 0 */
    uint32_t bytes;
} entry;

static size_t span_of(size_t bytes)
{
    return sizeof(entry) + (bytes + 7) / 8 * 8;
}

static uint32_t first_offset(const pz_keyed_log *log)
{
    return log->bucket_count * (uint32_t)sizeof(uint32_t);
}

static entry *entry_at(const pz_keyed_log *log, uint32_t offset)
{
    return (entry *)(log->memory + offset);
}

/* The place that has the entry's offset, or else the 0 at the end of its bucket. */
static uint32_t *link_to(const pz_keyed_log *log, uint64_t key)
{
    uint32_t *link = (uint32_t *)log->memory + (key & (log->bucket_count - 1));

    while (*link && entry_at(log, *link)->key != key)
        link = &entry_at(log, *link)->next;
    return link;
}

void pz_keyed_log_init(pz_keyed_log *log, uint8_t *memory, size_t bytes)
{
    *log = (pz_keyed_log){.memory = memory, .capacity = (uint32_t)bytes, .bucket_count = 2};
    while (log->bucket_count < bytes / 256)
        log->bucket_count *= 2;
    log->end = first_offset(log);
    memset(memory, 0, log->end);
}

pz_bytes pz_keyed_log_find(const pz_keyed_log *log, uint64_t key)
{
    uint32_t offset = *link_to(log, key);
    const entry *found = entry_at(log, offset);

    return offset ? (pz_bytes){(const uint8_t *)(found + 1), found->bytes} : (pz_bytes){NULL, 0};
}

void pz_keyed_log_remove(pz_keyed_log *log, uint64_t key)
{
    uint32_t *link = link_to(log, key);
    entry *found = entry_at(log, *link);

    if (*link == 0)
        return;
    *link = found->next;
    found->key = 0;
    log->live_bytes -= (uint32_t)span_of(found->bytes);
}

static entry *append(pz_keyed_log *log, uint64_t key, uint32_t bytes)
{
    entry *added = entry_at(log, log->end);

    *added = (entry){key, 0, bytes};
    *link_to(log, key) = log->end;
    log->end += (uint32_t)span_of(bytes);
    return added;
}

static void compact(pz_keyed_log *log)
{
    uint32_t old_end = log->end;

    log->end = first_offset(log);
    memset(log->memory, 0, log->end);
    for (uint32_t offset = log->end; offset < old_end;) {
        entry old = *entry_at(log, offset);

        if (old.key)
            memmove(append(log, old.key, old.bytes) + 1, entry_at(log, offset) + 1, old.bytes);
        offset += (uint32_t)span_of(old.bytes);
    }
}

void *pz_keyed_log_put(pz_keyed_log *log, uint64_t key, size_t bytes, pz_priority priority)
{
    size_t span = span_of(bytes);

    pz_keyed_log_remove(log, key);
    if (log->live_bytes + span > (size_t)(log->capacity - first_offset(log)) / 8 * priority)
        return NULL;
    if (log->end + span > log->capacity)
        compact(log);
    log->live_bytes += (uint32_t)span;
    return append(log, key, (uint32_t)bytes) + 1;
}

pz_bytes pz_keyed_log_next(const pz_keyed_log *log, uint32_t *cursor)
{
    for (*cursor = *cursor ? *cursor : first_offset(log); *cursor < log->end;) {
        const entry *next = entry_at(log, *cursor);

        *cursor += (uint32_t)span_of(next->bytes);
        if (next->key)
            return (pz_bytes){(const uint8_t *)(next + 1), next->bytes};
    }
    return (pz_bytes){NULL, 0};
}
