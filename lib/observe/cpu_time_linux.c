/* SPDX-License-Identifier: MIT */
/* Follows the timer, to know which ticks were dropped, and finds a stack for each. */
#include "observe/cpu_time.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "observe/call_sites.h"
#include "observe/next_fault.h"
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
    /* Faults as close together as this explain it better than any system call. */
    DENSE_FAULT_NS = 12500,
    SLOW_FAULT_NS = 100000, /* as when a virtual machine's host must find the page */
    FAULT_REACH_NS = 5000000,
    CLUE_REACH_NS = 50000000,
    FORK_RETURN_NS = 50000000,   /* the child may get the CPU first */
    FORKS_AGAIN_NS = 2000000000, /* a thread that forked slowly is watched for so long */
    SLOW_LOOK_NS = 1000000
};

typedef struct clue {
    uint64_t ns; /* 0 if there is none */
    pz_call_stack stack;
} clue;

typedef struct pz_kernel_time {
    clue sample, fault, call, fork;
    pz_next_fault next_fault;
    uint64_t last_fork_ns;
    uint64_t fork_from_ns, fork_ns; /* a fork whose ticks wait for that fault; or 0 */
    bool call_recurs, faults_are_dense;
    uint64_t gap_start_ns; /* no sample and no wait has come since */
    uint64_t last_missed_ns;
    uint64_t ran_at_fault_ns;
    uint64_t faulting_from_ns, faulting_until_ns; /* a stretch that is known to be full of faults */
    uint64_t system_ticks;                        /* as /proc last gave them */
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

static void send_inferred(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns,
                          pz_sample_mode mode, const pz_call_stack *stack)
{
    if (!pz_python_take_tick(tasks, thread, ns, mode, stack, NULL))
        pz_tasks_send_sample(tasks, thread, ns, mode, stack);
}

static bool is_near(const clue *c, uint64_t ns, uint64_t most_ns)
{
    return c->ns && distance(c->ns, ns) <= most_ns;
}

/* False if no clue is near enough. */
static bool explain_tick(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns, bool is_last_try)
{
    const kernel_time *k = thread->cpu_time.kernel;
    uint64_t period = (uint64_t)period_of(tasks);
    bool in_same_gap = k->call.ns >= k->gap_start_ns && ns >= k->gap_start_ns;
    bool near_fault = is_near(&k->fault, ns, FAULT_REACH_NS) ||
                      (k->faulting_from_ns <= ns && ns <= k->faulting_until_ns);
    bool near_call = is_near(&k->call, ns,
                             in_same_gap                     ? CLUE_REACH_NS
                             : k->call_recurs && is_last_try ? RECENT_NS
                                                             : period);
    bool is_fault = near_fault && (k->faults_are_dense || (is_last_try && !near_call));

    if (is_fault)
        send_inferred(tasks, thread, ns, PZ_SAMPLE_PAGE_FAULT, &k->fault.stack);
    else if (near_call)
        send_inferred(tasks, thread, ns, PZ_SAMPLE_SYSTEM_CALL, &k->call.stack);
    return is_fault || near_call;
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

static void send_bare_fork(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns)
{
    pz_record record = {PZ_RECORD_SAMPLE,
                        .sample = {pz_tasks_introduce(tasks, thread), ns,
                                   (uint64_t)period_of(tasks), PZ_SAMPLE_SYSTEM_CALL}};
    uint64_t frames[] = {
        pz_tasks_name_frame(tasks, thread->process, (pz_named_frame_record){0, 0, "fork", "", ""},
                            NULL),
        pz_tasks_name_frame(tasks, thread->process,
                            (pz_named_frame_record){0, 0, PZ_TRUNCATED_FRAME, "", ""},
                            &thread->process->has_named_truncation)};
    record.sample.frames = (pz_bytes){(const uint8_t *)frames, sizeof frames};
    pz_tasks_send(tasks, thread->process, &record);
}

/* A fork keeps us from reading the stack, so its ticks get that of the fault which follows it. */
static void explain_fork(pz_tasks *tasks, pz_observed_thread *thread, bool is_last_try)
{
    kernel_time *k = thread->cpu_time.kernel;
    pz_thread_snapshot snapshot;
    uint64_t fault_ns = k->fork_ns ? pz_next_fault_read(&k->next_fault, &snapshot) : 0;
    bool is_awaited = k->next_fault.page && k->next_fault.since_ns < k->fork_ns;

    if (!k->fork_ns || (is_awaited && !fault_ns && !is_last_try))
        return;
    if (is_awaited && fault_ns - k->fork_ns < FORK_RETURN_NS) {
        k->fork.ns = fault_ns;
        pz_unwind(&thread->process->mappings, &snapshot, &k->fork.stack);
    } else if (k->call.ns > k->fork.ns &&
               pz_wrapper_makes(&thread->process->mappings, k->call.stack.addresses[0] - 1,
                                SYS_clone)) {
        k->fork = k->call;
    }

    uint32_t kept = 0;
    for (uint32_t i = 0; i < k->missed_count; i++) {
        uint64_t ns = k->missed_ns[i];
        if (ns < k->fork_from_ns || ns > k->fork_ns)
            k->missed_ns[kept++] = ns;
        else if (is_near(&k->fork, k->fork_ns, RECENT_NS))
            send_inferred(tasks, thread, ns, PZ_SAMPLE_SYSTEM_CALL, &k->fork.stack);
        else
            send_bare_fork(tasks, thread, ns);
    }
    k->missed_count = kept;
    k->fork_ns = 0;
}

/* Sends every tick that waits. `next` is the stack of the sample that follows them, or NULL. */
static void settle(pz_tasks *tasks, pz_observed_thread *thread, const pz_call_stack *next)
{
    kernel_time *k = thread->cpu_time.kernel;
    if (k)
        explain_fork(tasks, thread, true);
    if (k && k->missed_count > 0)
        use_clues(tasks, thread, UINT64_MAX, true);
    if (!k || k->missed_count == 0)
        return;

    /* After a wait or a long call, the same callers may well be there again by chance. */
    bool is_brief = k->missed_count == 1 && k->gap_start_ns == k->sample.ns + 1;
    pz_call_stack common = k->sample.stack;
    pz_call_stack_keep_outer(&common,
                             next && is_brief ? pz_call_stack_common_count(&common, next) : 0);
    for (uint32_t i = 0; i < k->missed_count; i++)
        send_inferred(tasks, thread, k->missed_ns[i], PZ_SAMPLE_KERNEL, &common);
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

/* Reading a CPU clock is quick, yet threads are often stopped there: it runs the scheduler. */
static void add_call_clue(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns,
                          const pz_call_stack *stack)
{
    const pz_mappings *mappings = &thread->process->mappings;
    const pz_mapping *mapping = pz_mappings_find(mappings, stack->addresses[0] - 1);

    if (!(mapping && mapping->file && mapping->file->is_vdso) &&
        !pz_wrapper_makes(mappings, stack->addresses[0] - 1, SYS_clock_gettime))
        add_clue(tasks, thread, &thread->cpu_time.kernel->call, ns, stack);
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
    time->ran_ns += thread->state.state == PZ_SWITCH_RUNNING ? time->counted_ns - from : 0;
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

void pz_cpu_time_fork(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns)
{
    advance(tasks, thread, ns);

    kernel_time *k = thread->cpu_time.kernel;
    if (!k || k->missed_count == 0)
        return;
    k->fork_from_ns = k->fork_ns ? k->fork_from_ns : k->gap_start_ns;
    k->fork_ns = k->last_fork_ns = ns;
    explain_fork(tasks, thread, false);
}

static void note_tick(const pz_tasks *tasks, int32_t *phase)
{
    int64_t period = period_of(tasks), late = *phase - period;
    int64_t least = -CREDIT_PERIODS * period > INT32_MIN ? -CREDIT_PERIODS * period : INT32_MIN;

    *phase = (int32_t)(llabs(late) <= period / 4 ? 0 : late < least ? least : late);
}

static void take_tick(pz_tasks *tasks, pz_observed_thread *thread, const pz_ring_record *record,
                      const pz_thread_snapshot *snapshot, const pz_call_stack *stack)
{
    kernel_time *k = thread->cpu_time.kernel;
    bool in_kernel =
        (record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    pz_sample_mode mode = in_kernel ? PZ_SAMPLE_KERNEL : PZ_SAMPLE_USER;

    /* A tick that falls as the kernel returns is taken at the first instruction after the call. */
    if (stack->count > 0 &&
        pz_follows_system_call(&thread->process->mappings, stack->addresses[0] - 1)) {
        mode = PZ_SAMPLE_SYSTEM_CALL;
        add_call_clue(tasks, thread, record->ns, stack);
    } else if (in_kernel && is_near(&k->fault, record->ns, 2 * FAULT_REACH_NS)) {
        mode = PZ_SAMPLE_PAGE_FAULT;
    }
    /* It is still in the function that was faulting. */
    if (stack->count > 1 && is_near(&k->fault, record->ns, CLUE_REACH_NS) &&
        pz_call_stack_common_count(stack, &k->fault.stack) + 1 >= stack->count)
        k->faulting_until_ns = record->ns;
    settle(tasks, thread, stack);
    if (!pz_python_take_tick(tasks, thread, record->ns, mode, stack, snapshot))
        pz_tasks_send_sample(tasks, thread, record->ns, mode, stack);
    k->gap_start_ns = record->ns + 1;
    k->sample.ns = record->ns;
    k->sample.stack = *stack;
}

static void take_fault(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns,
                       const pz_call_stack *stack)
{
    kernel_time *k = thread->cpu_time.kernel;
    uint64_t ns_per_fault = (thread->cpu_time.ran_ns - k->ran_at_fault_ns) / PZ_FAULTS_PER_SAMPLE;

    k->ran_at_fault_ns = thread->cpu_time.ran_ns;
    k->faults_are_dense = ns_per_fault <= DENSE_FAULT_NS;
    k->faulting_from_ns = k->fault.ns && ns_per_fault <= SLOW_FAULT_NS ? k->fault.ns : ns;
    k->faulting_until_ns = ns;
    add_clue(tasks, thread, &k->fault, ns, stack);
}

void pz_cpu_time_sample(pz_tasks *tasks, pz_observed_thread *thread, const pz_ring_record *record)
{
    pz_thread_snapshot snapshot;
    pz_call_stack stack = {0};
    bool has_registers = pz_ring_sample_read(record, &snapshot);
    int32_t *phase = advance(tasks, thread, record->ns);

    thread->cpu_time.heard_ns = record->ns;
    if (has_registers)
        thread->cpu_time.stack_pointer = snapshot.registers[PZ_REGISTER_SP];
    if (!kernel_time_of(thread))
        return;
    if (has_registers)
        pz_unwind(&thread->process->mappings, &snapshot, &stack);
    if (record->is_fault) {
        take_fault(tasks, thread, record->ns, &stack);
        return;
    }
    if (phase)
        note_tick(tasks, phase);
    take_tick(tasks, thread, record, has_registers ? &snapshot : NULL, &stack);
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

static bool is_worth_a_look(const pz_observed_thread *thread, uint64_t period, uint64_t now_ns)
{
    const pz_cpu_time *time = &thread->cpu_time;
    const kernel_time *k = time->kernel;

    if (now_ns < time->look_ns + period / 2 || time->counted_ns <= time->look_ns ||
        (k->faults_are_dense && now_ns <= k->fault.ns + FAULT_REACH_NS))
        return false;
    return (thread->state.state == PZ_SWITCH_RUNNING ||
            thread->state.state == PZ_SWITCH_PREEMPTED) &&
           (k->missed_count > 0 || now_ns < k->last_missed_ns + RECENT_NS / 4);
}

/* These calls keep readers of the process's memory waiting. */
static bool locks_memory(const pz_mappings *mappings, const pz_call_stack *stack)
{
    static const uint32_t numbers[] = {SYS_clone, SYS_mmap,     SYS_munmap,  SYS_mremap,
                                       SYS_brk,   SYS_mprotect, SYS_madvise, SYS_mlock};
    bool found = false;

    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        found |= pz_wrapper_makes(mappings, stack->addresses[0] - 1, numbers[i]);
    return found;
}

/* A fault from after `now_ns` may be that of a fork that we have yet to hear of. */
static void await_fault(pz_observed_thread *thread, uint64_t now_ns)
{
    kernel_time *k = thread->cpu_time.kernel;
    uint64_t fault_ns = pz_next_fault_read(&k->next_fault, &(pz_thread_snapshot){0});

    if (!k->fork_ns && (!k->next_fault.page || (fault_ns && fault_ns < now_ns)))
        pz_next_fault_await(&k->next_fault, thread->tid);
}

static void look(pz_tasks *tasks, pz_observed_thread *thread, uint64_t now_ns)
{
    kernel_time *k = thread->cpu_time.kernel;
    bool is_certain = k->missed_count > 0 && k->last_missed_ns >= k->gap_start_ns;
    pz_call_stack stack;
    uint64_t seen_ns = 0;

    thread->cpu_time.look_ns = now_ns;
    /* First, since the call may be a fork, which holds the look up until it is over. */
    await_fault(thread, now_ns);
    /* A look that was held up may have seen a later call than the one that it was made for. */
    if (pz_find_system_call(&thread->process->mappings, thread->tid, thread->cpu_time.stack_pointer,
                            is_certain, &stack, &seen_ns) &&
        (seen_ns < now_ns + SLOW_LOOK_NS || locks_memory(&thread->process->mappings, &stack)))
        add_call_clue(tasks, thread, thread->cpu_time.counted_ns, &stack);
}

void pz_cpu_time_poll(pz_tasks *tasks, pz_observed_thread *thread, uint64_t now_ns)
{
    bool is_running = thread->state.state == PZ_SWITCH_RUNNING;

    if (is_running)
        advance(tasks, thread, now_ns);
    kernel_time *k = thread->cpu_time.kernel;
    if (!k || k->last_missed_ns == 0)
        return;
    explain_fork(tasks, thread, now_ns > k->fork_ns + FORK_RETURN_NS);
    if (k->last_fork_ns && now_ns < k->last_fork_ns + FORKS_AGAIN_NS)
        await_fault(thread, now_ns);
    else if (k->next_fault.page && now_ns > k->last_missed_ns + RECENT_NS)
        pz_next_fault_clear(&k->next_fault);
    if (is_running && now_ns > thread->cpu_time.heard_ns + SILENCE_NS)
        check_silence(thread, k, now_ns);
    if (is_worth_a_look(thread, (uint64_t)period_of(tasks), now_ns))
        look(tasks, thread, now_ns);
    if (k->missed_count > 0 && now_ns > k->missed_ns[0] + WAIT_FOR_CLUE_NS)
        settle(tasks, thread, NULL);
}

void pz_cpu_time_end(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns)
{
    if (!thread->is_ours)
        advance(tasks, thread, ns);
    settle(tasks, thread, NULL);
    if (thread->cpu_time.kernel)
        pz_next_fault_clear(&thread->cpu_time.kernel->next_fault);
    free(thread->cpu_time.phases);
    free(thread->cpu_time.kernel);
}
