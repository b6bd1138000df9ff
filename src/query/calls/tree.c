/* SPDX-License-Identifier: MIT */
/* Ordering call paths into a tree. */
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

const pz_row_type pz_call_node_row =
    PZ_ROW_TYPE("FlameNode", {"name", PZ_CELL_TEXT, .title = "zone", .refers = PZ_TO_ZONE_NAME},
                {"site_id", PZ_CELL_ID}, {"parent", PZ_CELL_INT}, {"depth", PZ_CELL_INT},
                {"count", PZ_CELL_INT, PZ_IN_COUNT, "count"},
                {"total_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "total"},
                {"self_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "self"},
                {NULL, PZ_CELL_REAL, PZ_IN_FRACTION, "share"});

pz_result *pz_call_tree_put(pz_result *record, const pz_call_tree *tree, double least_share,
                            bool by_site)
{
    pz_result *rows = pz_result_nest(record);
    g_autofree int32_t *row_of = g_new0(int32_t, tree->count + 1);
    uint64_t all = 0;
    for (size_t i = 0; i < tree->count; i++)
        all += tree->nodes[i].parent < 0 ? tree->nodes[i].total : 0;

    for (size_t i = 0; i < tree->count; i++) {
        const pz_call_node *node = &tree->nodes[i];
        if (node->total < (uint64_t)((long double)least_share * all))
            continue;
        row_of[i] = (int32_t)pz_result_count(rows);
        pz_site_put_name(rows, node->site, pz_call_node_name(node), by_site);
        PZ_PUT(rows, node->site->id, node->parent < 0 ? -1 : row_of[node->parent], node->depth,
               node->count, node->total, node->self);
        if (node->count == 0)
            pz_result_label(rows, "-");
        PZ_PUT(rows, (double)node->total / (double)MAX(all, 1));
    }
    return rows;
}
