/* SPDX-License-Identifier: MIT */
/* Counters and zones' counts, as the stream holds them. */
#ifndef PZ_RUNTIME_SOURCES_COUNTER_DATA_H
#define PZ_RUNTIME_SOURCES_COUNTER_DATA_H

#include <perfzone/counters.h>
#include <string.h>

/** Name the set's events in the stream. False if none of them can be counted. */
bool pz_counters_define(const pz_counters *set);

/** Both write the data of a PZ_OP_COUNTERS, and give its size. */
size_t pz_counters_encode(const pz_region_result *result, uint8_t *data);
size_t pz_counters_encode_missing(const pz_counters *set, pz_count_status cause, uint8_t *data);

/** Send a notice, once for each event, that some zones lack it and why. */
void pz_counters_tell_causes(const pz_counters *set);

/** The same data, for exact counts that are the changes in running totals. */
static inline size_t pz_counters_encode_changes(const uint64_t *before, const uint64_t *after,
                                                size_t count, uint8_t *data)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t change = after[i] - before[i];
        memcpy(data + i * sizeof change, &change, sizeof change);
        data[count * sizeof change + i] = PZ_COUNT_EXACT;
    }
    return count * (sizeof(uint64_t) + 1);
}

#endif
