/* SPDX-License-Identifier: MIT */
/* Attaches to the target's threads, and hands each of the kernel's records to whom it concerns. */
#include "observe/observer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "observe/tasks.h"

enum {
    NAMING_NS = 100 * 1000 * 1000, /* a younger thread may yet turn out to be ours */
    ATTACH_ROUNDS_MAX = 4
};

struct pz_observer {
    pz_tasks tasks;
    pz_rings *rings;
    pz_waits *waits; /* NULL if thread state and waits are not wanted */
    uint64_t opened_ns;
    int attach_error;
    uint32_t attached_count;
    bool has_lost_records, has_told_of_loss, has_told_of_throttling;
};

/* The bodies of the kernel's records; see perf_event_open(2). */
typedef struct task_body {
    uint32_t pid, parent_pid, tid, parent_tid;
} task_body;

typedef struct name_body {
    uint32_t pid, tid;
    char name[];
} name_body;

typedef struct mapping_body {
    uint32_t pid, tid;
    uint64_t start, bytes, offset;
    uint32_t major, minor;
    uint64_t inode, inode_generation;
    uint32_t protection, flags;
    char path[];
} mapping_body;

typedef struct maps_reading {
    pz_tasks *tasks;
    pz_observed_process *process;
    uint64_t ns;
} maps_reading;

static void add_listed_mapping(void *context, const pz_code_mapping *mapping)
{
    const maps_reading *reading = context;
    pz_tasks_map(reading->tasks, reading->process, mapping, reading->ns);
}

static void read_mappings(pz_tasks *tasks, pz_observed_process *process)
{
    pz_proc_each_mapping(process->pid, process->mappings.reader, add_listed_mapping,
                         &(maps_reading){tasks, process, pz_observer_now_ns()});
}

static pz_observed_thread *any_thread_of(const pz_tasks *tasks, uint32_t pid)
{
    pz_observed_thread *thread = tasks->first;

    while (thread && thread->process->pid != pid)
        thread = thread->next;
    return thread;
}

/* For a thread whose start we did not see. */
static pz_observed_thread *discover(pz_tasks *tasks, uint32_t pid, uint32_t tid, uint64_t ns)
{
    const pz_observed_thread *sibling = any_thread_of(tasks, pid);
    pz_observed_thread *thread = pz_tasks_begin(tasks, sibling, pid, tid, ns);
    char name[PZ_TASK_NAME_BYTES + 1];

    if (!thread)
        return NULL;
    thread->events = (pz_event_ids){0};
    pz_proc_read(pid, tid, "comm", name, sizeof name);
    name[strcspn(name, "\n")] = 0;
    pz_tasks_rename(tasks, thread, name);
    if (!sibling) {
        thread->process->parent_pid = (uint32_t)pz_proc_stat_field(pid, tid, PZ_STAT_PARENT);
        read_mappings(tasks, thread->process);
    }
    return thread;
}

static void end_thread(pz_observer *observer, pz_observed_thread *thread, uint64_t ns)
{
    if (observer->waits)
        pz_waits_end_thread(observer->waits, thread, ns);
    pz_thread_state_send(&observer->tasks, thread);
    pz_tasks_end(&observer->tasks, thread, ns);
}

static void set_state(pz_observer *observer, pz_observed_thread *thread, pz_switch_entry entry)
{
    if (observer->waits &&
        (entry.state != PZ_SWITCH_UNKNOWN || thread->state.state != entry.state)) {
        pz_waits_switch(observer->waits, thread, entry);
        pz_thread_state_add(&observer->tasks, thread, entry);
    }
    pz_python_switch(thread, entry);
    thread->state = entry;
}

/* The kernel tells of a loss late, so all since the thread's last switch is in doubt. */
static void lose_state(pz_observer *observer, pz_observed_thread *thread, uint64_t ns)
{
    set_state(observer, thread,
              (pz_switch_entry){thread->state.monotonic_ns + 1, PZ_SWITCH_UNKNOWN});
    thread->state.monotonic_ns = ns;
}

