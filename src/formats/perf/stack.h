/* SPDX-License-Identifier: MIT */
/* A sample's frames: from the kernel's call chain, or unwound from its copy of the stack. */
#ifndef PZ_FORMATS_PERF_STACK_H
#define PZ_FORMATS_PERF_STACK_H

#include "formats/perf/code.h"
#include "pt/perf_data/read.h"

/** Fills an array of pz_stack_frame, innermost first. Gives how many of them are the kernel's. */
guint pz_perf_sample_frames(pz_perf_code *code, pz_perf_space *space, const pz_perf_record *sample,
                            GArray *frames);

static inline unsigned pz_perf_cpu_mode(const pz_perf_record *record)
{
    return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

#endif
