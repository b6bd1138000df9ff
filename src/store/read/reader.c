/* SPDX-License-Identifier: MIT */
/* Reading nodes through the cache, and going round what is damaged or gone. */
#include "store/read/reader.h"

#include <fcntl.h>

#include "base/search.h"
#include "base/units.h"
#include "store/format/chunk.h"

uint64_t pz_node_key(uint32_t track, const pz_node *node, pz_part part)
{
    return node->segment ? (uint64_t)node->segment << 32 | pz_node_part_offset(node, part) : track;
}

GArray *pz_selected_tracks(const pz_trace *trace, const pz_selection *selection)
{
    GArray *tracks = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    if (selection->tracks)
        return g_array_append_vals(tracks, selection->tracks, (guint)selection->track_count);
    for (uint32_t id = 1; id <= pz_catalog_track_count(trace->catalog); id++)
        if (pz_catalog_track(trace->catalog, id)->kind == selection->kind)
            g_array_append_val(tracks, id);
    return tracks;
}

static const pz_logged_track *logged_track(const pz_log_state *state, uint32_t track)
{
    return track && track < state->tracks->len ? state->tracks->pdata[track] : NULL;
}

static const pz_node *tail_node(pz_trace *trace, uint32_t track)
{
    pz_node *tail = g_hash_table_lookup(trace->tail_nodes, GUINT_TO_POINTER(track));
    if (tail)
        return tail;
    tail = g_new0(pz_node, 1);
    g_hash_table_insert(trace->tail_nodes, GUINT_TO_POINTER(track), tail);

    g_autoptr(pz_read_events) events = pz_read_leaf(trace, track, tail);
    if (events) {
        *tail = pz_events_bounds(events);
        pz_digest digest = pz_digest_of_all(NULL);
        digest.bounds = tail;
        pz_digest_leaf(trace, track, tail, digest);
    }
    return tail;
}

GArray *pz_read_roots(pz_trace *trace, uint32_t track)
{
    GArray *roots = g_array_new(FALSE, FALSE, sizeof(pz_node));
    const pz_logged_track *logged = logged_track(&trace->state, track);
    if (!logged)
        return roots;
    g_array_append_vals(roots, logged->edge->data, logged->edge->len);
    if ((logged->tail->len || logged->open->len) && tail_node(trace, track)->span_count)
        g_array_append_vals(roots, tail_node(trace, track), 1);
    return roots;
}

bool pz_node_is_kept(pz_trace *trace, const pz_node *node)
{
    if (node->segment == 0)
        return true;
    /* A live trace's retention may have deleted it since the commit that we show. */
    int fd;
    return pz_segments_find(&trace->segments, node->segment) &&
           pz_segments_open(&trace->segments, node->segment, &fd, NULL) != PZ_ERR_NOT_FOUND;
}

bool pz_node_gives_spans(pz_trace *trace, const pz_node *node)
{
    if (pz_node_is_kept(trace, node))
        return true;
    /* A file that is missing for another reason is among the problems. */
    if (!pz_segments_find(&trace->segments, node->segment) || !trace->lacks_files)
        trace->shortfall.dropped_before =
            MAX(trace->shortfall.dropped_before, MAX(trace->info.detail_from, node->last_time + 1));
    return false;
}

bool pz_nodes_lack_part_of(pz_trace *trace, const GArray *nodes, const pz_selection *range)
{
    for (guint i = 0; i < nodes->len; i++) {
        const pz_node *node = &g_array_index(nodes, pz_node, i);
        if (pz_node_touches(node, range) && !pz_node_is_kept(trace, node))
            return true;
    }
    return false;
}

bool pz_node_has_just_gone(pz_trace *trace, const pz_node *node)
{
    return !trace->lacks_files && pz_segments_find(&trace->segments, node->segment) &&
           !pz_node_is_kept(trace, node);
}

static void note_unreadable(pz_trace *trace, const pz_node *node, pz_part part, const pz_error *why)
{
    if (node->level > 0 || part != PZ_PART_BODY)
        pz_trace_note(trace, "%s; what it sums up is read instead", why->message);
    else if (trace->info.unit == PZ_UNIT_NANOSECONDS)
        pz_trace_note(trace, "%s; its %s spans, from %s to %s, are skipped", why->message,
                      pz_format_count(node->span_count).text,
                      pz_format_duration((double)node->first_time).text,
                      pz_format_duration((double)node->last_time).text);
    else
        pz_trace_note(trace, "%s; its %s spans are skipped", why->message,
                      pz_format_count(node->span_count).text);
}

void pz_note_damage(pz_trace *trace, const pz_node *node, pz_part part)
{
    pz_error why;
    pz_segments_fail_damaged(&trace->segments, node, part, &why);
    note_unreadable(trace, node, part, &why);
}

pz_columns *pz_read_uncached(pz_trace *trace, const pz_node *node, pz_part part)
{
    pz_columns *columns = NULL;
    pz_error why;
    if (node->part_bytes[part] && pz_node_is_kept(trace, node) &&
        pz_segments_read(&trace->segments, node, part, &columns, &why) != PZ_OK)
        note_unreadable(trace, node, part, &why);
    return columns;
}

