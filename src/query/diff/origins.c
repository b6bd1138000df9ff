/* SPDX-License-Identifier: MIT */
/* Merges the runs' call trees by name, and finds the nodes whose own time changed most. */
#include <math.h>

#include "query/diff/steps.h"

enum {
    ORIGINS_MAX = 10
};

#define LEAST_SHARE 0.05

typedef struct node {
    uint32_t path;
    double self[PZ_SIDES], count[PZ_SIDES];
    bool within_change; /* it, or a caller of it, has a verdict or a stall */
} node;

struct pz_diff_tree {
    pz_call_paths paths; /* whose "sites" are indexes into `names` */
    GArray *nodes;       /* by path */
    GPtrArray *names;
    GHashTable *index_of_name;
};

pz_diff_tree *pz_diff_tree_new(void)
{
    pz_diff_tree *tree = g_new0(pz_diff_tree, 1);
    tree->nodes = g_array_new(false, true, sizeof(node));
    tree->names = g_ptr_array_new();
    tree->index_of_name = g_hash_table_new(NULL, NULL);
    g_ptr_array_add(tree->names, "(other calls)");
    return tree;
}

void pz_diff_tree_free(pz_diff_tree *tree)
{
    pz_call_paths_clear(&tree->paths);
    g_array_unref(tree->nodes);
    g_ptr_array_unref(tree->names);
    g_hash_table_unref(tree->index_of_name);
    g_free(tree);
}

void pz_diff_add_tree(pz_diff *diff, pz_side side, const pz_call_tree *calls)
{
    pz_diff_tree *tree = diff->tree;
    uint32_t *paths = g_new(uint32_t, calls->count);
    for (size_t i = 0; i < calls->count; i++) {
        const pz_call_node *call = &calls->nodes[i];
        char *name = g_string_chunk_insert_const(diff->names, pz_call_node_name(call));
        if (!g_hash_table_contains(tree->index_of_name, name)) {
            g_hash_table_insert(tree->index_of_name, name, GUINT_TO_POINTER(tree->names->len));
            g_ptr_array_add(tree->names, name);
        }
        paths[i] =
            pz_call_paths_child(&tree->paths, call->parent < 0 ? 0 : paths[call->parent],
                                GPOINTER_TO_UINT(g_hash_table_lookup(tree->index_of_name, name)));
        g_array_set_size(tree->nodes, tree->paths.count);
        g_array_index(tree->nodes, node, paths[i]).self[side] += (double)call->self;
        g_array_index(tree->nodes, node, paths[i]).count[side] += (double)call->count;
    }
    g_free(paths);
}

static double change_of(const node *n)
{
    return n->self[PZ_AFTER] - n->self[PZ_BEFORE];
}

static int greatest_change_first(const void *left, const void *right)
{
    double a = fabs(change_of(left)), b = fabs(change_of(right));
    return (a < b) - (a > b);
}

static void add_origin(pz_diff *diff, const node *n, double share)
{
    const pz_call_path *paths = diff->tree->paths.paths;
    pz_origin origin = {
        g_ptr_array_new(), {n->self[0], n->self[1]}, {n->count[0], n->count[1]}, share};
    for (uint32_t at = n->path; at; at = paths[at].parent)
        g_ptr_array_insert(origin.path, 0, diff->tree->names->pdata[paths[at].site]);
    g_array_append_val(diff->origins, origin);
}

void pz_diff_find_origins(pz_diff *diff)
{
    pz_diff_tree *tree = diff->tree;
    g_autoptr(GArray) changed = g_array_new(false, false, sizeof(node));
    g_autoptr(GHashTable) changed_zones = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < diff->zones->len; i++) {
        const pz_diff_zone *zone = diff->zones->pdata[i];
        /* The tree has all of a zone's calls together, and would hide the change of one value. */
        if (pz_diff_has_changed(zone) && !(zone->by && *zone->by->label))
            g_hash_table_add(changed_zones, (void *)zone->name);
    }
    double sums[2] = {0}; /* of the falls and of the rises */
    for (uint32_t i = 1; i < tree->nodes->len; i++) {
        node *n = &g_array_index(tree->nodes, node, i);
        const pz_call_path *path = &tree->paths.paths[i];
        n->path = i;
        for (pz_side side = 0; side < PZ_SIDES; side++) {
            n->self[side] /= (double)diff->run_counts[side];
            n->count[side] /= (double)diff->run_counts[side];
        }
        n->within_change = g_array_index(tree->nodes, node, path->parent).within_change ||
                           g_hash_table_contains(changed_zones, tree->names->pdata[path->site]);
        if (n->within_change && change_of(n) != 0) {
            sums[change_of(n) > 0] += fabs(change_of(n));
            g_array_append_val(changed, *n);
        }
    }
    g_array_sort(changed, greatest_change_first);
    for (guint i = 0; i < changed->len && i < ORIGINS_MAX; i++) {
        const node *n = &g_array_index(changed, node, i);
        if (i == 0 || fabs(change_of(n)) >= MAX(sums[0], sums[1]) * LEAST_SHARE)
            add_origin(diff, n, fabs(change_of(n)) / sums[change_of(n) > 0]);
    }
}
