/* SPDX-License-Identifier: MIT */
/* The running kernel's functions, for a recording that was made on the same build of it. */
#ifndef PZ_FORMATS_PERF_KERNEL_SYMBOLS_H
#define PZ_FORMATS_PERF_KERNEL_SYMBOLS_H

#include <glib.h>

#include "symbols/build_id.h"

/**
 * The kernel moves at each boot, so the recording tells where its symbol `anchor` was. Gives NULL
 * if another build runs now, or hides its addresses. The names are put in `texts`.
 */
GArray *pz_kernel_symbols_read(const pz_build_id *id, const char *anchor, uint64_t anchor_address,
                               GStringChunk *texts);

/** NULL outside the kernel's own code, as in a module. */
const char *pz_kernel_symbols_find(const GArray *symbols, uint64_t address);

#endif
