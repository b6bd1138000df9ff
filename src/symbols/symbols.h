/* SPDX-License-Identifier: MIT */
/*
 * Names for the addresses of one module. Addresses are the file's own: ELF virtual addresses, or
 * RVAs for Windows. Texts last as long as the pz_symbols, which belongs to one thread at a time.
 */
#ifndef PZ_SYMBOLS_SYMBOLS_H
#define PZ_SYMBOLS_SYMBOLS_H

#include <glib.h>
#include <stdint.h>

#include "base/error.h"
#include "symbols/build_id.h"

typedef struct pz_symbols pz_symbols;

typedef struct pz_symbol {
    const char *name; /* demangled */
    uint64_t start, size;
    bool is_ifunc; /* it only chooses the code that calls of that name go to */
} pz_symbol;

typedef struct pz_source_line {
    const char *file;
    uint32_t line;
} pz_source_line;

/** Zeroed, it looks in the usual places on this machine. The network is never asked. */
typedef struct pz_symbol_search {
    const char *store;   /* a folder as in symbol_store.h */
    bool store_only;     /* open no path that a module names, since it came from elsewhere */
    uint64_t file_stamp; /* as in the module's record: unless it is 0, the file must have it */
} pz_symbol_search;

/** Opens the file at `path`, and its separate debug file if there is one. `search` may be NULL. */
pz_status pz_symbols_open(const char *path, const pz_symbol_search *search, pz_symbols **out,
                          pz_error *err);

/**
 * Finds the symbols of a module that a program had loaded. A file with another build id is never
 * used. `debug_path` is the PDB that a Windows image names, or NULL.
 */
pz_status pz_symbols_locate(const char *path, const char *debug_path, const pz_build_id *id,
                            const pz_symbol_search *search, pz_symbols **out, pz_error *err);

void pz_symbols_close(pz_symbols *symbols); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_symbols, pz_symbols_close)

/** Whether its file was written over since it was opened. It must then not be read again. */
bool pz_symbols_are_overwritten(const pz_symbols *symbols);

const pz_build_id *pz_symbols_build_id(const pz_symbols *symbols);

/** Whether its first look-up may take many milliseconds. */
bool pz_symbols_are_large(const pz_symbols *symbols);

/** The function, or the variable, that holds `address`. */
bool pz_symbols_function_at(pz_symbols *symbols, uint64_t address, pz_symbol *out);
bool pz_symbols_variable_at(pz_symbols *symbols, uint64_t address, pz_symbol *out);

bool pz_symbols_line_at(pz_symbols *symbols, uint64_t address, pz_source_line *out);

/** One of the functions whose code an address is. `source.file` is NULL if no line is known. */
typedef struct pz_source_frame {
    const char *inlined_name; /* NULL for the function that was really called */
    pz_source_line source;
} pz_source_frame;

/** Appends to an array of pz_source_frame those that were inlined, innermost first, then that. */
void pz_symbols_frames_at(pz_symbols *symbols, uint64_t address, GArray *frames);

/**
 * Appends to an array of pz_symbol every function called `name`: as the linker spells it, or
 * demangled, with or without its parameters. If there is none, those that it is the stem of.
 */
void pz_symbols_find(pz_symbols *symbols, const char *name, GArray *found);

/** Whether `name` is a variant of `stem`: stem(int), the clone stem.isra.0, or stem::<u8>. */
bool pz_symbol_has_stem(const char *name, const char *stem);

/** `name` demangled (C++ and Rust), or a copy of it. For g_free(). */
char *pz_demangle(const char *name);

#endif
