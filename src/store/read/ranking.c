/* SPDX-License-Identifier: MIT */
/*
 * The longest spans that pass a filter, by always opening the node that could hold the longest.
 * A parent lists its slowest spans, so mostly no chunk has to be read.
 */
#include "store/read/filter.h"
#include "store/read/span_list.h"
#include "store/read/totals.h"
#include "store/span.h"

typedef struct candidate {
    pz_span best_possible; /* only its duration and its id */
    uint32_t track;
    pz_node node;
    bool is_skimmed; /* its listed spans have been offered */
} candidate;

typedef struct search {
    pz_filter filter; /* its least duration rises as the list of the best fills */
    pz_span_test *accept;
    void *context;
    size_t limit, best_count;
    GSequence *candidates, *best; /* both longest first */
    GHashTable *skimmed_ids;      /* NULL if the lists are of no use */
} search;

static int by_duration(const void *a, const void *b, void *unused)
{
    (void)unused;
    const pz_span *x = a, *y = b;
    if (x->duration != y->duration)
        return x->duration < y->duration ? 1 : -1;
    return (x->id > y->id) - (x->id < y->id);
}

static void add_candidates(search *state, uint32_t track, const GArray *nodes)
{
    for (guint i = 0; i < nodes->len; i++) {
        const pz_node *node = &g_array_index(nodes, pz_node, i);
        candidate next = {{.duration = pz_filter_longest(&state->filter, track, node),
                           .id = pz_span_id(track, node->min_ordinal)},
                          track,
                          *node};
        if (next.best_possible.duration >= 0)
            g_sequence_insert_sorted(state->candidates, g_memdup2(&next, sizeof next), by_duration,
                                     NULL);
    }
}

static GSequenceIter *last_of(GSequence *sequence)
{
    return g_sequence_iter_prev(g_sequence_get_end_iter(sequence));
}

static bool earns_a_place(const search *state, const pz_span *span)
{
    return state->best_count < state->limit ||
           by_duration(span, g_sequence_get(last_of(state->best)), NULL) < 0;
}

static void offer(search *state, const pz_span *span)
{
    if (!pz_filter_passes(&state->filter, span) || !earns_a_place(state, span) ||
        (state->skimmed_ids && g_hash_table_contains(state->skimmed_ids, &span->id)) ||
        (state->accept && !state->accept(state->context, span)))
        return;
    g_sequence_insert_sorted(state->best, pz_span_copy(span), by_duration, NULL);
    if (state->best_count == state->limit) {
        g_free(g_sequence_get(last_of(state->best)));
        g_sequence_remove(last_of(state->best));
    } else {
        state->best_count++;
    }
    if (state->best_count == state->limit)
        state->filter.asked.min_duration =
            ((const pz_span *)g_sequence_get(last_of(state->best)))->duration;
}

/* No span of a wanted site that is missing from the list is longer than this. -1 if none is. */
static int64_t longest_unlisted(const search *state, const GPtrArray *listed)
{
    int64_t longest = -1;
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < listed->len; i++) {
        const pz_span *span = listed->pdata[i];
        if (!pz_filter_wants_site(&state->filter, span->site))
            continue;
        void *site = GUINT_TO_POINTER(span->site);
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, site)) + 1;
        g_hash_table_insert(counts, site, GUINT_TO_POINTER(count));
        if (count == PZ_SLOWEST_KEPT)
            longest = MAX(longest, span->duration);
    }
    return longest;
}

static int longest_first(const void *a, const void *b)
{
    return by_duration(*(const pz_span *const *)a, *(const pz_span *const *)b, NULL);
}

/* Offers the node's list, and puts the node back for what else it holds. False if it has no list.
 */
