/* SPDX-License-Identifier: MIT */
/* When to look at a thread, and what to send. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "observe/waits/other_programs.h"
#include "observe/waits/peers.h"
#include "observe/waits/wakers.h"

#define YOUNGEST_LOOKED_AT_NS (20 * PZ_US)
#define YOUNGEST_WITH_PEERS_NS (1 * PZ_MS)
#define SHORTEST_UNSEEN_NS (10 * PZ_MS) /* a longer wait is sent even if there was no look */
#define YOUNGEST_WITH_WAY_BACK_NS (50 * PZ_MS)
#define SHORTEST_QUEUEING_NS (1 * PZ_MS)
#define AT_ONCE_NS (200 * PZ_US)
#define DYING_NS (1 * PZ_MS)        /* that a killed thread runs for */
#define LONGEST_POLL_NS (2 * PZ_MS) /* its thread also has rings or a buffer to empty */

enum {
    /* Looks take at most one part in this of a CPU, and less inside the program itself. */
    CPU_SHARE = 16,
    CPU_SHARE_IN_PROGRAM = 100,
    WAYS_BACK_MAX = 64 /* each locks two pages */
};

struct pz_waits {
    pz_tasks *tasks;
    pz_observed_wait *first;
    pz_allowance allowance;
    uint64_t charged_cpu_ns, poll_cpu_ns;
    uint32_t way_back_count;
    pz_kernel_wakeups *kernel;
    bool has_asked_kernel, has_told_of_looks, has_told_of_watches;
    pz_watches watches;
    pz_runs runs;
    pz_other_programs others;
};

pz_waits *pz_waits_open(pz_tasks *tasks)
{
    pz_waits *waits = calloc(1, sizeof *waits);
    if (!waits)
        return NULL;
    waits->tasks = tasks;
    /* A program should not trace the whole machine by itself. */
    waits->has_asked_kernel = tasks->options.target == PZ_OBSERVE_SELF;
    return waits;
}

void pz_waits_close(pz_waits *waits)
{
    if (!waits)
        return;
    pz_watches_clear(&waits->watches);
    pz_kernel_wakeups_close(waits->kernel);
    free(waits);
}

static void send_wait(pz_waits *waits, pz_observed_thread *thread, pz_wait_record wait,
                      const pz_call_stack *stack)
{
    uint64_t room[PZ_CALL_STACK_MAX + 1];
    pz_observed_thread *waker = pz_tasks_find(waits->tasks, (uint32_t)wait.waker_tid);
    if (waker && waker->is_ours)
        wait.waker_tid = 0;
    else if (waker)
        pz_tasks_introduce(waits->tasks, waker);
    wait.thread = pz_tasks_introduce(waits->tasks, thread);
    if (stack)
        wait.frames = pz_tasks_frames(waits->tasks, thread->process, stack, room);
    pz_tasks_send(waits->tasks, thread->process, &(pz_record){PZ_RECORD_WAIT, .wait = wait});
}

static void send_queueing(pz_waits *waits, pz_observed_thread *thread, const char *call,
                          uint32_t cpu, uint64_t from_ns, uint64_t to_ns)
{
    pz_wait_record wait = {.start_ns = from_ns,
                           .duration_ns = to_ns - from_ns,
                           .kind = PZ_WAIT_CPU,
                           .call = call,
                           .waker_tid = pz_runs_occupant(&waits->runs, cpu, from_ns, to_ns)};
    if (!wait.waker_tid && wait.duration_ns >= 2 * SHORTEST_QUEUEING_NS &&
        waits->tasks->options.target != PZ_OBSERVE_SELF) {
        wait.object = pz_other_program_on(&waits->others, waits->tasks, cpu);
        wait.flags = *wait.object ? PZ_WAIT_INFERRED : 0;
    }
    send_wait(waits, thread, wait, NULL);
}

