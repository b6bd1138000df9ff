/* SPDX-License-Identifier: MIT */
/*
 * Running totals per thread. Whatever makes a thread's totals doubtful starts a new epoch, which
 * spoils the regions open on that thread and no others.
 */
#include "counters/etw/threads.h"

#include <stdlib.h>
#include <string.h>

#define OFF_CPU UINT32_MAX

struct pz_etw_thread {
    pz_etw_thread *next_in_bucket;
    uint32_t tid;
    uint32_t cpu;
    uint32_t open_regions;
    bool awaits_exit;
    bool has_enter;
    uint64_t last_marker_ticks;
    uint64_t epoch;
    uint64_t unsure_until_ticks;
    uint64_t switches;
    uint64_t opening_region, opening_ticks, opening_epoch; /* while awaits_exit */
    uint64_t enter_switches;
    uint64_t totals[PZ_ETW_MAX_COUNTERS];
    uint64_t enter_totals[PZ_ETW_MAX_COUNTERS];
};

enum {
    BUCKET_BITS = 12,
    BATCH_SNAPSHOTS = 32
};

struct pz_etw_threads {
    pz_etw_account_config config;
    uint64_t last_epoch;
    uint32_t count;
    pz_etw_thread *all;
    size_t snapshot_count;
    pz_etw_snapshot snapshots[BATCH_SNAPSHOTS];
    pz_etw_thread *buckets[1 << BUCKET_BITS];
};

pz_etw_threads *pz_etw_threads_new(const pz_etw_account_config *config)
{
    pz_etw_threads *threads = calloc(1, sizeof *threads);
    if (!threads)
        return NULL;
    threads->config = *config;
    threads->all = calloc(config->max_threads, sizeof *threads->all);
    if (!threads->all) {
        free(threads);
        return NULL;
    }
    return threads;
}

void pz_etw_threads_free(pz_etw_threads *threads)
{
    if (threads)
        free(threads->all);
    free(threads);
}

/* Windows thread ids are multiples of 4, so their low bits alone would crowd the buckets. */
static pz_etw_thread **bucket_of(pz_etw_threads *threads, uint32_t tid)
{
    return &threads->buckets[(uint32_t)(tid * 2654435761u) >> (32 - BUCKET_BITS)];
}

pz_etw_thread *pz_etw_threads_find(pz_etw_threads *threads, uint32_t tid)
{
    pz_etw_thread *thread = *bucket_of(threads, tid);
    while (thread && thread->tid != tid)
        thread = thread->next_in_bucket;
    return thread;
}

static bool is_less_needed(const pz_etw_thread *a, const pz_etw_thread *b)
{
    if ((a->open_regions == 0) != (b->open_regions == 0))
        return a->open_regions == 0;
    return a->last_marker_ticks < b->last_marker_ticks;
}

static pz_etw_thread *forget_least_needed(pz_etw_threads *threads)
{
    pz_etw_thread *victim = threads->all;
    for (uint32_t i = 1; i < threads->count; i++)
        if (is_less_needed(&threads->all[i], victim))
            victim = &threads->all[i];

    pz_etw_thread **link = bucket_of(threads, victim->tid);
    while (*link != victim)
        link = &(*link)->next_in_bucket;
    *link = victim->next_in_bucket;
    return victim;
}

static void start_epoch(pz_etw_threads *threads, pz_etw_thread *thread)
{
    thread->epoch = ++threads->last_epoch;
    thread->has_enter = false;
}

void pz_etw_threads_follow(pz_etw_threads *threads, uint32_t tid, uint64_t ticks)
{
    pz_etw_thread *thread = pz_etw_threads_find(threads, tid);
    if (!thread) {
        thread = threads->count < threads->config.max_threads ? &threads->all[threads->count++]
                                                              : forget_least_needed(threads);
        pz_etw_thread **bucket = bucket_of(threads, tid);
        *thread = (pz_etw_thread){.next_in_bucket = *bucket, .tid = tid, .cpu = OFF_CPU};
        *bucket = thread;
        start_epoch(threads, thread);
    }
    thread->last_marker_ticks = ticks;
}

