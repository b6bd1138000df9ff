/* SPDX-License-Identifier: MIT */
/* Reads the symbol table of a loaded module from its file, in pieces and with no allocation. */
#ifndef PZ_RUNTIME_SOURCES_SYMBOL_TABLE_H
#define PZ_RUNTIME_SOURCES_SYMBOL_TABLE_H

#include "runtime/os/net.h"

typedef struct pz_symbol_table {
    pz_os_handle file;
    uint64_t file_stamp;
    uint64_t symbols_offset, symbol_count;
    uint64_t names_offset, names_bytes;
    bool is_full; /* it has more than the exported symbols */
} pz_symbol_table;

/** A function or a variable. The first three are as in a pz_symbol_record. */
typedef struct pz_table_symbol {
    uint64_t start, bytes, info;
    uint64_t name_offset;
} pz_table_symbol;

#define PZ_SYMBOLS_PER_READ 512

/** The `file_stamp` for the record of a module that has just been loaded. */
uint64_t pz_module_file_stamp(const pz_module_record *module);

/** Opens the table of that very build. One that is open is kept, unless its file has changed. */
bool pz_symbol_table_open(const pz_module_record *module, pz_symbol_table *table);

/** Reads up to PZ_SYMBOLS_PER_READ entries from `*next` on, and advances it. Gives those of use. */
size_t pz_symbol_table_read(pz_symbol_table *table, uint64_t *next, pz_table_symbol *out);

/** The name's length, with no NUL; 0 if it cannot be read or is longer than `most`. */
size_t pz_symbol_table_name(pz_symbol_table *table, const pz_table_symbol *symbol, uint8_t *out,
                            size_t most);

#endif
