/* SPDX-License-Identifier: MIT */
/* Ordering call paths into a tree, and rolling it up by name or group. */
#include "query/calls/tree.h"

#include <string.h>

#include "query/stats.h"

/* Makes the paths that differ only in sites of equal name one path. */
static void merge_names(const pz_catalog *catalog, pz_call_paths *table)
{
    g_autoptr(GHashTable) first_of_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree uint32_t *mapped = g_new0(uint32_t, table->count + 1);
    pz_call_paths merged = {0};

    for (uint32_t i = 1; i < table->count; i++) {
        const pz_call_path *path = &table->paths[i];
        const pz_site_info *site = pz_catalog_site(catalog, path->site);
        uint32_t first = GPOINTER_TO_UINT(g_hash_table_lookup(first_of_name, site->name));
        if (!first && site->id)
            g_hash_table_insert(first_of_name, (char *)site->name, GUINT_TO_POINTER(site->id));
        uint32_t parent = mapped[path->parent];
        mapped[i] = pz_call_paths_child(&merged, parent, first && site->id ? first : site->id);
        pz_call_paths_count(&merged, parent, mapped[i], path->count, path->total, path->self);
    }
    pz_call_paths_clear(table);
    *table = merged;
}

typedef struct place {
    uint64_t children_total;
    uint32_t size;      /* of its subtree; 0 if nothing ended in it */
    uint32_t index;     /* in the tree */
    uint32_t next_free; /* where its next child goes */
} place;

static int by_parent_then_total(const void *a, const void *b, void *context)
{
    const pz_call_path *paths = context;
    const pz_call_path *x = &paths[*(const uint32_t *)a], *y = &paths[*(const uint32_t *)b];
    if (x->parent != y->parent)
        return x->parent < y->parent ? -1 : 1;
    if (x->total != y->total)
        return x->total < y->total ? 1 : -1;
    return (x->site > y->site) - (x->site < y->site);
}

/* With no recursion, as the tree may be tens of thousands deep. */
static void arrange(const pz_catalog *catalog, pz_call_paths *table, pz_call_tree *out)
{
    g_autofree place *places = g_new0(place, table->count);
    g_autofree uint32_t *order = g_new(uint32_t, table->count);
    for (uint32_t i = table->count; i-- > 1;) {
        pz_call_path *path = &table->paths[i];
        path->total = MAX(path->total, path->self + places[i].children_total);
        places[i].size += places[i].size || path->count || path->self;
        places[path->parent].children_total += path->total;
        places[path->parent].size += places[i].size;
        order[i - 1] = i;
    }
    g_qsort_with_data(order, (gint)table->count - 1, sizeof *order, by_parent_then_total,
                      table->paths);

    out->count = places[0].size;
    out->nodes = g_new(pz_call_node, out->count + 1);
    for (uint32_t i = 0; i + 1 < table->count; i++) {
        const pz_call_path *path = &table->paths[order[i]];
        place *own = &places[order[i]], *parent = &places[path->parent];
        if (own->size == 0)
            continue;
        own->index = parent->next_free;
        own->next_free = own->index + 1;
        parent->next_free += own->size;
        out->nodes[own->index] = (pz_call_node){
            .site = pz_catalog_site(catalog, path->site),
            .parent = path->parent ? (int32_t)parent->index : -1,
            .depth = path->parent ? out->nodes[parent->index].depth + 1 : 0,
            .count = path->count,
            .self = path->self,
            .total = path->total,
        };
    }
}

pz_status pz_call_tree_query(pz_trace *trace, const pz_selection *selection, bool by_site,
                             pz_call_tree *out, pz_error *err)
{
    g_auto(pz_call_paths) table = {0};
    *out = (pz_call_tree){0};
    PZ_TRY(pz_trace_call_paths(trace, selection, &table, &out->coverage, err));
    if (!by_site)
        merge_names(pz_trace_catalog(trace), &table);
    if (table.count)
        arrange(pz_trace_catalog(trace), &table, out);
    return PZ_OK;
}

void pz_call_tree_clear(pz_call_tree *tree)
{
    g_free(tree->nodes);
    *tree = (pz_call_tree){0};
}

