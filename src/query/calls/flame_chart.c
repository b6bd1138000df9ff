/* SPDX-License-Identifier: MIT */
/* Each sample covers its weight, centred on its time, and at most half the way to a neighbour. */
#include "query/calls/flame_chart.h"

#include <string.h>

#include "query/samples/samples.h"
#include "store/read/totals.h"
#include "store/span.h"

enum {
    REACH_NS = 50000000, /* how far from a view a sample may lie and still show in it */
    CELLS_MAX = 4096,
    /* With more samples in view than this, nearly each look-up reads a chunk, so few are made. */
    SAMPLES_READ_MAX = 1 << 20,
    FAR_CELLS = 32,
    BRIDGED_WEIGHTS = 25 /* the longest gap, in samples, that pre-emption is taken to explain */
};

/* Some samples that lie close together, and the one that stands for them. */
typedef struct cell {
    const pz_box *box;
    const pz_stack_info *stack;
    int64_t weight;
    bool follows_sleep; /* its thread was blocked since the cell before */
} cell;

bool pz_kind_is_sampled(const pz_kind_info *kind)
{
    bool has_stack = false;
    for (uint32_t i = 0; i < kind->parameter_count; i++)
        has_stack |= kind->parameters[i].type == PZ_VALUE_STACK;
    return has_stack && kind->shape == PZ_POINTS && (kind->traits & PZ_TRAIT_SUMMED);
}

static bool starts_threads(const pz_stack_frame *frame)
{
    const char *slash = strrchr(frame->module, '/');
    const char *module = slash ? slash + 1 : frame->module;
    return g_str_has_prefix(module, "libc.so") || strcmp(frame->function, "_start") == 0;
}

uint32_t pz_stack_own_depth(const pz_stack_info *stack)
{
    uint32_t depth = stack->frame_count;
    while (depth > 1 && starts_threads(&stack->frames[depth - 1]))
        depth--;
    return depth;
}

pz_flame_charts pz_flame_charts_begin(pz_trace *trace, uint32_t most_boxes)
{
    return (pz_flame_charts){trace, most_boxes, pz_catalog_site_count(pz_trace_catalog(trace)) + 1,
                             g_ptr_array_new(), g_hash_table_new(g_str_hash, g_str_equal)};
}

void pz_flame_charts_clear(pz_flame_charts *charts)
{
    g_ptr_array_unref(charts->names);
    g_hash_table_unref(charts->numbers);
}

static uint32_t number_of(pz_flame_charts *charts, const char *name)
{
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(charts->numbers, name));
    if (!number) {
        number = charts->first_function + charts->names->len;
        g_ptr_array_add(charts->names, (void *)name);
        g_hash_table_insert(charts->numbers, (void *)name, GUINT_TO_POINTER(number));
    }
    return number;
}

static cell look_up(pz_trace *trace, const pz_box *box)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    const pz_site_info *site = pz_catalog_site(catalog, box->site);
    g_autofree pz_span *span = pz_trace_find_span(trace, box->id);
    pz_value values[PZ_SPAN_ARGUMENTS_MAX];
    uint32_t count = span ? pz_span_arguments(span, site, values) : 0, stack = 0;

    for (uint32_t i = 0; i < count; i++)
        stack = site->parameters[i].type == PZ_VALUE_STACK ? (uint32_t)values[i].uint : stack;
    return (cell){box, pz_catalog_stack(catalog, stack),
                  box->high > 0 ? (int64_t)MIN(box->high, 2.0 * REACH_NS) : 0};
}

static int by_depth_and_end(const void *left, const void *right)
{
    const pz_box *a = left, *b = right;
    return a->depth != b->depth ? a->depth - b->depth : (a->end > b->end) - (a->end < b->end);
}

static int64_t midway(const cell *earlier)
{
    return earlier[0].box->end + (earlier[1].box->start - earlier[0].box->end) / 2;
}

/* A pre-empted thread keeps its stack, so boxes are joined across all gaps but long or blocked
 * ones. */
