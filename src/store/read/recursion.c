/* SPDX-License-Identifier: MIT */
/*
 * A call is nested if the totals count both it and a call of its family around it. Call paths say
 * what is around what, but not whether an outer call is counted: it may be incomplete, or end after
 * the range. That is known at its end, so each track is read backwards. Call paths serve wherever
 * the uncounted calls stay the same throughout a node, and events serve elsewhere.
 */
#include "store/read/recursion.h"

#include "store/read/reader.h"
#include "store/span.h"

/* A call's measures are a mask: a bit for each counter's slot, and this one for its time. */
#define TIME (UINT64_C(1) << PZ_TRACE_COUNTERS_MAX)
#define ALL_MEASURES UINT64_MAX

typedef struct family {
    uint32_t recurs_on; /* the last track on which it was seen to */
    uint64_t around;    /* the measures of its counted calls around the call in hand */
    bool has_counters, is_in_doubt;
} family;

/* A call, or a call path. */
typedef struct call {
    int64_t id, duration;
    uint32_t site, depth;
    uint64_t measures, around_before;
    const uint64_t *counter_words;
} call;

typedef struct search {
    pz_trace *trace;
    pz_selection selection;
    pz_site_totals *table;
    const uint32_t *family_of_row;
    family *families;
    uint32_t track;
    bool needs_counters; /* which call paths do not have */
    GArray *uncounted;   /* by depth: the measures that the call open at this point does not have */
    bool is_at_end;      /* of the range: nothing of the track has been added yet */
    uint64_t ended;      /* until then, the calls that end in the nodes not yet passed over */
    GArray *stack;       /* of call */
} search;

static pz_totals *row_of(const search *s, uint32_t site)
{
    uint32_t place = site < s->table->site_capacity ? s->table->row_of_site[site] : 0;
    return place ? &s->table->rows[place - 1] : NULL;
}

static family *family_of(const search *s, uint32_t site)
{
    const pz_totals *row = row_of(s, site);
    uint32_t number = row ? s->family_of_row[row - s->table->rows] : 0;
    return number ? &s->families[number - 1] : NULL;
}

static bool recurs(const search *s, uint32_t site)
{
    const family *own = family_of(s, site);
    return own && own->recurs_on == s->track;
}

static uint64_t uncounted_at(const search *s, uint32_t depth)
{
    return depth < s->uncounted->len ? g_array_index(s->uncounted, uint64_t, depth) : 0;
}

/* Leaves the calls that are not around the one with this id. Those that are began before it. */
static void leave_to(search *s, int64_t id)
{
    while (s->stack->len && g_array_index(s->stack, call, s->stack->len - 1).id >= id) {
        const call *last = &g_array_index(s->stack, call, s->stack->len - 1);
        family_of(s, last->site)->around = last->around_before;
        g_array_set_size(s->stack, s->stack->len - 1);
    }
}

/* Outer calls come first. Gives the measures that a call around this one has too. */
static uint64_t enter(search *s, call next)
{
    leave_to(s, next.id);
    family *own = family_of(s, next.site);
    if (!own)
        return 0;
    next.around_before = own->around;
    own->around |= next.measures;
    g_array_append_val(s->stack, next);
    return next.around_before & next.measures;
}

typedef void path_visitor(search *s, const pz_call_path *path, uint32_t depth);

/* Depth first, with no recursion, as paths may be tens of thousands deep. */
static void visit_paths(search *s, const pz_call_paths *table, path_visitor *visit)
{
    if (table->count < 2)
        return;
    g_autofree uint32_t *first_child = g_new0(uint32_t, table->count);
    g_autofree uint32_t *next_sibling = g_new0(uint32_t, table->count);
    for (uint32_t i = table->count; i-- > 1;) {
        next_sibling[i] = first_child[table->paths[i].parent];
        first_child[table->paths[i].parent] = i;
    }
    for (uint32_t at = first_child[0], depth = 0; at;) {
        visit(s, &table->paths[at], depth);
        if (first_child[at]) {
            at = first_child[at];
            depth++;
            continue;
        }
        for (; at && !next_sibling[at]; depth--)
            at = table->paths[at].parent;
        at = next_sibling[at];
    }
    leave_to(s, INT64_MIN);
}

static void mark_recursive(search *s, family *own)
{
    own->recurs_on = s->track;
    s->needs_counters |= own->has_counters;
}

static void spot_recursion(search *s, const pz_call_path *path, uint32_t depth)
{
    if (enter(s, (call){.id = depth, .site = path->site, .measures = TIME}))
        mark_recursive(s, family_of(s, path->site));
}

