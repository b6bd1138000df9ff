/* SPDX-License-Identifier: MIT */
/* Totals and call paths for a range: whole nodes from their summaries, the two edges from events.
 */
#include "store/read/totals.h"

#include "store/read/reader.h"

enum {
    WAITING_LEAVES_MAX = 512,
    WIDENING_FACTOR_MAX = 4
};

typedef struct waiting_leaf {
    uint32_t track;
    pz_node node;
} waiting_leaf;

typedef struct query {
    pz_trace *trace;
    pz_selection selection;
    pz_digest digest; /* has the table that is being filled */
    pz_coverage coverage;
    uint32_t track;
    GArray *waiting; /* of waiting_leaf: asked of the disk, and added later */
    bool overtaken;  /* retention took a node, and no summary stood in for it */
} query;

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

static bool add_waiting_leaves(query *asked)
{
    for (guint i = 0; i < asked->waiting->len; i++) {
        const waiting_leaf *leaf = &g_array_index(asked->waiting, waiting_leaf, i);
        if (!pz_progress_step(asked->selection.progress, 0, 0))
            return false;
        asked->overtaken |= pz_node_has_just_gone(asked->trace, &leaf->node);
        if (!pz_node_is_within(&leaf->node, &asked->selection) ||
            !add_summary(asked, leaf->track, &leaf->node))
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
    bool has_summary = asked->digest.totals && pz_node_is_within(leaf, &asked->selection);
    pz_read_ahead(asked->trace, leaf, has_summary ? PZ_PART_TOTALS : PZ_PART_BODY);
    g_array_append_vals(asked->waiting, &(waiting_leaf){asked->track, *leaf}, 1);
    return asked->waiting->len < WAITING_LEAVES_MAX || add_waiting_leaves(asked);
}

/* The level above the leaves is also too large to stay in memory. */
static void read_parents_ahead(query *asked, const GArray *nodes)
{
    for (guint i = 0; i < nodes->len; i++) {
        const pz_node *node = &g_array_index(nodes, pz_node, i);
        if (node->level == 1 && pz_node_touches(node, &asked->selection))
            pz_read_ahead(asked->trace, node,
                          pz_node_is_within(node, &asked->selection) ? summary_part(asked)
                                                                     : PZ_PART_BODY);
    }
}

static void cover(pz_coverage *coverage, const pz_node *node)
{
    coverage->from = MIN(coverage->from, node->first_time);
    coverage->to = MAX(coverage->to, node->last_time + 1);
    coverage->widened = true;
}

static void cover_cut_summaries(pz_trace *trace, uint32_t track, const GArray *nodes,
                                const pz_selection *range, pz_coverage *coverage)
{
    for (guint i = 0; i < nodes->len; i++) {
        const pz_node *node = &g_array_index(nodes, pz_node, i);
        if (node->level == 0 || !pz_node_touches(node, range) || pz_node_is_within(node, range))
            continue;
        g_autoptr(GArray) children = pz_read_children(trace, track, node);
        if (pz_nodes_lack_part_of(trace, children, range))
            cover(coverage, node);
        else
            cover_cut_summaries(trace, track, children, range, coverage);
    }
}

/* One track's summaries may reach into the middle of another's, so this may need repeating. */
static bool widen_once(pz_trace *trace, pz_selection *range)
{
    if (!pz_trace_lacks_detail(trace, range) ||
        (range->from == INT64_MIN && range->to == INT64_MAX))
        return false;
    pz_coverage coverage = {range->from, range->to};
    g_autoptr(GArray) tracks = pz_selected_tracks(trace, range);
    for (guint i = 0; i < tracks->len; i++) {
        uint32_t track = g_array_index(tracks, uint32_t, i);
        g_autoptr(GArray) roots = pz_read_roots(trace, track);
        cover_cut_summaries(trace, track, roots, range, &coverage);
    }
    range->from = coverage.from;
    range->to = coverage.to;
    return coverage.widened;
}

void pz_trace_widen(pz_trace *trace, pz_selection *selection)
{
    while (widen_once(trace, selection) && pz_progress_step(selection->progress, 0, 0))
        continue;
}

static double length_of(const pz_trace *trace, const pz_selection *range)
{
    return (double)MIN(range->to, trace->info.end) - (double)MAX(range->from, 0);
}

/*
 * With many threads, the first range that cuts no summary may be the whole trace, and a question
 * about one day is not answered by a month. Each track is then left to widen by itself.
 */
static pz_selection widen_in_proportion(pz_trace *trace, const pz_selection *asked)
{
    pz_selection range = *asked;
    if (!widen_once(trace, &range))
        return range;
    double limit = WIDENING_FACTOR_MAX * length_of(trace, &range);
    while (widen_once(trace, &range))
        if (length_of(trace, &range) > limit)
            return *asked;
    return range;
}

static void note_widening(pz_trace *trace, const pz_coverage *own)
{
    pz_coverage *all = &trace->shortfall.coverage;
    if (!all->widened) {
        *all = *own;
        return;
    }
    all->is_ragged |= own->is_ragged || own->from != all->from || own->to != all->to;
    all->from = MIN(all->from, own->from);
    all->to = MAX(all->to, own->to);
}

static bool add_nodes(query *asked, const GArray *nodes)
{
    read_parents_ahead(asked, nodes);
    for (guint i = 0; i < nodes->len; i++) {
        const pz_node *node = &g_array_index(nodes, pz_node, i);
        if (!pz_node_touches(node, &asked->selection))
            continue;
        if (!pz_progress_step(asked->selection.progress, 0, 0))
            return false;
        if (node->level == 0) {
            if (!add_leaf_soon(asked, node))
                return false;
            continue;
        }
        if (pz_node_is_within(node, &asked->selection) && add_summary(asked, asked->track, node))
            continue;

        g_autoptr(GArray) children = pz_read_children(asked->trace, asked->track, node);
        if (pz_nodes_lack_part_of(asked->trace, children, &asked->selection) &&
            add_summary(asked, asked->track, node)) {
            cover(&asked->coverage, node);
            asked->coverage.is_ragged = true;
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
    pz_selection range = widen_in_proportion(asked->trace, &asked->selection);
    asked->coverage.widened =
        range.from != asked->selection.from || range.to != asked->selection.to;
    asked->selection = range;
    asked->digest.from = asked->coverage.from = asked->selection.from;
    asked->digest.to = asked->coverage.to = asked->selection.to;
    asked->digest.start_to = INT64_MAX;

    g_autoptr(GArray) waiting = g_array_new(FALSE, FALSE, sizeof(waiting_leaf));
    asked->waiting = waiting;
    g_autoptr(GArray) tracks = pz_selected_tracks(asked->trace, &asked->selection);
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
    if (asked->coverage.widened && !range.is_trial)
        note_widening(asked->trace, &asked->coverage);
    if (coverage)
        *coverage = asked->coverage;
    return PZ_OK;
}

pz_status pz_trace_totals(pz_trace *trace, const pz_selection *selection, pz_site_totals *table,
                          pz_coverage *coverage, pz_error *err)
{
    return sum_up(&(query){trace, *selection, {.totals = table}}, coverage, err);
}

pz_status pz_trace_call_paths(pz_trace *trace, const pz_selection *selection, pz_call_paths *table,
                              pz_coverage *coverage, pz_error *err)
{
    return sum_up(&(query){trace, *selection, {.paths = table}}, coverage, err);
}
