/* SPDX-License-Identifier: MIT */
/* A Windows image has no symbol table. Its names are in its PDB, which only the command reads. */
#include "runtime/sources/symbol_table.h"

uint64_t pz_module_file_stamp(const pz_module_record *module)
{
    (void)module;
    return 0;
}

bool pz_symbol_table_open(const pz_module_record *module, pz_symbol_table *table)
{
    (void)module, (void)table;
    return false;
}

size_t pz_symbol_table_read(pz_symbol_table *table, uint64_t *next, pz_table_symbol *out)
{
    (void)out;
    *next = table->symbol_count;
    return 0;
}

size_t pz_symbol_table_name(pz_symbol_table *table, const pz_table_symbol *symbol, uint8_t *out,
                            size_t most)
{
    (void)table, (void)symbol, (void)out, (void)most;
    return 0;
}
