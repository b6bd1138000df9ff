/* SPDX-License-Identifier: MIT */
/* Zones, where the inline path cannot record them: first uses, full blocks and extras. */
#include "runtime/zones.h"

#include "runtime/probes.h"
#include "runtime/sites.h"
#include "runtime/stacks.h"

static uint32_t depth_of(uint64_t zone)
{
    return (uint32_t)zone;
}

pz_zone pz_zone_open_fully(pz_hold *hold, uint32_t id, uint32_t extras, uintptr_t caller)
{
    pz_word *at = NULL;

    if (id != 0)
        at = extras & PZ_EXTRA_STACK ? pz_reserve_after_stack(hold->writer, caller, 1)
                                     : pz_reserve(hold->writer, 1, false);
    return pz_zone_open_at(hold, at, id, extras, id, 0);
}

pz_zone pz_zone_begin(pz_site *site)
{
    if (!pz_peek(&pz_gate) || !site)
        return 0;

    pz_hold hold = pz_hold_take(PZ_LOSS_ZONE);
    if (!hold.writer)
        return 0;

    uint32_t id = pz_site_id(site, NULL);
    pz_zone zone =
        pz_zone_open_fully(&hold, id, id ? PZ_PLAN_EXTRAS(site->reserved) : 0, PZ_CALLER());
    pz_hold_drop(hold);
    return zone;
}

/* FNV-1a. The top bit keeps a name apart from every function's address. */
static uint64_t key_of(const char *name)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < PZ_RECORD_MAX_STRING_BYTES && name[i]; i++)
        hash = (hash ^ (uint8_t)name[i]) * UINT64_C(0x100000001b3);
    return hash | UINT64_C(1) << 63;
}

pz_zone pz_zone_begin_named(const char *name)
{
    if (!pz_peek(&pz_gate))
        return 0;

    pz_hold hold = pz_hold_take(PZ_LOSS_ZONE);
    if (!hold.writer)
        return 0;
    if (!name)
        name = "(null)";

    uint64_t key = key_of(name);
    pz_keyed_site *site = pz_keyed_site_find(key);
    if (pz_load(&site->key) != key)
        site = pz_keyed_site_register(key, name);

    pz_zone zone = pz_zone_open_fully(&hold, site ? pz_load(&site->id) : 0,
                                      site ? pz_peek(&site->extras) : 0, PZ_CALLER());
    pz_hold_drop(hold);
    return zone;
}

/* Not so if it has ended, or belongs to another thread, recording or process. */
static bool is_open(const pz_hold *hold, pz_zone zone)
{
    uint64_t top = (uint64_t)hold->top;

    zone &= ~PZ_ZONE_PROBED;
    return zone >> 32 == top >> 32 && depth_of(zone) - 1 < depth_of(top);
}

static pz_word *put_unwind(pz_thread_writer *writer, pz_word *at, uint32_t depth, uint64_t ticks)
{
    memcpy(at + 1, &depth, sizeof depth);
    return pz_put(writer, at, PZ_TAG(PZ_OP_UNWIND, sizeof depth), 1, ticks);
}

void pz_zone_close_fully(pz_hold *hold, pz_zone zone, uint64_t ticks)
{
    pz_thread_writer *writer = hold->writer;
    uint32_t depth = depth_of(zone);
    uint8_t counters[PZ_PROBE_MAX_BYTES];
    size_t bytes = 0;
    pz_op op = PZ_OP_COUNTERS;

    if (!is_open(hold, zone))
        return;
    if (zone & PZ_ZONE_PROBED)
        bytes = pz_probes_end_zone(writer->probe, depth, &op, counters);

    bool unwinds = depth != depth_of((uint64_t)hold->top);
    size_t words = 1 + (unwinds ? 2 : 0) + (bytes ? 1 + PZ_WORDS(bytes) : 0);
    pz_word *at = pz_reserve(writer, words, true);

    hold->top = (int64_t)(zone & ~PZ_ZONE_PROBED) - 1;
    if (!at) {
        pz_count_lost_ends(writer, depth - 1);
        return;
    }
    if (unwinds)
        at = put_unwind(writer, at, depth, ticks);
    if (bytes)
        at = pz_put_untimed(at, op, counters, bytes);
    pz_publish(writer, pz_put(writer, at, 0, 0, ticks));
}

void pz_zone_abandon(pz_hold *hold, pz_zone zone)
{
    if (!is_open(hold, zone))
        return;

    pz_word *at = pz_reserve(hold->writer, 2, true);
    hold->top = (int64_t)(zone & ~PZ_ZONE_PROBED) - 1;
    if (at)
        pz_publish(hold->writer, put_unwind(hold->writer, at, depth_of(zone) - 1, pz_ticks()));
    else
        pz_count_lost_ends(hold->writer, depth_of(zone) - 1);
}

/*
 * A handler's own zones are 0 while the writer is busy. So the end of a real zone means that a
 * handler has jumped out of the interrupted event, which will never finish. Its depth is unknown.
 */
static PZ_COLD pz_hold recover_from_jump(pz_thread_writer *writer, pz_zone zone)
{
    uint64_t plain = zone & ~PZ_ZONE_PROBED;

    if (pz_inside || pz_peek(&writer->head.lane) == &pz_idle_lane || plain >> 32 != writer->epoch)
        return (pz_hold){0};
    writer->slot->lane.ticks_high = writer->ticks_high = UINT32_MAX;
    return (pz_hold){writer, (int64_t)plain + 1};
}

void pz_zone_end(pz_zone zone)
{
    pz_thread_writer *writer = (pz_thread_writer *)pz_this_writer;
    int64_t top = pz_peek(&writer->head.top);

    if (zone == 0 || top == 0 || !pz_peek(&pz_now.open))
        return;

    pz_hold hold = top == PZ_BUSY ? recover_from_jump(writer, zone) : pz_hold_take(PZ_LOSS_NONE);
    if (!hold.writer)
        return;
    pz_zone_close_fully(&hold, zone, pz_ticks());
    pz_hold_drop(hold);
}
