/* SPDX-License-Identifier: MIT */
/* The events of Intel's cores that cannot be counted like any other. */
#ifndef PZ_COUNTERS_PERF_INTEL_PMU_H
#define PZ_COUNTERS_PERF_INTEL_PMU_H

#include "counters/perf/calls.h"
#include "counters/perf/sysfs.h"

/* The kernel's code for `slots`, the count of chances to issue an operation. */
enum {
    PZ_INTEL_SLOTS_CONFIG = 0x400
};

/** Told by the code, so that a raw code or a vendor's name is treated as its alias is. */
pz_topdown_role pz_intel_pmu_topdown_role(const pz_pmu *pmu, const pz_perf_code *code);

/** True for the load-latency events, which count only while sampled: they would read a false 0. */
bool pz_intel_pmu_only_samples(const pz_pmu *pmu, const pz_perf_code *code);

#endif
