/* SPDX-License-Identifier: MIT */
/* Entries come from a free list and are never unmapped, so a reader of a stale number is safe. */
#include "runtime/markup/fiber_table.h"

#include "runtime/buffer/definitions.h"
#include "runtime/os/lock.h"

pz_fiber_table *pz_fibers;

static uint64_t free_list; /* the first free entry, and above it a tag that defeats ABA */
static uint32_t used;
static uint32_t mapping_lock;
static uint32_t told_full;

void pz_fiber_table_reset(void)
{
    for (uint32_t number = 1; number <= used; number++) {
        pz_fiber *fiber = &pz_fibers->fibers[number];

        if (fiber->place != 0)
            pz_fiber_bucket_of(pz_fibers, fiber->id)->taken = fiber->place = 0;
    }
    free_list = used = mapping_lock = told_full = 0;
}

static pz_fiber_table *map_table(void)
{
    if (!pz_load(&pz_fibers) && !pz_peek(&told_full) && pz_lock_take(&mapping_lock, 100)) {
        pz_os_errors errors = pz_os_save_errors();
        if (!pz_load(&pz_fibers) && pz_os_can_spare(sizeof *pz_fibers))
            pz_store(&pz_fibers, (pz_fiber_table *)pz_os_map_unforked(sizeof *pz_fibers));
        pz_os_restore_errors(errors);
        pz_lock_give(&mapping_lock);
    }
    return pz_load(&pz_fibers);
}

static uint64_t with_first(uint64_t list, uint32_t number)
{
    return ((list >> 32) + 1) << 32 | number;
}

static uint32_t take_number(pz_fiber_table *table)
{
    for (uint64_t list; (uint32_t)(list = pz_load(&free_list)) != 0;) {
        uint32_t next = pz_peek(&table->fibers[(uint32_t)list].next_free);
        if (pz_swap_if(&free_list, list, with_first(list, next)))
            return (uint32_t)list;
    }
    for (uint32_t count; (count = pz_peek(&used)) < PZ_FIBERS_MAX;) {
        if (pz_swap_if(&used, count, count + 1))
            return count + 1;
    }
    return 0;
}

static void give_number(pz_fiber_table *table, uint32_t number)
{
    uint64_t list;

    do {
        list = pz_load(&free_list);
        pz_poke(&table->fibers[number].next_free, (uint32_t)list);
    } while (!pz_swap_if(&free_list, list, with_first(list, number)));
}

/* From 1; 0 if the bucket is full. */
static uint32_t take_place(pz_fiber_bucket *bucket)
{
    for (uint32_t place = 0; place < PZ_FIBER_BUCKET_PLACES; place++) {
        for (uint32_t taken; !((taken = pz_peek(&bucket->taken)) >> place & 1);) {
            if (pz_swap_if(&bucket->taken, taken, taken | 1U << place))
                return place + 1;
        }
    }
    return 0;
}

pz_fiber *pz_fiber_add(uint64_t id)
{
    pz_fiber_table *table = map_table();
    uint32_t number = table ? take_number(table) : 0;
    uint32_t place = number ? take_place(pz_fiber_bucket_of(table, id)) : 0;

    if (place == 0) {
        if (number != 0)
            give_number(table, number);
        if (!pz_peek(&told_full) && !pz_swap(&told_full, 1U))
            pz_define_notice(
                "too many fibers were suspended with zones open (the limit is 65,535); "
                "the zones of further ones are marked incomplete");
        return NULL;
    }

    pz_fiber *fiber = &table->fibers[number];
    pz_poke(&fiber->id, id);
    pz_poke(&fiber->is_running, 1U);
    fiber->is_nested = false;
    fiber->coroutine.guard = 0;
    pz_store(&fiber->place, place);
    pz_store(&pz_fiber_bucket_of(table, id)->numbers[place - 1], number);
    return fiber;
}

void pz_fiber_remove(pz_fiber *fiber)
{
    pz_fiber_table *table = pz_load(&pz_fibers);
    uint32_t place = pz_swap(&fiber->place, 0U);

    if (place == 0)
        return;
    pz_add(&pz_fiber_bucket_of(table, fiber->id)->taken, 0U - (1U << (place - 1)));
    give_number(table, (uint32_t)(fiber - table->fibers));
}
