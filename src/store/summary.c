/* SPDX-License-Identifier: MIT */
/* Totals and call paths for a range: whole nodes from their summaries, the two edges from events.
 */
#include "store/summary.h"

#include "store/reader.h"

typedef struct query {
    pz_trace *trace;
    const pz_selection *selection;
    pz_digest digest; /* has the table that is being filled */
    pz_coverage coverage;
    uint32_t track;
} query;

static bool touches(const query *asked, const pz_node *node)
{
    return node->last_time >= asked->selection->from && node->first_time < asked->selection->to;
}

static bool add_summary(query *asked, const pz_node *node)
{
    pz_part part = asked->digest.totals ? PZ_PART_TOTALS : PZ_PART_PATHS;
    g_autoptr(pz_columns) columns = pz_read_part(asked->trace, asked->track, node, part);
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

static bool add_nodes(query *asked, const GArray *nodes)
{
    const pz_selection *selection = asked->selection;
    for (guint i = 0; i < nodes->len; i++) {
        const pz_node *node = &g_array_index(nodes, pz_node, i);
        if (!touches(asked, node))
            continue;
        if (!pz_progress_step(selection->progress, 0, 0))
            return false;
        if (node->first_time >= selection->from && node->last_time < selection->to &&
            add_summary(asked, node))
            continue;
        if (node->level == 0) {
            pz_digest_leaf(asked->trace, asked->track, node, asked->digest);
            continue;
        }

        g_autoptr(GArray) children = pz_read_children(asked->trace, asked->track, node);
        if (needs_dropped(asked, children) && add_summary(asked, node)) {
            asked->coverage.from = MIN(asked->coverage.from, node->first_time);
            asked->coverage.to = MAX(asked->coverage.to, node->last_time + 1);
            asked->coverage.widened = true;
        } else if (!add_nodes(asked, children)) {
            return false;
        }
    }
    return true;
}

static pz_status sum_up(query *asked, pz_coverage *coverage, pz_error *err)
{
    asked->digest.from = asked->coverage.from = asked->selection->from;
    asked->digest.to = asked->coverage.to = asked->selection->to;
    asked->digest.start_to = INT64_MAX;

    g_autoptr(GArray) tracks = pz_selected_tracks(asked->trace, asked->selection);
    for (guint i = 0; i < tracks->len; i++) {
        asked->track = g_array_index(tracks, uint32_t, i);
        g_autoptr(GArray) roots = pz_read_roots(asked->trace, asked->track);
        if (!add_nodes(asked, roots))
            return pz_fail_cancelled(err);
    }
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