static void on_switch(pz_observer *observer, pz_observed_thread *thread, pz_switch_entry entry)
{
    pz_cpu_time_switch(&observer->tasks, thread, entry.monotonic_ns);
    set_state(observer, thread, entry);
}

static pz_switch_entry switch_entry_of(const pz_ring_record *record)
{
    uint32_t state = PZ_SWITCH_RUNNING;

    if (record->header.misc & PERF_RECORD_MISC_SWITCH_OUT)
        state = record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? PZ_SWITCH_PREEMPTED
                                                                          : PZ_SWITCH_BLOCKED;
    return (pz_switch_entry){record->ns, state, record->cpu};
}

/* The thread is running, though no switch may have said so. */
static void see_running(pz_observer *observer, pz_observed_thread *thread,
                        const pz_ring_record *record)
{
    if (thread->state.state == PZ_SWITCH_UNKNOWN)
        on_switch(observer, thread, (pz_switch_entry){record->ns, PZ_SWITCH_RUNNING, record->cpu});
}

static void on_exec(pz_observer *observer, const pz_ring_record *record, const char *name)
{
    pz_tasks *tasks = &observer->tasks;
    uint32_t parent_pid = 0;
    pz_event_ids events = {0};

    for (pz_observed_thread *old; (old = any_thread_of(tasks, record->pid));) {
        parent_pid = old->process->parent_pid;
        events = old->tid == record->tid ? old->events : events;
        end_thread(observer, old, record->ns);
    }
    pz_observed_thread *thread = pz_tasks_begin(tasks, NULL, record->pid, record->tid, record->ns);
    if (!thread)
        return;
    thread->process->parent_pid = parent_pid;
    thread->events = events;
    pz_tasks_rename(tasks, thread, name);
    see_running(observer, thread, record);
}

static void on_name(pz_observer *observer, const pz_ring_record *record, const name_body *body)
{
    pz_observed_thread *named = pz_tasks_find(&observer->tasks, body->tid);

    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
        on_exec(observer, record, body->name);
    else if (named)
        pz_tasks_rename(&observer->tasks, named, body->name);
    /* A thread of ours is known by its name, and from now on its switches are left out. */
    if (!(record->header.misc & PERF_RECORD_MISC_COMM_EXEC) && named && named->is_ours)
        lose_state(observer, named, record->ns);
}

static void on_fork(pz_observer *observer, const pz_observed_thread *parent, const task_body *body,
                    uint64_t ns)
{
    pz_tasks *tasks = &observer->tasks;
    pz_observed_thread *same = pz_tasks_find(tasks, body->tid);

    /* One that began while we were attaching may have events of its own. */
    if ((same && ns < observer->opened_ns) || same == parent ||
        (tasks->options.target == PZ_OBSERVE_SELF && body->pid != tasks->options.pid))
        return;
    if (same)
        end_thread(observer, same, ns);
    pz_tasks_begin(tasks, parent, body->pid, body->tid, ns);
}

/* Switches may be among what was lost, so no time may be counted across it. */
static void on_loss(pz_observer *observer, const pz_ring_record *record)
{
    observer->has_lost_records = true;
    for (pz_observed_thread *thread = observer->tasks.first; thread; thread = thread->next)
        lose_state(observer, thread, record->ns);
    if (observer->waits)
        pz_waits_lose(observer->waits, record->ns);
}

static void on_throttle(pz_observer *observer, const pz_ring_record *record)
{
    pz_observed_thread *thread = pz_tasks_find(&observer->tasks, record->tid);

    if (thread)
        set_state(observer, thread, (pz_switch_entry){record->ns, PZ_SWITCH_UNKNOWN});
    if (!observer->has_told_of_throttling)
        pz_tasks_notice(&observer->tasks,
                        "some samples are missing: the kernel allows fewer a second; ask for "
                        "fewer, or raise kernel.perf_event_max_sample_rate");
    observer->has_told_of_throttling = true;
}

