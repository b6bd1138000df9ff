/* SPDX-License-Identifier: MIT */
/* Where a module's separate debug file may be. For ELF these are mostly GDB's places. */
#ifndef PZ_SYMBOLS_DEBUG_FILES_H
#define PZ_SYMBOLS_DEBUG_FILES_H

#include <glib.h>

#include "symbols/build_id.h"

/* All append paths, for g_free(), that need not exist. */
void pz_debug_files_by_id(const pz_build_id *id, GPtrArray *paths);
void pz_debug_files_by_link(const char *path, const char *link, GPtrArray *paths);

/** A Windows path means nothing here, so a PDB is sought by its name alone. */
void pz_debug_files_by_pdb_name(const char *windows_path, GPtrArray *paths);

#endif
