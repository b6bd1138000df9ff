/* SPDX-License-Identifier: MIT */
/*
 * The first half of the ETW accounting: a queue per CPU, and the merge of the queues at a fence.
 *
 * Most events are other programs' system calls. A queue keeps only the first exit and the last
 * entry between two switches or markers, since only those can bound a region.
 */
#include "counters/etw/account.h"

#include "counters/etw/threads.h"

#include <stdlib.h>
#include <string.h>

#define UNKNOWN_TID UINT32_MAX

enum {
    FIRST_QUEUE_STEPS = 64
};

typedef struct cpu_queue {
    unsigned char *queue;
    size_t step_count;
    size_t step_capacity;
    size_t settled_count; /* during a replay */
    size_t in_position;   /* where this slice's IN is queued, plus one; 0 if it is not */
    uint64_t in_ticks;
    uint32_t tid;
    bool wants_exit;
    bool has_enter;
    bool enter_is_latest;
    bool has_latest; /* the latest event carried counters */
    bool unbroken;   /* so did all since `base`, and none fell */
    uint64_t base[PZ_ETW_MAX_COUNTERS];
    uint64_t latest[PZ_ETW_MAX_COUNTERS];
    uint64_t enter[PZ_ETW_MAX_COUNTERS];
} cpu_queue;

/* Steps of one thread that follow each other on one CPU. */
typedef struct step_run {
    uint64_t ticks;
    uint32_t rank; /* breaks ties: a slice ends, then instant ones pass, then the next starts */
    uint32_t cpu;
    uint32_t first;
    uint32_t count;
    pz_etw_thread *thread;
} step_run;

struct pz_etw_account {
    pz_etw_account_config config;
    size_t step_bytes;
    size_t queue_bytes;
    cpu_queue *cpus;
    pz_etw_threads *threads;
    step_run *runs;
    size_t run_count;
    size_t run_capacity;
    uint64_t settled_ticks;
    uint64_t lost_until_ticks;
    uint64_t lost_total;
    bool loss_noticed;
    pz_etw_account_stats stats;
};

pz_etw_account *pz_etw_account_new(const pz_etw_account_config *config)
{
    if (config->counter_count > PZ_ETW_MAX_COUNTERS || !config->cpu_count || !config->max_threads)
        return NULL;
    pz_etw_account *account = calloc(1, sizeof *account);
    if (!account)
        return NULL;
    account->config = *config;
    account->step_bytes = sizeof(pz_etw_step) + config->counter_count * sizeof(uint64_t);
    account->cpus = calloc(config->cpu_count, sizeof *account->cpus);
    account->threads = pz_etw_threads_new(config);
    if (!account->cpus || !account->threads) {
        pz_etw_account_free(account);
        return NULL;
    }
    for (uint32_t cpu = 0; cpu < config->cpu_count; cpu++)
        account->cpus[cpu].tid = UNKNOWN_TID;
    return account;
}

void pz_etw_account_free(pz_etw_account *account)
{
    if (!account)
        return;
    for (uint32_t cpu = 0; account->cpus && cpu < account->config.cpu_count; cpu++)
        free(account->cpus[cpu].queue);
    pz_etw_threads_free(account->threads);
    free(account->cpus);
    free(account->runs);
    free(account);
}

pz_etw_account_stats pz_etw_account_statistics(const pz_etw_account *account)
{
    return account->stats;
}

static void lose_until(pz_etw_account *account, uint64_t ticks)
{
    if (ticks > account->lost_until_ticks)
        account->lost_until_ticks = ticks;
}

void pz_etw_account_lost(pz_etw_account *account)
{
    account->loss_noticed = true;
}

static cpu_queue *queue_of(pz_etw_account *account, const pz_etw_event *event)
{
    if (event->ticks < account->settled_ticks) {
        account->stats.late_events++;
        lose_until(account, account->settled_ticks);
    }
    if (event->cpu < account->config.cpu_count)
        return &account->cpus[event->cpu];
    lose_until(account, event->ticks);
    return NULL;
}

static pz_etw_step *step_at(const pz_etw_account *account, const cpu_queue *on_cpu, size_t index)
{
    return (pz_etw_step *)(void *)(on_cpu->queue + index * account->step_bytes);
}

static bool grow_queue(pz_etw_account *account, cpu_queue *on_cpu)
{
    size_t added_steps = on_cpu->step_capacity ? on_cpu->step_capacity : FIRST_QUEUE_STEPS;
    size_t added_bytes = added_steps * account->step_bytes;
    if (added_bytes > account->config.max_queue_bytes - account->queue_bytes)
        return false;
    void *queue =
        realloc(on_cpu->queue, (on_cpu->step_capacity + added_steps) * account->step_bytes);
    if (!queue)
        return false;
    on_cpu->queue = queue;
    on_cpu->step_capacity += added_steps;
    account->queue_bytes += added_bytes;
    return true;
}

