/* SPDX-License-Identifier: MIT */
/* Lays the samples of each thread on a critical path over its steps. */
#include "query/calls/account.h"

#include "store/read/totals.h"
#include "store/span.h"

enum {
    /* Few short waits are looked at. In a run of so many, those few speak for the rest. */
    RUN_OF_WAITS = 8
};

/* One thread's steps on the path. */
typedef struct visit {
    pz_account *account;
    uint32_t thread;
    int64_t from, to;
    pz_piece states[PZ_STEP_UNKNOWN + 1]; /* the steps that have no wait, summed */
    double sampled;
} visit;

/* For a frame of a version 1 trace, which names no thread: the one with most time in zones. */
static uint32_t busiest_thread(pz_trace *trace, uint32_t process, const pz_span *frame)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    uint32_t busiest = 0;
    uint64_t most = 0;
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++) {
        const pz_track_info *track = pz_catalog_track(catalog, id);
        if (track->kind != PZ_KIND_ZONE || track->process != process)
            continue;
        g_auto(pz_site_totals) table = {0};
        pz_selection during = {PZ_KIND_ZONE,    &id, 1, frame->start, pz_span_end(frame) + 1,
                               .is_trial = true};
        uint64_t time = 1;
        if (pz_trace_totals(trace, &during, &table, NULL, NULL) == PZ_OK)
            for (uint32_t i = 0; i < table.count; i++)
                time += table.rows[i].self;
        busiest = time > most ? id : busiest;
        most = MAX(most, time);
    }
    return busiest;
}

uint32_t pz_call_thread(pz_trace *trace, const pz_span *call)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    const pz_track_info *track = pz_catalog_track(catalog, pz_span_track(call->id));
    const pz_site_info *site = pz_catalog_site(catalog, call->site);
    if (track->thread)
        return track->thread;
    bool is_frame = track->kind == PZ_KIND_FRAME;
    uint32_t thread = (uint32_t)pz_span_number(call, site, is_frame ? "thread" : "end_thread");
    return thread || !is_frame ? thread : busiest_thread(trace, track->process, call);
}

static const pz_path_step *step_at(const GArray *steps, int64_t time)
{
    const pz_path_step *all = (const pz_path_step *)steps->data;
    size_t low = 0, high = steps->len;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(all[middle].start <= time ? &low : &high) = middle;
    }
    return &all[low];
}

static pz_piece piece_of(const pz_sample *sample, const pz_path_step *step)
{
    return (pz_piece){step,         sample->thread, sample->stack,
                      sample->mode, .samples = 1,   .time = (double)sample->weight};
}

static void take_sample(void *context, const pz_sample *sample)
{
    visit *v = context;
    const pz_path_step *step = step_at(v->account->path.steps, sample->time);
    if (step->thread != v->thread || sample->weight <= 0)
        return;
    pz_piece piece = piece_of(sample, pz_step_runs(step) ? step : v->states[PZ_STEP_RUNNING].step);
    if (!piece.step)
        return;
    g_array_append_val(v->account->samples, piece);
    v->sampled += piece.time;
}

static int by_stack(const void *left, const void *right)
{
    const pz_piece *a = left, *b = right;
    if (a->stack != b->stack)
        return a->stack < b->stack ? -1 : 1;
    return (int)a->mode - (int)b->mode;
}

static int by_step(const void *left, const void *right)
{
    const pz_piece *a = left, *b = right;
    return a->step != b->step ? (a->step > b->step) - (a->step < b->step) : by_stack(a, b);
}

/* Appends samples to `pieces`, those of one stack as one, and scales their times. */
static void add_by_stack(pz_piece *samples, size_t count, double scale, GArray *pieces)
{
    if (count)
        qsort(samples, count, sizeof *samples, by_stack);
    for (size_t i = 0; i < count; i++) {
        samples[i].time *= scale;
        if (i == 0 || by_stack(&samples[i - 1], &samples[i]) != 0) {
            g_array_append_val(pieces, samples[i]);
            continue;
        }
        pz_piece *sum = &g_array_index(pieces, pz_piece, pieces->len - 1);
        sum->time += samples[i].time;
        sum->samples++;
    }
}

/* Samples are stretched to the time that was measured, unless they cover under half of it. */
static double scale_for(double measured, double sampled)
{
    return sampled >= measured / 2 && sampled > 0 ? measured / sampled : 1;
}

static void add_running(visit *v)
{
    pz_account *account = v->account;
    pz_piece *running = &v->states[PZ_STEP_RUNNING], *unknown = &v->states[PZ_STEP_UNKNOWN];
    guint first = account->samples->len;
    if (running->step || unknown->step)
        pz_samples_of_thread(account->trace, v->thread, v->from, v->to, take_sample, v, NULL);

    double measured = MAX(running->time, MIN(v->sampled, running->time + unknown->time));
    double scale = scale_for(measured, v->sampled);
    if (account->samples->len > first)
        add_by_stack(&g_array_index(account->samples, pz_piece, first),
                     account->samples->len - first, scale, account->pieces);
    unknown->time -= measured - running->time;
    running->time = running->step ? measured - v->sampled * scale : 0;
}

static void take_rival_sample(void *context, const pz_sample *sample)
{
    pz_piece piece = piece_of(sample, NULL);
    g_array_append_val((GArray *)context, piece);
}

