/* SPDX-License-Identifier: MIT */
/* Building lists of spans, and finding one's place in them. */
#include "store/read/span_list.h"

#include "base/search.h"

static void clear(void *box)
{
    pz_span_list *list = box;
    g_free(list->spans);
    g_free(list->places);
    g_clear_pointer(&list->events, pz_release_events);
    g_clear_pointer(&list->copies, g_ptr_array_unref);
}

void pz_span_list_release(void *list)
{
    g_rc_box_release_full(list, clear);
}

static void index_spans(pz_span_list *list)
{
    list->places = g_new0(uint32_t, list->place_count + 1);
    list->is_by_end = true;
    for (uint32_t i = 0; i < list->count; i++) {
        const pz_span *span = &list->spans[i];
        list->is_by_end &= i == 0 || pz_span_end(span - 1) <= pz_span_end(span);
        list->max_duration = MAX(list->max_duration, span->duration);
        if ((uint64_t)(span->id - list->first_id) < list->place_count)
            list->places[span->id - list->first_id] = i + 1;
    }
}

pz_span_list *pz_span_list_of_leaf(pz_trace *trace, uint32_t track, const pz_node *leaf)
{
    uint64_t key = pz_node_key(track, leaf, PZ_PART_BODY);
    pz_span_list *list = pz_cache_get(&trace->leaves, key, pz_span_list_release);
    pz_events *events = list ? NULL : pz_read_leaf(trace, track, leaf);
    if (!events)
        return list;

    list = g_rc_box_new0(pz_span_list);
    list->events = events;
    list->first_id = pz_span_id(track, events->first_ordinal);
    for (uint32_t i = 0; i < events->count; i++)
        list->place_count += (events->ops[i] & PZ_RUN_CODE_MASK) != PZ_RUN_END;
    uint32_t room = list->place_count + events->open_count + 1;
    list->spans = g_new(pz_span, room);

    g_auto(pz_walk) walk;
    pz_walk_start(&walk, events);
    while (pz_walk_next(&walk, pz_leaf_close_time(trace, leaf), &list->spans[list->count]))
        list->count++;
    index_spans(list);
    size_t bytes = room * (sizeof(pz_span) + sizeof(uint32_t)) + pz_events_memory_bytes(events);
    return pz_cache_put(&trace->leaves, key, list, bytes, pz_span_list_release);
}

pz_span_list *pz_span_list_of_dropped(pz_trace *trace, uint32_t track, const pz_node *node,
                                      const GArray *children)
{
    guint first_kept = children->len;
    while (first_kept > 0 &&
           pz_node_is_kept(trace, &g_array_index(children, pz_node, first_kept - 1)))
        first_kept--;
    g_autoptr(pz_columns) columns =
        first_kept ? pz_read_part(trace, track, node, PZ_PART_SLOWEST) : NULL;
    if (!columns)
        return NULL;

    pz_span_list *list = g_rc_box_new0(pz_span_list);
    list->copies = g_ptr_array_new_with_free_func(g_free);
    if (!pz_slowest_decode(columns, track, list->copies))
        pz_note_damage(trace, node, PZ_PART_SLOWEST);
    list->spans = g_new(pz_span, list->copies->len + 1);

    for (guint i = 0; i < list->copies->len; i++) {
        const pz_span *span = list->copies->pdata[i];
        bool is_in_kept = false;
        for (guint k = 0; k < children->len && !is_in_kept; k++) {
            const pz_node *child = &g_array_index(children, pz_node, k);
            is_in_kept =
                pz_span_end(span) >= child->first_time && pz_span_end(span) <= child->last_time &&
                pz_span_ordinal(span->id) >= child->min_ordinal &&
                pz_span_ordinal(span->id) < child->end_ordinal && pz_node_is_kept(trace, child);
        }
        if (!is_in_kept)
            list->spans[list->count++] = *span;
    }
    index_spans(list);
    return list;
}

static bool ends_before(const void *span, const void *time)
{
    return pz_span_end(span) < *(const int64_t *)time;
}

static uint32_t first_ending_from(const pz_span_list *list, int64_t time)
{
    return (uint32_t)pz_count_preceding(&time, list->spans, list->count, sizeof *list->spans,
                                        ends_before);
}

void pz_span_list_narrow(const pz_span_list *list, const pz_scan_filter *filter, uint32_t *first,
                         uint32_t *end)
{
    uint64_t place = (uint64_t)filter->min_id - (uint64_t)list->first_id;
    if (filter->min_id == filter->max_id && place < list->place_count) {
        *end = list->places[place];
        *first = *end ? *end - 1 : 0;
    } else if (list->is_by_end) {
        int64_t latest_end =
            CLAMP(filter->start_to, -PZ_TIME_MAX, PZ_TIME_MAX + 1) + list->max_duration;
        *first = first_ending_from(list, MAX(filter->selection.from, filter->start_from));
        *end = first_ending_from(list, MIN(filter->selection.to, latest_end));
    } else {
        *first = 0;
        *end = list->count;
    }
}
