/* SPDX-License-Identifier: MIT */
/* What this machine's Intel PT can do, and the `perf record` command that asks for it. */
#ifndef PZ_PT_CAPABILITIES_H
#define PZ_PT_CAPABILITIES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct pz_pt_capabilities {
    bool cycles; /* and a choice of PSB period */
    bool mtc, ptwrite, power_events, cr3_filter;
    bool large_buffers;
    uint32_t cycle_thresholds, mtc_periods, psb_periods; /* bit N: N is valid */
    uint32_t address_filters;
} pz_pt_capabilities;

/** `devices` is sysfs's bus/event_source/devices. Fails with PZ_ERR_UNSUPPORTED if there is no PT.
 */
pz_status pz_pt_capabilities_read(const char *devices, pz_pt_capabilities *out, pz_error *err);

/** A line for each capability. For g_free(). */
char *pz_pt_capabilities_text(const pz_pt_capabilities *capabilities);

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
