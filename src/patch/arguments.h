/* SPDX-License-Identifier: MIT */
/* Which values a patched call records, and where they are at its entry and its return. */
#ifndef PZ_PATCH_ARGUMENTS_H
#define PZ_PATCH_ARGUMENTS_H

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "patch/hook.h"
#include "wire/format.h"

#define PZ_RESULT_NAME "return"

/** Zeroed, it is empty. */
typedef struct pz_value_list {
    char format[PZ_SITE_ARGUMENTS_MAX * (PZ_FORMAT_NAME_BYTES + sizeof " =%.15g")];
    pz_hook_value values[PZ_SITE_ARGUMENTS_MAX];
    uint8_t count, string_count;
} pz_value_list;

typedef struct pz_call_values {
    pz_value_list arguments, result;
} pz_call_values;

/** The conversion for an integer of 1, 2, 4 or 8 bytes. */
const char *pz_integer_conversion(size_t bytes, bool is_signed);

/** False if the list has no space for it. `name` may be NULL; only an integer has a `conversion`.
 */
bool pz_value_list_add(pz_value_list *list, const char *name, pz_hook_value value,
                       const char *conversion);

/** What the System V ABI has given to earlier arguments. */
typedef struct pz_argument_places {
    uint16_t integers, reals, stack_words;
} pz_argument_places;

uint16_t pz_take_argument_place(pz_argument_places *places, bool is_real);

/** From the DWARF of the function that starts at `address`. A value in doubt is left out. */
void pz_call_values_read(Dwarf_Die *function, uint64_t address, bool is_clone, pz_call_values *out);

#endif
