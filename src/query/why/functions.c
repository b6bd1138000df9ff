/* SPDX-License-Identifier: MIT */
/*
 * Chooses the functions to name. Each turn takes the innermost of the program's own functions that
 * holds much of some slow calls' extra running time, and claims its samples in those calls. So a
 * cause is neither scattered over its helpers nor lost in the dispatcher that all calls go through.
 *
 * Functions in which normal calls spend least go first: if `rebuild` calls `hash`, as all calls do,
 * the news is `rebuild`.
 */
#include <math.h>

#include "query/calls/frames.h"
#include "query/significance.h"
#include "query/why/roots.h"

enum {
    ROOTS_MAX = 12,
    LEAST_SAMPLES = 3,
    CALLERS_COMPARED = 2,
    STACKS_COMPARED = 5000
};

#define HELD_SHARE 0.4 /* of a call's extra running time */
#define WHOLE_RATIO 1.2
#define SURE_SHARE 0.75
#define SAME_CALLERS_SHARE 0.95
#define DISTINCT_CHANCE 0.01

typedef struct function {
    const char *name;
    double normal_time; /* in a normal call, on average */
    size_t normal_samples;
    double slow_time; /* in all slow calls */
    guint callers;    /* a hash of those in the first stack of the trace that has it */
    bool is_shared;   /* another stack has others */
    bool is_taken;
    /* Of the unclaimed samples: in the call at hand, and in all the calls of which it holds much.
     */
    struct tally {
        double time, depth;
        size_t samples;
    } here, held;
    double extra;
    /* The extra running time of the calls that it holds, and of all in which it was sampled. */
    double held_pool, pool, sampled_extra;
    bool holds_stall; /* a call in which it ran for long enough to need no more samples */
    size_t held_calls;
    size_t most_samples; /* in one call */
} function;

typedef struct study {
    pz_root_search *search;
    GHashTable *function_of_name;
    GPtrArray *functions;
    GHashTable *chains; /* a stack's id to a GPtrArray of its functions, innermost first */
    GPtrArray *touched;
    double normal_running, extra_running; /* the latter of the call at hand */
    size_t slow_samples, normal_samples;
} study;

static void add_to_chain(study *s, const pz_stack_frame *frame, GPtrArray *chain)
{
    const char *name = pz_frame_function(frame);
    function *f = g_hash_table_lookup(s->function_of_name, name);
    if (!f) {
        f = g_memdup2(&(function){name}, sizeof *f);
        g_hash_table_insert(s->function_of_name, (void *)name, f);
        g_ptr_array_add(s->functions, f);
    }
    if (!g_ptr_array_find(chain, f, NULL))
        g_ptr_array_add(chain, f);
}

static GPtrArray *chain_of_stack(study *s, uint32_t id)
{
    GPtrArray *chain = g_hash_table_lookup(s->chains, GUINT_TO_POINTER(id));
    if (chain)
        return chain;
    const pz_stack_info *stack = pz_catalog_stack(s->search->inquiry->catalog, id);
    g_hash_table_insert(s->chains, GUINT_TO_POINTER(id), chain = g_ptr_array_new());
    for (uint32_t i = 0; i < stack->frame_count; i++)
        if (pz_frame_is_own(stack, i))
            add_to_chain(s, &stack->frames[i], chain);
    if (chain->len == 0 && stack->frame_count)
        add_to_chain(s, pz_stack_own_frame(stack), chain);
    return chain;
}

/* Empty for a claim that has no sample or is taken. */
static GPtrArray *chain_of(study *s, const pz_claim *claim)
{
    return chain_of_stack(s, claim->piece.samples && !claim->root ? claim->piece.stack : 0);
}

