/* SPDX-License-Identifier: MIT */
/* Stacks that differ only in their lines or threads make one line of text. */
#include <inttypes.h>

#include "base/text.h"
#include "query/samples/export.h"
#include "query/samples/profile.h"

static char *fold(const pz_stack_info *stack, pz_sample_mode mode)
{
    GString *text = g_string_new(stack->frame_count ? "" : "[unknown];");
    for (uint32_t level = stack->frame_count; level-- > 0;) {
        g_autofree char *name = pz_text_printable(pz_frame_function(&stack->frames[level]));
        g_string_append_printf(text, "%s;", g_strdelimit(name, ";", ':'));
    }
    if (mode == PZ_SAMPLE_USER)
        g_string_truncate(text, text->len - 1);
    else
        g_string_append_printf(text, "[%s]", pz_sample_mode_name(mode));
    return g_string_free(text, false);
}

static int compare_texts(gconstpointer left, gconstpointer right, gpointer unused)
{
    (void)unused;
    return strcmp(left, right);
}

static gboolean write_line(gpointer text, gpointer weight, gpointer file)
{
    return fprintf(file, "%s %" PRIu64 "\n", (char *)text, (uint64_t)GPOINTER_TO_SIZE(weight)) < 0;
}

pz_status pz_export_folded_samples(pz_trace *trace, const pz_selection *selection, FILE *file,
                                   pz_error *err)
{
    g_auto(pz_profile) profile = {0};
    PZ_TRY(pz_samples_each(trace, *selection, pz_profile_add, &profile, err));

    g_autoptr(GTree) lines = g_tree_new_full(compare_texts, NULL, g_free, NULL);
    for (guint i = 0; i < pz_profile_entry_count(&profile); i++) {
        const pz_profile_entry *entry = &g_array_index(profile.entries, pz_profile_entry, i);
        char *text = fold(pz_catalog_stack(pz_trace_catalog(trace), entry->stack), entry->mode);
        size_t weight = GPOINTER_TO_SIZE(g_tree_lookup(lines, text)) + (size_t)entry->weight;
        g_tree_replace(lines, text, GSIZE_TO_POINTER(weight));
    }
    g_tree_foreach(lines, write_line, file);
    return PZ_OK;
}
