/* SPDX-License-Identifier: MIT */
/* The built-in table of Arm cores and their PMU events. */
#ifndef PZ_COUNTERS_NAMES_ARM_EVENTS_H
#define PZ_COUNTERS_NAMES_ARM_EVENTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* CHAIN joins two counters into a wider one, and counts nothing by itself. */
enum {
    PZ_ARM_EVENT_CHAIN = 0x1e
};

typedef struct pz_arm_core {
    char name[16];    /* "neoverse-n1"; "common_armv8" and the like hold an architecture's events */
    uint32_t cpu_id;  /* see pz_arm_cpu_id(); 0 for an architecture */
    uint8_t counters; /* general ones; 0 where Arm does not say */
} pz_arm_core;

typedef struct pz_arm_event {
    const char *name; /* "" for an event that Arm gives no name */
    uint16_t code;
} pz_arm_event;

/** NULL past the last. */
const pz_arm_core *pz_arm_core_at(size_t index);

/** The implementer and part number in a MIDR, as Arm's data writes them: 0x41d0c. */
uint32_t pz_arm_cpu_id(uint64_t midr);

/** NULL for a core that is not in the table. The variant and revision do not matter. */
const pz_arm_core *pz_arm_core_by_midr(uint64_t midr);

/**
 * Step through a core's events by rising number; start with `*cursor` at 0. False past the last.
 * Here and below, a NULL core stands for the events that the 64-bit architecture defines.
 */
bool pz_arm_event_next(const pz_arm_core *core, size_t *cursor, pz_arm_event *event);

/** Look up a name, as pz_event_names_equal() compares them. */
bool pz_arm_event_find(const pz_arm_core *core, const char *name, pz_arm_event *event);

#endif
