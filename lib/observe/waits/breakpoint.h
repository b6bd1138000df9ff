/* SPDX-License-Identifier: MIT */
/*
 * A hardware breakpoint on one thread, through perf: it notes when the thread writes a word or
 * enters a function. It needs no privilege, sends no signal, and costs a few microseconds a hit.
 */
#ifndef PZ_OBSERVE_WAITS_BREAKPOINT_H
#define PZ_OBSERVE_WAITS_BREAKPOINT_H

#include "counters/perf/calls.h"

enum {
    PZ_BREAKPOINT_HITS_MAX = 100 /* the kernel then turns it off, so a hot address costs little */
};

typedef struct pz_breakpoint {
    struct perf_event_mmap_page *page;
} pz_breakpoint;

typedef struct pz_hit {
    uint64_t ns;
    uint64_t argument; /* of a function: the one that was asked for */
} pz_hit;

/** `argument` counts from 0, up to 5. Gives 0 or an errno. It holds no descriptor. */
int pz_breakpoint_set(pz_breakpoint *breakpoint, uint32_t tid, uint64_t address, bool is_on_code,
                      int argument);
void pz_breakpoint_clear(pz_breakpoint *breakpoint);

uint32_t pz_breakpoint_hit_count(const pz_breakpoint *breakpoint);
pz_hit pz_breakpoint_hit(const pz_breakpoint *breakpoint, uint32_t index);

#endif