static void on_thread_record(pz_observer *observer, pz_observed_thread *thread,
                             const pz_ring_record *record)
{
    const void *body = record->body.data;
    const mapping_body *mapped = body;

    if (record->header.type == PERF_RECORD_FORK) {
        if (((const task_body *)body)->pid != record->pid && !thread->is_ours)
            pz_cpu_time_fork(&observer->tasks, thread, record->ns);
        on_fork(observer, thread, body, record->ns);
    } else if (record->header.type == PERF_RECORD_EXIT) {
        end_thread(observer, thread, record->ns);
    } else if (record->header.type == PERF_RECORD_MMAP2) {
        pz_tasks_map(&observer->tasks, thread->process,
                     &(pz_code_mapping){{mapped->start, mapped->start + mapped->bytes},
                                        mapped->offset,
                                        mapped->inode,
                                        mapped->path},
                     record->ns);
    } else if (record->header.type == PERF_RECORD_SWITCH && !thread->is_ours) {
        on_switch(observer, thread, switch_entry_of(record));
    } else if (record->header.type == PERF_RECORD_SAMPLE && !thread->is_ours) {
        see_running(observer, thread, record);
        pz_cpu_time_sample(&observer->tasks, thread, record);
    }
}

static void on_record(void *context, const pz_ring_record *record)
{
    pz_observer *observer = context;
    pz_tasks *tasks = &observer->tasks;
    uint32_t type = record->header.type;
    pz_observed_thread *thread = pz_tasks_find(tasks, record->tid);

    if (record->is_fault && type != PERF_RECORD_SAMPLE)
        return;
    if (type == PERF_RECORD_LOST)
        on_loss(observer, record);
    if (type == PERF_RECORD_THROTTLE)
        on_throttle(observer, record);
    if (tasks->options.target == PZ_OBSERVE_SELF && record->pid != tasks->options.pid)
        return;
    /* A thread that both inherited events and was attached to reports everything twice. */
    if (thread && thread->events.first &&
        (record->event_id < thread->events.first || record->event_id > thread->events.last))
        return;
    if (!thread && type == PERF_RECORD_SAMPLE && !record->is_fault && (int32_t)record->tid > 0)
        thread = discover(tasks, record->pid, record->tid, record->ns);

    if (type == PERF_RECORD_COMM)
        on_name(observer, record, (const void *)record->body.data);
    else if (thread)
        on_thread_record(observer, thread, record);
}

/* A thread that sleeps already will have no switch to say so, and may never wake. */
static void note_sleep(pz_observer *observer, pz_observed_thread *thread, uint64_t ns)
{
    char text[1024];

    pz_proc_read(thread->process->pid, thread->tid, "stat", text, sizeof text);

    const char *after_name = strrchr(text, ')');
    if (after_name && after_name[1] && (after_name[2] == 'S' || after_name[2] == 'D') &&
        !thread->is_ours) {
        thread->state = (pz_switch_entry){ns, PZ_SWITCH_BLOCKED};
        if (!observer->tasks.options.omits_thread_state)
            pz_thread_state_add(&observer->tasks, thread, thread->state);
    }
}

static void attach_thread(void *context, uint32_t tid)
{
    pz_observer *observer = context;
    pz_tasks *tasks = &observer->tasks;
    pz_event_ids events;

    /* Inside a program the observer has a thread to itself, which needs no events. */
    if (observer->attach_error || pz_tasks_find(tasks, tid) ||
        (tid == (uint32_t)gettid() && tid != tasks->options.pid))
        return;
    int error = pz_rings_attach(observer->rings, tid, &events);
    if (error) {
        observer->attach_error = error == ESRCH ? 0 : error;
        return;
    }
    observer->attached_count++;

    uint64_t now_ns = pz_observer_now_ns();
    pz_observed_thread *thread = tasks->options.target == PZ_OBSERVE_CHILD
                                     ? NULL
                                     : discover(tasks, tasks->options.pid, tid, now_ns);
    if (thread)
        thread->events = events;
    if (thread && tasks->options.target == PZ_OBSERVE_RUNNING)
        note_sleep(observer, thread, now_ns);
}

/* Threads that start meanwhile may have inherited only some events, so they get their own. */
static void attach(pz_observer *observer)
{
    const pz_observer_options *options = &observer->tasks.options;
    uint32_t before = UINT32_MAX;

    if (options->target == PZ_OBSERVE_CHILD) {
        attach_thread(observer, options->pid);
        return;
    }
    for (int round = 0; round < ATTACH_ROUNDS_MAX && before != observer->attached_count; round++) {
        before = observer->attached_count;
        pz_proc_each_thread(options->pid, attach_thread, observer);
    }
}