static void stack_up(pz_flame_charts *charts, const cell *samples, size_t count, int64_t slack,
                     GArray *chart)
{
    guint open[PZ_BOX_DEPTH_MAX]; /* where in `chart` the last sample's boxes are */
    uint32_t open_count = 0;
    int64_t reached = 0;

    for (const cell *sample = samples; sample < samples + count; sample++) {
        int64_t reach = sample->weight / 2;
        int64_t start = sample->box->start - reach, end = sample->box->end + reach;
        start = sample > samples ? MAX(start, midway(sample - 1)) : start;
        end = sample + 1 < samples + count ? MIN(end, midway(sample)) : end;
        end = MAX(end, start);
        if (start - reached >
            slack + (sample->follows_sleep ? reach : BRIDGED_WEIGHTS * sample->weight))
            open_count = 0;
        reached = end;

        uint32_t frames = pz_stack_own_depth(sample->stack);
        uint32_t depths = CLAMP(frames, 1, PZ_BOX_DEPTH_MAX);
        for (uint32_t depth = 0; depth < depths; depth++) {
            const char *name = frames
                                   ? pz_frame_function(&sample->stack->frames[frames - 1 - depth])
                                   : "[no stack]";
            uint32_t function = number_of(charts, name);
            if (depth >= open_count || g_array_index(chart, pz_box, open[depth]).site != function) {
                pz_box begun = {.start = start,
                                .count = 1,
                                .id = sample->box->id,
                                .longest_start = start,
                                .site = function,
                                .depth = (uint16_t)depth};
                open[depth] = chart->len;
                open_count = depth + 1;
                g_array_append_val(chart, begun);
            }
            pz_box *box = &g_array_index(chart, pz_box, open[depth]);
            box->end = end;
            box->longest_duration = end - box->start;
            box->busy = (uint64_t)box->longest_duration;
        }
        open_count = depths;
    }
    g_array_sort(chart, by_depth_and_end);
}

static pz_status mark_sleeps(pz_trace *trace, pz_selection selection, uint32_t cells, cell *samples,
                             size_t count, pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    uint32_t thread = pz_catalog_track(catalog, *selection.tracks)->thread;
    uint32_t track = pz_catalog_thread_track(catalog, thread, PZ_KIND_THREAD_STATE);
    g_autoptr(GArray) states = g_array_new(false, false, sizeof(pz_box));

    selection.tracks = &track;
    selection.track_count = track && count > 1;
    PZ_TRY(pz_trace_boxes(trace, &selection, cells, states, err));
    for (size_t i = 0, next = 0; i < states->len; i++) {
        const pz_box *state = &g_array_index(states, pz_box, i);
        while (next < count && samples[next].box->start <= state->longest_start)
            next++;
        if (next < count && !strcmp(pz_catalog_site(catalog, state->site)->name, PZ_STATE_BLOCKED))
            samples[next].follows_sleep = true;
    }
    return PZ_OK;
}

static uint64_t count_samples(const GArray *boxes)
{
    uint64_t count = 0;
    for (guint i = 0; i < boxes->len; i++)
        count += g_array_index(boxes, pz_box, i).count;
    return count;
}

static pz_status draw(pz_flame_charts *charts, const pz_selection *selection, uint32_t cells,
                      GArray *chart, pz_error *err)
{
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(pz_box));

    PZ_TRY(pz_trace_boxes(charts->trace, selection, cells, found, err));
    if (count_samples(found) > SAMPLES_READ_MAX) {
        cells = FAR_CELLS;
        PZ_TRY(pz_trace_boxes(charts->trace, selection, cells, g_array_set_size(found, 0), err));
    }
    g_autofree cell *samples = g_new(cell, found->len);
    for (guint i = 0; i < found->len; i++)
        samples[i] = look_up(charts->trace, &g_array_index(found, pz_box, i));
    PZ_TRY(mark_sleeps(charts->trace, *selection, cells, samples, found->len, err));
    stack_up(charts, samples, found->len, (selection->to - selection->from) / cells, chart);
    return PZ_OK;
}

pz_status pz_flame_chart(pz_flame_charts *charts, pz_selection selection, uint32_t cells,
                         GArray *boxes, pz_error *err)
{
    g_autoptr(GArray) chart = g_array_new(false, false, sizeof(pz_box));
    int64_t cell_length = MAX((selection.to - selection.from) / cells, 1);
    pz_selection wider = selection;

    wider.from -= REACH_NS;
    wider.to += REACH_NS;
    cells = (uint32_t)MIN((wider.to - wider.from) / cell_length, CELLS_MAX);
    do {
        PZ_TRY(draw(charts, &wider, cells, g_array_set_size(chart, 0), err));
        cells /= 4;
    } while (chart->len > charts->most_boxes && cells >= 2);

    for (guint i = 0; i < chart->len; i++) {
        const pz_box *box = &g_array_index(chart, pz_box, i);
        if (box->end >= selection.from && box->start < selection.to)
            g_array_append_vals(boxes, box, 1);
    }
    return PZ_OK;
}
