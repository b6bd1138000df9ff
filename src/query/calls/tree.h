/* SPDX-License-Identifier: MIT */
/* The call tree, merged across threads, and what follows from it. */
#ifndef PZ_QUERY_CALLS_TREE_H
#define PZ_QUERY_CALLS_TREE_H

#include "query/result/result.h"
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

/** Puts a table of the nodes, less those whose total is under `least_share` of all. Gives it. */
extern const pz_row_type pz_call_node_row;
pz_result *pz_call_tree_put(pz_result *record, const pz_call_tree *tree, double least_share,
                            bool by_site);

/*
 * Puts a table of the zone groups, greatest total first. A zone of the group "a/b" counts in "a"
 * too. The tree must be the selection's, by site, as sites of one name may differ in group.
 */
extern const pz_row_type pz_group_row;
pz_status pz_groups_put(pz_result *record, const pz_selection *selection, const pz_call_tree *tree,
                        pz_error *err);

#endif