static void send_call(pz_waits *waits, const pz_observed_wait *wait, uint64_t end_ns,
                      uint32_t waker, uint64_t flags)
{
    send_wait(waits, wait->thread,
              (pz_wait_record){.start_ns = wait->start_ns,
                               .duration_ns = end_ns - wait->start_ns,
                               .kind = wait->call.kind,
                               .flags = flags,
                               .waker_tid = waker,
                               .variable = wait->call.variable,
                               .call = wait->call.name,
                               .object = wait->call.object},
              &wait->stack);
}

static void send_seen(pz_waits *waits, const pz_observed_wait *wait, pz_waking waking)
{
    bool has_queued = waking.ready_ns + SHORTEST_QUEUEING_NS <= wait->end_ns;
    uint64_t end_ns = has_queued ? waking.ready_ns : wait->end_ns;
    send_call(waits, wait, end_ns, waking.waker, waking.is_inferred ? PZ_WAIT_INFERRED : 0);
    if (has_queued)
        send_queueing(waits, wait->thread, "run queue", wait->cpu, end_ns, wait->end_ns);
}

/* The thread's next record of a wait takes this one's place. */
static void send_unfinished(pz_waits *waits, pz_observed_wait *wait, uint64_t until_ns)
{
    wait->told_ns = until_ns - wait->start_ns;
    send_call(waits, wait, until_ns, wait->owner ? wait->owner : wait->call.awaited,
              PZ_WAIT_UNFINISHED);
}

static void send_unseen(pz_waits *waits, pz_observed_thread *thread, uint32_t cpu, uint64_t from_ns,
                        uint64_t to_ns)
{
    uint64_t ready_ns = thread->waits.seen_ready_ns;
    bool has_queued = from_ns < ready_ns && ready_ns + SHORTEST_QUEUEING_NS <= to_ns;
    uint64_t end_ns = has_queued ? ready_ns : to_ns;
    if (end_ns - from_ns >= SHORTEST_UNSEEN_NS)
        send_wait(waits, thread,
                  (pz_wait_record){.start_ns = from_ns, .duration_ns = end_ns - from_ns}, NULL);
    if (has_queued)
        send_queueing(waits, thread, "run queue", cpu, end_ns, to_ns);
}

static void forget(pz_waits *waits, pz_observed_wait *wait)
{
    pz_observed_wait **link = &waits->first;
    while (*link != wait)
        link = &(*link)->next;
    *link = wait->next;
    wait->thread->waits.wait = NULL;
    waits->way_back_count -= wait->way_back.page != NULL;
    pz_breakpoint_clear(&wait->way_back);
    free(wait);
}

static bool knows_way_back(const pz_observed_wait *wait)
{
    return wait->way_back.page && wait->way_back_ns < wait->end_ns && !wait->is_presumed;
}

/* The thread was woken, but its call has not returned. */
static bool may_be_dying(const pz_observed_wait *wait)
{
    return knows_way_back(wait) && pz_breakpoint_hit_count(&wait->way_back) == 0 &&
           !wait->next_block_ns;
}

/* Python's lock, for one, is awaited 5 ms at a time, and the last part may be too short to see. */
static bool presume_repeat(pz_observed_wait *wait)
{
    if (!wait->call.futex || !wait->next_block_ns ||
        wait->next_block_ns - wait->end_ns - wait->preempted_ns > AT_ONCE_NS)
        return false;
    wait->call.deadline_ns += wait->next_block_ns - wait->start_ns;
    wait->start_ns = wait->look_ns = wait->next_block_ns;
    wait->end_ns = wait->next_block_end_ns;
    wait->next_block_ns = wait->next_block_end_ns = wait->preempted_ns = 0;
    wait->queueing = (pz_queueing){0};
    wait->wakeup = wait->next_wakeup;
    wait->next_wakeup = (pz_wakeup){0};
    wait->is_presumed = true;
    return true;
}

