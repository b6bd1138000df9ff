/* SPDX-License-Identifier: MIT */
/* The collector's inner loop. It is compiled once for each mix of summaries that matters. */
#include "store/digest.h"

#include <math.h>

#include "store/span.h"

enum {
    TOTALS = 1,
    PATHS = 2,
    GRID = 4,
    SLOWEST = 8,
    BOUNDS = 16,
    RANGE = 32,
    VALUES = 64,
    SEALING_ZONES = TOTALS | PATHS | GRID | SLOWEST | BOUNDS
};

/* The first argument as a number, or NaN. */
static double value_of(const uint64_t *words)
{
    uint64_t shape = words ? words[0] & PZ_SHAPE_MASK : 0;
    if (shape == PZ_SHAPE_REAL)
        return ((pz_value){.uint = words[1]}).real;
    return shape == PZ_SHAPE_INTEGER ? (double)(int64_t)words[1] : NAN;
}

static void add_counts(pz_totals *row, const pz_walk *walk, const uint64_t *counter_words)
{
    pz_span span = {.counter_words = counter_words};
    pz_counts whole, own;
    pz_span_counts(&span, &whole);
    pz_walk_self_counts(walk, &span, &own);
    pz_totals_reserve_counters(row, g_bit_storage(whole.measured));

    for (uint32_t rest = whole.measured; rest; rest &= rest - 1) {
        int slot = __builtin_ctz(rest);
        pz_counter_totals *counter = &row->counters[slot];
        counter->calls++;
        counter->total += whole.values[slot];
        counter->estimated_calls += whole.estimated >> slot & 1;
        if (own.measured >> slot & 1) {
            counter->self_calls++;
            counter->self += own.values[slot];
        }
    }
}

static void add_value(pz_totals *row, double value)
{
    row->value_min = row->value_count ? MIN(row->value_min, value) : value;
    row->value_max = row->value_count ? MAX(row->value_max, value) : value;
    row->value_sum += value;
    row->value_count++;
}

PZ_HOT void add_to_totals(const pz_digest *digest, int wanted, const pz_walk *walk,
                          const pz_span *span)
{
    pz_totals *row = pz_site_totals_row(digest->totals, span->site);
    if ((wanted & VALUES) && isfinite(value_of(span->argument_words)))
        add_value(row, value_of(span->argument_words));
    if (span->flags) {
        row->incomplete++;
        return;
    }
    row->count++;
    row->total += (uint64_t)span->duration;
    row->self += (uint64_t)span->self;
    row->min = MIN(row->min, span->duration);
    row->max = MAX(row->max, span->duration);
    pz_histogram_add(&row->histogram, span->duration);
    /* Calls get copies, so that the loop's own state can stay in registers. */
    if (span->counter_words) {
        pz_walk copy = *walk;
        add_counts(row, &copy, span->counter_words);
    }
    if ((wanted & SLOWEST) && span->duration >= row->slow_floor) {
        pz_span copy = *span;
        row->slow_floor = pz_slowest_offer(digest->slowest, &copy);
    }
}

PZ_HOT void add_to_grid(pz_grid *grid, int wanted, const pz_span *span)
{
    int64_t end = pz_span_end(span);
    if (span->depth >= PZ_BOX_DEPTH_MAX)
        return;
    if (!(wanted & VALUES)) {
        pz_box *box = pz_grid_slot(grid, span->depth, end, span->duration >> grid->shift);
        if (box->count && span->duration <= box->longest_duration && span->start >= box->start) {
            box->count++;
            box->busy += (uint64_t)span->duration;
            box->end = MAX(box->end, end);
            return;
        }
    }
    double value = wanted & VALUES ? value_of(span->argument_words) : 0;
    if (isfinite(value))
        pz_grid_add(grid, &(pz_box){span->start, end, 1, (uint64_t)span->duration, span->id,
                                    span->start, span->duration, span->site, span->depth,
                                    span->flags, value, value, value});
}

