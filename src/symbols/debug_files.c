/* SPDX-License-Identifier: MIT */
/* The places of separate debug files. */
#include "symbols/debug_files.h"

#include <string.h>

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/* The system's folder comes last. PERFZONE_DEBUG_PATH lists others, between colons. */
static GPtrArray *debug_folders(const pz_symbol_search *search)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    if (search->root)
        g_ptr_array_add(folders, g_build_filename(search->root, SYSTEM_DEBUG_FOLDER, NULL));
    const char *setting = g_getenv("PERFZONE_DEBUG_PATH");
    g_auto(GStrv) listed = g_strsplit(setting ? setting : "", ":", -1);
    for (char **folder = listed; *folder; folder++) {
        if (**folder)
            g_ptr_array_add(folders, g_strdup(*folder));
    }
    g_ptr_array_add(folders, g_strdup(SYSTEM_DEBUG_FOLDER));
    return folders;
}

void pz_debug_files_by_id(const pz_build_id *id, const pz_symbol_search *search, GPtrArray *paths)
{
    if (id->size < 2)
        return;
    pz_build_id_text hex = pz_build_id_hex(id);
    g_autoptr(GPtrArray) folders = debug_folders(search);
    for (guint i = 0; i < folders->len; i++)
        g_ptr_array_add(paths, g_strdup_printf("%s/.build-id/%.2s/%s.debug",
                                               (char *)folders->pdata[i], hex.text, hex.text + 2));
}

void pz_debug_files_by_link(const char *path, const char *link, const pz_symbol_search *search,
                            GPtrArray *paths)
{
    if (search->store_only || strchr(link, '/'))
        return;
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    g_autofree char *beside = g_path_get_dirname(absolute);
    g_ptr_array_add(paths, g_build_filename(beside, link, NULL));
    g_ptr_array_add(paths, g_build_filename(beside, ".debug", link, NULL));
    g_autoptr(GPtrArray) folders = debug_folders(search);
    for (guint i = 0; i < folders->len; i++)
        g_ptr_array_add(paths, g_build_filename(folders->pdata[i], beside, link, NULL));
}

void pz_debug_files_by_pdb_name(const char *windows_path, const pz_symbol_search *search,
                                GPtrArray *paths)
{
    g_autofree char *path = g_strdelimit(g_strdup(windows_path), "\\", '/');
    g_autofree char *name = g_path_get_basename(path);
    g_autoptr(GPtrArray) folders = debug_folders(search);
    for (guint i = 0; i < folders->len; i++)
        g_ptr_array_add(paths, g_build_filename(folders->pdata[i], name, NULL));
    /* Last, because the last failure is the one that the user is told. */
    g_ptr_array_add(paths, g_build_filename(search->root ? search->root : ".", name, NULL));
}
