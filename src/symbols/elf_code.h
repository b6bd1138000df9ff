/* SPDX-License-Identifier: MIT */
/* What patching needs of an ELF module beyond symbols.h: all its functions, and its DWARF. */
#ifndef PZ_SYMBOLS_ELF_CODE_H
#define PZ_SYMBOLS_ELF_CODE_H

#include <elfutils/libdw.h>

#include "symbols/symbols.h"

typedef struct pz_elf_function {
    const char *linked_name; /* may end in a version, as "memcpy@@GLIBC_2.14" */
    uint64_t start, size;
    bool is_ifunc, is_local;
} pz_elf_function;

/** The module's own file. NULL if the symbols are not ELF's, and then the rest may not be called.
 */
Elf *pz_symbols_elf(pz_symbols *symbols);

/** An array of pz_elf_function, by address. Of the names of one address, the best comes first. */
GArray *pz_symbols_list_functions(pz_symbols *symbols);

/** NULL if there is no debug info. */
Dwarf *pz_symbols_dwarf(pz_symbols *symbols);

/** The DW_TAG_subprogram whose code starts at `address`. */
bool pz_symbols_function_entry(pz_symbols *symbols, uint64_t address, Dwarf_Die *out);

#endif
