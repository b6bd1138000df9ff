/* SPDX-License-Identifier: MIT */
/* What tells one build of a module from another: an ELF build id, or a PDB's GUID and age. */
#ifndef PZ_SYMBOLS_BUILD_ID_H
#define PZ_SYMBOLS_BUILD_ID_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PZ_BUILD_ID_MAX_BYTES = 64
};

typedef struct pz_build_id {
    uint32_t size; /* 0 if the module has none */
    uint8_t bytes[PZ_BUILD_ID_MAX_BYTES];
} pz_build_id;

typedef struct pz_build_id_text {
    char text[2 * PZ_BUILD_ID_MAX_BYTES + 1];
} pz_build_id_text;

/** One that is too long counts as none. */
pz_build_id pz_build_id_of(const void *bytes, size_t size);

bool pz_build_id_equal(const pz_build_id *a, const pz_build_id *b);

/** Lower-case hex. */
pz_build_id_text pz_build_id_hex(const pz_build_id *id);

#endif