/* NULL when there is no room, which then counts as a loss. */
static pz_etw_step *queue_step(pz_etw_account *account, cpu_queue *on_cpu, pz_etw_step_kind kind,
                               uint64_t ticks, uint64_t region, unsigned flags)
{
    if (on_cpu->step_count == on_cpu->step_capacity && !grow_queue(account, on_cpu)) {
        lose_until(account, ticks);
        return NULL;
    }
    pz_etw_step *step = step_at(account, on_cpu, on_cpu->step_count++);
    *step = (pz_etw_step){ticks, region, on_cpu->tid, (uint8_t)kind, (uint8_t)flags};
    return step;
}

static void queue_reading(pz_etw_account *account, cpu_queue *on_cpu, pz_etw_step_kind kind,
                          uint64_t ticks, unsigned flags)
{
    bool is_enter = kind == PZ_ETW_STEP_ENTER;
    const uint64_t *reading = is_enter ? on_cpu->enter : on_cpu->latest;
    pz_etw_step *step = queue_step(account, on_cpu, kind, ticks, 0,
                                   flags | (on_cpu->unbroken ? 0 : PZ_ETW_STEP_BROKEN));
    for (uint32_t i = 0; i < account->config.counter_count; i++) {
        if (step)
            ((uint64_t *)(step + 1))[i] = reading[i] - on_cpu->base[i];
        on_cpu->base[i] = reading[i];
    }
    if (!is_enter || on_cpu->enter_is_latest)
        on_cpu->unbroken = on_cpu->has_latest;
}

static void queue_last_enter(pz_etw_account *account, cpu_queue *on_cpu, uint64_t ticks)
{
    if (on_cpu->has_enter)
        queue_reading(account, on_cpu, PZ_ETW_STEP_ENTER, ticks, 0);
    on_cpu->has_enter = false;
}

static void take_reading(pz_etw_account *account, cpu_queue *on_cpu, const uint64_t *counters)
{
    on_cpu->enter_is_latest = false;
    on_cpu->has_latest = counters != NULL;
    if (!counters) {
        on_cpu->unbroken = false;
        return;
    }
    /* A total falls when the hardware wraps or was reprogrammed; by how much is unknown. */
    bool fell = false;
    for (uint32_t i = 0; i < account->config.counter_count; i++) {
        fell |= counters[i] < on_cpu->latest[i];
        on_cpu->latest[i] = counters[i];
    }
    on_cpu->unbroken &= !fell;
}

/* Returns the flags for a step of `tid`, who may not be the thread we thought was running. */
static unsigned confirm_thread(pz_etw_account *account, cpu_queue *on_cpu, uint32_t tid,
                               uint64_t ticks)
{
    if (on_cpu->tid == tid)
        return 0;
    pz_etw_step *out = queue_step(account, on_cpu, PZ_ETW_STEP_OUT, ticks, 0, PZ_ETW_STEP_BROKEN);
    if (out)
        memset(out + 1, 0, account->step_bytes - sizeof *out);
    on_cpu->tid = tid;
    on_cpu->in_position = 0;
    return PZ_ETW_STEP_UNSEEN | PZ_ETW_STEP_BROKEN;
}

void pz_etw_account_switch(pz_etw_account *account, const pz_etw_event *event, uint32_t old_tid,
                           uint32_t new_tid)
{
    cpu_queue *on_cpu = queue_of(account, event);
    if (!on_cpu)
        return;
    unsigned flags = confirm_thread(account, on_cpu, old_tid, event->ticks);
    if (on_cpu->in_position && on_cpu->in_ticks == event->ticks)
        step_at(account, on_cpu, on_cpu->in_position - 1)->flags |= PZ_ETW_STEP_INSTANT;
    queue_last_enter(account, on_cpu, event->ticks);
    take_reading(account, on_cpu, event->counters);
    queue_reading(account, on_cpu, PZ_ETW_STEP_OUT, event->ticks, flags);

    on_cpu->tid = new_tid;
    on_cpu->wants_exit = true;
    on_cpu->in_ticks = event->ticks;
    bool queued = queue_step(account, on_cpu, PZ_ETW_STEP_IN, event->ticks, 0, 0) != NULL;
    on_cpu->in_position = queued ? on_cpu->step_count : 0;
}

void pz_etw_account_enter(pz_etw_account *account, const pz_etw_event *event)
{
    cpu_queue *on_cpu = queue_of(account, event);
    if (!on_cpu)
        return;
    take_reading(account, on_cpu, event->counters);
    for (uint32_t i = 0; i < account->config.counter_count; i++)
        on_cpu->enter[i] = on_cpu->latest[i];
    on_cpu->has_enter = on_cpu->enter_is_latest = true;
}

void pz_etw_account_exit(pz_etw_account *account, const pz_etw_event *event)
{
    cpu_queue *on_cpu = queue_of(account, event);
    if (!on_cpu)
        return;
    if (on_cpu->wants_exit)
        queue_last_enter(account, on_cpu, event->ticks);
    take_reading(account, on_cpu, event->counters);
    if (on_cpu->wants_exit)
        queue_reading(account, on_cpu, PZ_ETW_STEP_EXIT, event->ticks, 0);
    on_cpu->wants_exit = false;
}

