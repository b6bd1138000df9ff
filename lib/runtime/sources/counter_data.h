/* SPDX-License-Identifier: MIT */
/* Counters and zones' counts, as the stream holds them. */
#ifndef PZ_RUNTIME_SOURCES_COUNTER_DATA_H
#define PZ_RUNTIME_SOURCES_COUNTER_DATA_H

#include <perfzone/counters.h>

/** Name the set's events in the stream. False if none of them can be counted. */
bool pz_counters_define(const pz_counters *set);

/** Both write the data of a PZ_OP_COUNTERS, and give its size. */
size_t pz_counters_encode(const pz_region_result *result, uint8_t *data);
size_t pz_counters_encode_missing(const pz_counters *set, pz_count_status cause, uint8_t *data);

/** Send a notice, once for each event, that some zones lack it and why. */
void pz_counters_tell_causes(const pz_counters *set);

#endif