static void measure_normal_calls(study *s)
{
    for (guint i = 0; i < s->search->normal->len; i++) {
        const pz_claim *claim = pz_claim_at(s->search->normal, i);
        const GPtrArray *chain = chain_of(s, claim);
        s->normal_running += claim->piece.samples ? claim->piece.time * claim->weight : 0;
        s->normal_samples += claim->piece.samples;
        for (guint k = 0; k < chain->len; k++) {
            ((function *)chain->pdata[k])->normal_time += claim->piece.time * claim->weight;
            ((function *)chain->pdata[k])->normal_samples += claim->piece.samples;
        }
    }
}

/* Sets `here` for the functions of one call, and gives the extra time that one of them must hold.
 */
static double tally_call(study *s, guint first, guint end)
{
    double running = 0;
    for (guint i = 0; i < s->touched->len; i++)
        ((function *)s->touched->pdata[i])->here = (struct tally){0};
    g_ptr_array_set_size(s->touched, 0);
    for (guint i = first; i < end; i++) {
        const pz_claim *claim = pz_claim_at(s->search->slow, i);
        const pz_piece *piece = &claim->piece;
        const GPtrArray *chain = chain_of(s, claim);
        running += piece->samples ? piece->time : 0;
        for (guint k = 0; k < chain->len; k++) {
            function *f = chain->pdata[k];
            if (f->here.samples == 0)
                g_ptr_array_add(s->touched, f);
            f->here.time += piece->time;
            f->here.depth += piece->time * k;
            f->here.samples += piece->samples;
        }
    }
    const pz_suspect *call = pz_claim_at(s->search->slow, first)->call;
    s->extra_running = MAX(running - s->normal_running, running / 10);
    return MAX(s->extra_running * HELD_SHARE, (call->extra - call->preempted) * PZ_WHY_CALL_SHARE);
}

static double weight_of_samples(const GArray *claims, guint first, guint end)
{
    while (first + 1 < end && !pz_claim_at(claims, first)->piece.samples)
        first++;
    return pz_claim_at(claims, first)->weight;
}

static void tally_all(study *s)
{
    const GArray *claims = s->search->slow;
    for (guint i = 0; i < s->functions->len; i++) {
        function *f = s->functions->pdata[i];
        *f = (function){f->name,    f->normal_time, f->normal_samples, f->slow_time,
                        f->callers, f->is_shared,   f->is_taken};
    }
    for (guint first = 0, end; first < claims->len; first = end) {
        end = pz_claims_end_of_call(claims, first);
        double least = tally_call(s, first, end), weight = weight_of_samples(claims, first, end);
        for (guint i = 0; i < s->touched->len; i++) {
            function *f = s->touched->pdata[i];
            f->pool += s->extra_running * weight;
            f->sampled_extra += (f->here.time - f->normal_time) * weight;
            if (f->here.time - f->normal_time < least)
                continue;
            f->extra += (f->here.time - f->normal_time) * weight;
            f->held_pool += s->extra_running * weight;
            f->held.time += f->here.time;
            f->held.depth += f->here.depth;
            f->held_calls++;
            f->held.samples += f->here.samples;
            f->holds_stall |= pz_claim_at(claims, first)->call->extra >= PZ_WHY_JITTER_NS &&
                              f->here.time - f->normal_time >= PZ_WHY_JITTER_NS / 2;
            f->most_samples = MAX(f->most_samples, f->here.samples);
        }
    }
}

static guint hash_callers(const GPtrArray *chain, guint at)
{
    guint hash = 1;
    for (guint k = at + 1; k <= at + CALLERS_COMPARED && k < chain->len; k++)
        hash = hash * 31 + g_str_hash(((function *)chain->pdata[k])->name);
    return hash;
}

/* Short normal calls get too few samples to show what is a helper, but the rest of a trace may. */
static void find_shared_functions(study *s)
{
    uint32_t count = pz_catalog_stack_count(s->search->inquiry->catalog);
    for (uint32_t id = 1; s->slow_samples && id <= count; id += count / STACKS_COMPARED + 1) {
        const GPtrArray *chain = chain_of_stack(s, id);
        for (guint k = 0; k + 1 < chain->len; k++) {
            function *f = chain->pdata[k];
            f->is_shared |= f->callers && f->callers != hash_callers(chain, k);
            f->callers = hash_callers(chain, k);
        }
    }
}

