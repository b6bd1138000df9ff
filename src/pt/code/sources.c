/* SPDX-License-Identifier: MIT */
/* Reads each source file once. */
#include "pt/code/sources.h"

#include <string.h>
#include <sys/stat.h>

enum {
    SOURCE_BYTES_MAX = 4 << 20
};

struct pz_pt_sources {
    GHashTable *lines; /* by "MODULE\nFILE" */
};

pz_pt_sources *pz_pt_sources_new(void)
{
    pz_pt_sources *sources = g_new(pz_pt_sources, 1);

    sources->lines =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    return sources;
}

void pz_pt_sources_free(pz_pt_sources *sources)
{
    if (sources)
        g_hash_table_unref(sources->lines);
    g_free(sources);
}

static bool is_newer(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static GPtrArray *read_lines(const pz_pt_module *module, const char *path)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *contents = NULL;
    struct stat source, binary;
    size_t size;

    if (stat(path, &source) != 0 || !S_ISREG(source.st_mode) || source.st_size == 0 ||
        source.st_size > SOURCE_BYTES_MAX || stat(module->path, &binary) != 0 ||
        is_newer(source.st_mtim, binary.st_mtim) ||
        !g_file_get_contents(path, &contents, &size, NULL))
        return lines;

    const char *at = contents + (g_str_has_prefix(contents, "\xef\xbb\xbf") ? 3 : 0);
    for (const char *end = contents + size; at < end;) {
        size_t length = strcspn(at, "\r\n");
        g_ptr_array_add(lines, g_strstrip(g_utf8_make_valid(at, (gssize)length)));
        at += length + (g_str_has_prefix(at + length, "\r\n") ? 2 : 1);
    }
    return lines;
}

const GPtrArray *pz_pt_sources_lines(pz_pt_sources *sources, const pz_pt_module *module,
                                     const char *path)
{
    g_autofree char *key = g_strconcat(module->path, "\n", path, NULL);
    GPtrArray *lines = g_hash_table_lookup(sources->lines, key);

    if (!lines) {
        lines = read_lines(module, path);
        g_hash_table_insert(sources->lines, g_steal_pointer(&key), lines);
    }
    return lines;
}