static void add_path(search *s, const pz_call_path *path, uint32_t depth)
{
    bool is_uncounted = uncounted_at(s, depth) & TIME;
    uint64_t measures = path->count || !is_uncounted ? TIME : 0;
    if (enter(s, (call){.id = depth, .site = path->site, .measures = measures}) && path->count) {
        pz_totals *row = row_of(s, path->site);
        row->nested += path->total;
        for (uint32_t slot = 0; slot < row->counter_count; slot++)
            row->counters[slot].is_nested_unknown = true;
    }
    /* The path has counted calls and perhaps an uncounted one, whose children it mixes up. */
    if (path->count && is_uncounted && recurs(s, path->site))
        family_of(s, path->site)->is_in_doubt = true;
}

/* False if they cannot be read, or some are left out. */
static bool read_paths(search *s, const pz_node *node, pz_call_paths *paths)
{
    if (node->level == 0) {
        pz_digest digest = pz_digest_of_all(NULL);
        digest.paths = paths;
        pz_digest_leaf(s->trace, s->track, node, digest);
    } else {
        g_autoptr(pz_columns) columns = pz_read_part(s->trace, s->track, node, PZ_PART_PATHS);
        if (!columns || !pz_call_paths_decode(columns, paths))
            return false;
    }
    return paths->count > 0 && paths->count < PZ_CALL_PATHS_MAX;
}

/* The least depth at which a complete call ends. Calls open below it began within these paths. */
static uint32_t least_complete_depth(const pz_call_paths *table)
{
    g_autofree uint32_t *levels = g_new0(uint32_t, table->count + 1);
    uint32_t least = UINT32_MAX;
    for (uint32_t i = 1; i < table->count; i++) {
        levels[i] = levels[table->paths[i].parent] + 1;
        least = table->paths[i].count ? MIN(least, levels[i] - 1) : least;
    }
    return least;
}

static bool has_incomplete(search *s, const pz_node *node, bool raises_doubt)
{
    g_autoptr(pz_columns) columns = pz_read_part(s->trace, s->track, node, PZ_PART_TOTALS);
    g_auto(pz_site_totals) own = {0};
    bool found = !columns || !pz_site_totals_decode(columns, false, &own);
    for (const pz_totals *row = own.rows; row && row < own.rows + own.count; row++) {
        if (row->incomplete && recurs(s, row->site)) {
            found = true;
            family_of(s, row->site)->is_in_doubt |= raises_doubt;
        }
    }
    return found;
}

static void doubt_all(search *s)
{
    for (uint32_t i = 0; i < s->table->count; i++)
        s->families[i].is_in_doubt |= s->families[i].recurs_on == s->track;
}

static void add_call(search *s, const call *inner)
{
    uint64_t shared = enter(s, *inner);
    if (!shared)
        return;
    pz_totals *row = row_of(s, inner->site);
    row->nested += (uint64_t)inner->duration;
    pz_counts counts;
    if (shared != TIME)
        pz_span_counts(&(pz_span){.counter_words = inner->counter_words}, &counts);
    for (uint32_t slot = 0; shared != TIME && slot < row->counter_count; slot++)
        row->counters[slot].nested += shared >> slot & 1 ? counts.values[slot] : 0;
}

static void add_leaf(search *s, const pz_node *leaf)
{
    g_autoptr(pz_read_events) events = pz_read_leaf(s->trace, s->track, leaf);
    if (!events) {
        doubt_all(s);
        return;
    }
    g_autoptr(GArray) ended = g_array_new(false, false, sizeof(call));
    g_auto(pz_walk) walk;
    pz_walk_start(&walk, events);
    int64_t first_id = walk.next_id;
    for (pz_span span; pz_walk_next(&walk, pz_leaf_close_time(s->trace, leaf), &span);) {
        if (!recurs(s, span.site) && span.id >= first_id)
            continue;
        bool is_counted = !span.flags && pz_span_end(&span) >= s->selection.from &&
                          pz_span_end(&span) < s->selection.to;
        uint64_t measures = TIME | (span.counter_words ? (uint32_t)span.counter_words[0] : 0);
        call next = {span.id,
                     span.duration,
                     span.site,
                     span.depth,
                     is_counted ? measures : 0,
                     .counter_words = span.counter_words};
        g_array_append_val(ended, next);
    }

    for (uint32_t depth = 0; depth < walk.depth; depth++)
        enter(s, (call){.id = walk.frames[depth + 1].id,
                        .site = walk.frames[depth + 1].site,
                        .measures = ~uncounted_at(s, depth)});
    g_array_set_size(s->uncounted, events->open_count);
    for (guint i = ended->len; i-- > 0;) {
        const call *inner = &g_array_index(ended, call, i);
        add_call(s, inner);
        if (inner->id < first_id && inner->depth < events->open_count)
            g_array_index(s->uncounted, uint64_t, inner->depth) = ~inner->measures;
    }
    leave_to(s, INT64_MIN);

    guint depths = events->open_count;
    while (depths && !(uncounted_at(s, depths - 1) & (s->needs_counters ? ALL_MEASURES : TIME)))
        depths--;
    g_array_set_size(s->uncounted, depths);
}

