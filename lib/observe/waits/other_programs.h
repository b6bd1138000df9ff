/* SPDX-License-Identifier: MIT */
/* Names the program that competes for a CPU, when it is none of the observed. */
#ifndef PZ_OBSERVE_WAITS_OTHER_PROGRAMS_H
#define PZ_OBSERVE_WAITS_OTHER_PROGRAMS_H

#include "observe/tasks.h"
#include "observe/waits/runs.h"

typedef struct pz_other_programs {
    uint64_t listed_ns, next_listing_ns;
    struct {
        char name[PZ_TASK_NAME_BYTES];
        bool are_several;
    } cpus[PZ_RUNS_CPUS_MAX];
} pz_other_programs;

/** The name of the one other program that wants that CPU about now, or "". */
const char *pz_other_program_on(pz_other_programs *others, const pz_tasks *tasks, uint32_t cpu);

#endif
