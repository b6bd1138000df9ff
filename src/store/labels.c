/* SPDX-License-Identifier: MIT */
/* A tree puts the labels in order, and keeps the last of each name. */
#include "store/labels.h"

#include <string.h>

#include "base/text.h"

static int by_name(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    return strcmp(left, right);
}

static void put(GTree *labels, const char *name, const char *value)
{
    if (*value)
        g_tree_replace(labels, pz_text_printable(name), pz_text_printable(value));
}

static bool put_all(GTree *labels, const char *text)
{
    bool is_clean = true;
    g_auto(GStrv) items = g_strsplit(g_str_has_prefix(text, "\uFEFF") ? text + 3 : text, ",", -1);
    for (char **item = items; *item; item++) {
        char *equals = strchr(g_strstrip(*item), '=');
        if (!equals || equals == *item) {
            is_clean &= !**item;
            continue;
        }
        *equals = '\0';
        put(labels, g_strstrip(*item), g_strstrip(equals + 1));
    }
    return is_clean;
}

static gboolean append(void *name, void *value, void *builder)
{
    g_strv_builder_add_many(builder, name, value, NULL);
    return false;
}

static char **list(GTree *labels)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_tree_foreach(labels, append, builder);
    return g_strv_builder_end(builder);
}

char **pz_labels_parse(const char *text, bool *is_clean)
{
    g_autoptr(GTree) labels = g_tree_new_full(by_name, NULL, g_free, g_free);
    bool was_clean = put_all(labels, text);
    if (is_clean)
        *is_clean = was_clean;
    return list(labels);
}

char **pz_labels_of(const pz_catalog *catalog, uint32_t process)
{
    const pz_process_info *info = pz_catalog_process(catalog, process);
    g_autoptr(GTree) labels = g_tree_new_full(by_name, NULL, g_free, g_free);
    put(labels, "app", *info->name ? info->name : pz_catalog_property(catalog, "app"));
    put(labels, "build", info->id ? info->build : pz_catalog_property(catalog, "build"));
    put(labels, "host", pz_catalog_property(catalog, "host"));
    put_all(labels, info->labels);
    return list(labels);
}

const char *pz_label_value(char *const *labels, const char *name)
{
    for (; *labels; labels += 2)
        if (strcmp(*labels, name) == 0)
            return labels[1];
    return NULL;
}