static void tell_refusal(pz_observer *observer)
{
    char reason[PZ_EVENT_REASON_BYTES] = "out of locked memory; raise `ulimit -l`";

    if (observer->attach_error == 0)
        strcpy(reason, "/proc does not list the process's threads; mount it");
    else if (observer->attach_error != ENOBUFS)
        pz_perf_explain(observer->attach_error, &(pz_perf_code){.type = PERF_TYPE_SOFTWARE}, reason,
                        sizeof reason);
    pz_tasks_notice(&observer->tasks, "%s: %s",
                    observer->attached_count ? "some threads have no samples, waits or thread state"
                                             : "samples, waits and thread state are not recorded",
                    reason);
}

pz_observer *pz_observer_open(const pz_observer_options *options)
{
    pz_observer *observer = calloc(1, sizeof *observer);
    if (!observer || !(observer->rings = pz_rings_new(options))) {
        free(observer);
        return NULL;
    }
    observer->tasks.options = *options;
    attach(observer);
    pz_rings_seal(observer->rings);
    observer->opened_ns = pz_observer_now_ns();
    observer->tasks.sees_kernel = pz_rings_see_kernel(observer->rings);
    observer->tasks.cpu_count = pz_rings_cpu_count(observer->rings);
    if (observer->attach_error || observer->attached_count == 0)
        tell_refusal(observer);
    if (observer->attached_count > 0 && !options->omits_thread_state)
        observer->waits = pz_waits_open(&observer->tasks);
    if (observer->attached_count > 0)
        return observer;
    pz_rings_free(observer->rings);
    free(observer);
    return NULL;
}

static void recover_from_loss(pz_observer *observer, uint64_t now_ns)
{
    pz_tasks *tasks = &observer->tasks;

    for (pz_observed_thread *thread = tasks->first, *next; thread; thread = next) {
        next = thread->next;
        if (thread->process->mappings.reader == thread->tid)
            read_mappings(tasks, thread->process);
        /* Its exit may have been lost. */
        if (!pz_proc_stat_field(thread->process->pid, thread->tid, PZ_STAT_STACK_START))
            end_thread(observer, thread, now_ns);
    }
}

void pz_observer_poll(pz_observer *observer)
{
    pz_tasks *tasks = &observer->tasks;
    uint64_t now_ns = pz_observer_now_ns();

    pz_code_files_doubt(tasks->files);
    pz_rings_drain(observer->rings, now_ns, on_record, observer);
    if (observer->has_lost_records)
        recover_from_loss(observer, now_ns);
    if (observer->waits)
        pz_waits_poll(observer->waits);
    for (pz_observed_thread *thread = tasks->first; thread; thread = thread->next) {
        thread->process->jit_map.is_current = false;
        if (thread->id || thread->start_ns + NAMING_NS < now_ns)
            pz_thread_state_send(tasks, thread);
        if (!thread->is_ours)
            pz_cpu_time_poll(tasks, thread, now_ns);
        pz_python_poll(tasks, thread, now_ns);
    }
    if ((observer->has_lost_records || tasks->dropped_records) && !observer->has_told_of_loss) {
        pz_tasks_notice(
            tasks,
            "some samples, waits and thread states were lost, as they came faster than they were "
            "read; a lower rate (--sample, PERFZONE_SAMPLE) helps");
        observer->has_told_of_loss = true;
    }
    observer->has_lost_records = false;
}

void pz_observer_forget(pz_observer *observer)
{
    if (observer)
        pz_rings_forget(observer->rings);
}

void pz_observer_close(pz_observer *observer)
{
    if (!observer)
        return;
    pz_observer_poll(observer);
    for (uint64_t now_ns = pz_observer_now_ns(); observer->tasks.first;)
        end_thread(observer, observer->tasks.first, now_ns);
    pz_waits_close(observer->waits);
    pz_rings_free(observer->rings);
    free(observer);
}
