/* SPDX-License-Identifier: MIT */
/* Reads one core's file from Arm's machine-readable data. */
#ifndef PZ_PMU_ARM_JSON_H
#define PZ_PMU_ARM_JSON_H

#include "pmu/arm_cpu.h"

/** Fills a new `cpu`. Events with no number cannot be counted, and are left out. */
pz_status pz_arm_json_read(const char *path, pz_arm_cpu *cpu, pz_error *err);

#endif