void pz_etw_threads_deliver(pz_etw_threads *threads)
{
    if (threads->snapshot_count)
        threads->config.on_snapshots(threads->config.context, threads->snapshots,
                                     threads->snapshot_count);
    threads->snapshot_count = 0;
}

/* The caller fills in the rest. */
static pz_etw_snapshot *add_snapshot(pz_etw_threads *threads, uint64_t switches,
                                     const uint64_t *totals)
{
    if (threads->snapshot_count == BATCH_SNAPSHOTS)
        pz_etw_threads_deliver(threads);
    pz_etw_snapshot *snapshot = &threads->snapshots[threads->snapshot_count++];
    snapshot->switches = switches;
    for (uint32_t i = 0; i < threads->config.counter_count; i++)
        snapshot->totals[i] = totals[i];
    return snapshot;
}

static void apply_marker(pz_etw_threads *threads, pz_etw_thread *thread, uint32_t cpu,
                         const pz_etw_step *step, uint64_t lost_until_ticks)
{
    /* A marker names its thread, so it finds one that we have lost track of. */
    if (thread->cpu != cpu || (step->flags & PZ_ETW_STEP_UNSEEN) || thread->awaits_exit)
        start_epoch(threads, thread);
    thread->cpu = cpu;

    thread->awaits_exit = step->kind == PZ_ETW_STEP_OPEN;
    if (thread->awaits_exit) {
        thread->opening_region = step->region;
        thread->opening_ticks = step->ticks;
        thread->opening_epoch = thread->epoch;
        thread->open_regions++;
    } else {
        pz_etw_snapshot *closing =
            add_snapshot(threads, thread->enter_switches, thread->enter_totals);
        closing->region = step->region;
        closing->closing = true;
        closing->marker_ticks = step->ticks;
        closing->epoch = thread->has_enter ? thread->epoch : 0;
        closing->unsure_until_ticks = thread->unsure_until_ticks > lost_until_ticks
                                          ? thread->unsure_until_ticks
                                          : lost_until_ticks;
        thread->open_regions -= thread->open_regions > 0;
    }
    thread->has_enter = false;
}

static void apply_reading(pz_etw_threads *threads, pz_etw_thread *thread, const pz_etw_step *step)
{
    const uint64_t *differences = (const uint64_t *)(step + 1);
    uint32_t counter_count = threads->config.counter_count;
    for (uint32_t i = 0; i < counter_count; i++)
        thread->totals[i] += differences[i];
    if (step->flags & PZ_ETW_STEP_BROKEN)
        start_epoch(threads, thread);

    if (step->kind == PZ_ETW_STEP_OUT) {
        thread->switches++;
        thread->cpu = OFF_CPU;
    } else if (step->kind == PZ_ETW_STEP_ENTER) {
        thread->has_enter = true;
        thread->enter_switches = thread->switches;
        memcpy(thread->enter_totals, thread->totals, counter_count * sizeof(uint64_t));
    } else if (thread->awaits_exit) {
        thread->awaits_exit = false;
        pz_etw_snapshot *opening = add_snapshot(threads, thread->switches, thread->totals);
        opening->region = thread->opening_region;
        opening->closing = false;
        opening->marker_ticks = thread->opening_ticks;
        opening->epoch = thread->opening_epoch;
        opening->unsure_until_ticks = 0;
    }
}

void pz_etw_threads_apply(pz_etw_threads *threads, pz_etw_thread *thread, uint32_t cpu,
                          const pz_etw_step *step, uint64_t lost_until_ticks)
{
    if (step->kind == PZ_ETW_STEP_IN) {
        if (thread->cpu != OFF_CPU)
            start_epoch(threads, thread);
        if (step->flags & PZ_ETW_STEP_INSTANT)
            thread->unsure_until_ticks = step->ticks;
        thread->cpu = cpu;
    } else if (step->kind == PZ_ETW_STEP_OPEN || step->kind == PZ_ETW_STEP_CLOSE) {
        apply_marker(threads, thread, cpu, step, lost_until_ticks);
    } else if (thread->cpu == cpu || (step->flags & PZ_ETW_STEP_UNSEEN)) {
        /* Otherwise that CPU missed a switch, and the reading is some other thread's. */
        apply_reading(threads, thread, step);
    }
}
