/* SPDX-License-Identifier: MIT */
/* The memory of an observed process: which code is mapped where, and reading the rest. */
#ifndef PZ_OBSERVE_MAPPINGS_H
#define PZ_OBSERVE_MAPPINGS_H

#include "observe/code_file.h"

typedef struct pz_mapping {
    uint64_t start, end;
    uint64_t bias;      /* an address less this is the file's own */
    pz_code_file *file; /* NULL for code that was made at run time */
    uint32_t module;    /* its id in the process's stream; 0 until it is sent */
    bool lacks_python;  /* it has been searched */
} pz_mapping;

/** Zeroed, it has none. */
typedef struct pz_mappings {
    uint32_t pid, count;
    uint32_t reader;   /* a live thread; the pid will not do once the main thread has exited */
    pz_mapping *items; /* by address */
} pz_mappings;

/** Replaces whatever it overlaps, and takes over the reference to its file. */
void pz_mappings_add(pz_mappings *mappings, pz_mapping added);
void pz_mappings_copy(pz_mappings *to, const pz_mappings *from);
void pz_mappings_clear(pz_mappings *mappings);

/** NULL if no code is known there. */
pz_mapping *pz_mappings_find(const pz_mappings *mappings, uint64_t address);

/** The `bytes` of code at `address`, from its file; or NULL. */
const uint8_t *pz_mappings_code(const pz_mappings *mappings, uint64_t address, size_t bytes);

/** Reads the process's memory as it is now, as far as it is mapped. Gives the count of bytes. */
size_t pz_mappings_read(const pz_mappings *mappings, uint64_t address, void *out, size_t bytes);

#endif