static void conclude(pz_waits *waits, pz_observed_wait *wait)
{
    /* A repeat that has ended already was sent as unseen then, if it was long. */
    for (bool was_sent = false; wait->end_ns; was_sent = true) {
        /* The thread ran again during the look, which may thus have been of another wait. */
        if (wait->end_ns < wait->look_ns) {
            send_unseen(waits, wait->thread, wait->cpu, wait->start_ns, wait->end_ns);
            forget(waits, wait);
            return;
        }
        pz_waking waking = pz_waking_of(wait, &waits->runs, &waits->watches);
        if (!wait->is_presumed ||
            (waking.waker && (!was_sent || wait->end_ns - wait->start_ns < SHORTEST_UNSEEN_NS)))
            send_seen(waits, wait, waking);
        else if (!was_sent)
            send_unseen(waits, wait->thread, wait->cpu, wait->start_ns, wait->end_ns);
        if ((waking.waker && !wait->call.holder) || !waking.has_timed_out ||
            !presume_repeat(wait)) {
            forget(waits, wait);
            return;
        }
    }
}

static void take_wakeup(void *context, const pz_wakeup *wakeup)
{
    const pz_waits *waits = context;
    const pz_observed_thread *thread = pz_tasks_find(waits->tasks, wakeup->woken);
    pz_observed_wait *wait = thread ? thread->waits.wait : NULL;
    if (!wait || wakeup->ns < wait->start_ns)
        return;
    if (!wait->wakeup.ns || wakeup->ns < wait->wakeup.ns) {
        wait->next_wakeup = wait->wakeup;
        wait->wakeup = *wakeup;
    } else if (!wait->next_wakeup.ns || wakeup->ns < wait->next_wakeup.ns) {
        wait->next_wakeup = *wakeup;
    }
}

static void begin_run(pz_waits *waits, pz_observed_thread *thread, pz_switch_entry next)
{
    pz_switch_entry last = thread->state;
    pz_observed_wait *wait = thread->waits.wait;
    uint64_t ns = next.monotonic_ns;

    if (last.state == PZ_SWITCH_PREEMPTED && ns - last.monotonic_ns >= SHORTEST_QUEUEING_NS)
        send_queueing(waits, thread, "preempted", last.cpu, last.monotonic_ns, ns);
    if (last.state == PZ_SWITCH_BLOCKED && (!wait || wait->end_ns))
        send_unseen(waits, thread, next.cpu, last.monotonic_ns, ns);
    if (wait && !wait->end_ns) {
        wait->end_ns = ns;
        wait->cpu = next.cpu;
    } else if (wait && last.state == PZ_SWITCH_PREEMPTED) {
        wait->preempted_ns += ns - last.monotonic_ns;
    } else if (wait && !wait->next_block_end_ns) {
        wait->next_block_end_ns = ns;
    }
    if (wait)
        wait->turns++;
    pz_watches_charge_switch(thread);
    pz_runs_begin(&waits->runs,
                  (pz_run){.from_ns = ns,
                           .last_block_ns = MAX(thread->waits.last_block_ns, thread->start_ns),
                           .tid = thread->tid,
                           .pid = thread->process->pid,
                           .parent_pid = thread->process->parent_pid,
                           .cpu = next.cpu});
}

void pz_waits_switch(pz_waits *waits, pz_observed_thread *thread, pz_switch_entry next)
{
    pz_observed_wait *wait = thread->waits.wait;
    if (next.state == PZ_SWITCH_RUNNING) {
        begin_run(waits, thread, next);
    } else if (next.state == PZ_SWITCH_UNKNOWN) {
        pz_runs_end(&waits->runs, thread->tid, thread->state.cpu, next.monotonic_ns,
                    PZ_RUN_PREEMPTED);
        if (wait && wait->end_ns)
            conclude(waits, wait);
        if (thread->waits.wait)
            forget(waits, thread->waits.wait);
    } else {
        bool blocks = next.state == PZ_SWITCH_BLOCKED;
        pz_runs_end(&waits->runs, thread->tid, next.cpu, next.monotonic_ns,
                    blocks ? PZ_RUN_BLOCKED : PZ_RUN_PREEMPTED);
        if (blocks)
            thread->waits.last_block_ns = next.monotonic_ns;
        if (blocks && wait && !wait->next_block_ns)
            wait->next_block_ns = next.monotonic_ns;
    }
}

