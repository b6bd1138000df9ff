/* SPDX-License-Identifier: MIT */
/* Follows the timer, to know which ticks were dropped, and finds a stack for each. */
#include "observe/cpu_time.h"

#include <stdlib.h>
#include <unistd.h>

#include "observe/call_sites.h"
#include "observe/proc.h"
#include "observe/system_call_stack.h"
#include "observe/tasks.h"

enum {
    MISSED_MAX = 64,
    /* Threads that take turns on a CPU share a timer, so one may get its ticks this early. */
    CREDIT_PERIODS = 16,
    /* A thread that has been in the kernel this recently is likely to be there again. */
    RECENT_NS = 150000000,
    WAIT_FOR_CLUE_NS = 1000000000,
    SILENCE_NS = 200000000,
    /* Rarer faults take too little time to explain a tick. */
    FAULTS_PER_SAMPLE_MIN = 4
};

typedef struct clue {
    uint64_t ns; /* 0 if there is none */
    pz_call_stack stack;
} clue;

typedef struct pz_kernel_time {
    clue sample, fault, call;
    bool call_recurs;
    uint64_t gap_start_ns; /* no sample and no wait has come since */
    uint64_t last_missed_ns;
    uint64_t system_ticks; /* as /proc last gave them */
    uint32_t missed_count;
    uint64_t missed_ns[MISSED_MAX]; /* ticks that wait for a stack */
} kernel_time;

