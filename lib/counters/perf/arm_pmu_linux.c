/* SPDX-License-Identifier: MIT */
/* Which Arm core a PMU belongs to, which common events it really has, and their names. */
#include "counters/perf/arm_pmu.h"

#include <stdlib.h>
#include <string.h>

#include "counters/names/event_names.h"
#include "counters/perf/event_spec.h"

enum {
    EVENT_NUMBER_MASK = 0xffff
};

typedef struct event_search {
    const char *pmu;
    uint64_t number;
} event_search;

/* The pairs that the kernel's drivers make. Apple's lists its two events by their generic names. */
static const struct {
    const char *generic, *listed;
} generic_events[] = {
    {"cycles", "cpu_cycles"},
    {"cycles", "cycles"},
    {"instructions", "inst_retired"},
    {"instructions", "instructions"},
    {"cache-references", "l1d_cache"},
    {"cache-misses", "l1d_cache_refill"},
    {"branches", "br_retired"},
    {"branch-misses", "br_mis_pred"},
    {"bus-cycles", "bus_cycles"},
    {"stalled-cycles-frontend", "stall_frontend"},
    {"stalled-cycles-backend", "stall_backend"},
    {"L1-dcache-loads", "l1d_cache"},
    {"L1-dcache-load-misses", "l1d_cache_refill"},
    {"L1-icache-loads", "l1i_cache"},
    {"L1-icache-load-misses", "l1i_cache_refill"},
    {"dTLB-loads", "l1d_tlb"},
    {"dTLB-load-misses", "l1d_tlb_refill"},
    {"iTLB-loads", "l1i_tlb"},
    {"iTLB-load-misses", "l1i_tlb_refill"},
    {"LLC-loads", "ll_cache_rd"},
    {"LLC-load-misses", "ll_cache_miss_rd"},
    {"branch-loads", "br_pred"},
    {"branch-load-misses", "br_mis_pred"},
};

bool pz_arm_pmu_is_standard(const pz_pmu *pmu)
{
    return strncmp(pmu->name, "armv", strlen("armv")) == 0;
}

bool pz_arm_pmu_own_code(const pz_pmu *pmu, pz_perf_code *code)
{
    for (size_t i = 0; i < sizeof generic_events / sizeof *generic_events; i++) {
        pz_generic_event generic;
        if (pz_generic_event_find(generic_events[i].generic, &generic) &&
            generic.event_class == code->type && generic.config == (uint32_t)code->config[0] &&
            pz_pmu_alias_code(pmu, generic_events[i].listed, code))
            return true;
    }
    return false;
}

const pz_arm_core *pz_arm_pmu_core(const pz_pmu *pmu)
{
    int cpu = (int)pz_sysfs_number(0, PZ_PMU_DIRECTORY "/%s/cpus", pmu->name);
    return pz_arm_core_by_midr((uint64_t)pz_sysfs_number(
        0, "/sys/devices/system/cpu/cpu%d/regs/identification/midr_el1", cpu));
}

static bool has_number(void *context, const char *alias)
{
    static const char key[] = "event=";
    const event_search *search = context;
    char text[32];

    return pz_sysfs_text(text, sizeof text, PZ_PMU_DIRECTORY "/%s/events/%s", search->pmu, alias) &&
           strncmp(text, key, strlen(key)) == 0 &&
           strtoull(text + strlen(key), NULL, 16) == search->number;
}

bool pz_arm_pmu_implements(const pz_pmu *pmu, const pz_perf_code *code)
{
    event_search search = {pmu->name, code->config[0] & EVENT_NUMBER_MASK};

    if (!pz_arm_pmu_is_standard(pmu) || code->type != pmu->type ||
        search.number > PZ_ARM_LAST_LISTED_EVENT)
        return true;
    return pz_sysfs_visit(has_number, &search, PZ_PMU_DIRECTORY "/%s/events", pmu->name);
}
