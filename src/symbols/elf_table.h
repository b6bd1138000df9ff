/* SPDX-License-Identifier: MIT */
/* ELF symbols of one type, in the order of their addresses. */
#ifndef PZ_SYMBOLS_ELF_TABLE_H
#define PZ_SYMBOLS_ELF_TABLE_H

#include <gelf.h>

#include "symbols/elf_code.h"

typedef struct pz_elf_table pz_elf_table;

/** Reads the functions, or else the variables, of the files. They must stay open. */
pz_elf_table *pz_elf_table_read(Elf *const *files, size_t file_count, bool functions);
void pz_elf_table_free(pz_elf_table *table); /* accepts NULL */

bool pz_elf_table_at(pz_elf_table *table, uint64_t address, pz_symbol *out);
void pz_elf_table_find(pz_elf_table *table, const char *name, GArray *found);

/** As pz_symbols_list_functions(). */
GArray *pz_elf_table_list(const pz_elf_table *table);

/** Among the names of one address, the one of lowest rank is shown. */
unsigned pz_elf_symbol_rank(const GElf_Sym *symbol, const char *name);

/** Demangled, and without a version. For g_free(). */
char *pz_elf_shown_name(const char *linked_name);

#endif