static int64_t period_of(const pz_tasks *tasks)
{
    return 1000000000 / tasks->options.samples_per_second;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

static kernel_time *kernel_time_of(pz_observed_thread *thread)
{
    if (!thread->cpu_time.kernel)
        thread->cpu_time.kernel = calloc(1, sizeof(kernel_time));
    return thread->cpu_time.kernel;
}

static void send_sample(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns,
                        pz_sample_mode mode, const pz_call_stack *stack)
{
    uint64_t room[PZ_CALL_STACK_MAX + 1];
    pz_record record = {PZ_RECORD_SAMPLE, .sample = {pz_tasks_introduce(tasks, thread), ns,
                                                     (uint64_t)period_of(tasks), mode}};

    record.sample.frames = pz_tasks_frames(tasks, thread->process, stack, room);
    pz_tasks_send(tasks, thread->process, &record);
}

/* How far the clue is from the tick, or UINT64_MAX if it says nothing about it. */
static uint64_t reach(const clue *c, uint64_t ns, uint64_t most_ns)
{
    return c->ns && distance(c->ns, ns) <= most_ns ? distance(c->ns, ns) : UINT64_MAX;
}

/* False if no clue is near enough. */
static bool explain_tick(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns, bool is_last_try)
{
    const kernel_time *k = thread->cpu_time.kernel;
    uint64_t period = (uint64_t)period_of(tasks);
    bool in_same_gap = k->call.ns >= k->gap_start_ns && ns >= k->gap_start_ns;
    uint64_t to_fault = reach(&k->fault, ns, period > 5000000 ? period : 5000000);
    uint64_t to_call = reach(&k->call, ns,
                             in_same_gap                     ? UINT64_MAX
                             : k->call_recurs && is_last_try ? RECENT_NS
                                                             : period);

    if (to_fault < to_call)
        send_sample(tasks, thread, ns, PZ_SAMPLE_PAGE_FAULT, &k->fault.stack);
    else if (to_call != UINT64_MAX)
        send_sample(tasks, thread, ns, PZ_SAMPLE_SYSTEM_CALL, &k->call.stack);
    return to_fault != UINT64_MAX || to_call != UINT64_MAX;
}

/* Sends the ticks before `until_ns` that the clues explain. */
static void use_clues(pz_tasks *tasks, pz_observed_thread *thread, uint64_t until_ns,
                      bool is_last_try)
{
    kernel_time *k = thread->cpu_time.kernel;
    uint32_t kept = 0;

    for (uint32_t i = 0; i < k->missed_count; i++) {
        if (k->missed_ns[i] >= until_ns ||
            !explain_tick(tasks, thread, k->missed_ns[i], is_last_try))
            k->missed_ns[kept++] = k->missed_ns[i];
    }
    k->missed_count = kept;
}

/* Sends every tick that waits. `next` is the stack of the sample that follows them, or NULL. */
static void settle(pz_tasks *tasks, pz_observed_thread *thread, const pz_call_stack *next)
{
    kernel_time *k = thread->cpu_time.kernel;
    if (k && k->missed_count > 0)
        use_clues(tasks, thread, UINT64_MAX, true);
    if (!k || k->missed_count == 0)
        return;

    pz_call_stack common = k->sample.stack;
    pz_call_stack_keep_outer(&common, next ? pz_call_stack_common_count(&common, next) : 0);
    for (uint32_t i = 0; i < k->missed_count; i++)
        send_sample(tasks, thread, k->missed_ns[i], PZ_SAMPLE_KERNEL, &common);
    k->missed_count = 0;
}

/* Ticks that are nearer to the old clue than to the new one go to the old one. */
static void add_clue(pz_tasks *tasks, pz_observed_thread *thread, clue *slot, uint64_t ns,
                     const pz_call_stack *stack)
{
    kernel_time *k = thread->cpu_time.kernel;

    if (slot->ns)
        use_clues(tasks, thread, slot->ns + (ns - slot->ns) / 2, false);
    if (slot == &k->call)
        k->call_recurs = slot->ns && ns - slot->ns < RECENT_NS && slot->ns < k->gap_start_ns;
    slot->ns = ns;
    slot->stack = *stack;
    use_clues(tasks, thread, UINT64_MAX, false);
}

static void miss_tick(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns)
{
    kernel_time *k = kernel_time_of(thread);
    if (!k)
        return;
    if (k->missed_count == MISSED_MAX)
        settle(tasks, thread, NULL);
    k->missed_ns[k->missed_count++] = k->last_missed_ns = ns;
}

/* Accounts for the thread's time until `ns`. Gives its timer's phase, if it is followed. */
static int32_t *advance(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns)
{
    pz_cpu_time *time = &thread->cpu_time;
    uint64_t from = time->counted_ns;

    time->counted_ns = ns > from ? ns : from;
    if (tasks->sees_kernel || tasks->options.samples_per_second == 0 ||
        thread->state.state != PZ_SWITCH_RUNNING)
        return NULL;
    if (!time->phases && !(time->phases = calloc(tasks->cpu_count, sizeof *time->phases)))
        return NULL;

    int64_t period = period_of(tasks), slack = period / 4 + 100000;
    int64_t phase = time->phases[thread->state.cpu] + (int64_t)(time->counted_ns - from);
    /* However early the last tick was, a whole period with none means that one was dropped. */
    uint64_t quiet_since = thread->state.monotonic_ns;
    if (time->kernel && time->kernel->last_missed_ns > quiet_since)
        quiet_since = time->kernel->last_missed_ns;
    if (time->kernel && time->kernel->sample.ns > quiet_since)
        quiet_since = time->kernel->sample.ns;
    if (phase < (int64_t)(time->counted_ns - quiet_since))
        phase = (int64_t)(time->counted_ns - quiet_since);

    for (; phase > period + slack; phase -= period) {
        uint64_t due = time->counted_ns - (uint64_t)(phase - period);
        miss_tick(tasks, thread,
                  due > thread->state.monotonic_ns ? due : thread->state.monotonic_ns);
    }
    time->phases[thread->state.cpu] = (int32_t)phase;
    return &time->phases[thread->state.cpu];
}

void pz_cpu_time_switch(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns)
{
    advance(tasks, thread, ns);
    thread->cpu_time.heard_ns = ns;
    if (thread->state.state == PZ_SWITCH_BLOCKED && thread->cpu_time.kernel)
        thread->cpu_time.kernel->gap_start_ns = ns;
}

static void note_tick(const pz_tasks *tasks, int32_t *phase)
{
    int64_t period = period_of(tasks), late = *phase - period;
    int64_t least = -CREDIT_PERIODS * period > INT32_MIN ? -CREDIT_PERIODS * period : INT32_MIN;

    *phase = (int32_t)(llabs(late) <= period / 4 ? 0 : late < least ? least : late);
}

static void take_tick(pz_tasks *tasks, pz_observed_thread *thread, const pz_ring_record *record,
                      const pz_call_stack *stack)
{
    kernel_time *k = thread->cpu_time.kernel;
    bool in_kernel =
        (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    pz_sample_mode mode = in_kernel ? PZ_SAMPLE_KERNEL : PZ_SAMPLE_USER;

    /* A tick that falls as the kernel returns is taken at the first instruction after the call. */
    if (stack->count > 0 &&
        pz_follows_system_call(&thread->process->mappings, stack->addresses[0] - 1)) {
        mode = PZ_SAMPLE_SYSTEM_CALL;
        add_clue(tasks, thread, &k->call, record->ns, stack);
    } else if (in_kernel && reach(&k->fault, record->ns, 10000000) != UINT64_MAX) {
        mode = PZ_SAMPLE_PAGE_FAULT;
    }
    settle(tasks, thread, stack);
    send_sample(tasks, thread, record->ns, mode, stack);
    k->gap_start_ns = record->ns + 1;
    k->sample.ns = record->ns;
    k->sample.stack = *stack;
}

void pz_cpu_time_sample(pz_tasks *tasks, pz_observed_thread *thread, const pz_ring_record *record)
{
    pz_thread_snapshot snapshot;
    pz_call_stack stack = {0};
    uint64_t period = 0;
    bool has_registers = pz_ring_sample_read(record, &period, &snapshot);
    int32_t *phase = advance(tasks, thread, record->ns);

    thread->cpu_time.heard_ns = record->ns;
    if (has_registers)
        thread->cpu_time.stack_pointer = snapshot.registers[PZ_REGISTER_SP];
    if ((record->is_fault && period < FAULTS_PER_SAMPLE_MIN) || !kernel_time_of(thread))
        return;
    if (has_registers)
        pz_unwind(&thread->process->mappings, &snapshot, &stack);
    if (record->is_fault) {
        add_clue(tasks, thread, &thread->cpu_time.kernel->fault, record->ns, &stack);
        return;
    }
    if (phase)
        note_tick(tasks, phase);
    take_tick(tasks, thread, record, &stack);
}

/* The program may have stopped our events, with prctl(). The kernel's own account tells. */
static void check_silence(pz_observed_thread *thread, kernel_time *k, uint64_t now_ns)
{
    uint64_t ticks = pz_proc_stat_field(thread->process->pid, thread->tid, PZ_STAT_SYSTEM_TICKS);
    uint64_t ticks_in_silence = (uint64_t)sysconf(_SC_CLK_TCK) * SILENCE_NS / 1000000000;

    if (ticks - k->system_ticks < ticks_in_silence / 2) {
        thread->state.state = PZ_SWITCH_UNKNOWN;
        k->missed_count = 0;
    }
    k->system_ticks = ticks;
    thread->cpu_time.heard_ns = now_ns;
}

void pz_cpu_time_poll(pz_tasks *tasks, pz_observed_thread *thread, uint64_t now_ns)
{
    bool is_running = thread->state.state == PZ_SWITCH_RUNNING;
    bool can_run = is_running || thread->state.state == PZ_SWITCH_PREEMPTED;

    if (is_running)
        advance(tasks, thread, now_ns);
    kernel_time *k = thread->cpu_time.kernel;
    if (!k || k->last_missed_ns == 0)
        return;
    if (is_running && now_ns > thread->cpu_time.heard_ns + SILENCE_NS)
        check_silence(thread, k, now_ns);

    /* Looks are rationed, and none is needed while page faults explain the time. */
    uint64_t period = (uint64_t)period_of(tasks);
    bool is_certain = k->missed_count > 0 && k->last_missed_ns >= k->gap_start_ns;
    if (can_run && (k->missed_count > 0 || now_ns < k->last_missed_ns + RECENT_NS / 4) &&
        now_ns >= thread->cpu_time.look_ns + period / 2 && now_ns > k->fault.ns + period &&
        thread->cpu_time.counted_ns > thread->cpu_time.look_ns) {
        pz_call_stack stack;
        thread->cpu_time.look_ns = now_ns;
        if (pz_find_system_call(&thread->process->mappings, thread->tid,
                                thread->cpu_time.stack_pointer, is_certain, &stack))
            add_clue(tasks, thread, &k->call, thread->cpu_time.counted_ns, &stack);
    }
    if (k->missed_count > 0 && now_ns > k->missed_ns[0] + WAIT_FOR_CLUE_NS)
        settle(tasks, thread, NULL);
}

void pz_cpu_time_end(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns)
{
    if (!thread->is_ours)
        advance(tasks, thread, ns);
    settle(tasks, thread, NULL);
    free(thread->cpu_time.phases);
    free(thread->cpu_time.kernel);
}