const char *pz_call_node_name(const pz_call_node *node)
{
    return node->site->id ? node->site->name : "(other calls)";
}

void pz_call_tree_json(pz_json *json, const char *key, const pz_trace *trace,
                       const pz_call_tree *tree, uint64_t least_total)
{
    g_autofree int32_t *written_at = g_new0(int32_t, tree->count + 1);
    int32_t written = 0;

    pz_json_array(json, key);
    for (size_t i = 0; i < tree->count; i++) {
        const pz_call_node *node = &tree->nodes[i];
        if (node->total < least_total)
            continue;
        written_at[i] = written++;
        pz_json_object(json, NULL);
        pz_json_text(json, "name", pz_call_node_name(node));
        pz_json_id(json, "site_id", node->site->id);
        pz_json_int(json, "parent", node->parent < 0 ? -1 : written_at[node->parent]);
        pz_json_uint(json, "depth", node->depth);
        pz_json_uint(json, "count", node->count);
        pz_json_amount(json, trace, "total", true, (int64_t)node->total);
        pz_json_amount(json, trace, "self", true, (int64_t)node->self);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
}

typedef struct rolling {
    GArray *rollups;
    GHashTable *index_of; /* name to 1 + index */
    GArray *covered_to;   /* for each rollup: the end of the subtree counted last */
} rolling;

static void roll(rolling *state, const char *name, const pz_call_node *node, size_t at,
                 size_t subtree_end)
{
    guint index = GPOINTER_TO_UINT(g_hash_table_lookup(state->index_of, name));
    if (!index) {
        pz_rollup added = {g_strdup(name)};
        g_array_append_val(state->rollups, added);
        g_array_set_size(state->covered_to, index = state->rollups->len);
        g_hash_table_insert(state->index_of, added.name, GUINT_TO_POINTER(index));
    }
    pz_rollup *rollup = &g_array_index(state->rollups, pz_rollup, index - 1);
    size_t *covered_to = &g_array_index(state->covered_to, size_t, index - 1);
    rollup->count += node->count;
    rollup->self += node->self;
    if (at >= *covered_to) {
        rollup->total += node->total;
        *covered_to = subtree_end;
    }
}

static void clear_rollup(void *rollup)
{
    g_free(((pz_rollup *)rollup)->name);
}

static int by_total(const void *a, const void *b)
{
    const pz_rollup *x = a, *y = b;
    return x->total != y->total ? (x->total < y->total ? 1 : -1) : strcmp(x->name, y->name);
}

GArray *pz_call_tree_by_group(const pz_call_tree *tree)
{
    g_autoptr(GHashTable) index_of = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) covered_to = g_array_new(FALSE, TRUE, sizeof(size_t));
    rolling state = {g_array_new(FALSE, FALSE, sizeof(pz_rollup)), index_of, covered_to};
    g_array_set_clear_func(state.rollups, clear_rollup);

    g_autofree size_t *descendants = g_new0(size_t, tree->count + 1);
    for (size_t i = tree->count; i-- > 0;)
        if (tree->nodes[i].parent >= 0)
            descendants[tree->nodes[i].parent] += descendants[i] + 1;

    for (size_t i = 0; i < tree->count; i++) {
        const pz_call_node *node = &tree->nodes[i];
        g_autofree char *name = g_strdup(node->site->group);
        for (char *slash = name; slash && *name;) {
            roll(&state, name, node, i, i + 1 + descendants[i]);
            if ((slash = strrchr(name, '/')))
                *slash = '\0';
        }
    }
    g_array_sort(state.rollups, by_total);
    return state.rollups;
}

void pz_rollups_json(pz_json *json, const char *key, const pz_trace *trace, const GArray *rollups)
{
    pz_json_array(json, key);
    for (guint i = 0; i < rollups->len; i++) {
        const pz_rollup *rollup = &g_array_index(rollups, pz_rollup, i);
        pz_json_object(json, NULL);
        pz_json_text(json, "name", rollup->name);
        pz_json_uint(json, "count", rollup->count);
        pz_json_amount(json, trace, "total", true, (int64_t)rollup->total);
        pz_json_amount(json, trace, "self", true, (int64_t)rollup->self);
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
}
