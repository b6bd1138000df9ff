/* SPDX-License-Identifier: MIT */
/* Look-ups in the table of Arm cores and events. */
#include "counters/names/arm_events.h"

#include "counters/names/event_names.h"

#include <string.h>

static const pz_arm_core cores[] = {
#define CORE(name, cpu_id, counters) {name, cpu_id, counters},
#define EVENT(code, core_bits, name)
#include "counters/names/arm_events.def"
#undef CORE
#undef EVENT
};

/* The names are arrays, not pointers, so that loading the library need not relocate them. */
static const struct {
    uint64_t core_bits;
    uint16_t code;
    char name[38];
} events[] = {
#define CORE(name, cpu_id, counters)
#define EVENT(code, core_bits, name) {core_bits, code, name},
#include "counters/names/arm_events.def"
#undef CORE
#undef EVENT
};

enum {
    CORE_COUNT = sizeof cores / sizeof cores[0],
    EVENT_COUNT = sizeof events / sizeof events[0]
};
_Static_assert(CORE_COUNT <= 64, "core_bits has a bit for each core");

const pz_arm_core *pz_arm_core_at(size_t index)
{
    return index < CORE_COUNT ? &cores[index] : NULL;
}

uint32_t pz_arm_cpu_id(uint64_t midr)
{
    return (uint32_t)((midr >> 24 & 0xff) << 12 | (midr >> 4 & 0xfff));
}

const pz_arm_core *pz_arm_core_by_midr(uint64_t midr)
{
    for (size_t i = 0; i < CORE_COUNT; i++)
        if (cores[i].cpu_id && cores[i].cpu_id == pz_arm_cpu_id(midr))
            return &cores[i];
    return NULL;
}

static uint64_t bit_of(const pz_arm_core *core)
{
    for (size_t i = 0; !core; i++)
        if (strcmp(cores[i].name, "common_armv9") == 0)
            core = &cores[i];
    return UINT64_C(1) << (core - cores);
}

bool pz_arm_event_next(const pz_arm_core *core, size_t *cursor, pz_arm_event *event)
{
    uint64_t bit = bit_of(core);
    while (*cursor < EVENT_COUNT) {
        size_t i = (*cursor)++;
        if (events[i].core_bits & bit) {
            *event = (pz_arm_event){events[i].name, events[i].code};
            return true;
        }
    }
    return false;
}

bool pz_arm_event_find(const pz_arm_core *core, const char *name, pz_arm_event *event)
{
    pz_arm_event candidate;
    for (size_t cursor = 0; *name && pz_arm_event_next(core, &cursor, &candidate);) {
        if (pz_event_names_equal(candidate.name, name)) {
            *event = candidate;
            return true;
        }
    }
    return false;
}
