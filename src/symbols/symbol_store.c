/* SPDX-License-Identifier: MIT */
/* The symbol store. A file is checked before it gets its name, so readers may trust the name. */
#include "symbols/symbol_store.h"

#include <stdio.h>
#include <unistd.h>

#include "symbols/symbols.h"

char *pz_symbol_store_path(const char *store, const pz_build_id *id)
{
    return g_build_filename(store, pz_build_id_hex(id).text, NULL);
}

bool pz_symbol_store_has(const char *store, const pz_build_id *id)
{
    g_autofree char *path = pz_symbol_store_path(store, id);
    return g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

static pz_status check_and_rename(const char *store, const pz_build_id *id, const char *file,
                                  pz_error *err)
{
    g_autoptr(pz_symbols) symbols = NULL;
    PZ_TRY(pz_symbols_open(file, &(pz_symbol_search){.store_only = true}, &symbols, err));
    if (id->size == 0 || !pz_build_id_equal(id, pz_symbols_build_id(symbols)))
        return pz_fail(err, PZ_ERR_FORMAT, "the symbol file is not of build %s",
                       pz_build_id_hex(id).text);

    g_autofree char *path = pz_symbol_store_path(store, id);
    if (g_mkdir_with_parents(store, 0700) != 0 || rename(file, path) != 0)
        return pz_fail_errno(err, "cannot write %s", path);
    return PZ_OK;
}

pz_status pz_symbol_store_adopt(const char *store, const pz_build_id *id, const char *file,
                                pz_error *err)
{
    pz_status status = check_and_rename(store, id, file, err);
    if (status != PZ_OK)
        unlink(file);
    return status;
}
