/* SPDX-License-Identifier: MIT */
/* Turns context switches, with each CPU's counter totals, into each thread's run slices. */
#ifndef PZ_FORMATS_XPERF_SLICES_H
#define PZ_FORMATS_XPERF_SLICES_H

#include "store/write/writer.h"

enum {
    PZ_XPERF_CPUS_MAX = 4096
};

typedef struct pz_xperf_switch {
    int64_t time_ns;
    uint32_t cpu; /* below PZ_XPERF_CPUS_MAX */
    int64_t new_tid, old_tid, old_pid;
    const char *old_program, *old_state, *wait_reason;
    const pz_counts *totals; /* of the CPU */
} pz_xperf_switch;

typedef struct pz_xperf_slices pz_xperf_slices;

pz_xperf_slices *pz_xperf_slices_new(pz_writer *writer);
void pz_xperf_slices_free(pz_xperf_slices *slices);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_xperf_slices, pz_xperf_slices_free)

void pz_xperf_slices_add(pz_xperf_slices *slices, const pz_xperf_switch *change);

/** Adds notices of what had to be left out. */
void pz_xperf_slices_finish(const pz_xperf_slices *slices);

#endif
