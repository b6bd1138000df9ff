/* SPDX-License-Identifier: MIT */
/* Encoding a zone's counts, and remembering why some were missing. */
#include "runtime/sources/counter_data.h"

#include <stdio.h>

#include "runtime/buffer/definitions.h"
#include "runtime/os/atomic.h"
#include "runtime/sources/sources.h"

#define TOLD UINT32_MAX

_Static_assert((sizeof(uint64_t) + 1) * PZ_COUNTERS_MAX <= PZ_ZONE_COUNTS_MAX_BYTES,
               "counts must fit");

/* For each event: why a zone first lacked it, 0 if none has, or TOLD. */
static uint32_t first_causes[PZ_COUNTERS_MAX];

bool pz_counters_define(const pz_counters *set)
{
    bool any = false;

    for (size_t i = 0; i < pz_counters_count(set); i++) {
        pz_count_status status = pz_counters_status(set, i);
        pz_define(&(pz_record){PZ_RECORD_COUNTER, .counter = {i, status, pz_counters_name(set, i),
                                                              pz_counters_reason(set, i)}});
        first_causes[i] = status == PZ_COUNT_EXACT ? 0 : TOLD;
        any |= status == PZ_COUNT_EXACT;
    }
    return any;
}

size_t pz_counters_encode(const pz_region_result *result, uint8_t *data)
{
    uint8_t *statuses = data + result->count * sizeof(uint64_t);

    for (uint32_t i = 0; i < result->count; i++) {
        memcpy(data + i * sizeof(uint64_t), &result->values[i], sizeof(uint64_t));
        statuses[i] = (uint8_t)result->status[i];
        if (result->status[i] > PZ_COUNT_ESTIMATED && !pz_peek(&first_causes[i]))
            pz_swap_if(&first_causes[i], 0U, (uint32_t)result->status[i]);
    }
    return result->count * (sizeof(uint64_t) + 1);
}

size_t pz_counters_encode_missing(const pz_counters *set, pz_count_status cause, uint8_t *data)
{
    pz_region_result result = {.count = (uint32_t)pz_counters_count(set)};

    for (uint32_t i = 0; i < result.count; i++) {
        pz_count_status refusal = pz_counters_status(set, i);
        result.status[i] = refusal == PZ_COUNT_EXACT ? cause : refusal;
        result.values[i] = PZ_COUNT_NONE;
    }
    return pz_counters_encode(&result, data);
}

void pz_counters_tell_causes(const pz_counters *set)
{
    for (size_t i = 0; i < pz_counters_count(set); i++) {
        uint32_t cause = pz_peek(&first_causes[i]);
        if (cause == 0 || cause == TOLD)
            continue;
        char text[320];
        snprintf(text, sizeof text, "in some calls, %s was %s", pz_counters_name(set, i),
                 pz_count_status_text((pz_count_status)cause));
        pz_define_notice(text);
        pz_poke(&first_causes[i], TOLD);
    }
}