static bool skim(search *state, candidate chosen)
{
    g_autoptr(pz_columns) columns =
        pz_read_part(state->filter.trace, chosen.track, &chosen.node, PZ_PART_SLOWEST);
    g_autoptr(GPtrArray) listed = g_ptr_array_new_with_free_func(g_free);
    if (!columns || !pz_slowest_decode(columns, chosen.track, listed))
        return false;

    g_ptr_array_sort(listed, longest_first);
    for (guint i = 0; i < listed->len; i++) {
        const pz_span *span = listed->pdata[i];
        offer(state, span);
        if (pz_filter_passes(&state->filter, span))
            g_hash_table_add(state->skimmed_ids, g_memdup2(&span->id, sizeof span->id));
    }
    chosen.is_skimmed = true;
    chosen.best_possible.duration =
        MIN(chosen.best_possible.duration, longest_unlisted(state, listed));
    if (chosen.best_possible.duration >= MAX(state->filter.asked.min_duration, 0))
        g_sequence_insert_sorted(state->candidates, g_memdup2(&chosen, sizeof chosen), by_duration,
                                 NULL);
    return true;
}

static void open_candidate(search *state, const candidate *chosen)
{
    pz_trace *trace = state->filter.trace;
    g_autoptr(pz_span_list) list = NULL;
    if (!pz_node_gives_spans(trace, &chosen->node))
        return;
    if (state->skimmed_ids && chosen->node.level > 0 && !chosen->is_skimmed && skim(state, *chosen))
        return;
    if (chosen->node.level == 0) {
        list = pz_span_list_of_leaf(trace, chosen->track, &chosen->node);
    } else {
        g_autoptr(GArray) children = pz_read_children(trace, chosen->track, &chosen->node);
        add_candidates(state, chosen->track, children);
        list = pz_span_list_of_dropped(trace, chosen->track, &chosen->node, children);
    }
    for (uint32_t i = 0; list && i < list->count; i++)
        offer(state, &list->spans[i]);
}

static void move_to(void *span, void *spans)
{
    g_ptr_array_add(spans, span);
}

pz_status pz_trace_longest(pz_trace *trace, const pz_scan_filter *filter, pz_span_test *accept,
                           void *context, size_t limit, GPtrArray *spans, pz_error *err)
{
    g_autoptr(GSequence) candidates = g_sequence_new(g_free);
    g_autoptr(GSequence) best = g_sequence_new(NULL);
    search state = {.accept = accept, .context = context, limit, 0, candidates, best};
    pz_filter_init(&state.filter, trace, filter);
    /* The lists have only complete spans. Where detail is gone, the search must meet that fact. */
    g_autoptr(GHashTable) skimmed_ids =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    if (filter->complete_only && !pz_trace_lacks_detail(trace, &filter->selection))
        state.skimmed_ids = skimmed_ids;

    for (guint i = 0; limit > 0 && i < state.filter.tracks->len; i++) {
        uint32_t track = g_array_index(state.filter.tracks, uint32_t, i);
        g_autoptr(GArray) roots = pz_read_roots(trace, track);
        add_candidates(&state, track, roots);
    }
    pz_status status = PZ_OK;
    while (status == PZ_OK && !g_sequence_is_empty(candidates)) {
        candidate chosen = *(candidate *)g_sequence_get(g_sequence_get_begin_iter(candidates));
        if (!earns_a_place(&state, &chosen.best_possible))
            break;
        g_sequence_remove(g_sequence_get_begin_iter(candidates));
        open_candidate(&state, &chosen);
        if (!pz_progress_step(filter->selection.progress, 0, 0))
            status = pz_fail_cancelled(err);
    }
    g_sequence_foreach(best, move_to, spans);
    pz_filter_clear(&state.filter);
    return status;
}

pz_status pz_trace_slowest(pz_trace *trace, const pz_scan_filter *filter, pz_span_test *accept,
                           void *context, size_t limit, GPtrArray *spans, pz_error *err)
{
    pz_scan_filter complete = *filter;
    complete.complete_only = true;
    return pz_trace_longest(trace, &complete, accept, context, limit, spans, err);
}