PZ_HOT void add_span(const pz_digest *digest, int wanted, const pz_walk *walk, const pz_span *span,
                     pz_node *bounds)
{
    if ((wanted & RANGE) && (pz_span_end(span) < digest->from || pz_span_end(span) >= digest->to ||
                             span->start >= digest->start_to))
        return;
    if (wanted & TOTALS)
        add_to_totals(digest, wanted, walk, span);
    /* The frame of a zone that has just ended is still in place. */
    const pz_walk_frame *parent = &walk->frames[walk->depth];
    if ((wanted & PATHS) && !span->flags && parent[1].path)
        pz_call_paths_count(digest->paths, parent->path, parent[1].path, 1,
                            (uint64_t)span->duration, (uint64_t)span->self);
    if (wanted & GRID)
        add_to_grid(digest->grid, wanted, span);
    if (wanted & BOUNDS) {
        bounds->span_count++;
        bounds->depth_count = MAX(bounds->depth_count, span->depth + 1u);
        bounds->min_start = MIN(bounds->min_start, span->start);
        bounds->max_duration = MAX(bounds->max_duration, span->duration);
    }
}

PZ_HOT void find_path(const pz_digest *digest, pz_walk_frame *frame)
{
    frame->path = pz_call_paths_child(digest->paths, frame[-1].path, frame->site);
}

PZ_HOT void run(const pz_digest *given, int wanted, pz_walk *started)
{
    const pz_digest digest = *given;
    pz_walk walk = *started;
    const pz_events *events = walk.events;
    pz_node bounds = wanted & BOUNDS ? *digest.bounds : (pz_node){0};
    pz_span span;

    for (uint32_t depth = 1; (wanted & PATHS) && depth <= walk.depth; depth++)
        find_path(&digest, &walk.frames[depth]);
    for (uint32_t count = events->count; walk.at < count;) {
        if (pz_walk_step(&walk, &span))
            add_span(&digest, wanted, &walk, &span, &bounds);
        else if ((wanted & PATHS) && walk.depth)
            find_path(&digest, &walk.frames[walk.depth]);
    }
    while (digest.close_at != PZ_STILL_OPEN && walk.depth) {
        pz_walk_end(&walk, digest.close_at, PZ_SPAN_INCOMPLETE | PZ_SPAN_UNFINISHED, NULL, &span);
        add_span(&digest, wanted, &walk, &span, &bounds);
        bounds.first_time = MIN(bounds.first_time, digest.close_at);
        bounds.last_time = MAX(bounds.last_time, digest.close_at);
    }

    if (wanted & BOUNDS) {
        /* The outermost of the zones that were open at the start and are not any more. */
        uint32_t kept = 0;
        while (kept < MIN(walk.depth, events->open_count) &&
               pz_span_ordinal(walk.frames[kept + 1].id) == events->open[kept].ordinal)
            kept++;
        if (kept < events->open_count)
            bounds.min_ordinal = events->open[kept].ordinal;
        bounds.end_ordinal = pz_span_ordinal(walk.next_id);
        *digest.bounds = bounds;
    }
    *started = walk;
}

void pz_digest_run(const pz_digest *digest, pz_walk *walk)
{
    pz_kind kind = digest->kind;
    int wanted = (digest->totals ? TOTALS : 0) | (digest->grid ? GRID : 0) |
                 (digest->paths && kind == PZ_KIND_ZONE ? PATHS : 0) |
                 (digest->slowest ? SLOWEST : 0) | (digest->bounds ? BOUNDS : 0);
    if (digest->from != INT64_MIN || digest->to != INT64_MAX || digest->start_to != INT64_MAX)
        wanted |= RANGE;
    if (kind == PZ_KIND_PLOT || kind == PZ_KIND_ALLOCATION || kind == PZ_KIND_GAP)
        wanted |= VALUES;

    if (wanted == SEALING_ZONES)
        run(digest, SEALING_ZONES, walk);
    else if (wanted == (TOTALS | RANGE))
        run(digest, TOTALS | RANGE, walk);
    else if (wanted == (GRID | RANGE))
        run(digest, GRID | RANGE, walk);
    else
        run(digest, wanted, walk);
}

void pz_digest_events(const pz_digest *digest, const pz_events *events)
{
    g_auto(pz_walk) walk;
    pz_walk_start(&walk, events);
    pz_digest_run(digest, &walk);
}

pz_node pz_events_bounds(const pz_events *events)
{
    pz_node bounds = pz_node_empty();
    /* Zones are in time order, so the two ends tell all. */
    uint32_t stride = events->count > 1 && !(events->ops[0] & PZ_RUN_SPAN) ? events->count - 1 : 1;
    for (uint32_t i = 0; i < events->count; i += stride) {
        bounds.first_time = MIN(bounds.first_time, events->times[i]);
        bounds.last_time = MAX(bounds.last_time, events->times[i]);
    }
    bounds.min_start = bounds.first_time;
    bounds.min_ordinal = events->first_ordinal;
    return bounds;
}
