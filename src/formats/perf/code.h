/* SPDX-License-Identifier: MIT */
/* The code that a perf.data's processes had mapped, and the names of its addresses. */
#ifndef PZ_FORMATS_PERF_CODE_H
#define PZ_FORMATS_PERF_CODE_H

#include "observe/jit_map.h"
#include "observe/mappings.h"
#include "store/write/writer.h"
#include "symbols/build_id.h"

typedef struct pz_perf_space {
    pz_mappings mappings; /* its `reader` stays 0, so no live process is ever read */
    pz_jit_map jit;
} pz_perf_space;

typedef struct pz_perf_map {
    uint64_t start, size, offset;
    uint64_t inode; /* 0 if it is not known */
    pz_build_id build_id;
    const char *path;
} pz_perf_map;

typedef struct pz_perf_code pz_perf_code;

/** `build_ids` leads from a path to a hexadecimal id. `recorded_at` is the file's mtime. */
pz_perf_code *pz_perf_code_new(pz_writer *writer, GHashTable *build_ids, int64_t recorded_at);

/** Clear all spaces first. */
void pz_perf_code_free(pz_perf_code *code);

void pz_perf_code_map(pz_perf_code *code, pz_perf_space *space, const pz_perf_map *map);
void pz_perf_code_map_kernel(pz_perf_code *code, const pz_perf_map *map);
void pz_perf_space_copy(pz_perf_space *to, const pz_perf_space *from);
void pz_perf_space_clear(pz_perf_space *space);

/** These append to an array of pz_stack_frame, innermost first. */
void pz_perf_code_name(pz_perf_code *code, pz_perf_space *space, uint64_t address, GArray *frames);
void pz_perf_code_name_kernel(pz_perf_code *code, uint64_t address, GArray *frames);

#endif
