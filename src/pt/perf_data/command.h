/* SPDX-License-Identifier: MIT */
/* The `perf record` command for what the user asked of the hardware. */
#ifndef PZ_PT_PERF_DATA_COMMAND_H
#define PZ_PT_PERF_DATA_COMMAND_H

#include "pt/capabilities.h"

#define PZ_PT_AUTOMATIC (-1)

/** The lists end with NULL. */
typedef struct pz_pt_request {
    const char *output;
    char *const *command;
    char *const *functions; /* NAME, or NAME@FILE */
    char *const *binaries;
    char *const *stops; /* NAME, NAME@FILE or START/SIZE@FILE */
    bool no_cycles, no_return_compression, ptwrite, power_events;
    bool kernel, no_user, system_wide, snapshot, no_cache;
    int64_t cycle_threshold, mtc_period, psb_period; /* or PZ_PT_AUTOMATIC */
    int64_t buffer_bytes;                            /* or PZ_PT_AUTOMATIC */
} pz_pt_request;

/**
 * Fills `words` with the command, and `notes` with sentences on what this CPU cannot give.
 * Both take strings for g_free(). A request that it cannot meet fails.
 */
pz_status pz_pt_plan_recording(const pz_pt_capabilities *capabilities, const pz_pt_request *request,
                               GPtrArray *words, GPtrArray *notes, pz_error *err);

#endif