/* A helper with many callers may serve several causes, which its callers tell apart. */
static bool has_same_callers(study *s, function *f)
{
    g_autoptr(GHashTable) times = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    double all = 0, most = 0;
    for (guint i = 0; i < s->search->slow->len; i++) {
        const pz_claim *claim = pz_claim_at(s->search->slow, i);
        GPtrArray *chain = chain_of_stack(s, claim->piece.samples ? claim->piece.stack : 0);
        guint at;
        if (!g_ptr_array_find(chain, f, &at))
            continue;
        guint callers = hash_callers(chain, at);
        double *time = g_hash_table_lookup(times, GUINT_TO_POINTER(callers));
        if (!time)
            g_hash_table_insert(times, GUINT_TO_POINTER(callers), time = g_new0(double, 1));
        all += claim->piece.time;
        *time += claim->piece.time;
        most = MAX(most, *time);
    }
    return most >= all * SAME_CALLERS_SHARE;
}

static int innermost_first(const void *left, const void *right)
{
    const function *a = *(function *const *)left, *b = *(function *const *)right;
    double first = a->held.depth / a->held.time, second = b->held.depth / b->held.time;
    return first != second ? (first > second) - (first < second) : strcmp(a->name, b->name);
}

static bool is_fit(const study *s, const function *f)
{
    /* With a few samples a call, a minor function holds one call or another by luck. */
    bool is_luck = f->sampled_extra < f->pool * HELD_SHARE && f->extra < f->held_pool * SURE_SHARE;
    return !f->is_taken && !is_luck && (f->held.samples >= LEAST_SAMPLES || f->holds_stall) &&
           f->extra > 0 && f->extra >= s->search->extra * PZ_WHY_FINDING_SHARE;
}

static bool is_unusual(const study *s, const function *f)
{
    return s->normal_samples >= LEAST_SAMPLES && f->normal_time <= s->normal_running / 10;
}

/* Every call, or all of a thread's work, goes through these. */
static bool is_entry(const study *s, const function *f)
{
    const pz_inquiry *inquiry = s->search->inquiry;
    return strcmp(f->name, "main") == 0 ||
           pz_function_has_zone(f->name,
                                pz_why_site(inquiry, pz_suspect_at(inquiry->slow, 0)->span));
}

/* With a sample or two a call, which part of such a function seems to hold a call is luck. */
static bool is_thinly_sampled(const study *s, const function *f)
{
    return f->held.samples < LEAST_SAMPLES * f->held_calls && is_unusual(s, f);
}

/* Whether a function is a better name than one further in, if there is one. */
static bool is_better(study *s, function *f, const function *inside)
{
    if (is_thinly_sampled(s, f) && (!inside || f->extra > inside->extra * WHOLE_RATIO))
        return true;
    if (!inside || f->normal_time < inside->normal_time / 2)
        return has_same_callers(s, f);
    return inside->is_shared && !f->is_shared && f->normal_time <= inside->normal_time &&
           f->extra <= inside->extra * WHOLE_RATIO && inside->extra <= f->extra * WHOLE_RATIO;
}

/* `inner` gets the innermost function that has about all of its time. */
static function *choose(study *s, function **inner)
{
    g_autoptr(GPtrArray) fit = g_ptr_array_new();
    tally_all(s);
    for (guint i = 0; i < s->functions->len; i++)
        if (is_fit(s, s->functions->pdata[i]))
            g_ptr_array_add(fit, s->functions->pdata[i]);
    if (fit->len == 0)
        return NULL;
    g_ptr_array_sort(fit, innermost_first);
    function *chosen = NULL;
    *inner = fit->pdata[0];
    for (guint i = 0; i < fit->len && !is_entry(s, fit->pdata[i]); i++)
        if (is_better(s, fit->pdata[i], chosen))
            chosen = fit->pdata[i];
    /* The frames that every call has are no better a name than a helper with many callers. */
    if (!chosen || chosen->normal_time > (*inner)->normal_time)
        return *inner;
    for (guint i = 1; (*inner)->extra * WHOLE_RATIO < chosen->extra; i++)
        *inner = fit->pdata[i];
    return chosen;
}

