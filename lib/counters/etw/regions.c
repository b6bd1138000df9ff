/* SPDX-License-Identifier: MIT */
/*
 * The table of regions in flight. Each slot is on one of three lists, oldest first:
 *
 *   OPEN --close--> CLOSED --release--> RELEASED
 *
 * A released result stays readable, for copies of the region, until its slot is needed. Nobody has
 * to release one, so a full table then takes the oldest from the longer of the other lists. A
 * region that stays open for hours thus outlives any number of unfetched ones inside it.
 */
#include "counters/etw/regions.h"

#include <stdlib.h>
#include <string.h>

/* The first slots are the lists' heads. */
enum {
    LIST_RELEASED,
    LIST_OPEN,
    LIST_CLOSED,
    LIST_COUNT
};

typedef struct region_slot {
    uint32_t previous;
    uint32_t next;
    uint32_t generation;
    uint8_t list;
    uint8_t outcome;
    uint64_t epoch; /* of the opening snapshot; 0 until it comes */
    uint64_t opened_ticks;
    uint64_t closed_ticks;
    /* The opening snapshot's figures, until the closing one turns them into differences. The
     * counters follow the slot. */
    uint64_t switches;
} region_slot;

struct pz_etw_regions {
    unsigned char *slots;
    size_t slot_bytes;
    uint32_t counter_count;
    uint32_t slot_count;
    uint32_t used_count; /* the rest have never been touched, and so cost no memory */
    uint32_t lengths[LIST_COUNT];
    uint64_t settled_ticks;
};

static region_slot *slot_at(const pz_etw_regions *regions, uint32_t index)
{
    return (region_slot *)(void *)(regions->slots + index * regions->slot_bytes);
}

pz_etw_regions *pz_etw_regions_new(uint32_t capacity, uint32_t counter_count)
{
    pz_etw_regions *regions = calloc(1, sizeof *regions);
    if (!regions)
        return NULL;
    regions->counter_count = counter_count;
    regions->slot_bytes = sizeof(region_slot) + counter_count * sizeof(uint64_t);
    regions->slot_count = capacity + LIST_COUNT;
    regions->used_count = LIST_COUNT;
    regions->slots = calloc(regions->slot_count, regions->slot_bytes);
    if (!regions->slots) {
        free(regions);
        return NULL;
    }
    for (uint32_t list = 0; list < LIST_COUNT; list++)
        *slot_at(regions, list) = (region_slot){.previous = list, .next = list};
    return regions;
}

void pz_etw_regions_free(pz_etw_regions *regions)
{
    if (regions)
        free(regions->slots);
    free(regions);
}

static void leave_list(pz_etw_regions *regions, const region_slot *slot)
{
    slot_at(regions, slot->previous)->next = slot->next;
    slot_at(regions, slot->next)->previous = slot->previous;
    regions->lengths[slot->list]--;
}

static void join_list(pz_etw_regions *regions, uint32_t index, uint8_t list)
{
    region_slot *head = slot_at(regions, list);
    region_slot *slot = slot_at(regions, index);
    slot->list = list;
    slot->previous = head->previous;
    slot->next = list;
    slot_at(regions, head->previous)->next = index;
    head->previous = index;
    regions->lengths[list]++;
}

static region_slot *find_slot(const pz_etw_regions *regions, uint64_t id)
{
    uint32_t index = (uint32_t)id;
    if (index < LIST_COUNT || index >= regions->used_count)
        return NULL;
    region_slot *slot = slot_at(regions, index);
    return slot->generation == id >> 32 ? slot : NULL;
}

static uint32_t take_slot(pz_etw_regions *regions)
{
    uint32_t index;
    if (regions->used_count < regions->slot_count)
        return regions->used_count++;
    if (regions->lengths[LIST_RELEASED])
        index = slot_at(regions, LIST_RELEASED)->next;
    else if (regions->lengths[LIST_OPEN] > regions->lengths[LIST_CLOSED])
        index = slot_at(regions, LIST_OPEN)->next;
    else
        index = slot_at(regions, LIST_CLOSED)->next;
    leave_list(regions, slot_at(regions, index));
    return index;
}

