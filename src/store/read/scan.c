/* SPDX-License-Identifier: MIT */
/* A cursor that goes depth first through each track's tree. */
#include "store/read/filter.h"
#include "store/read/span_list.h"
#include "store/span.h"

struct pz_scan {
    pz_filter filter;
    guint next_track;
    uint32_t track;
    GArray *pending; /* nodes still to visit, the next one last */
    uint64_t spans_passed, spans_in_all;
    bool is_cancelled;

    pz_span_list *list;
    uint32_t at, end;

    /* In place of the list, for a scan with beginnings. */
    pz_events *events;
    pz_walk walk;
    int64_t close_at;
    pz_span current;
};

pz_scan *pz_scan_open(pz_trace *trace, const pz_scan_filter *filter)
{
    pz_scan *scan = g_new0(pz_scan, 1);
    pz_filter_init(&scan->filter, trace, filter);
    scan->pending = g_array_new(FALSE, FALSE, sizeof(pz_node));
    for (guint i = 0; filter->selection.progress && i < scan->filter.tracks->len; i++)
        scan->spans_in_all +=
            pz_trace_track_extent(trace, g_array_index(scan->filter.tracks, uint32_t, i))
                .span_count;
    return scan;
}

static void leave_node(pz_scan *scan)
{
    g_clear_pointer(&scan->list, pz_span_list_release);
    g_clear_pointer(&scan->events, pz_release_events);
    pz_walk_clear(&scan->walk);
    scan->at = scan->end = 0;
}

void pz_scan_close(pz_scan *scan)
{
    if (!scan)
        return;
    leave_node(scan);
    pz_filter_clear(&scan->filter);
    g_array_unref(scan->pending);
    g_free(scan);
}

static void push(pz_scan *scan, const GArray *nodes)
{
    for (guint i = nodes->len; i-- > 0;)
        g_array_append_val(scan->pending, g_array_index(nodes, pz_node, i));
}

/* A list of a leaf's spans is worth making only to look some of them up. */
static bool reads_straight_through(const pz_scan *scan, const pz_node *leaf)
{
    const pz_scan_filter *asked = &scan->filter.asked;
    return asked->is_only_pass || (asked->sites && pz_node_is_within(leaf, &asked->selection) &&
                                   asked->min_id == 0 && asked->max_id == INT64_MAX &&
                                   asked->start_from == INT64_MIN && asked->start_to == INT64_MAX);
}

static void enter(pz_scan *scan, const pz_node *node)
{
    pz_trace *trace = scan->filter.trace;
    if (node->level > 0) {
        g_autoptr(GArray) children = pz_read_children(trace, scan->track, node);
        push(scan, children);
        if (!scan->filter.asked.beginnings)
            scan->list = pz_span_list_of_dropped(trace, scan->track, node, children);
    } else if (!scan->filter.asked.beginnings && !reads_straight_through(scan, node)) {
        scan->list = pz_span_list_of_leaf(trace, scan->track, node);
    } else if ((scan->events = pz_read_leaf(trace, scan->track, node))) {
        pz_walk_start(&scan->walk, scan->events);
        scan->close_at = pz_leaf_close_time(trace, node);
    }
    if (scan->list)
        pz_span_list_narrow(scan->list, &scan->filter.asked, &scan->at, &scan->end);
}

/* False when there is nothing more. */
static bool next_node(pz_scan *scan)
{
    pz_filter *filter = &scan->filter;
    leave_node(scan);
    while (scan->pending->len == 0) {
        if (scan->next_track == filter->tracks->len)
            return false;
        scan->track = g_array_index(filter->tracks, uint32_t, scan->next_track++);
        if (scan->track >= pz_span_track(MAX(filter->asked.min_id, 0)) &&
            scan->track <= pz_span_track(MAX(filter->asked.max_id, 0))) {
            g_autoptr(GArray) roots = pz_read_roots(filter->trace, scan->track);
            push(scan, roots);
        }
    }
    pz_node node = g_array_index(scan->pending, pz_node, scan->pending->len - 1);
    g_array_set_size(scan->pending, scan->pending->len - 1);

    bool is_wanted = pz_filter_longest(filter, scan->track, &node) >= 0 &&
                     pz_node_gives_spans(filter->trace, &node);
    scan->spans_passed += is_wanted && node.level > 0 ? 0 : node.span_count;
    if (!is_wanted)
        return true;
    scan->is_cancelled |=
        !pz_progress_step(filter->asked.selection.progress, scan->spans_passed, scan->spans_in_all);
    if (!scan->is_cancelled)
        enter(scan, &node);
    return !scan->is_cancelled;
}

static bool next_event(pz_scan *scan)
{
    pz_walk *walk = &scan->walk;
    while (walk->at < scan->events->count && !(scan->events->ops[walk->at] & PZ_RUN_BEGIN))
        if (pz_walk_step(walk, &scan->current))
            return true;
    if (walk->at == scan->events->count)
        return pz_walk_next(walk, scan->close_at, &scan->current);

    pz_walk_step(walk, &scan->current);
    const pz_walk_frame *zone = &walk->frames[walk->depth];
    scan->current = (pz_span){.start = zone->start,
                              .id = zone->id,
                              .parent = zone[-1].id,
                              .site = zone->site,
                              .depth = (uint16_t)(walk->depth - 1),
                              .flags = PZ_SPAN_BEGINNING,
                              .argument_words = zone->arguments};
    return true;
}

static bool next_passing_span(pz_scan *scan)
{
    pz_walk *walk = &scan->walk;
    while (walk->at < scan->events->count)
        if (pz_walk_step(walk, &scan->current) && pz_filter_passes(&scan->filter, &scan->current))
            return true;
    while (pz_walk_next(walk, scan->close_at, &scan->current))
        if (pz_filter_passes(&scan->filter, &scan->current))
            return true;
    return false;
}

const pz_span *pz_scan_next(pz_scan *scan)
{
    const pz_selection *selection = &scan->filter.asked.selection;
    do {
        while (scan->at < scan->end) {
            const pz_span *span = &scan->list->spans[scan->at++];
            if (pz_filter_passes(&scan->filter, span))
                return span;
        }
        if (scan->events && !scan->filter.asked.beginnings && next_passing_span(scan))
            return &scan->current;
        while (scan->events && scan->filter.asked.beginnings && next_event(scan))
            if (pz_span_end(&scan->current) >= selection->from &&
                pz_span_end(&scan->current) < selection->to)
                return &scan->current;
    } while (next_node(scan));
    return NULL;
}

pz_status pz_scan_status(const pz_scan *scan, pz_error *err)
{
    return scan->is_cancelled ? pz_fail_cancelled(err) : PZ_OK;
}

pz_span *pz_trace_find_span(pz_trace *trace, int64_t id)
{
    uint32_t track = pz_span_track(id);
    pz_scan_filter filter =
        pz_scan_all(pz_select_all(pz_catalog_track(trace->catalog, track)->kind));
    filter.min_id = filter.max_id = id;
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
    const pz_span *span = pz_scan_next(scan);
    return span ? pz_span_copy(span) : NULL;
}
