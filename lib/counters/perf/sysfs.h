/* SPDX-License-Identifier: MIT */
/* What Linux says about its PMUs and perf settings, under /sys and /proc. */
#ifndef PZ_COUNTERS_PERF_SYSFS_H
#define PZ_COUNTERS_PERF_SYSFS_H

#include "counters/backend.h"

#define PZ_PMU_DIRECTORY "/sys/bus/event_source/devices"
#define PZ_SYSCTL_DIRECTORY "/proc/sys/kernel"

enum {
    PZ_CORE_KINDS_MAX = 4,
    PZ_PMU_NAME_BYTES = 64
};

typedef struct pz_pmu {
    char name[PZ_PMU_NAME_BYTES];
    uint32_t type; /* for perf_event_attr */
} pz_pmu;

/** The CPU's own PMUs: none in most virtual machines, several on a hybrid CPU. */
typedef struct pz_core_pmus {
    unsigned count;
    pz_pmu kinds[PZ_CORE_KINDS_MAX]; /* by rising type */
} pz_core_pmus;

/** Look for all the paths below under `root`, which stays borrowed, instead of under "/". */
void pz_sysfs_set_root(const char *root);
const char *pz_sysfs_root(void);

/** The start of a file, without the blanks that end it. False, with errno, if it is unreadable. */
bool pz_sysfs_text(char *text, size_t size, const char *path, ...) PZ_COUNTERS_PRINTF(3, 4);

/** The number that a file starts with, or `fallback`. */
int64_t pz_sysfs_number(int64_t fallback, const char *path, ...) PZ_COUNTERS_PRINTF(2, 3);

/** Returns true to stop. */
typedef bool (*pz_sysfs_visitor)(void *context, const char *entry);

/** Visit a directory's entries that have no dot in their name. True if the visitor stopped it. */
bool pz_sysfs_visit(pz_sysfs_visitor visit, void *context, const char *path, ...)
    PZ_COUNTERS_PRINTF(3, 4);

bool pz_pmu_find(const char *name, pz_pmu *pmu);
void pz_core_pmus_find(pz_core_pmus *cores);

/** Where tracefs can be read; or NULL, with errno EACCES if it is mounted but closed to us. */
const char *pz_tracefs_find(void);

#endif
