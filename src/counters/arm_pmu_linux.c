/* SPDX-License-Identifier: MIT */
/* Which Arm core a PMU belongs to, and which of the common events it really has. */
#include "counters/arm_pmu.h"

#include <stdlib.h>
#include <string.h>

enum {
    EVENT_NUMBER_MASK = 0xffff
};

typedef struct event_search {
    const char *pmu;
    uint64_t number;
} event_search;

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

    if (strncmp(pmu->name, "armv", strlen("armv")) != 0 || code->type != pmu->type ||
        search.number > PZ_ARM_LAST_LISTED_EVENT)
        return true;
    return pz_sysfs_visit(has_number, &search, PZ_PMU_DIRECTORY "/%s/events", pmu->name);
}
