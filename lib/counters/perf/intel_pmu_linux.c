/* SPDX-License-Identifier: MIT */
/* Recognises Intel's top-down and load-latency events, by the aliases that the PMU lists. */
#include "counters/perf/intel_pmu.h"

#include "counters/perf/event_spec.h"

enum {
    EVENT_MASK = 0xff,
    EVENT_AND_UMASK = 0xffff,
    FIRST_SHARE_CONFIG = 0x8000
};

static bool is_like_alias(const pz_pmu *pmu, const char *alias, const pz_perf_code *code)
{
    pz_perf_code listed = {0};

    return pz_pmu_alias_code(pmu, alias, &listed) &&
           (listed.config[0] & EVENT_AND_UMASK) == (code->config[0] & EVENT_AND_UMASK);
}

pz_topdown_role pz_intel_pmu_topdown_role(const pz_pmu *pmu, const pz_perf_code *code)
{
    uint64_t config = code->config[0];

    if (code->type != pmu->type || config & EVENT_MASK || config > EVENT_AND_UMASK ||
        !is_like_alias(pmu, "slots", &(pz_perf_code){.config = {PZ_INTEL_SLOTS_CONFIG}}))
        return PZ_TOPDOWN_NONE;
    if (config == PZ_INTEL_SLOTS_CONFIG)
        return PZ_TOPDOWN_SLOTS;
    return config >= FIRST_SHARE_CONFIG ? PZ_TOPDOWN_SHARE : PZ_TOPDOWN_NONE;
}

bool pz_intel_pmu_only_samples(const pz_pmu *pmu, const pz_perf_code *code)
{
    return code->type == pmu->type &&
           (is_like_alias(pmu, "mem-loads", code) || is_like_alias(pmu, "mem-loads-aux", code));
}
