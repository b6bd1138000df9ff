/* SPDX-License-Identifier: MIT */
/* Folded stacks, as flamegraph.pl and speedscope read them: "main;parse 1234", with self time. */
#include <inttypes.h>

#include "base/text.h"
#include "formats/export/export.h"
#include "store/read/totals.h"

static char *frame_name(const pz_site_info *site)
{
    return g_strdelimit(pz_text_printable(!site->id     ? "(other calls)"
                                          : *site->name ? site->name
                                                        : "(unnamed)"),
                        ";", ':');
}

pz_status pz_export_folded(pz_trace *trace, const pz_selection *selection, FILE *file,
                           pz_error *err)
{
    g_auto(pz_call_paths) by_site = {0};
    PZ_TRY(pz_trace_call_paths(trace, selection, &by_site, NULL, err));

    /* Sites of one name make one frame. Here a path's "site" is an index into `names`. */
    g_auto(pz_call_paths) by_name = {0};
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_str_hash, g_str_equal);
    uint32_t *merged = g_new0(uint32_t, by_site.count);
    g_ptr_array_add(names, frame_name(pz_catalog_site(pz_trace_catalog(trace), 0)));
    for (uint32_t i = 1; i < by_site.count; i++) {
        const pz_call_path *path = &by_site.paths[i];
        const pz_site_info *site = pz_catalog_site(pz_trace_catalog(trace), path->site);
        if (site->id && !g_hash_table_contains(indexes, site->name)) {
            g_hash_table_insert(indexes, (void *)site->name, GUINT_TO_POINTER(names->len));
            g_ptr_array_add(names, frame_name(site));
        }
        uint32_t name = site->id ? GPOINTER_TO_UINT(g_hash_table_lookup(indexes, site->name)) : 0;
        merged[i] = pz_call_paths_child(&by_name, merged[path->parent], name);
        by_name.paths[merged[i]].self += path->self;
    }
    g_free(merged);

    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    for (uint32_t i = 1; i < by_name.count && !ferror(file); i++) {
        if (by_name.paths[i].self == 0)
            continue;
        g_ptr_array_set_size(stack, 0);
        for (uint32_t at = i; at; at = by_name.paths[at].parent)
            g_ptr_array_add(stack, names->pdata[by_name.paths[at].site]);
        for (guint level = stack->len; level-- > 0;)
            fprintf(file, "%s%c", (const char *)stack->pdata[level], level ? ';' : ' ');
        fprintf(file, "%" PRIu64 "\n", by_name.paths[i].self);
    }
    return PZ_OK;
}
