/* SPDX-License-Identifier: MIT */
/*
 * Splits the interval at its thread's waits, and asks the same of each waker for its part. The
 * parts still to be split are kept on a stack of our own, so a long chain cannot overflow C's.
 */
#include "query/critical_path.h"

#include <string.h>

#include "store/read/fiber_runs.h"

/* A stretch of the path, on one thread. */
typedef struct part {
    pz_path_step step;
    bool is_split; /* it lies in no wait that has a waker, or else is not to be followed */
} part;

typedef struct search {
    pz_trace *trace;
    pz_critical_path path;
    GArray *parts;     /* of part: the earliest is last */
    GArray *chain;     /* of uint32_t: the thread at each hop that led to the present part */
    GHashTable *known; /* the threads in `chain` */
} search;

static pz_path_step cut(pz_path_step step, int64_t from, int64_t to)
{
    step.start = from;
    step.duration = to - from;
    return step;
}

static void add_step(search *s, pz_path_step step)
{
    GArray *steps = s->path.steps;
    pz_path_step *last = steps->len ? &g_array_index(steps, pz_path_step, steps->len - 1) : NULL;
    if (step.duration <= 0)
        return;
    if (last && last->thread == step.thread && last->state == step.state &&
        last->wait == step.wait && last->via == step.via)
        last->duration += step.duration;
    else
        g_array_append_val(steps, step);
}

static pz_step_state state_named(const char *name)
{
    return strcmp(name, PZ_STATE_RUNNING) == 0     ? PZ_STEP_RUNNING
           : strcmp(name, PZ_STATE_BLOCKED) == 0   ? PZ_STEP_WAITING
           : strcmp(name, PZ_STATE_PREEMPTED) == 0 ? PZ_STEP_PREEMPTED
                                                   : PZ_STEP_UNKNOWN;
}

/* Outside its recorded waits, a thread's states say what it did. */
static void add_states_of(search *s, uint32_t thread, pz_path_step step)
{
    const pz_catalog *catalog = pz_trace_catalog(s->trace);
    int64_t at = step.start, to = step.start + step.duration;
    g_autoptr(pz_scan) scan = pz_thread_scan(s->trace, thread, PZ_KIND_THREAD_STATE, at, to);

    for (const pz_span *span; (span = pz_scan_next(scan));) {
        int64_t start = CLAMP(span->start, at, to), end = CLAMP(pz_span_end(span), start, to);
        pz_path_step known = cut(step, start, end);
        known.state = state_named(pz_catalog_site(catalog, span->site)->name);
        add_step(s, cut(step, at, start));
        add_step(s, known);
        at = end;
    }
    add_step(s, cut(step, at, to));
}

/* A fiber is in the state of the thread that runs it. */
static void add_states(search *s, pz_path_step step)
{
    int64_t at = step.start, to = step.start + step.duration;
    g_autoptr(GArray) runs = pz_thread_runs(s->trace, step.thread, at, to);

    for (guint i = 0; i < runs->len; i++) {
        const pz_thread_run *run = &g_array_index(runs, pz_thread_run, i);
        int64_t start = CLAMP(run->from, at, to), end = CLAMP(run->to, start, to);
        add_step(s, cut(step, at, start));
        add_states_of(s, run->thread, cut(step, start, end));
        at = end;
    }
    add_step(s, cut(step, at, to));
}

static void push(search *s, pz_path_step step, int64_t from, int64_t to, bool is_split)
{
    part next = {cut(step, from, to), is_split};
    if (from < to)
        g_array_append_val(s->parts, next);
}

/* Pushes the parts of `wait` within [from, to), the latest first. */
static void push_wait(search *s, pz_path_step step, const pz_wait *wait, int64_t from, int64_t to)
{
    pz_path_step waiting = step;
    waiting.wait = wait;
    waiting.state = wait->kind == PZ_WAIT_CPU ? PZ_STEP_PREEMPTED : PZ_STEP_WAITING;

    /* Whoever had the CPU was not working for this thread, so the path does not move to it. */
    bool follows = wait->waker && wait->kind != PZ_WAIT_CPU &&
                   !g_hash_table_contains(s->known, GUINT_TO_POINTER(wait->waker));
    int64_t last = follows ? CLAMP(wait->waker_to, from, to) : from;
    int64_t first = follows ? CLAMP(wait->waker_from, from, last) : from;
    pz_path_step onward = {.thread = wait->waker,
                           .state = PZ_STEP_UNKNOWN,
                           .hops = step.hops + 1,
                           .inferred = step.inferred || wait->inferred,
                           .via = wait,
                           .first = step.first ? step.first : wait};

    push(s, waiting, last, to, true);
    push(s, onward, first, last, false);
    push(s, waiting, from, first, true);
}

static void enter(search *s, const pz_path_step *step)
{
    for (guint i = step->hops; i < s->chain->len; i++)
        g_hash_table_remove(s->known, GUINT_TO_POINTER(g_array_index(s->chain, uint32_t, i)));
    g_array_set_size(s->chain, step->hops);
    g_array_append_val(s->chain, step->thread);
    g_hash_table_add(s->known, GUINT_TO_POINTER(step->thread));
}

static void split(search *s, pz_path_step step)
{
    int64_t from = step.start, at = step.start + step.duration;
    GPtrArray *waits = pz_waits_find(s->trace, step.thread, from, at);

    enter(s, &step);
    for (guint i = waits->len; i-- > 0;) {
        const pz_wait *wait = waits->pdata[i];
        int64_t end = CLAMP(pz_wait_end(wait), from, at), start = CLAMP(wait->start, from, end);
        push(s, step, end, at, true);
        push_wait(s, step, wait, start, end);
        at = start;
    }
    push(s, step, from, at, true);
    g_ptr_array_extend_and_steal(s->path.waits, waits);
}

pz_critical_path pz_critical_path_find(pz_trace *trace, uint32_t thread, int64_t from, int64_t to)
{
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(part));
    g_autoptr(GArray) chain = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    pz_critical_path path = {g_array_new(false, false, sizeof(pz_path_step)),
                             g_ptr_array_new_with_free_func(g_free)};
    search s = {trace, path, parts, chain, known};

    push(&s, (pz_path_step){.thread = thread, .state = PZ_STEP_UNKNOWN}, from, to, false);
    while (parts->len > 0) {
        part next = g_array_index(parts, part, parts->len - 1);
        g_array_set_size(parts, parts->len - 1);
        if (!next.is_split)
            split(&s, next.step);
        else if (next.step.wait)
            add_step(&s, next.step);
        else
            add_states(&s, next.step);
    }
    return path;
}

void pz_critical_path_clear(pz_critical_path *path)
{
    g_clear_pointer(&path->steps, g_array_unref);
    g_clear_pointer(&path->waits, g_ptr_array_unref);
}
