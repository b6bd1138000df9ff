/* SPDX-License-Identifier: MIT */
/*
 * Any span can take the general way here. Plain zones, which are most of what the collector does,
 * have a loop of their own that is compiled for each mix of summaries that matters.
 */
#include "store/summary/digest.h"

#include <math.h>

#include "store/span.h"

enum {
    TOTALS = 1,
    PATHS = 2,
    GRID = 4,
    SLOWEST = 8,
    RANGE = 16,
    SEALING = TOTALS | PATHS | GRID | SLOWEST
};

/* The first argument as a number, or NaN. */
static double value_of(const uint64_t *words)
{
    uint64_t shape = words ? words[0] & PZ_SHAPE_MASK : 0;
    if (shape == PZ_SHAPE_REAL)
        return ((pz_value){.uint = words[1]}).real;
    return shape == PZ_SHAPE_INTEGER ? (double)(int64_t)words[1] : NAN;
}

static void add_counts(pz_totals *row, const pz_walk *walk, const pz_span *span)
{
    const uint64_t *word = span->counter_words, masks = *word++;
    const pz_child_counts *children = pz_walk_child_counts(walk);
    if ((masks & UINT32_MAX) >> row->counter_count)
        pz_totals_reserve_counters(row, g_bit_storage((uint32_t)masks));

    for (uint32_t rest = (uint32_t)masks; rest; rest &= rest - 1, word++) {
        int slot = __builtin_ctz(rest);
        pz_counter_totals *counter = &row->counters[slot];
        counter->calls++;
        counter->total += *word;
        counter->estimated_calls += masks >> (32 + slot) & 1;
        if (!(children->unmeasured >> slot & 1)) {
            counter->self_calls++;
            counter->self +=
                *word - (children->summed >> slot & 1 ? MIN(children->sums[slot], *word) : 0);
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

static bool has_values(const pz_digest *digest)
{
    return digest->kind->traits & PZ_TRAIT_SUMMED;
}

PZ_HOT bool is_in_range(const pz_digest *digest, int64_t start, int64_t end)
{
    return end >= digest->from && end < digest->to && start < digest->start_to;
}

PZ_HOT void count_call(pz_totals *row, int64_t duration, uint64_t self)
{
    row->count++;
    row->total += (uint64_t)duration;
    row->self += self;
    if (PZ_UNLIKELY(duration < row->min))
        row->min = duration;
    if (PZ_UNLIKELY(duration > row->max))
        row->max = duration;
    pz_histogram_add(&row->histogram, duration);
}

static void add_to_totals(const pz_digest *digest, const pz_walk *walk, const pz_span *span)
{
    pz_totals *row = pz_site_totals_row(digest->totals, span->site);
    if (has_values(digest) && isfinite(value_of(span->argument_words)))
        add_value(row, value_of(span->argument_words));
    if (span->flags) {
        row->incomplete++;
        return;
    }
    count_call(row, span->duration, (uint64_t)span->self);
    if (span->counter_words)
        add_counts(row, walk, span);
    if (digest->slowest && span->duration >= row->slow_floor)
        row->slow_floor = pz_slowest_offer(digest->slowest, span);
}

static void add_to_grid_and_bounds(const pz_digest *digest, const pz_span *span)
{
    double value = has_values(digest) ? value_of(span->argument_words) : 0;
    if (digest->grid && isfinite(value))
        pz_grid_add(digest->grid,
                    &(pz_box){span->start, pz_span_end(span), 1, (uint64_t)span->duration, span->id,
                              span->start, span->duration, span->site, span->depth, span->flags,
                              value, value, value});
    pz_node *bounds = digest->bounds;
    if (bounds) {
        bounds->depth_count = MAX(bounds->depth_count, span->depth + 1u);
        bounds->last_time = MAX(bounds->last_time, pz_span_end(span));
        bounds->first_time = MIN(bounds->first_time, pz_span_end(span));
        bounds->min_start = MIN(bounds->min_start, span->start);
        bounds->max_duration = MAX(bounds->max_duration, span->duration);
        bounds->min_ordinal = MIN(bounds->min_ordinal, pz_span_ordinal(span->id));
    }
}

static void add_span(const pz_digest *digest, const pz_walk *walk, const pz_span *span)
{
    if (!is_in_range(digest, span->start, pz_span_end(span)))
        return;
    if (digest->totals)
        add_to_totals(digest, walk, span);
    /* The frame of a zone that has just ended is still in place. */
    const pz_walk_frame *parent = &walk->frames[walk->depth];
    if (digest->paths && !span->flags && parent[1].path)
        pz_call_paths_count(digest->paths, parent->path, parent[1].path, 1,
                            (uint64_t)span->duration, (uint64_t)span->self);
    add_to_grid_and_bounds(digest, span);
}

PZ_HOT void find_path(pz_call_paths *paths, pz_walk_frame *zone)
{
    zone->path = pz_call_paths_child(paths, zone[-1].path, zone->site);
}

__attribute__((noinline)) static int64_t offer_zone(const pz_digest *digest, const pz_walk *walk,
                                                    const pz_walk_frame *zone, int64_t time)
{
    pz_span span = pz_walk_span(walk, zone, time);
    return pz_slowest_offer(digest->slowest, &span);
}

/* A zone that does not come here follows, in its box, one that is no shorter. So it moves no bound.
 */
__attribute__((noinline)) static void box_zone(const pz_digest *digest, const pz_walk *walk,
                                               pz_walk_frame *zone, int64_t time)
{
    pz_grid *grid = digest->grid;
    pz_span span = pz_walk_span(walk, zone, time);
    add_to_grid_and_bounds(digest, &span);
    if (span.depth >= PZ_BOX_DEPTH_MAX || span.duration >> grid->shift)
        return;
    zone->box = pz_grid_slot(grid, span.depth, time, false);
    zone->box_until = ((time >> grid->shift) + 1) * (INT64_C(1) << grid->shift);
    zone->box_shorter_than = (uint64_t)zone->box->longest_duration + 1;
}

PZ_HOT void end_plain_zone(const pz_digest *digest, int wanted, const pz_walk *walk,
                           pz_walk_frame *zone, int64_t time)
{
    int64_t duration = time - zone->start;
    uint64_t self = (uint64_t)duration - zone->child_time;
    zone[-1].child_time += (uint64_t)duration;
    if ((wanted & RANGE) && !is_in_range(digest, zone->start, time))
        return;
    if (wanted & PATHS)
        pz_call_paths_count(digest->paths, zone[-1].path, zone->path, 1, (uint64_t)duration, self);
    if (wanted & TOTALS) {
        pz_totals *row = pz_site_totals_row(digest->totals, zone->site);
        count_call(row, duration, self);
        if ((wanted & SLOWEST) && PZ_UNLIKELY(duration >= row->slow_floor))
            row->slow_floor = offer_zone(digest, walk, zone, time);
    }
    if (!(wanted & GRID))
        return;
    if (PZ_LIKELY((uint64_t)duration < zone->box_shorter_than && time < zone->box_until)) {
        zone->box->count++;
        zone->box->busy += (uint64_t)duration;
        zone->box->end = MAX(zone->box->end, time);
    } else {
        box_zone(digest, walk, zone, time);
    }
}

/*
 * A loop that calls one childless zone is the only way to make tens of millions a second. After
 * such a zone has ended, this takes its repeats with the sums in registers, for as long as they
 * set no record and stay in the same box. Gives how many events it took.
 */
__attribute__((noinline)) static size_t take_repeats(const pz_digest *digest, pz_walk *walk,
                                                     pz_walk_frame *zone, size_t from)
{
    const uint32_t *ops = walk->events->ops, begin = ops[from];
    const int64_t *times = walk->events->times, until = zone->box_until;
    pz_totals *row = pz_site_totals_row(digest->totals, zone->site);
    uint64_t *const *octaves = row->histogram.octaves;
    int64_t least = row->min, too_long = MIN(row->slow_floor, (int64_t)zone->box_shorter_than);
    too_long = MIN(too_long, row->max + 1);
    if (!octaves)
        return 0;

    size_t at = from, last = walk->events->count - 1;
    uint64_t total = 0;
    for (; at < last && ops[at] == begin && ops[at + 1] == PZ_RUN_END; at += 2) {
        int64_t duration = times[at + 1] - times[at];
        if (duration < least || duration >= too_long || times[at + 1] >= until)
            break;
        uint32_t bucket = pz_bucket_of(duration);
        if (!octaves[bucket >> PZ_OCTAVE_BITS])
            break;
        octaves[bucket >> PZ_OCTAVE_BITS][bucket % PZ_OCTAVE_BUCKETS]++;
        total += (uint64_t)duration;
    }
    size_t count = (at - from) / 2;
    if (count == 0)
        return 0;

    if (begin & PZ_RUN_HAS_ARGUMENTS)
        walk->word = pz_skip_arguments(walk->word, count);
    walk->next_id += (int64_t)count;
    zone[-1].child_time += total;
    pz_call_paths_count(digest->paths, zone[-1].path, zone->path, count, total, total);
    row->count += count;
    row->total += total;
    row->self += total;
    zone->box->count += count;
    zone->box->busy += total;
    zone->box->end = times[at - 1];
    return at - from;
}

/* Takes events for as long as they are the begins and ends of complete zones. */
PZ_HOT void take_plain_zones(const pz_digest *digest, int wanted, pz_walk *walk)
{
    const uint32_t *ops = walk->events->ops, count = walk->events->count;
    const int64_t *times = walk->events->times;
    pz_walk_frame *zone = &walk->frames[walk->depth], *deepest = &walk->frames[walk->capacity - 1];
    size_t at = walk->at;

    for (; at < count; at++) {
        if (ops[at] & PZ_RUN_BEGIN) {
            if (PZ_UNLIKELY(zone == deepest))
                break;
            pz_walk_begin(walk, ++zone, ops[at], times[at]);
            if (wanted & PATHS)
                find_path(digest->paths, zone);
        } else {
            if (PZ_UNLIKELY(ops[at] != PZ_RUN_END || zone == walk->frames ||
                            times[at] < zone->start))
                break;
            end_plain_zone(digest, wanted, walk, zone, times[at]);
            if (wanted == SEALING && at > 0 && at + 3 < count &&
                PZ_UNLIKELY(((ops[at - 1] ^ ops[at + 1]) | (ops[at - 1] ^ ops[at + 3]) |
                             (~ops[at - 1] & PZ_RUN_BEGIN)) == 0))
                at += take_repeats(digest, walk, zone, at + 1);
            zone--;
        }
    }
    walk->at = (uint32_t)at;
    walk->depth = (uint32_t)(zone - walk->frames);
}

static void take_zones_quickly(const pz_digest *digest, pz_walk *walk)
{
    int wanted = (digest->totals ? TOTALS : 0) | (digest->paths ? PATHS : 0) |
                 (digest->grid ? GRID : 0) | (digest->slowest ? SLOWEST : 0);
    if (wanted == SEALING)
        take_plain_zones(digest, SEALING, walk);
    else if (wanted == TOTALS)
        take_plain_zones(digest, TOTALS | RANGE, walk);
    else if (wanted == PATHS)
        take_plain_zones(digest, PATHS | RANGE, walk);
    else if (wanted == GRID)
        take_plain_zones(digest, GRID | RANGE, walk);
}

void pz_digest_run(const pz_digest *digest, pz_walk *walk)
{
    const pz_events *events = walk->events;
    bool is_plain = digest->kind->id == PZ_KIND_ZONE && !events->has_counters;
    pz_span span;

    for (uint32_t depth = 1; digest->paths && depth <= walk->depth; depth++)
        find_path(digest->paths, &walk->frames[depth]);
    while (walk->at < events->count) {
        if (is_plain)
            take_zones_quickly(digest, walk);
        if (walk->at == events->count)
            break;
        if (pz_walk_step(walk, &span))
            add_span(digest, walk, &span);
        else if (digest->paths && walk->depth)
            find_path(digest->paths, &walk->frames[walk->depth]);
    }
    while (pz_walk_next(walk, digest->close_at, &span))
        add_span(digest, walk, &span);

    if (digest->bounds) {
        digest->bounds->end_ordinal = pz_span_ordinal(walk->next_id);
        digest->bounds->span_count =
            digest->bounds->end_ordinal - events->first_ordinal + events->open_count - walk->depth;
    }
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