void pz_waits_lose(pz_waits *waits, uint64_t ns)
{
    pz_runs_forget(&waits->runs, ns);
}

void pz_waits_end_thread(pz_waits *waits, pz_observed_thread *thread, uint64_t ns)
{
    pz_runs_end(&waits->runs, thread->tid, thread->state.cpu, ns, PZ_RUN_ENDED);
    pz_watches_end_thread(thread);
    if (!thread->waits.wait)
        return;
    pz_kernel_wakeups_read(waits->kernel, take_wakeup, waits);
    pz_observed_wait *wait = thread->waits.wait;
    bool ends_at_once = wait->end_ns > wait->look_ns && !wait->is_presumed &&
                        !wait->next_block_ns && ns - wait->end_ns - wait->preempted_ns < DYING_NS;
    if (knows_way_back(wait) ? pz_breakpoint_hit_count(&wait->way_back) == 0
                             : ends_at_once && pz_wait_was_cut_off(wait, &waits->watches,
                                                                   pz_waking_of(wait, &waits->runs,
                                                                                &waits->watches)))
        wait->end_ns = 0;
    conclude(waits, wait);

    if (!(wait = thread->waits.wait))
        return;
    if (!wait->is_presumed)
        send_unfinished(waits, wait, MAX(ns, wait->start_ns));
    forget(waits, wait);
}

static void charge(pz_waits *waits)
{
    uint64_t cpu_ns = pz_observer_cpu_ns();
    waits->allowance.used_ns += (int64_t)(cpu_ns - waits->charged_cpu_ns);
    waits->charged_cpu_ns = cpu_ns;
}

static bool can_afford(pz_waits *waits, uint64_t wait_age_ns)
{
    charge(waits);
    return waits->charged_cpu_ns - waits->poll_cpu_ns < LONGEST_POLL_NS &&
           pz_allowance_covers(&waits->allowance, PZ_OBSERVER_ALLOWANCE_NS, wait_age_ns);
}

static void tell_of_refusal(pz_waits *waits)
{
    if (waits->has_told_of_looks)
        return;
    waits->has_told_of_looks = true;
    pz_tasks_notice(waits->tasks,
                    "some waits lack their call, stack and waker: the kernel does not let us "
                    "inspect the thread; run as root, or set kernel.yama.ptrace_scope to 0");
}

static void look(pz_waits *waits, pz_observed_thread *thread)
{
    pz_mappings *memory = &thread->process->mappings;
    pz_observed_wait *wait = calloc(1, sizeof *wait);
    if (!wait)
        return;
    wait->thread = thread;
    wait->start_ns = thread->state.monotonic_ns;
    wait->queueing = pz_proc_queueing(thread->tid);
    int error = pz_blocked_call_read(memory, thread->tid, wait->start_ns, &wait->call);
    if (error) {
        thread->waits.refused_block_ns = wait->start_ns;
        if (error == EAGAIN)
            thread->waits.seen_ready_ns = pz_observer_now_ns();
        /* The files of a process that is ending pass to root, which is no refusal. */
        if (error != EAGAIN && !pz_mappings_read(memory, 0, &(char){0}, 1) && errno == EPERM)
            tell_of_refusal(waits);
        free(wait);
        return;
    }
    pz_thread_snapshot snapshot = {
        .known = UINT64_C(1) << PZ_REGISTER_SP | UINT64_C(1) << PZ_REGISTER_PC,
        .registers = {[PZ_REGISTER_SP] = wait->call.sp, [PZ_REGISTER_PC] = wait->call.pc}};
    wait->owner = pz_futex_owner(memory, &wait->call);
    pz_unwind(memory, &snapshot, &wait->stack);
    pz_python_describe_wait(waits->tasks, thread, &wait->call, &wait->stack);
    wait->look_ns = pz_observer_now_ns();
    if (wait->call.futex)
        pz_peers_add(&wait->peers, (pz_peer){thread->process->pid, -1, wait->call.futex});

    if (thread->waits.wait)
        forget(waits, thread->waits.wait);
    thread->waits.wait = wait;
    wait->next = waits->first;
    waits->first = wait;
}

