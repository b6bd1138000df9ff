/* SPDX-License-Identifier: MIT */
/* From an event's text to the codes that perf_event_open takes. */
#ifndef PZ_COUNTERS_PERF_EVENT_SPEC_H
#define PZ_COUNTERS_PERF_EVENT_SPEC_H

#include "counters/perf/calls.h"
#include "counters/perf/sysfs.h"

typedef struct pz_event_spec {
    /* A bit for each kind of core that has the event, with its code in codes[kind]. An event
     * that is no core's, such as a software event, has no bit set and its code in codes[0]. */
    unsigned core_kinds;
    pz_perf_code codes[PZ_CORE_KINDS_MAX];
    bool has_modifier; /* ":u" or ":k" was given, so the set's flags do not apply */
} pz_event_spec;

/** False if the text names no event here; `event` has then been refused, with the reason. */
bool pz_event_spec_parse(pz_counter_event *event, const pz_core_pmus *cores, bool count_kernel,
                         pz_event_spec *spec);

/**
 * Apply "event=0xd1,umask=0x20,edge" or an alias's name to `code`, by the PMU's format files.
 * False if `event` had to be refused.
 */
bool pz_pmu_apply_terms(pz_counter_event *event, const char *pmu, const char *terms,
                        pz_perf_code *code);

/** Whether the PMU lists this name, in any letter case; `alias` gets sysfs's own spelling. */
bool pz_pmu_find_alias(const char *pmu, const char *name, char alias[PZ_EVENT_TEXT_BYTES]);

/** Make `code` the event that the PMU lists under this name; false if there is none. */
bool pz_pmu_alias_code(const pz_pmu *pmu, const char *name, pz_perf_code *code);

#endif
