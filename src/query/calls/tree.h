/* SPDX-License-Identifier: MIT */
/* The call tree, merged across threads, and what follows from it. */
#ifndef PZ_QUERY_CALLS_TREE_H
#define PZ_QUERY_CALLS_TREE_H

#include "base/json.h"
#include "store/read/totals.h"

typedef struct pz_call_node {
    const pz_site_info *site; /* blank, with id 0, for paths past the limit */
    int32_t parent;           /* an index, or -1 */
    uint32_t depth;
    uint64_t count, self;
    uint64_t total; /* at least `self` and its children's, even where some calls were incomplete */
} pz_call_node;

typedef struct pz_call_tree {
    pz_call_node *nodes; /* depth first, and the greatest total first among siblings */
    size_t count;
    pz_coverage coverage;
} pz_call_tree;

pz_status pz_call_tree_query(pz_trace *trace, const pz_selection *selection, bool by_site,
                             pz_call_tree *out, pz_error *err);
void pz_call_tree_clear(pz_call_tree *tree);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_call_tree, pz_call_tree_clear)

const char *pz_call_node_name(const pz_call_node *node);

/** Writes [{name, site_id, parent, depth, count, total_ns, self_ns}], less nodes under `least`. */
void pz_call_tree_json(pz_json *json, const char *key, const pz_trace *trace,
                       const pz_call_tree *tree, uint64_t least_total);

typedef struct pz_rollup {
    char *name;
    uint64_t count, self;
    uint64_t total; /* time inside it, counted once however its zones nest */
} pz_rollup;

/*
 * An array of pz_rollup, greatest total first, for g_array_unref(). A zone of the group "a/b"
 * counts in "a" too. Make the tree by site, as sites of one name may differ in group.
 */
GArray *pz_call_tree_by_group(const pz_call_tree *tree);

/** Writes [{name, count, total_ns, self_ns}]. */
void pz_rollups_json(pz_json *json, const char *key, const pz_trace *trace, const GArray *rollups);

#endif