uint64_t pz_etw_regions_open(pz_etw_regions *regions)
{
    uint32_t index = take_slot(regions);
    region_slot *slot = slot_at(regions, index);
    *slot = (region_slot){.generation = slot->generation + 1, .outcome = PZ_ETW_PENDING};
    join_list(regions, index, LIST_OPEN);
    return (uint64_t)slot->generation << 32 | index;
}

void pz_etw_regions_close(pz_etw_regions *regions, uint64_t id, uint64_t ticks)
{
    region_slot *slot = find_slot(regions, id);
    if (!slot || slot->list != LIST_OPEN)
        return;
    slot->closed_ticks = ticks;
    leave_list(regions, slot);
    join_list(regions, (uint32_t)id, LIST_CLOSED);
}

void pz_etw_regions_release(pz_etw_regions *regions, uint64_t id)
{
    const region_slot *slot = find_slot(regions, id);
    if (!slot)
        return;
    leave_list(regions, slot);
    join_list(regions, (uint32_t)id, LIST_RELEASED);
}

static void record_one(pz_etw_regions *regions, const pz_etw_snapshot *snapshot)
{
    region_slot *slot = find_slot(regions, snapshot->region);
    if (!slot || slot->outcome != PZ_ETW_PENDING)
        return;
    uint64_t *values = (uint64_t *)(slot + 1);

    if (!snapshot->closing) {
        slot->epoch = snapshot->epoch;
        slot->opened_ticks = snapshot->marker_ticks;
        slot->switches = snapshot->switches;
        memcpy(values, snapshot->totals, regions->counter_count * sizeof *values);
    } else if (!slot->epoch || slot->epoch != snapshot->epoch ||
               slot->opened_ticks <= snapshot->unsure_until_ticks) {
        slot->outcome = PZ_ETW_EVENTS_LOST;
    } else {
        slot->outcome = PZ_ETW_EXACT;
        slot->switches = snapshot->switches - slot->switches;
        for (uint32_t i = 0; i < regions->counter_count; i++)
            values[i] = snapshot->totals[i] - values[i];
    }
}

/*
 * A region that has been open for long has left the cache. Reading both ends of every slot first,
 * with nothing that waits for the values, lets those misses overlap.
 */
void pz_etw_regions_record(pz_etw_regions *regions, const pz_etw_snapshot *snapshots, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t index = (uint32_t)snapshots[i].region;
        if (index >= regions->used_count)
            continue;
        const volatile unsigned char *slot = (unsigned char *)slot_at(regions, index);
        (void)slot[0];
        (void)slot[regions->slot_bytes - 1];
    }
    for (size_t i = 0; i < count; i++)
        record_one(regions, &snapshots[i]);
}

void pz_etw_regions_settle(pz_etw_regions *regions, uint64_t ticks)
{
    if (ticks > regions->settled_ticks)
        regions->settled_ticks = ticks;
}

pz_etw_outcome pz_etw_regions_result(const pz_etw_regions *regions, uint64_t id,
                                     pz_etw_counts *counts)
{
    const region_slot *slot = find_slot(regions, id);
    if (!slot)
        return PZ_ETW_FORGOTTEN;
    if (slot->outcome == PZ_ETW_PENDING && slot->list != LIST_OPEN &&
        slot->closed_ticks < regions->settled_ticks)
        return PZ_ETW_EVENTS_LOST;
    if (slot->outcome == PZ_ETW_EXACT && counts) {
        counts->switches = slot->switches;
        memcpy(counts->values, slot + 1, regions->counter_count * sizeof(uint64_t));
    }
    return (pz_etw_outcome)slot->outcome;
}
