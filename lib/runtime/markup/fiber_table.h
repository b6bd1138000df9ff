/* SPDX-License-Identifier: MIT */
/*
 * The fibers that have something to remember, by id: mostly those suspended with zones open. Others
 * take no memory. All calls need a lease, and none takes a lock.
 */
#ifndef PZ_RUNTIME_MARKUP_FIBER_TABLE_H
#define PZ_RUNTIME_MARKUP_FIBER_TABLE_H

#include "runtime/buffer/writer.h"

#define PZ_FIBERS_MAX 65535
#define PZ_FIBER_BUCKET_BITS 14
#define PZ_FIBER_BUCKET_PLACES 15

/** Where a C++ coroutine's outermost zone is: see coroutines.c. */
typedef struct pz_coroutine {
    uintptr_t guard; /* 0 if the fiber is no coroutine */
    uintptr_t frame; /* 0 until it first suspends */
    const char *function, *variable;
    uint32_t line;
} pz_coroutine;

/** Only the thread that runs, enters or destroys a fiber uses its entry. */
typedef struct pz_fiber {
    _Alignas(PZ_CACHE_LINE) uint64_t id;
    uint64_t left_ticks;
    uint64_t outer_id; /* the fiber that it is nested in, if `is_nested` */
    uint32_t is_running;
    uint32_t place; /* in its bucket, from 1; 0 while it is free */
    uint32_t next_free;
    uint16_t name_bytes;
    bool is_nested;
    pz_saved_stack stack;
    char name[PZ_FIBER_NAME_BYTES];
    pz_coroutine coroutine;
} pz_fiber;

typedef struct pz_fiber_bucket {
    uint32_t taken; /* a bit for each place */
    uint32_t numbers[PZ_FIBER_BUCKET_PLACES];
} pz_fiber_bucket;

typedef struct pz_fiber_table {
    pz_fiber_bucket buckets[1 << PZ_FIBER_BUCKET_BITS];
    pz_fiber fibers[PZ_FIBERS_MAX + 1]; /* from 1 */
} pz_fiber_table;

/** Mapped at first need. Its pages appear as they are used. */
extern PZ_INTERNAL pz_fiber_table *pz_fibers;

/** For a new recording. */
void pz_fiber_table_reset(void);

PZ_HOT pz_fiber_bucket *pz_fiber_bucket_of(pz_fiber_table *table, uint64_t id)
{
    return &table->buckets[(id ^ id >> 29) * UINT64_C(0x9e3779b97f4a7c15) >>
                           (64 - PZ_FIBER_BUCKET_BITS)];
}

PZ_HOT pz_fiber *pz_fiber_find(uint64_t id)
{
    pz_fiber_table *table = pz_load(&pz_fibers);
    if (!table)
        return NULL;

    const pz_fiber_bucket *bucket = pz_fiber_bucket_of(table, id);
    const uint32_t *number = bucket->numbers;
    for (uint32_t taken = pz_load(&bucket->taken); taken != 0; taken >>= 1, number++) {
        pz_fiber *fiber = &table->fibers[pz_peek(number)];
        if (pz_load(&fiber->place) != 0 && pz_peek(&fiber->id) == id)
            return fiber;
    }
    return NULL;
}

/** A running fiber with no coroutine, not nested. NULL, with a notice, if there are too many. */
pz_fiber *pz_fiber_add(uint64_t id);
void pz_fiber_remove(pz_fiber *fiber);

#endif
