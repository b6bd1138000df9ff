/* SPDX-License-Identifier: MIT */
/* Records Intel PT with no PT hardware, by single-stepping a program. There is no timing. */
#ifndef PZ_PT_STEP_STEP_H
#define PZ_PT_STEP_STEP_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct pz_pt_step_options {
    const char *output;
    char *const *command;
    char *const *functions; /* NULL-terminated; if there are any, only they and their callees */
    bool caches_code;       /* in perf's build-id cache, so that it outlives a rebuild */
} pz_pt_step_options;

typedef struct pz_pt_step_result {
    int wait_status;
    int exec_errno; /* not 0 if the command could not be started */
    uint64_t instructions, calls;
    GPtrArray *warnings; /* sentences; for g_ptr_array_unref(), also after a failure */
} pz_pt_step_result;

/**
 * Returns when the command and all its descendants have ended. After SIGINT, SIGQUIT, SIGTERM or
 * SIGHUP it waits only for the command, and the others go on unrecorded.
 */
pz_status pz_pt_step(const pz_pt_step_options *options, pz_pt_step_result *result, pz_error *err);

#endif
