/* SPDX-License-Identifier: MIT */
/* How the System V ABI passes a DWARF type, and whether its values can be recorded. */
#ifndef PZ_PATCH_TYPES_H
#define PZ_PATCH_TYPES_H

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "patch/hook.h"

typedef enum pz_passing {
    PZ_PASSED_SOMEHOW, /* so nothing is known of the arguments after it either */
    PZ_PASSED_IN_REGISTERS,
    PZ_PASSED_ON_STACK,
    PZ_PASSED_BY_ADDRESS
} pz_passing;

typedef struct pz_passed_type {
    pz_passing passing;
    uint32_t words;
    bool is_real[2]; /* for each word in a register */
    bool needs_16_bytes_alignment;
    bool is_vector; /* one register, but two words of the stack */

    bool is_recorded;
    const char *conversion; /* of an integer or an address */
    pz_hook_value value;    /* but for its places */
    uint32_t pointer_word;  /* of a counted string; the other is its length */
} pz_passed_type;

/** The type of a parameter, or the result of a function. With none it is `void`, of no words. */
pz_passed_type pz_passed_type_of(Dwarf_Die *owner, bool is_rust);

#endif