pz_columns *pz_read_part(pz_trace *trace, uint32_t track, const pz_node *node, pz_part part)
{
    if (node->part_bytes[part] == 0)
        return NULL;
    uint64_t key = pz_node_key(track, node, part);
    pz_columns *columns = pz_cache_get(&trace->summaries, key, g_rc_box_release);
    if (!columns && (columns = pz_read_uncached(trace, node, part)))
        pz_cache_put(&trace->summaries, key, columns, sizeof *columns + columns->size,
                     g_rc_box_release);
    return columns;
}

void pz_read_ahead(pz_trace *trace, const pz_node *node, pz_part part)
{
    int fd;
    if (node->part_bytes[part] &&
        pz_segments_open(&trace->segments, node->segment, &fd, NULL) == PZ_OK)
        posix_fadvise(fd, pz_node_part_offset(node, part), node->part_bytes[part],
                      POSIX_FADV_WILLNEED);
}

static bool lies_within(const pz_node *leaf, const pz_node *node)
{
    return leaf->first_time >= node->first_time && leaf->last_time <= node->last_time &&
           leaf->min_ordinal >= node->min_ordinal && leaf->end_ordinal <= node->end_ordinal;
}

GArray *pz_read_children(pz_trace *trace, uint32_t track, const pz_node *node)
{
    GArray *children = g_array_new(FALSE, FALSE, sizeof(pz_node));
    g_autoptr(pz_columns) list = pz_read_part(trace, track, node, PZ_PART_BODY);
    if (list && pz_get_nodes(list->column[0], node->level, children))
        return children;
    if (list)
        pz_note_damage(trace, node, PZ_PART_BODY);

    g_array_set_size(children, 0);
    pz_trace_salvage(trace);
    const pz_logged_track *found = logged_track(&trace->salvaged, track);
    for (guint i = 0; found && i < found->edge->len; i++)
        if (lies_within(&g_array_index(found->edge, pz_node, i), node))
            g_array_append_val(children, g_array_index(found->edge, pz_node, i));
    return children;
}

static void clear_events(void *events)
{
    pz_events_clear(events);
}

void pz_release_events(void *events)
{
    g_rc_box_release_full(events, clear_events);
}

pz_read_events *pz_read_leaf(pz_trace *trace, uint32_t track, const pz_node *leaf)
{
    uint64_t key = pz_node_key(track, leaf, PZ_PART_BODY);
    g_autoptr(pz_read_events) events = pz_cache_get(&trace->leaves, key, pz_release_events);
    if (events)
        return g_steal_pointer(&events);

    events = g_rc_box_new0(pz_events);
    events->track = track;
    if (leaf->segment == 0) {
        const pz_logged_track *logged = logged_track(&trace->state, track);
        if (!pz_log_decode_pieces(logged->tail, &trace->segments.packer, events) ||
            !pz_log_decode_pieces(logged->open, &trace->segments.packer, events)) {
            pz_trace_note(trace, "%s/" PZ_LOG_FILE ": the last events of track %u are damaged",
                          trace->info.path, track);
            return NULL;
        }
    } else {
        g_autoptr(pz_columns) columns = pz_read_uncached(trace, leaf, PZ_PART_BODY);
        if (!columns)
            return NULL;
        if (!pz_chunk_decode(columns, events)) {
            pz_note_damage(trace, leaf, PZ_PART_BODY);
            return NULL;
        }
    }
    size_t bytes = pz_events_memory_bytes(events) + events->open_count * sizeof *events->open +
                   events->open_word_count * sizeof *events->open_words;
    return pz_cache_put(&trace->leaves, key, g_steal_pointer(&events), bytes, pz_release_events);
}

static bool is_before(const void *time, const void *limit)
{
    return *(const int64_t *)time < *(const int64_t *)limit;
}

void pz_digest_leaf(pz_trace *trace, uint32_t track, const pz_node *leaf, pz_digest digest)
{
    g_autoptr(pz_read_events) events = pz_read_leaf(trace, track, leaf);
    digest.kind = pz_catalog_track_kind(trace->catalog, track);
    digest.close_at = pz_leaf_close_time(trace, leaf);
    if (!events)
        return;
    /* Zones are in time order, so those after the range need no look. */
    pz_events wanted = *events;
    if (digest.kind->shape == PZ_NESTED_SPANS && digest.to <= leaf->last_time) {
        wanted.count = (uint32_t)pz_count_preceding(&digest.to, events->times, events->count,
                                                    sizeof *events->times, is_before);
        digest.close_at = PZ_STILL_OPEN;
    }
    pz_digest_events(&digest, &wanted);
}

pz_track_extent pz_trace_track_extent(pz_trace *trace, uint32_t track)
{
    g_autoptr(GArray) roots = pz_read_roots(trace, track);
    pz_node all = pz_node_empty();
    for (guint i = 0; i < roots->len; i++)
        pz_node_cover(&all, &g_array_index(roots, pz_node, i));
    if (all.span_count == 0)
        return (pz_track_extent){0};
    return (pz_track_extent){all.span_count, all.min_start, all.last_time, all.depth_count};
}
