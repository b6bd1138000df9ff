/* SPDX-License-Identifier: MIT */
/* The places of separate debug files. */
#include "symbols/debug_files.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

/* The system's folder comes last. PERFZONE_DEBUG_PATH lists others, between colons. */
static GPtrArray *debug_folders(void)
{
    GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);
    const char *setting = g_getenv("PERFZONE_DEBUG_PATH");
    g_auto(GStrv) listed = g_strsplit(setting ? setting : "", ":", -1);
    for (char **folder = listed; *folder; folder++) {
        if (**folder)
            g_ptr_array_add(folders, g_strdup(*folder));
    }
    g_ptr_array_add(folders, g_strdup(SYSTEM_DEBUG_FOLDER));
    return folders;
}

void pz_debug_files_by_id(const pz_build_id *id, GPtrArray *paths)
{
    if (id->size < 2)
        return;
    pz_build_id_text hex = pz_build_id_hex(id);
    g_autoptr(GPtrArray) folders = debug_folders();
    for (guint i = 0; i < folders->len; i++)
        g_ptr_array_add(paths, g_strdup_printf("%s/.build-id/%.2s/%s.debug",
                                               (char *)folders->pdata[i], hex.text, hex.text + 2));
}

void pz_debug_files_by_link(const char *path, const char *link, GPtrArray *paths)
{
    if (strchr(link, '/'))
        return;
    /* A library is often loaded through a link, and its debug file lies by the file itself. */
    char real[PATH_MAX];
    g_autofree char *beside = g_path_get_dirname(realpath(path, real) ? real : path);
    g_ptr_array_add(paths, g_build_filename(beside, link, NULL));
    g_ptr_array_add(paths, g_build_filename(beside, ".debug", link, NULL));
    g_autoptr(GPtrArray) folders = debug_folders();
    for (guint i = 0; i < folders->len; i++) {
        g_ptr_array_add(paths, g_build_filename(folders->pdata[i], beside, link, NULL));
        g_ptr_array_add(paths, g_build_filename(folders->pdata[i], link, NULL));
    }
}

void pz_debug_files_by_pdb_name(const char *windows_path, GPtrArray *paths)
{
    g_autofree char *path = g_strdelimit(g_strdup(windows_path), "\\", '/');
    g_autofree char *name = g_path_get_basename(path);
    g_autoptr(GPtrArray) folders = debug_folders();
    for (guint i = 0; i < folders->len; i++)
        g_ptr_array_add(paths, g_build_filename(folders->pdata[i], name, NULL));
    /* Last, because when no place has the file, the user is told of the last one. */
    g_ptr_array_add(paths, g_build_filename(".", name, NULL));
}
