/* SPDX-License-Identifier: MIT */
/* Hands the runtime's hooks on to zone counters and to the observer. */
#include "runtime/sources/sources.h"

#include "runtime/sources/sampling.h"
#include "runtime/sources/zone_counters.h"

/* A source handle is its thread's slot, counted from 1. */
static uint32_t slot_of(const void *sources)
{
    return (uint32_t)(uintptr_t)sources - 1;
}

void pz_sources_start(const pz_settings *settings)
{
    pz_zone_counters_start(settings);
    pz_sampling_start(settings);
}

void pz_sources_stop(void)
{
    pz_zone_counters_stop();
    pz_sampling_stop();
}

void pz_sources_forget(void)
{
    pz_zone_counters_forget();
    pz_sampling_forget();
}

void *pz_sources_attach(uint32_t thread, uint32_t slot)
{
    pz_zone_counters_attach(thread, slot);
    return (void *)(uintptr_t)(slot + 1);
}

void pz_sources_detach(void *sources)
{
    pz_zone_counters_detach(slot_of(sources));
}

void pz_sources_poll(void)
{
    pz_zone_counters_poll();
    pz_sampling_poll();
}

bool pz_sources_choose(const char *name, uint32_t site_flags)
{
    return pz_zone_counters_choose(name, site_flags);
}

bool pz_sources_are_cheap(void)
{
    return pz_zone_counters_are_cheap();
}

bool pz_sources_begin_zone(void *sources, uint32_t site, uint32_t depth)
{
    return pz_zone_counters_begin(slot_of(sources), site, depth);
}

size_t pz_sources_end_zone(void *sources, uint32_t depth, pz_op *op,
                           uint8_t data[PZ_ZONE_COUNTS_MAX_BYTES])
{
    return pz_zone_counters_end(slot_of(sources), depth, op, data);
}
