/* SPDX-License-Identifier: MIT */
/* What this machine's Intel PT can do. */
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

/** `devices` is sysfs's bus/event_source/devices. With no PT it gives PZ_ERR_UNSUPPORTED. */
pz_status pz_pt_capabilities_read(const char *devices, pz_pt_capabilities *out, pz_error *err);

/** A line for each capability. For g_free(). */
char *pz_pt_capabilities_text(const pz_pt_capabilities *capabilities);

/** The set bits, as "0,3,6-9". For g_free(). */
char *pz_pt_choices_text(uint32_t choices);

#endif