/* Whether it has a far greater share of the samples of slow calls than of normal ones. */
static bool is_distinct(const study *s, const function *f)
{
    return f->held.samples * s->normal_samples > 2 * f->normal_samples * s->slow_samples &&
           pz_log_chance_of_hits(s->slow_samples + s->normal_samples, s->slow_samples,
                                 f->held.samples + f->normal_samples,
                                 f->held.samples) < log(DISTINCT_CHANCE);
}

static void find_whole(study *s, function *f, const pz_claim *claim, pz_root *root)
{
    const GPtrArray *chain = chain_of_stack(s, claim->piece.stack);
    const pz_site_info *zone = pz_why_site(s->search->inquiry, claim->call->span);
    double most = f->slow_time;
    guint at = 0;
    g_ptr_array_find((GPtrArray *)chain, f, &at);
    while (++at < chain->len) {
        const function *caller = chain->pdata[at];
        if (!is_unusual(s, caller) || pz_function_has_zone(caller->name, zone))
            break;
        if (caller->slow_time > most * WHOLE_RATIO) {
            root->whole = caller->name;
            most = root->whole_time = caller->slow_time;
        }
    }
}

static void take(study *s, function *f, const function *inner)
{
    const pz_inquiry *inquiry = s->search->inquiry;
    GArray *claims = s->search->slow;
    f->is_taken = true;
    /* An event loop works on other requests while an async span is open, the more the longer. */
    if (inquiry->filter.selection.kind == PZ_KIND_ASYNC && f->normal_samples >= LEAST_SAMPLES &&
        f->normal_time > (double)inquiry->normal_median / 2 && !is_distinct(s, f))
        return;

    bool runs_long = f->most_samples >= LEAST_SAMPLES &&
                     f->held.time / (double)f->held.samples * (double)f->most_samples >
                         10 * (double)inquiry->normal_median;
    pz_root *root = g_memdup2(
        &(pz_root){f->name, inner->name, f->normal_time, !runs_long && !is_distinct(s, f)},
        sizeof *root);
    g_ptr_array_add(s->search->roots, root);
    const pz_claim *longest = NULL;
    for (guint first = 0, end; first < claims->len; first = end) {
        end = pz_claims_end_of_call(claims, first);
        double least = tally_call(s, first, end);
        for (guint i = first; i < end && f->here.time - f->normal_time >= least; i++) {
            pz_claim *claim = pz_claim_at(claims, i);
            if (!g_ptr_array_find(chain_of(s, claim), f, NULL))
                continue;
            claim->root = root;
            longest = longest && longest->piece.time >= claim->piece.time ? longest : claim;
        }
    }
    if (longest)
        find_whole(s, f, longest, root);
}

void pz_roots_find_functions(pz_root_search *search)
{
    g_autoptr(GHashTable) function_of_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) chains =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) touched = g_ptr_array_new();
    study s = {search, function_of_name, functions, chains, touched};
    measure_normal_calls(&s);
    for (guint i = 0; i < search->slow->len; i++) {
        const pz_claim *claim = pz_claim_at(search->slow, i);
        const GPtrArray *chain = chain_of(&s, claim);
        s.slow_samples += claim->piece.samples;
        for (guint k = 0; k < chain->len; k++)
            ((function *)chain->pdata[k])->slow_time += claim->piece.time * claim->weight;
    }

    find_shared_functions(&s);

    function *next, *inner;
    for (int turn = 0; turn < ROOTS_MAX && (next = choose(&s, &inner)); turn++)
        take(&s, next, inner);
}
