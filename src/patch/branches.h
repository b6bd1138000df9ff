/* SPDX-License-Identifier: MIT */
/* Finds all that leads into some functions, from anywhere in their module. */
#ifndef PZ_PATCH_BRANCHES_H
#define PZ_PATCH_BRANCHES_H

#include "patch/binary.h"

typedef struct pz_branch {
    uint64_t from, from_end; /* both 0 for a way in that cannot be moved, such as a symbol */
    uint64_t to;
} pz_branch;

/**
 * An array of pz_branch, by `to`, that go into the `functions` (pz_code_range). Calls of them, and
 * jumps to their start from outside, are left out.
 */
GArray *pz_branches_find(const pz_binary *binary, const GArray *functions);

/** The index of the first that goes to `address` or beyond. */
guint pz_branches_first(const GArray *branches, uint64_t address);

#endif
