/* SPDX-License-Identifier: MIT */
/* A region's life, OPEN then ENDED, and its result; the backend takes the readings. */
#include "counters/backend.h"

#include <string.h>

enum {
    REGION_OPEN = 1,
    REGION_ENDED = 2,
    OVERHEAD_TRIES = 32,
    OVERHEAD_TIMEOUT_MS = 5000
};

/* Ties a region to its set. The constant keeps zeroed or stray memory from passing for one. */
static uint64_t stamp(const pz_counters *set, unsigned state)
{
    return UINT64_C(0x707a7267) << 32 ^ set->serial << 2 ^ state;
}

pz_status pz_region_begin(pz_counters *set, pz_region *region)
{
    if (!set || !region)
        return PZ_ERR_ARGUMENT;
    region->opaque[0] = stamp(set, REGION_OPEN);
    pz_counters_backend_begin(set, region);
    return PZ_OK;
}

pz_status pz_region_end(pz_counters *set, pz_region *region)
{
    if (!set || !region)
        return PZ_ERR_ARGUMENT;
    if (region->opaque[0] != stamp(set, REGION_OPEN))
        return PZ_ERR_STATE;
    pz_status status = pz_counters_backend_end(set, region);
    if (status == PZ_OK)
        region->opaque[0] = stamp(set, REGION_ENDED);
    return status;
}

static bool measured(pz_count_status status)
{
    return status <= PZ_COUNT_ESTIMATED;
}

pz_status pz_region_wait(pz_counters *set, pz_region *region, uint32_t timeout_ms,
                         pz_region_result *result)
{
    if (!set || !region || !result)
        return PZ_ERR_ARGUMENT;
    if (region->opaque[0] != stamp(set, REGION_ENDED))
        return PZ_ERR_STATE;

    /* Told the size, GCC would use `rep stos`, which costs as much as the region. */
    static const volatile size_t result_bytes = sizeof *result;
    memset(result, 0, result_bytes);
    pz_status status = pz_counters_backend_collect(set, region, timeout_ms, result);

    result->count = set->count;
    for (uint32_t i = 0; i < set->count; i++) {
        if (set->events[i].status != PZ_COUNT_EXACT)
            result->status[i] = set->events[i].status;
        else if (status != PZ_OK)
            result->status[i] = PZ_COUNT_LOST;
        if (!measured(result->status[i]))
            result->values[i] = PZ_COUNT_NONE;
    }
    if (status != PZ_OK)
        result->context_switches_status = PZ_COUNT_LOST;
    if (!measured(result->context_switches_status))
        result->context_switches = PZ_COUNT_NONE;
    return status;
}

bool pz_region_ready(pz_counters *set, pz_region *region)
{
    pz_region_result result;
    return pz_region_wait(set, region, 0, &result) == PZ_OK;
}

static void keep_least(pz_region_result *least, const pz_region_result *result)
{
    if (result->elapsed_ticks < least->elapsed_ticks) {
        least->elapsed_ticks = result->elapsed_ticks;
        least->elapsed_ns = result->elapsed_ns;
    }
    if (result->context_switches < least->context_switches) {
        least->context_switches = result->context_switches;
        least->context_switches_status = result->context_switches_status;
    }
    for (uint32_t i = 0; i < result->count; i++) {
        if (result->values[i] < least->values[i]) {
            least->values[i] = result->values[i];
            least->status[i] = result->status[i];
        }
    }
}

pz_status pz_counters_overhead(pz_counters *set, pz_region_result *result)
{
    if (!set || !result)
        return PZ_ERR_ARGUMENT;

    /* All are begun and ended before any is awaited, so late results cost one wait in all. */
    pz_region regions[OVERHEAD_TRIES];
    for (size_t i = 0; i < OVERHEAD_TRIES; i++) {
        pz_region_begin(set, &regions[i]);
        pz_region_end(set, &regions[i]);
    }

    pz_region_result least;
    pz_status status = pz_region_wait(set, &regions[0], OVERHEAD_TIMEOUT_MS, &least);
    for (size_t i = 1; i < OVERHEAD_TRIES && status == PZ_OK; i++) {
        pz_region_result next;
        status = pz_region_wait(set, &regions[i], OVERHEAD_TIMEOUT_MS, &next);
        if (status == PZ_OK)
            keep_least(&least, &next);
    }
    if (status == PZ_OK)
        *result = least;
    return status;
}
