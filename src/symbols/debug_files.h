/* SPDX-License-Identifier: MIT */
/* Where an ELF file's separate debug file may be: the places that GDB documents. */
#ifndef PZ_SYMBOLS_DEBUG_FILES_H
#define PZ_SYMBOLS_DEBUG_FILES_H

#include "symbols/symbols.h"

/* All append paths, for g_free(), that need not exist. */
void pz_debug_files_by_id(const pz_build_id *id, const pz_symbol_search *search, GPtrArray *paths);
void pz_debug_files_by_link(const char *path, const char *link, const pz_symbol_search *search,
                            GPtrArray *paths);

/** A Windows path means nothing here, so a PDB is sought by its name alone. */
void pz_debug_files_by_pdb_name(const char *windows_path, const pz_symbol_search *search,
                                GPtrArray *paths);

#endif
