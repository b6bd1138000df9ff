/* SPDX-License-Identifier: MIT */
/*
 * Counters attached to zones: a region around each chosen call.
 *
 * A thread's open regions and its counts of calls live in blocks of the buffer, whose pages are
 * present already: memory of our own would add its page faults to the enclosing zone's.
 */
#include "runtime/sources/zone_counters.h"

#include <stdio.h>

#include "counters/backend.h"
#include "runtime/buffer/definitions.h"
#include "runtime/buffer/quick.h"
#include "runtime/buffer/space.h"
#include "runtime/os/os.h"
#include "runtime/recording.h"
#include "runtime/sources/counter_data.h"
#include "runtime/sources/late_counters.h"

enum {
    OPEN_REGIONS_MAX = 256, /* on one thread; zones deeper than that are not measured */
    REGION_BLOCKS_MAX = 86, /* enough for them in the smallest blocks */
    TALLY_BLOCKS_MAX = 32   /* sites beyond what these hold share their tallies */
};

typedef struct open_region {
    uint64_t depth;   /* of its zone */
    uint64_t reading; /* as pz_counters_backend_peek() gave it; 0 if `region` is in use */
    union {
        pz_region region;
        uint64_t totals[PZ_COUNTERS_MAX];
    };
} open_region;

typedef struct counting_thread {
    _Alignas(PZ_CACHE_LINE) open_region *innermost;
    uint32_t open_count;
    uint32_t id;
    uint32_t region_blocks[REGION_BLOCKS_MAX];
    uint32_t tally_blocks[TALLY_BLOCKS_MAX];
} counting_thread;

static struct {
    pz_counters *set;
    bool has_totals;
    counting_thread *threads; /* by slot; NULL while no zone is counted */
    size_t threads_bytes;
    uint32_t held_blocks; /* at most a third of the buffer's */
    uint32_t every, regions_per_block, tallies_per_block;
    char events[sizeof((pz_settings *)0)->counters];
    char zones[sizeof((pz_settings *)0)->counter_zones];
} own;

static void give_up(const char *why)
{
    char text[320];
    snprintf(text, sizeof text, "zones have no counters: %s", why);
    pz_define_notice(text);
}

static uint32_t flags_from_environment(void)
{
    const char *ring = pz_os_environment("PERFZONE_FAULT_RING");
    return PZ_COUNTERS_ALLOW_NONE |
           (ring && strcmp(ring, "0") == 0 ? PZ_COUNTERS_NO_FAULT_RING : 0);
}

void pz_zone_counters_start(const pz_settings *settings)
{
    /* A fork child goes on with its parent's set. */
    if (own.set && strcmp(own.events, settings->counters) != 0)
        pz_zone_counters_stop();
    if (!settings->counters[0])
        return;
    memcpy(own.events, settings->counters, sizeof own.events);
    memcpy(own.zones, settings->counter_zones, sizeof own.zones);
    if (!own.set && pz_counters_open(own.events, flags_from_environment(), &own.set) < 0) {
        give_up(pz_counters_last_error());
        return;
    }
    if (!pz_counters_define(own.set))
        return;

    size_t room = pz_now.buffer.block_bytes - sizeof(pz_block_head);
    own.held_blocks = 0;
    own.has_totals = pz_counters_backend_has_totals(own.set);
    own.every = settings->counter_every;
    own.regions_per_block = (uint32_t)(room / sizeof(open_region));
    own.tallies_per_block = (uint32_t)(room / sizeof(uint32_t));
    own.threads_bytes = pz_now.buffer.slot_count * sizeof *own.threads;
    own.threads = pz_os_map(own.threads_bytes);
    if (own.threads)
        pz_late_counters_start(own.set);
    else
        give_up("out of memory");
}

void pz_zone_counters_forget(void)
{
    pz_late_counters_forget();
    if (own.threads)
        pz_os_unmap(own.threads, own.threads_bytes);
    own.threads = NULL;
}

void pz_zone_counters_stop(void)
{
    pz_late_counters_finish();
    if (own.threads)
        pz_counters_tell_causes(own.set);
    pz_zone_counters_forget();
    pz_counters_close(own.set);
    own.set = NULL;
}

void pz_zone_counters_poll(void)
{
    pz_late_counters_poll();
    if (own.threads)
        pz_counters_tell_causes(own.set);
}

void pz_zone_counters_attach(uint32_t thread, uint32_t slot)
{
    if (own.threads)
        own.threads[slot] = (counting_thread){.id = thread};
}

static void give_blocks(const uint32_t *blocks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (blocks[i] == 0)
            continue;
        pz_pool_give(&pz_now.buffer, blocks[i], blocks[i], 1);
        pz_add(&own.held_blocks, UINT32_MAX);
    }
}

void pz_zone_counters_detach(uint32_t slot)
{
    if (!own.threads)
        return;
    give_blocks(own.threads[slot].region_blocks, REGION_BLOCKS_MAX);
    give_blocks(own.threads[slot].tally_blocks, TALLY_BLOCKS_MAX);
}

/* Whether `name` fits the pattern in [pattern, end), where * stands for any run of characters. */
static bool fits(const char *pattern, const char *end, const char *name)
{
    const char *after_star = NULL, *retry = NULL;

    while (*name) {
        if (pattern < end && *pattern == '*') {
            after_star = ++pattern;
            retry = name;
        } else if (pattern < end && *pattern == *name) {
            pattern++;
            name++;
        } else if (after_star) {
            pattern = after_star;
            name = ++retry;
        } else {
            return false;
        }
    }
    while (pattern < end && *pattern == '*')
        pattern++;
    return pattern == end;
}