void pz_etw_account_marker(pz_etw_account *account, const pz_etw_event *event, uint32_t tid,
                           uint64_t region, bool closing)
{
    cpu_queue *on_cpu = queue_of(account, event);
    if (!on_cpu)
        return;
    pz_etw_threads_follow(account->threads, tid, event->ticks);
    unsigned flags = confirm_thread(account, on_cpu, tid, event->ticks);
    queue_last_enter(account, on_cpu, event->ticks);
    queue_step(account, on_cpu, closing ? PZ_ETW_STEP_CLOSE : PZ_ETW_STEP_OPEN, event->ticks,
               region, flags);
    on_cpu->wants_exit = true;
}

static step_run *add_run(pz_etw_account *account)
{
    if (account->run_count == account->run_capacity) {
        size_t capacity = account->run_capacity * 2 + FIRST_QUEUE_STEPS;
        step_run *runs = realloc(account->runs, capacity * sizeof *runs);
        if (!runs)
            return NULL;
        account->runs = runs;
        account->run_capacity = capacity;
    }
    return &account->runs[account->run_count++];
}

/* Near a loss the thread may have left and come back unseen, so there each step stands alone. */
static bool continues_run(const pz_etw_account *account, const pz_etw_step *previous,
                          const pz_etw_step *step)
{
    return previous && step->tid == previous->tid && step->kind != PZ_ETW_STEP_IN &&
           previous->ticks > account->lost_until_ticks;
}

static void collect_runs(pz_etw_account *account, uint32_t cpu)
{
    cpu_queue *on_cpu = &account->cpus[cpu];
    const pz_etw_step *previous = NULL;
    step_run *run = NULL;
    size_t index = 0;
    for (; index < on_cpu->step_count; index++) {
        const pz_etw_step *step = step_at(account, on_cpu, index);
        if (step->ticks >= account->settled_ticks)
            break;
        if (!continues_run(account, previous, step)) {
            pz_etw_thread *thread = pz_etw_threads_find(account->threads, step->tid);
            uint32_t rank = step->kind != PZ_ETW_STEP_IN          ? 0
                            : (step->flags & PZ_ETW_STEP_INSTANT) ? 1
                                                                  : 2;
            run = thread ? add_run(account) : NULL;
            if (run)
                *run = (step_run){step->ticks, rank, cpu, (uint32_t)index, 0, thread};
            else if (thread)
                lose_until(account, account->settled_ticks);
        }
        if (run)
            run->count++;
        previous = step;
    }
    on_cpu->settled_count = index;
}

static int compare_runs(const void *left, const void *right)
{
    const step_run *a = left;
    const step_run *b = right;
    if (a->ticks != b->ticks)
        return a->ticks < b->ticks ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (a->cpu != b->cpu)
        return a->cpu < b->cpu ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

static void drop_settled_steps(const pz_etw_account *account, cpu_queue *on_cpu)
{
    if (!on_cpu->settled_count)
        return;
    on_cpu->step_count -= on_cpu->settled_count;
    memmove(on_cpu->queue, step_at(account, on_cpu, on_cpu->settled_count),
            on_cpu->step_count * account->step_bytes);
    on_cpu->in_position = on_cpu->in_position > on_cpu->settled_count
                              ? on_cpu->in_position - on_cpu->settled_count
                              : 0;
}

void pz_etw_account_fence(pz_etw_account *account, const pz_etw_fence *fence)
{
    if (fence->settled_ticks <= account->settled_ticks)
        return;
    /* The loss lies after the last fence, whose count did not have it. ETW does not say on which
     * CPU, so every region that overlaps this stretch of time may have missed a switch. */
    if (fence->lost_total != account->lost_total || account->loss_noticed) {
        lose_until(account, fence->counted_ticks);
        account->stats.loss_windows++;
    }
    account->lost_total = fence->lost_total;
    account->loss_noticed = false;
    account->settled_ticks = fence->settled_ticks;

    account->run_count = 0;
    for (uint32_t cpu = 0; cpu < account->config.cpu_count; cpu++)
        collect_runs(account, cpu);
    if (account->run_count)
        qsort(account->runs, account->run_count, sizeof *account->runs, compare_runs);

    for (size_t i = 0; i < account->run_count; i++) {
        const step_run *run = &account->runs[i];
        for (uint32_t index = run->first; index < run->first + run->count; index++)
            pz_etw_threads_apply(account->threads, run->thread, run->cpu,
                                 step_at(account, &account->cpus[run->cpu], index),
                                 account->lost_until_ticks);
    }
    pz_etw_threads_deliver(account->threads);
    for (uint32_t cpu = 0; cpu < account->config.cpu_count; cpu++)
        drop_settled_steps(account, &account->cpus[cpu]);
}
