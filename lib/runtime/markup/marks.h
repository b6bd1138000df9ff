/* SPDX-License-Identifier: MIT */
/* What the rest of the runtime, and the library that `record --memory` preloads, may record. */
#ifndef PZ_RUNTIME_MARKUP_MARKS_H
#define PZ_RUNTIME_MARKUP_MARKS_H

#include <perfzone/perfzone.h>
#include <stdbool.h>

#include "wire/events.h"

/**
 * A span of a plain kind, from `start_ticks` until now; 0 gives a point. The site's group is the
 * kind's name in store/kinds.def, and the format names its arguments, as in "bytes=%zu".
 */
void pz_mark_span(pz_site *site, uint64_t start_ticks, const char *format, ...) PZ_PRINTF(3, 4);

void pz_mark_frame(pz_site *site, pz_op op, pz_frame_data data);

/** From now on the pool "heap" is that library's; or, if it cannot see frees, the trace says so. */
void pz_heap_interpose(bool sees_frees);

void pz_heap_allocated(uintptr_t address, size_t bytes);
void pz_heap_freeing(uintptr_t address);

#endif
