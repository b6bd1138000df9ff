/* SPDX-License-Identifier: MIT */
/*
 * Names the functions behind the change of a zone, from its samples and waits. Each turn
 * takes the function whose change is greatest against its own size, and removes its stacks. So a
 * new function is named rather than the helper that it shares with the old ones, or their caller.
 */
#include <math.h>

#include "query/calls/frames.h"
#include "query/calls/stack_times.h"
#include "query/diff/figures.h"
#include "query/diff/steps.h"
#include "query/names.h"
#include "query/samples/samples.h"

enum {
    ZONES_MAX = 5,
    FUNCTIONS_MAX = 4 /* for each zone */
};

#define LEAST_SHARE 0.15 /* of the change in sampled time */
#define LEAST_DEVIATIONS 3
/* An inner function is preferred if it changed as much for its size, and has this share of it. */
#define INNER_SHARE 0.3
#define NEAR_TIE 0.97

/* A stack of one run. */
typedef struct sampled {
    pz_stack_info stack;
    pz_side side;
    double time, variance; /* its part in the mean of one call, over the side's runs */
    bool is_taken;
} sampled;

typedef struct function {
    double time[PZ_SIDES], variance, depth;
    const sampled *last, *heaviest[PZ_SIDES];
    const pz_stack_frame *frames[PZ_SIDES];
} function;

typedef struct gathering {
    const pz_diff_zone *zone;
    const pz_catalog *catalog;
    pz_side side;
    double runs;
    GArray *stacks; /* of sampled */
    const pz_site_info *site;
} gathering;

static void add_stack(gathering *g, uint32_t stack, double time, double samples)
{
    sampled added = {pz_stack_within(pz_catalog_stack(g->catalog, stack), g->site), g->side,
                     time / g->runs};
    added.variance = pz_square(added.time) / samples;
    g_array_append_val(g->stacks, added);
}

static bool has_value(void *context, const pz_span *call)
{
    const gathering *g = context;
    return !g->zone->by || pz_by_matches(g->zone->by, g->catalog, call);
}

static pz_status gather_run(const pz_diff *diff, pz_trace *trace, gathering *g, pz_error *err)
{
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint32_t));
    if (g->zone && pz_sites_named(g->catalog, PZ_KIND_ZONE, g->zone->name, sites, NULL) != PZ_OK)
        return PZ_OK;
    g->site = pz_catalog_site(g->catalog, sites->len ? g_array_index(sites, uint32_t, 0) : 0);
    pz_scan_filter filter = pz_scan_all(diff->selection);
    filter.sites = (uint32_t *)sites->data;
    filter.site_count = sites->len;
    g_auto(pz_stack_times) times = {0};
    if (g->zone)
        PZ_TRY(pz_stack_times_with_waits(trace, &filter, has_value, g, &times, err));
    else
        PZ_TRY(pz_stack_times_of_all(trace, &diff->selection, &times, err));
    for (guint i = 0; i < times.stacks->len; i++) {
        const pz_stack_time *sum = &g_array_index(times.stacks, pz_stack_time, i);
        add_stack(g, sum->stack, (double)sum->time[0] / (double)MAX(times.calls[0], 1),
                  (double)sum->samples[0]);
    }
    return PZ_OK;
}

static void tally_stack(const sampled *s, GHashTable *functions)
{
    const pz_stack_frame *innermost = pz_stack_own_frame(&s->stack);
    for (uint32_t i = 0; i < s->stack.frame_count; i++) {
        const pz_stack_frame *frame = &s->stack.frames[i];
        if (frame != innermost && !pz_frame_is_own(&s->stack, i))
            continue;
        function *f = g_hash_table_lookup(functions, pz_frame_function(frame));
        if (!f)
            g_hash_table_insert(functions, (void *)pz_frame_function(frame),
                                f = g_new0(function, 1));
        if (f->last == s)
            continue;
        f->last = s;
        f->time[s->side] += s->time;
        f->variance += s->variance;
        f->depth += s->time * (double)(frame - innermost);
        if (!f->heaviest[s->side] || s->time > f->heaviest[s->side]->time) {
            f->heaviest[s->side] = s;
            f->frames[s->side] = frame;
        }
    }
}

