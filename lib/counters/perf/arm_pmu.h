/* SPDX-License-Identifier: MIT */
/* What is particular to Arm's PMUs on Linux. */
#ifndef PZ_COUNTERS_PERF_ARM_PMU_H
#define PZ_COUNTERS_PERF_ARM_PMU_H

#include "counters/names/arm_events.h"
#include "counters/perf/calls.h"
#include "counters/perf/sysfs.h"

#ifdef __aarch64__
#define PZ_ON_ARM true
#else
#define PZ_ON_ARM false
#endif

/* The kernel lists an event up to this number in sysfs only if the core's PMCEID has it. */
enum {
    PZ_ARM_LAST_LISTED_EVENT = 0x3f
};

/** Whether it follows Arm's PMU architecture, and so has its event numbers. Apple's do not. */
bool pz_arm_pmu_is_standard(const pz_pmu *pmu);

/** The core behind a PMU, by its MIDR; NULL, which stands for the architecture, if unknown. */
const pz_arm_core *pz_arm_pmu_core(const pz_pmu *pmu);

/** False for a common event that the core says it lacks: it would open, and read a false 0. */
bool pz_arm_pmu_implements(const pz_pmu *pmu, const pz_perf_code *code);

/** Turn a generic event into the PMU's own code for it; false if the PMU lists none. */
bool pz_arm_pmu_own_code(const pz_pmu *pmu, pz_perf_code *code);

#endif
