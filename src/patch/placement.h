/* SPDX-License-Identifier: MIT */
/* Decides whether a function can be patched safely, and which of its instructions must move. */
#ifndef PZ_PATCH_PLACEMENT_H
#define PZ_PATCH_PLACEMENT_H

#include "patch/branches.h"

enum {
    PZ_JUMP_BYTES = 5,
    PZ_SHORT_JUMP_BYTES = 2
};

typedef struct pz_placement {
    uint64_t entry;
    pz_code_range moved; /* the patch is at its start, which is past any endbr64 */
    uint64_t padding;    /* 0; or the patch is a short jump to a full one there */
} pz_placement;

/* These give NULL, or a reason that can follow "NAME is not recorded: ". */

/** Whether its return address may be changed. */
const char *pz_check_return(const pz_binary *binary, pz_code_range function, const char *name);

/** `used_padding` is a set of addresses that other functions of the module have taken. */
const char *pz_place_patch(const pz_binary *binary, const GArray *branches, pz_code_range function,
                           GHashTable *used_padding, pz_placement *out);

#endif
