/* SPDX-License-Identifier: MIT */
/* The files that set Windows up to count: registry sources, and profiles for its recorder. */
#ifndef PZ_PMU_WINDOWS_FILES_H
#define PZ_PMU_WINDOWS_FILES_H

#include "pmu/arm_cpu.h"

/* The files are ASCII with CRLF, which every version of regedit and WPR reads. For g_free(). */

/** Makes a counter source of each event. */
char *pz_windows_reg(const pz_arm_cpu *cpu);

/** Removes all that pz_windows_reg() adds. */
char *pz_windows_reg_undo(const pz_arm_cpu *cpu);

/**
 * A profile named PMC that reads `sources` at each context switch. They pass pz_is_source_name()
 * and do not repeat. Those that are events of `cpu`, which may be NULL, are defined in it.
 */
char *pz_windows_wprp(const GPtrArray *sources, const pz_arm_cpu *cpu);

#endif
