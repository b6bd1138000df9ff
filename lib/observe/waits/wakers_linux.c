/* SPDX-License-Identifier: MIT */
/* The evidence, from the strongest down; pz_waking_of() at the end gives the order. */
#include "observe/waits/wakers.h"

#include <sys/param.h>

#include "observe/waits/peers.h"

/* From a waker's act until the kernel queues the woken thread, whose CPU may first have to wake. */
#define WAKING_NS (500 * PZ_US)
#define CLOCKS_DIFFER_NS (100 * PZ_US)
#define UNKNOWN_QUEUEING_NS (20 * PZ_MS)
#define RECENT_NS (20 * PZ_MS)
#define EXITING_NS (100 * PZ_MS) /* perf sees an exit before the process's memory is freed */

/* The thread became ready to run at some time in [earliest_ns, latest_ns]. */
typedef struct inquiry {
    const pz_observed_wait *wait;
    const pz_runs *runs;
    const pz_watches *watches;
    uint64_t earliest_ns, latest_ns;
    bool is_exact;
} inquiry;

/* The kernel counts the time in which a thread is queued. Later turns' is known only in part. */
static void find_ready_time(inquiry *q)
{
    const pz_observed_wait *wait = q->wait;
    if (wait->wakeup.ns && wait->wakeup.ns <= wait->end_ns) {
        q->earliest_ns = q->latest_ns = wait->wakeup.ns;
        q->is_exact = true;
        return;
    }
    pz_queueing now = pz_proc_queueing(wait->thread->tid);
    bool is_known = wait->queueing.turns && now.turns > wait->queueing.turns;
    uint64_t queued_ns = is_known ? now.ns - wait->queueing.ns : UNKNOWN_QUEUEING_NS;
    queued_ns -= is_known ? MIN(wait->preempted_ns, queued_ns) : 0;

    q->is_exact =
        is_known && now.turns - wait->queueing.turns == wait->turns && !wait->next_block_end_ns;
    q->earliest_ns = wait->end_ns - MIN(queued_ns, wait->end_ns - wait->start_ns);
    q->latest_ns = q->is_exact ? q->earliest_ns : wait->end_ns;
}

static uint64_t before(const inquiry *q, uint64_t ns)
{
    return q->earliest_ns - MIN(ns, q->earliest_ns - q->wait->start_ns);
}

static uint64_t after(const inquiry *q)
{
    return MIN(q->latest_ns + CLOCKS_DIFFER_NS, q->wait->end_ns);
}

static const pz_run *last_run_of(const inquiry *q, uint32_t tid, uint64_t from_ns, uint64_t to_ns)
{
    uint64_t cursor = 0;
    for (const pz_run *run; (run = pz_runs_next(q->runs, from_ns, to_ns, &cursor));)
        if (run->tid == tid)
            return run;
    return NULL;
}

static bool ran_at_wakeup(const inquiry *q, uint32_t tid)
{
    return last_run_of(q, tid, before(q, WAKING_NS), after(q));
}

/* The child that ended last, unless another ended at the same time. */
static uint32_t find_child(const inquiry *q)
{
    uint32_t child = 0;
    uint64_t cursor = 0;
    for (const pz_run *run;
         (run = pz_runs_next(q->runs, before(q, EXITING_NS), after(q), &cursor));) {
        if (run->parent_pid != q->wait->thread->process->pid || run->ending != PZ_RUN_ENDED ||
            run->tid != run->pid || run->to_ns > after(q))
            continue;
        if (child)
            return run->to_ns < before(q, WAKING_NS) ? child : 0;
        child = run->tid;
    }
    return child;
}

/* Gives false if the kernel's event, or its lack, leaves the question open. */
static bool ask_kernel(const inquiry *q, pz_waking *out)
{
    const pz_wakeup *wakeup = &q->wait->wakeup;
    if (!wakeup->ns || wakeup->ns > q->wait->end_ns)
        return false;
    const pz_run *run = last_run_of(q, wakeup->running, before(q, EXITING_NS), wakeup->ns);
    if (wakeup->source == PZ_WOKEN_BY_SOFT_INTERRUPT)
        return q->wait->peers.count == 0;
    out->waker = run && wakeup->source == PZ_WOKEN_BY_THREAD ? run->tid : 0;
    return true;
}

typedef struct act {
    uint32_t tid;
    uint64_t ns;
} act;

/*
 * The thread that acted in that time. Of several, it is the first, if the others only began to run
 * after it: they were woken too. Gives the count of threads that remain in question.
 */
static uint32_t find_actor(const inquiry *q, uint64_t from_ns, uint64_t to_ns, act *first)
{
    act acts[PZ_WATCHES_MAX];
    uint32_t count = 0, rivals = 0;
    for (int i = 0; i < PZ_WATCHES_MAX; i++) {
        const pz_watch *watch = &q->watches->items[i];
        act one = {watch->tid, pz_watch_last_act(watch, q->wait, from_ns, to_ns)};
        if (!one.ns)
            continue;
        *first = count == 0 || one.ns < first->ns ? one : *first;
        acts[count++] = one;
    }
    for (uint32_t i = 0; i < count; i++) {
        const pz_run *run = last_run_of(q, acts[i].tid, acts[i].ns, acts[i].ns);
        rivals += acts[i].tid != first->tid && !(run && run->from_ns > first->ns);
    }
    return (count > 0) + rivals;
}