static bool needs_look(const pz_observed_thread *thread, uint64_t now_ns)
{
    const pz_observed_wait *wait = thread->waits.wait;
    uint64_t since_ns = thread->state.monotonic_ns;
    return thread->state.state == PZ_SWITCH_BLOCKED && !thread->is_ours &&
           (!wait || wait->is_presumed) && since_ns + YOUNGEST_LOOKED_AT_NS <= now_ns &&
           since_ns != thread->waits.refused_block_ns;
}

/* Locks change hands and descriptors pass to new processes, so we look again, ever more seldom. */
static void follow(pz_waits *waits, pz_observed_wait *wait, uint64_t now_ns)
{
    uint64_t age_ns = now_ns - wait->start_ns;
    if (age_ns >= wait->told_ns + MAX(PZ_LONG_WAIT_NS, wait->told_ns / 4) && !wait->is_presumed &&
        can_afford(waits, age_ns))
        send_unfinished(waits, wait, now_ns);
    if (age_ns >= YOUNGEST_WITH_WAY_BACK_NS && !wait->way_back_ns && !wait->is_presumed &&
        waits->way_back_count < WAYS_BACK_MAX && can_afford(waits, age_ns)) {
        waits->way_back_count +=
            pz_breakpoint_set(&wait->way_back, wait->thread->tid, wait->call.pc, true, 0) == 0;
        wait->way_back_ns = pz_observer_now_ns();
    }
    if (age_ns < YOUNGEST_WITH_PEERS_NS || now_ns < wait->next_search_ns ||
        !can_afford(waits, age_ns))
        return;
    uint32_t owner = pz_futex_owner(&wait->thread->process->mappings, &wait->call);
    if (owner && owner != wait->owner && owner != wait->thread->tid) {
        wait->has_changed_owner = true;
        wait->owner = owner;
    }
    pz_wait_find_peers(wait, waits->tasks);
    wait->next_search_ns = now_ns + (wait->call.owner_word ? age_ns / 8 : 3 * age_ns);
    if (!waits->has_asked_kernel && wait->call.kind != PZ_WAIT_SLEEP && waits->tasks->first->next) {
        waits->has_asked_kernel = true;
        waits->kernel = pz_kernel_wakeups_open();
    }
}

void pz_waits_poll(pz_waits *waits)
{
    uint64_t now_ns = pz_observer_now_ns();
    bool is_inside = waits->tasks->options.target == PZ_OBSERVE_SELF;
    pz_allowance_refill(&waits->allowance, now_ns, is_inside ? CPU_SHARE_IN_PROGRAM : CPU_SHARE);

    pz_kernel_wakeups_read(waits->kernel, take_wakeup, waits);
    for (pz_observed_wait *wait = waits->first, *next; wait; wait = next) {
        next = wait->next;
        /* A signal's handler may keep it from returning for any time. */
        bool has_run = wait->thread->state.state == PZ_SWITCH_RUNNING &&
                       now_ns > wait->end_ns + wait->preempted_ns + DYING_NS;
        if (has_run || !may_be_dying(wait))
            conclude(waits, wait);
    }
    waits->charged_cpu_ns = waits->poll_cpu_ns = pz_observer_cpu_ns();
    for (pz_observed_thread *thread = waits->tasks->first; thread; thread = thread->next)
        if (needs_look(thread, now_ns) && can_afford(waits, now_ns - thread->state.monotonic_ns))
            look(waits, thread);
    for (pz_observed_wait *wait = waits->first; wait; wait = wait->next)
        if (!wait->end_ns)
            follow(waits, wait, now_ns);

    pz_watches_update(&waits->watches, waits->tasks, waits->first, now_ns, &waits->allowance);
    charge(waits);
    if (waits->watches.refusal && !waits->has_told_of_watches) {
        waits->has_told_of_watches = true;
        pz_tasks_notice(waits->tasks, "fewer waits have a known waker, as this machine has no "
                                      "hardware breakpoints; `perfzone record` as root needs none");
    }
}
