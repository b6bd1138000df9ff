/* SPDX-License-Identifier: MIT */
/* Totals and call paths for a range: whole nodes from their summaries, the two edges from events.
 */
#include "store/summary.h"

#include "store/reader.h"

enum {
    WAITING_LEAVES_MAX = 512
};

typedef struct waiting_leaf {
    uint32_t track;
    pz_node node;
} waiting_leaf;

typedef struct query {
    pz_trace *trace;
    const pz_selection *selection;
    pz_digest digest; /* has the table that is being filled */
    pz_coverage coverage;
    uint32_t track;
    GArray *waiting; /* of waiting_leaf: asked of the disk, and added later */
    bool overtaken;  /* retention took a node, and no summary stood in for it */
} query;

static bool touches(const query *asked, const pz_node *node)
{
    return node->last_time >= asked->selection->from && node->first_time < asked->selection->to;
}

static bool covers(const query *asked, const pz_node *node)
{
    return node->first_time >= asked->selection->from && node->last_time < asked->selection->to;
}

static pz_part summary_part(const query *asked)
{
    return asked->digest.totals ? PZ_PART_TOTALS : PZ_PART_PATHS;
}

static bool add_summary(query *asked, uint32_t track, const pz_node *node)
{
    pz_part part = summary_part(asked);
    g_autoptr(pz_columns) columns = pz_read_part(asked->trace, track, node, part);
    if (!columns)
        return false;
    if (!(asked->digest.totals ? pz_site_totals_decode(columns, true, asked->digest.totals)
                               : pz_call_paths_decode(columns, asked->digest.paths)))
        pz_note_damage(asked->trace, node, part);
    return true;
}

static bool needs_dropped(query *asked, const GArray *children)
{
    for (guint i = 0; i < children->len; i++) {
        const pz_node *child = &g_array_index(children, pz_node, i);
        if (touches(asked, child) && !pz_node_is_kept(asked->trace, child))
            return true;
    }
    return false;
}

static bool add_waiting_leaves(query *asked)
{
    for (guint i = 0; i < asked->waiting->len; i++) {
        const waiting_leaf *leaf = &g_array_index(asked->waiting, waiting_leaf, i);
        if (!pz_progress_step(asked->selection->progress, 0, 0))
            return false;
        asked->overtaken |= pz_node_has_just_gone(asked->trace, &leaf->node);
        if (!covers(asked, &leaf->node) || !add_summary(asked, leaf->track, &leaf->node))
            pz_digest_leaf(asked->trace, leaf->track, &leaf->node, asked->digest);
    }
    g_array_set_size(asked->waiting, 0);
    return true;
}

static bool add_leaf_soon(query *asked, const pz_node *leaf)
{
    if (!pz_node_is_kept(asked->trace, leaf)) {
        asked->overtaken |= pz_node_has_just_gone(asked->trace, leaf);
        return true;
    }
    bool has_summary = asked->digest.totals && covers(asked, leaf);
    pz_read_ahead(asked->trace, leaf, has_summary ? PZ_PART_TOTALS : PZ_PART_BODY);
    g_array_append_vals(asked->waiting, &(waiting_leaf){asked->track, *leaf}, 1);
    return asked->waiting->len < WAITING_LEAVES_MAX || add_waiting_leaves(asked);
}

/* The level above the leaves is also too large to stay in memory. */
static void read_parents_ahead(query *asked, const GArray *nodes)
{
    for (guint i = 0; i < nodes->len; i++) {
        const pz_node *node = &g_array_index(nodes, pz_node, i);
        if (node->level == 1 && touches(asked, node))
            pz_read_ahead(asked->trace, node,
                          covers(asked, node) ? summary_part(asked) : PZ_PART_BODY);
    }
}

static bool add_nodes(query *asked, const GArray *nodes)
{
    read_parents_ahead(asked, nodes);
    for (guint i = 0; i < nodes->len; i++) {
        const pz_node *node = &g_array_index(nodes, pz_node, i);
        if (!touches(asked, node))
            continue;
        if (!pz_progress_step(asked->selection->progress, 0, 0))
            return false;
        if (node->level == 0) {
            if (!add_leaf_soon(asked, node))
                return false;
            continue;
        }
        if (covers(asked, node) && add_summary(asked, asked->track, node))
            continue;

        g_autoptr(GArray) children = pz_read_children(asked->trace, asked->track, node);
        if (needs_dropped(asked, children) && add_summary(asked, asked->track, node)) {
            asked->coverage.from = MIN(asked->coverage.from, node->first_time);
            asked->coverage.to = MAX(asked->coverage.to, node->last_time + 1);
            asked->coverage.widened = true;
            continue;
        }
        asked->overtaken |= pz_node_has_just_gone(asked->trace, node);
        if (!add_nodes(asked, children))
            return false;
    }
    return true;
}

static pz_status sum_up(query *asked, pz_coverage *coverage, pz_error *err)
{
    asked->digest.from = asked->coverage.from = asked->selection->from;
    asked->digest.to = asked->coverage.to = asked->selection->to;
    asked->digest.start_to = INT64_MAX;

    g_autoptr(GArray) waiting = g_array_new(FALSE, FALSE, sizeof(waiting_leaf));
    asked->waiting = waiting;
    g_autoptr(GArray) tracks = pz_selected_tracks(asked->trace, asked->selection);
    for (guint i = 0; i < tracks->len; i++) {
        asked->track = g_array_index(tracks, uint32_t, i);
        g_autoptr(GArray) roots = pz_read_roots(asked->trace, asked->track);
        if (!add_nodes(asked, roots))
            return pz_fail_cancelled(err);
    }
    if (!add_waiting_leaves(asked))
        return pz_fail_cancelled(err);
    if (asked->overtaken)
        return pz_fail_overtaken(err);
    if (coverage)
        *coverage = asked->coverage;
    return PZ_OK;
}

pz_status pz_trace_totals(pz_trace *trace, const pz_selection *selection, pz_site_totals *table,
                          pz_coverage *coverage, pz_error *err)
{
    return sum_up(&(query){trace, selection, {.totals = table}}, coverage, err);
}

pz_status pz_trace_call_paths(pz_trace *trace, const pz_selection *selection, pz_call_paths *table,
                              pz_coverage *coverage, pz_error *err)
{
    return sum_up(&(query){trace, selection, {.paths = table}}, coverage, err);
}
