/* SPDX-License-Identifier: MIT */
/* One Arm core and its PMU events, from the built-in table or from a copy of Arm's data. */
#ifndef PZ_PMU_ARM_CPU_H
#define PZ_PMU_ARM_CPU_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct pz_arm_cpu_event {
    char *name;        /* letters, digits and "_.-"; EVENT_00C0 where Arm gives none */
    char *description; /* one line, or NULL */
    uint32_t code;
    bool unnamed;
} pz_arm_cpu_event;

typedef struct pz_arm_cpu {
    char *name;
    uint32_t cpu_id;   /* as pz_arm_cpu_id(); 0 if unknown */
    uint32_t counters; /* 0 if unknown */
    GArray *events;    /* pz_arm_cpu_event by rising code, without CHAIN */
} pz_arm_cpu;

/**
 * `wanted` is a name, in any letter case and with any punctuation, or a MIDR in hex. `data_dir`
 * is NULL for the built-in table. An unknown core is PZ_ERR_NOT_FOUND, with the nearest names.
 */
pz_status pz_arm_cpu_load(const char *wanted, const char *data_dir, pz_arm_cpu **out,
                          pz_error *err);
void pz_arm_cpu_free(pz_arm_cpu *cpu);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_arm_cpu, pz_arm_cpu_free)

/** The names that pz_arm_cpu_load() knows, sorted, in an array that frees them. */
pz_status pz_arm_cpu_names(const char *data_dir, GPtrArray **names, pz_error *err);

/** NULL if the core has no event of that name, in any letter case. */
const pz_arm_cpu_event *pz_arm_cpu_find(const pz_arm_cpu *cpu, const char *name);

/** Whether a name can stand as it is in a registry key and in a WPR profile. */
bool pz_is_source_name(const char *name);

/* For the two loaders. A NULL or empty `name` is one that Arm does not give. */
pz_arm_cpu *pz_arm_cpu_new(const char *name);
void pz_arm_cpu_add(pz_arm_cpu *cpu, uint32_t code, const char *name, const char *description);

#endif
