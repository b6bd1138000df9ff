/* SPDX-License-Identifier: MIT */
/* Windows' counter sources, by their own names and by the portable ones. */
#ifndef PZ_COUNTERS_ETW_SOURCES_H
#define PZ_COUNTERS_ETW_SOURCES_H

#include "counters/backend.h"

typedef struct pz_etw_source {
    uint32_t id; /* differs between vendors and versions of Windows */
    char name[PZ_EVENT_TEXT_BYTES];
} pz_etw_source;

typedef struct pz_etw_sources {
    pz_etw_source *all; /* for free() */
    size_t count;
    unsigned long error; /* Windows' code, if there is no list */
} pz_etw_sources;

/** What this machine offers, less the timer. Needs no privilege. */
pz_etw_sources pz_etw_sources_list(void);

/** The source that counts `event`; or NULL, with the event refused. */
const pz_etw_source *pz_etw_sources_resolve(const pz_etw_sources *sources, pz_counter_event *event);

/* Reasons that both the list and a session can give. */
extern const char pz_etw_reason_no_etw[];
extern const char pz_etw_advice_no_pmu[];

#endif