/* Gives false if no watch saw anything. */
static bool ask_watches(const inquiry *q, pz_waking *out)
{
    act actor = {0};
    uint32_t count = find_actor(q, before(q, CLOCKS_DIFFER_NS), after(q), &actor);
    if (count == 0)
        count = find_actor(q, before(q, WAKING_NS), after(q), &actor);
    /* A call may take long, and a thread may lose its CPU between its write and its call. */
    if (count == 0 && !out->has_timed_out) {
        count = find_actor(q, before(q, RECENT_NS), q->wait->end_ns, &actor);
        count = count == 1 && ran_at_wakeup(q, actor.tid);
        out->is_inferred = true;
    }
    if (count != 1)
        return count > 1;
    out->waker = actor.tid;
    if (q->wait->call.futex && !q->is_exact && !out->is_inferred)
        out->ready_ns = actor.ns;
    return true;
}

static bool is_in_question(const inquiry *q, const pz_run *run)
{
    return run->tid != q->wait->thread->tid && pz_wait_peer(q->wait, run->pid) &&
           !pz_watches_cover(q->watches, q->wait, run->tid, before(q, WAKING_NS));
}

/* Of the threads that could have ended the wait, only one has run lately. */
static uint32_t find_only_runner(const inquiry *q)
{
    uint32_t only = 0;
    uint64_t cursor = 0;
    for (const pz_run *run;
         (run = pz_runs_next(q->runs, before(q, RECENT_NS), after(q), &cursor));) {
        if (run->tid == only || !is_in_question(q, run))
            continue;
        if (only)
            return 0;
        only = run->tid;
    }
    return only && ran_at_wakeup(q, only) ? only : 0;
}

/* One thread stopped just then, and it stops too seldom for that to be chance. */
static uint32_t find_finisher(const inquiry *q)
{
    uint64_t from_ns = before(q, WAKING_NS), to_ns = q->latest_ns + WAKING_NS / 2, cursor = 0;
    uint64_t seldom_ns = MAX(20 * (to_ns - from_ns), (q->wait->end_ns - q->wait->start_ns) / 2);
    uint32_t only = 0;
    for (const pz_run *run; (run = pz_runs_next(q->runs, from_ns, after(q), &cursor));) {
        if (run->ending < PZ_RUN_BLOCKED || run->to_ns > to_ns || !is_in_question(q, run))
            continue;
        if (only || run->to_ns - run->last_block_ns < seldom_ns)
            return 0;
        only = run->tid;
    }
    return only;
}

/* A pipe's end, a socket or a lock that a process gave up by ending. */
static uint32_t find_leaver(const inquiry *q)
{
    uint32_t pid = 0;
    uint64_t cursor = 0;
    for (const pz_run *run;
         (run = pz_runs_next(q->runs, before(q, RECENT_NS), after(q), &cursor));) {
        if (run->pid == q->wait->thread->process->pid || !is_in_question(q, run))
            continue;
        if (pid ? run->pid != pid : run->ending != PZ_RUN_ENDED || run->tid != run->pid)
            return 0;
        pid = run->pid;
    }
    return pid;
}

static uint32_t infer(const inquiry *q)
{
    if (q->wait->peers.is_partial || q->wait->is_presumed ||
        q->runs->known_from_ns > before(q, RECENT_NS))
        return 0;
    uint32_t waker = find_only_runner(q);
    waker = waker ? waker : find_finisher(q);
    return waker || q->wait->call.futex ? waker : find_leaver(q);
}

pz_waking pz_waking_of(const pz_observed_wait *wait, const pz_runs *runs, const pz_watches *watches)
{
    const pz_blocked_call *call = &wait->call;
    inquiry q = {wait, runs, watches};
    find_ready_time(&q);
    pz_waking out = {.ready_ns = q.latest_ns,
                     .has_timed_out =
                         call->deadline_ns && q.latest_ns + CLOCKS_DIFFER_NS >= call->deadline_ns};

    if (call->awaited) {
        out.waker = call->awaited;
    } else if (call->holder) {
        out.waker = call->holder;
        out.is_inferred = wait->is_presumed;
    } else if (wait->owner && !wait->has_changed_owner) {
        out.waker = wait->owner;
        out.is_inferred = !out.has_timed_out && !ran_at_wakeup(&q, wait->owner);
    } else if (call->kind == PZ_WAIT_PROCESS && (out.waker = find_child(&q))) {
        out.is_inferred = wait->wakeup.running != out.waker;
    } else if (ask_kernel(&q, &out) || ask_watches(&q, &out) || out.has_timed_out) {
        out.is_inferred &= out.waker != 0;
    } else {
        bool was_owner = wait->owner && ran_at_wakeup(&q, wait->owner);
        out.waker = was_owner ? wait->owner : infer(&q);
        out.is_inferred = out.waker != 0;
    }
    return out;
}

bool pz_wait_was_cut_off(const pz_observed_wait *wait, const pz_watches *watches, pz_waking waking)
{
    if (!wait->call.futex || waking.has_timed_out)
        return false;
    for (int i = 0; i < PZ_WATCHES_MAX; i++)
        if (pz_watch_last_act(&watches->items[i], wait, wait->start_ns, wait->end_ns))
            return false;
    return !waking.waker ||
           pz_watches_cover(watches, wait, waking.waker, waking.ready_ns - WAKING_NS);
}
