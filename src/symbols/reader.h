/* SPDX-License-Identifier: MIT */
/* What each kind of symbol file implements. The readers are listed in symbols.c. */
#ifndef PZ_SYMBOLS_READER_H
#define PZ_SYMBOLS_READER_H

#include "symbols/symbols.h"

typedef struct pz_symbol_reader pz_symbol_reader;

/** A reader's own struct starts with this. */
struct pz_symbols {
    const pz_symbol_reader *reader;
    pz_build_id build_id;
    size_t debug_bytes; /* of the file that has its debug information; 0 if not known */
    /* Set in symbols.c. */
    char *path;
    uint64_t inode, file_stamp;
};

/** `variable_at`, `frames_at` and `find` may be NULL. */
struct pz_symbol_reader {
    const char *magic; /* how its files begin */
    pz_status (*open)(const char *path, const pz_symbol_search *search, pz_symbols **out,
                      pz_error *err);
    void (*close)(pz_symbols *symbols);
    bool (*function_at)(pz_symbols *symbols, uint64_t address, pz_symbol *out);
    bool (*variable_at)(pz_symbols *symbols, uint64_t address, pz_symbol *out);
    bool (*line_at)(pz_symbols *symbols, uint64_t address, pz_source_line *out);
    void (*frames_at)(pz_symbols *symbols, uint64_t address, GArray *frames);
    void (*find)(pz_symbols *symbols, const char *name, GArray *found);
};

extern const pz_symbol_reader pz_elf_reader;
extern const pz_symbol_reader pz_pdb_reader;

#endif
