/* SPDX-License-Identifier: MIT */
/* How the library that `record --memory` preloads reports the heap. */
#ifndef PZ_RUNTIME_MARKUP_MARKS_H
#define PZ_RUNTIME_MARKUP_MARKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** From now on the pool "heap" is that library's; or, if it cannot see frees, the trace says so. */
void pz_heap_interpose(bool sees_frees);

void pz_heap_allocated(uintptr_t address, size_t bytes);
void pz_heap_freeing(uintptr_t address);

#endif