bool pz_zone_counters_are_cheap(void)
{
    return own.has_totals;
}

bool pz_zone_counters_choose(const char *name, uint32_t site_flags)
{
    if (!own.threads)
        return false;
    if (!own.zones[0] || (site_flags & PZ_SITE_COUNTERS))
        return true;
    for (const char *pattern = own.zones; name && *(pattern += strspn(pattern, ", "));) {
        const char *next = pattern + strcspn(pattern, ","), *end = next;
        while (end[-1] == ' ')
            end--;
        if (fits(pattern, end, name))
            return true;
        pattern = next;
    }
    return false;
}

static PZ_COLD bool take_block(uint32_t *number)
{
    const pz_buffer *buffer = &pz_now.buffer;

    if (pz_peek(&own.held_blocks) >= buffer->block_count / 3 || !(*number = pz_space_take_block()))
        return false;
    pz_add(&own.held_blocks, 1U);
    memset(pz_pool_block(buffer, *number) + 1, 0, buffer->block_bytes - sizeof(pz_block_head));
    return true;
}

/* The room in the block `*number`, which is taken on first use; NULL if events need it more. */
PZ_HOT void *room_in(uint32_t *number)
{
    return *number != 0 || take_block(number) ? pz_pool_block(&pz_now.buffer, *number) + 1 : NULL;
}

/* Each site has a tally of its own, or zones that take turns would always skip the same one. */
static bool is_due(counting_thread *thread, uint32_t site)
{
    uint32_t *tallies =
        room_in(&thread->tally_blocks[site / own.tallies_per_block % TALLY_BLOCKS_MAX]);
    if (!tallies)
        return false;
    uint32_t *calls_to_skip = &tallies[site % own.tallies_per_block];
    bool due = *calls_to_skip == 0;
    *calls_to_skip = due ? own.every - 1 : *calls_to_skip - 1;
    return due;
}

PZ_HOT open_region *region_at(counting_thread *thread, uint32_t index)
{
    uint32_t block = PZ_LIKELY(index < own.regions_per_block) ? 0 : index / own.regions_per_block;
    open_region *regions = room_in(&thread->region_blocks[block]);
    return regions ? &regions[index - block * own.regions_per_block] : NULL;
}

PZ_HOT void pop_region(counting_thread *thread)
{
    thread->open_count--;
    thread->innermost = thread->open_count ? region_at(thread, thread->open_count - 1) : NULL;
}

/* These zones were left by longjmp, or lost their ends. */
static void drop_regions_from(counting_thread *thread, uint32_t depth)
{
    while (thread->innermost && thread->innermost->depth >= depth) {
        if (!thread->innermost->reading)
            pz_region_end(own.set, &thread->innermost->region);
        pop_region(thread);
    }
}

bool pz_zone_counters_begin(uint32_t slot, uint32_t site, uint32_t depth)
{
    counting_thread *thread = &own.threads[slot];

    if (own.every > 1 && site != 0 && !is_due(thread, site))
        return false;
    if (PZ_UNLIKELY(thread->innermost && thread->innermost->depth >= depth))
        drop_regions_from(thread, depth);
    open_region *opened =
        thread->open_count < OPEN_REGIONS_MAX ? region_at(thread, thread->open_count) : NULL;
    if (!opened)
        return true;
    thread->open_count++;
    thread->innermost = opened;
    opened->depth = depth;
    opened->reading = own.has_totals ? pz_counters_backend_peek(own.set, false, opened->totals) : 0;
    if (!opened->reading)
        pz_region_begin(own.set, &opened->region);
    return true;
}

PZ_HOT size_t end_by_totals(counting_thread *thread, uint8_t *data)
{
    const open_region *ended = thread->innermost;
    uint64_t totals[PZ_COUNTERS_MAX];
    bool is_comparable = pz_counters_backend_peek(own.set, true, totals) == ended->reading;

    pop_region(thread);
    return PZ_LIKELY(is_comparable)
               ? pz_counters_encode_changes(ended->totals, totals, own.set->count, data)
               : pz_counters_encode_missing(own.set, PZ_COUNT_LOST, data);
}

static PZ_APART size_t end_fully(counting_thread *thread, uint32_t depth, pz_op *op, uint8_t *data)
{
    pz_region_result result;

    drop_regions_from(thread, depth + 1);
    if (!thread->innermost || thread->innermost->depth != depth)
        return pz_counters_encode_missing(own.set, PZ_COUNT_NO_RESOURCES, data);
    if (thread->innermost->reading)
        return end_by_totals(thread, data);

    pz_region *region = &thread->innermost->region;
    pz_region_end(own.set, region);
    pop_region(thread);
    if (pz_region_wait(own.set, region, 0, &result) == PZ_OK)
        return pz_counters_encode(&result, data);

    uint64_t ticket = pz_late_counters_expect(thread->id, region);
    if (ticket == 0)
        return pz_counters_encode_missing(own.set, PZ_COUNT_LOST, data);
    *op = PZ_OP_COUNTERS_PENDING;
    memcpy(data, &ticket, sizeof ticket);
    return sizeof ticket;
}

size_t pz_zone_counters_end(uint32_t slot, uint32_t depth, pz_op *op, uint8_t *data)
{
    counting_thread *thread = &own.threads[slot];
    const open_region *innermost = thread->innermost;

    *op = PZ_OP_COUNTERS;
    if (innermost && innermost->depth == depth && innermost->reading)
        return end_by_totals(thread, data);
    return end_fully(thread, depth, op, data);
}