static void count_none_open(search *s, uint64_t depths)
{
    g_array_set_size(s->uncounted, (guint)MIN(depths, PZ_DEPTH_MAX + 1));
    for (guint depth = 0; depth < s->uncounted->len; depth++)
        g_array_index(s->uncounted, uint64_t, depth) = ALL_MEASURES;
}

/* False, having added nothing, if its call paths would not be exact and there is another way. */
static bool add_by_paths(search *s, const pz_node *node, bool is_last_resort)
{
    if (!is_last_resort && (s->needs_counters || !pz_node_is_within(node, &s->selection)))
        return false;
    g_auto(pz_call_paths) paths = {0};
    bool is_whole = read_paths(s, node, &paths);
    uint32_t settled = least_complete_depth(&paths);
    bool is_exact =
        !has_incomplete(s, node, is_last_resort) && is_whole && s->uncounted->len <= settled;
    if (!is_exact && !is_last_resort)
        return false;

    if (!is_whole)
        doubt_all(s);
    visit_paths(s, &paths, add_path);
    g_array_set_size(s->uncounted, MIN(s->uncounted->len, settled));
    return true;
}

/* False if cancelled. */
static bool add_nodes(search *s, const GArray *nodes)
{
    for (guint i = nodes->len; i-- > 0;) {
        const pz_node *node = &g_array_index(nodes, pz_node, i);
        if (node->first_time >= s->selection.to)
            s->ended -= MIN(node->span_count, s->ended);
        if (!pz_node_touches(node, &s->selection))
            continue;
        if (!pz_progress_step(s->selection.progress, 0, 0))
            return false;
        if (s->is_at_end)
            count_none_open(s, node->end_ordinal - MIN(s->ended, node->end_ordinal));
        if (node->level > 0) {
            g_autoptr(GArray) children = pz_read_children(s->trace, s->track, node);
            if (!add_by_paths(s, node, pz_nodes_lack_part_of(s->trace, children, &s->selection)) &&
                !add_nodes(s, children))
                return false;
        } else if (!add_by_paths(s, node, false)) {
            add_leaf(s, node);
        }
        s->is_at_end = false;
    }
    return true;
}

/* Most tracks have no recursion, which the call paths of their roots show cheaply. */
static bool has_recursion(search *s, const GArray *roots)
{
    bool is_known = true, found = false;
    for (guint i = 0; i < roots->len; i++) {
        const pz_node *root = &g_array_index(roots, pz_node, i);
        if (root->depth_count < 2 || !pz_node_touches(root, &s->selection))
            continue;
        g_auto(pz_call_paths) paths = {0};
        is_known &= read_paths(s, root, &paths);
        visit_paths(s, &paths, spot_recursion);
        found = true;
    }

    bool any = false;
    for (uint32_t i = 0; found && i < s->table->count; i++) {
        if (!is_known)
            mark_recursive(s, &s->families[i]);
        any |= s->families[i].recurs_on == s->track;
    }
    return any;
}

static bool search_track(search *s, uint32_t track)
{
    s->track = track;
    s->needs_counters = false;
    if (pz_catalog_track_kind(s->trace->catalog, track)->shape != PZ_NESTED_SPANS)
        return true;
    g_autoptr(GArray) roots = pz_read_roots(s->trace, track);
    if (!has_recursion(s, roots))
        return true;

    s->is_at_end = true;
    s->ended = pz_trace_track_extent(s->trace, track).span_count;
    return add_nodes(s, roots);
}

pz_status pz_trace_find_recursion(pz_trace *trace, const pz_selection *selection,
                                  const pz_coverage *coverage, const uint32_t *families,
                                  pz_site_totals *table, pz_error *err)
{
    g_autofree family *states = g_new0(family, table->count + 1);
    g_autoptr(GArray) uncounted = g_array_new(false, true, sizeof(uint64_t));
    g_autoptr(GArray) stack = g_array_new(false, false, sizeof(call));
    search s = {trace, *selection, table, families, states, .uncounted = uncounted, .stack = stack};
    if (!coverage->is_ragged) {
        s.selection.from = coverage->from;
        s.selection.to = coverage->to;
    }
    for (uint32_t i = 0; i < table->count; i++)
        if (families[i])
            states[families[i] - 1].has_counters |= table->rows[i].counter_count > 0;

    g_autoptr(GArray) tracks = pz_selected_tracks(trace, selection);
    for (guint i = 0; i < tracks->len; i++)
        if (!search_track(&s, g_array_index(tracks, uint32_t, i)))
            return pz_fail_cancelled(err);
    for (uint32_t i = 0; i < table->count; i++)
        if (families[i] && states[families[i] - 1].is_in_doubt) {
            table->rows[i].is_nested_estimated = true;
            trace->shortfall.has_estimates |= !selection->is_trial;
        }
    return pz_find_async_recursion(trace, &s.selection, families, table, err);
}