/*
 * Python's lock is held by whoever runs, so short waits for it go to what its holder ran meanwhile.
 * `share` is their part of all the spread time. Gives the time that the holder's samples explain.
 */
static double spread_to_holder(const visit *v, const pz_piece *waits, double share)
{
    const pz_wait *wait = waits->step->wait;
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(pz_piece));
    if (wait->kind == PZ_WAIT_LOCK && wait->waker && !waits->step->hops &&
        strcmp(wait->object, "GIL") == 0)
        pz_samples_of_thread(v->account->trace, wait->waker, v->from, v->to, take_rival_sample,
                             samples, NULL);
    if (samples->len == 0)
        return 0;

    pz_path_step *step = g_memdup2(waits->step, sizeof *step);
    step->thread = wait->waker;
    step->state = PZ_STEP_RUNNING;
    step->first = step->via = wait;
    step->wait = NULL;
    step->hops = 1;
    step->inferred = true;
    g_ptr_array_add(v->account->spread_steps, step);
    double sampled = 0;
    for (guint i = 0; i < samples->len; i++) {
        g_array_index(samples, pz_piece, i).step = step;
        sampled += g_array_index(samples, pz_piece, i).time;
    }
    double scale = MIN(waits->time / MAX(sampled, 1), share);
    add_by_stack((pz_piece *)samples->data, samples->len, scale, v->account->pieces);
    return sampled * scale;
}

static void spread_short_waits(visit *v)
{
    pz_piece *blocks = &v->states[PZ_STEP_WAITING];
    const GPtrArray *waits = v->account->path.waits;
    g_autoptr(GPtrArray) seen = g_ptr_array_new();
    for (guint i = 0; blocks->waits >= RUN_OF_WAITS && i < waits->len; i++) {
        const pz_wait *wait = waits->pdata[i];
        if (wait->thread == v->thread && wait->kind != PZ_WAIT_CPU && wait->stack &&
            wait->duration <= blocks->step->duration * 2)
            g_ptr_array_add(seen, (void *)wait);
    }
    for (guint i = 0; i < seen->len; i++) {
        pz_path_step *step = g_memdup2(blocks->step, sizeof *step);
        step->wait = seen->pdata[i];
        g_ptr_array_add(v->account->spread_steps, step);
        pz_piece piece = {step,
                          v->thread,
                          step->wait->stack,
                          .waits = blocks->waits / seen->len,
                          .is_spread = true,
                          .time = blocks->time / seen->len};
        piece.time -= spread_to_holder(v, &piece, 1.0 / seen->len);
        if (piece.time >= 0.5)
            g_array_append_val(v->account->pieces, piece);
    }
    blocks->time = seen->len ? 0 : blocks->time;
}

static void add_step(visit *v, const pz_path_step *step)
{
    v->to = step->start + step->duration;
    if (step->wait) {
        pz_piece piece = {step, step->thread, step->wait->stack, .waits = 1,
                          .time = (double)step->duration};
        g_array_append_val(v->account->pieces, piece);
        return;
    }
    pz_piece *sum = &v->states[step->state];
    if (!sum->step || step->duration > sum->step->duration)
        sum->step = step;
    sum->thread = step->thread;
    sum->waits += !pz_step_runs(step);
    sum->time += (double)step->duration;
}

pz_account pz_account_make(pz_trace *trace, uint32_t thread, int64_t from, int64_t to)
{
    pz_account account = {trace,
                          thread,
                          pz_critical_path_find(trace, thread, from, to),
                          g_array_new(false, false, sizeof(pz_piece)),
                          g_array_new(false, false, sizeof(pz_piece)),
                          g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GHashTable) visit_of_thread = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) visits = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < account.path.steps->len; i++) {
        const pz_path_step *step = &g_array_index(account.path.steps, pz_path_step, i);
        visit *v = g_hash_table_lookup(visit_of_thread, GUINT_TO_POINTER(step->thread));
        if (!v) {
            v = g_memdup2(&(visit){&account, step->thread, step->start}, sizeof *v);
            g_hash_table_insert(visit_of_thread, GUINT_TO_POINTER(step->thread), v);
            g_ptr_array_add(visits, v);
        }
        add_step(v, step);
    }
    for (guint i = 0; i < visits->len; i++) {
        visit *v = visits->pdata[i];
        add_running(v);
        spread_short_waits(v);
        for (size_t state = 0; state < G_N_ELEMENTS(v->states); state++)
            if (v->states[state].time >= 0.5)
                g_array_append_val(account.pieces, v->states[state]);
    }
    g_array_sort(account.samples, by_step);
    return account;
}

void pz_account_clear(pz_account *account)
{
    pz_critical_path_clear(&account->path);
    g_clear_pointer(&account->pieces, g_array_unref);
    g_clear_pointer(&account->samples, g_array_unref);
    g_clear_pointer(&account->spread_steps, g_ptr_array_unref);
}

void pz_account_sample_rival(const pz_account *account, const pz_path_step *step, GArray *pieces)
{
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(pz_piece));
    pz_samples_of_thread(account->trace, step->wait->waker, step->start,
                         step->start + step->duration, take_rival_sample, samples, NULL);
    double sampled = 0;
    for (guint i = 0; i < samples->len; i++) {
        g_array_index(samples, pz_piece, i).step = step;
        sampled += g_array_index(samples, pz_piece, i).time;
    }
    add_by_stack((pz_piece *)samples->data, samples->len,
                 scale_for((double)step->duration, sampled), pieces);
}