/* 0 unless it has surely moved far enough towards `whole`, the change of all. */
static double score_of(const function *f, double whole)
{
    double change = f->time[PZ_AFTER] - f->time[PZ_BEFORE];
    if (change / whole < LEAST_SHARE || fabs(change) < LEAST_DEVIATIONS * sqrt(f->variance))
        return 0;
    return pz_square(change) / (f->time[PZ_AFTER] + f->time[PZ_BEFORE]);
}

static double depth_of(const function *f)
{
    return f->depth / (f->time[PZ_AFTER] + f->time[PZ_BEFORE]);
}

static double change_of(const function *f)
{
    return fabs(f->time[PZ_AFTER] - f->time[PZ_BEFORE]);
}

static const function *choose(GHashTable *functions, double whole)
{
    GHashTableIter all;
    void *item;
    const function *best = NULL;
    for (g_hash_table_iter_init(&all, functions); g_hash_table_iter_next(&all, NULL, &item);)
        if (score_of(item, whole) > (best ? score_of(best, whole) : 0))
            best = item;
    const function *chosen = best;
    for (g_hash_table_iter_init(&all, functions);
         best && g_hash_table_iter_next(&all, NULL, &item);) {
        const function *f = item;
        if (change_of(f) >= change_of(best) * INNER_SHARE && depth_of(f) < depth_of(chosen) &&
            score_of(f, whole) / change_of(f) >= score_of(best, whole) / change_of(best) * NEAR_TIE)
            chosen = f;
    }
    return chosen;
}

static void name_functions(pz_diff *diff, const pz_diff_zone *zone, GArray *stacks)
{
    sampled *all = (sampled *)stacks->data;
    double sums[PZ_SIDES] = {0};
    for (guint i = 0; i < stacks->len; i++)
        sums[all[i].side] += all[i].time;
    double whole = sums[PZ_AFTER] - sums[PZ_BEFORE];
    if (!zone &&
        fabs(whole) < sums[PZ_BEFORE] * MAX(diff->options.min_effect, 2 * diff->options.noise))
        return;

    for (int turn = 0; turn < FUNCTIONS_MAX && whole != 0; turn++) {
        g_autoptr(GHashTable) functions =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
        for (guint i = 0; i < stacks->len; i++)
            if (!all[i].is_taken)
                tally_stack(&all[i], functions);
        const function *f = choose(functions, whole);
        if (!f)
            return;
        pz_side more = whole > 0 ? PZ_AFTER : PZ_BEFORE;
        g_autoptr(GString) callers = g_string_new(NULL);
        pz_stack_append_callers(&f->heaviest[more]->stack, f->frames[more], callers);
        pz_changed_function named = {zone,
                                     f->frames[more],
                                     {f->time[0], f->time[1]},
                                     g_string_chunk_insert(diff->names, callers->str)};
        g_array_append_val(diff->functions, named);
        for (guint i = 0; i < stacks->len; i++)
            all[i].is_taken |= pz_stack_find(&all[i].stack, pz_frame_function(named.frame)) != NULL;
    }
}

static pz_status explain(pz_diff *diff, const pz_diff_zone *zone, pz_error *err)
{
    g_autoptr(GArray) stacks = g_array_new(false, false, sizeof(sampled));
    for (guint run = 0; run < diff->traces->len; run++) {
        pz_trace *trace = diff->traces->pdata[run];
        pz_side side = pz_diff_side(diff, run);
        gathering g = {zone, pz_trace_catalog(trace), side, (double)diff->run_counts[side], stacks};
        PZ_TRY(gather_run(diff, trace, &g, err));
    }
    name_functions(diff, zone, stacks);
    return PZ_OK;
}

pz_status pz_diff_find_functions(pz_diff *diff, pz_error *err)
{
    /* Against a run with no samples of time, every function would seem new. */
    for (guint run = 0; run < diff->traces->len; run++)
        if (!pz_catalog_has_track(pz_trace_catalog(diff->traces->pdata[run]), PZ_KIND_SAMPLE) ||
            *pz_samples_unit(pz_trace_catalog(diff->traces->pdata[run])))
            return PZ_OK;
    if (diff->zones->len == 0)
        return explain(diff, NULL, err);
    for (guint i = 0, explained = 0; i < diff->zones->len && explained < ZONES_MAX; i++) {
        const pz_diff_zone *zone = diff->zones->pdata[i];
        if (zone->verdict > PZ_VERDICT_IMPROVEMENT && !zone->stalls[0] && !zone->stalls[1])
            continue;
        PZ_TRY(explain(diff, zone, err));
        explained++;
    }
    return PZ_OK;
}
