/* SPDX-License-Identifier: MIT */
/* A folder of symbol files, each named for its build id in hex, shared by all sessions. */
#ifndef PZ_SYMBOLS_SYMBOL_STORE_H
#define PZ_SYMBOLS_SYMBOL_STORE_H

#include "base/error.h"
#include "symbols/build_id.h"

/** Where that build's file is, or would be. For g_free(). */
char *pz_symbol_store_path(const char *store, const pz_build_id *id);

bool pz_symbol_store_has(const char *store, const pz_build_id *id);

/**
 * Renames `file`, which lies on the store's file system, into the store. On failure it is removed.
 * @retval PZ_ERR_FORMAT It is no symbol file, or is of another build.
 */
pz_status pz_symbol_store_adopt(const char *store, const pz_build_id *id, const char *file,
                                pz_error *err);

#endif
