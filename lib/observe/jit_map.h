/* SPDX-License-Identifier: MIT */
/*
 * Names for code that was made at run time. A JIT compiler lists it in /tmp/perf-PID.map, with a
 * line "START SIZE NAME" for each function; a later line replaces those that it overlaps.
 */
#ifndef PZ_OBSERVE_JIT_MAP_H
#define PZ_OBSERVE_JIT_MAP_H

#include "observe/code_file.h"

typedef struct pz_jit_function {
    pz_code_range range;
    char *name;
    bool is_sent; /* for the caller */
} pz_jit_function;

/** Zeroed, it is empty. */
typedef struct pz_jit_map {
    pz_jit_function *functions; /* by address */
    size_t count, capacity;
    uint64_t read_bytes;
    bool is_current; /* the caller clears this when the file may have grown */
} pz_jit_map;

/** NULL if the file names nothing there. The result lasts until the next call. */
pz_jit_function *pz_jit_map_find(pz_jit_map *map, uint32_t pid, uint64_t address);

void pz_jit_map_clear(pz_jit_map *map);

#endif
