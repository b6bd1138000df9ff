/* SPDX-License-Identifier: MIT */
/* A process, thread or module is sent only when a record needs it, so a short one costs nothing. */
#include "observe/tasks.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>

#include "wire/text.h"

static uint64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

uint64_t pz_observer_now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC_RAW);
}

uint64_t pz_observer_cpu_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static bool has_own_streams(const pz_tasks *tasks)
{
    return tasks->options.target != PZ_OBSERVE_SELF;
}

bool pz_tasks_send(pz_tasks *tasks, const pz_observed_process *process, pz_record *record)
{
    bool is_sent = tasks->options.send(tasks->options.context, process->stream, record);
    tasks->dropped_records += !is_sent;
    return is_sent;
}

void pz_tasks_notice(pz_tasks *tasks, const char *format, ...)
{
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    tasks->options.send(tasks->options.context, 0,
                        &(pz_record){PZ_RECORD_NOTICE, .notice = {pz_observer_now_ns(), text}});
}

pz_observed_thread *pz_tasks_find(const pz_tasks *tasks, uint32_t tid)
{
    pz_observed_thread *thread = tasks->buckets[tid % PZ_TASK_BUCKETS];

    while (thread && thread->tid != tid)
        thread = thread->next_in_bucket;
    return thread;
}

static pz_observed_process *begin_process(const pz_observed_thread *parent, uint32_t pid,
                                          uint64_t ns)
{
    pz_observed_process *process = calloc(1, sizeof *process);
    if (!process)
        return NULL;
    process->pid = process->mappings.pid = pid;
    process->start_ns = ns;
    process->has_new_code = true;
    if (!parent)
        return process;

    process->parent_pid = parent->process->pid;
    memcpy(process->name, parent->process->name, sizeof process->name);
    pz_mappings_copy(&process->mappings, &parent->process->mappings);
    if ((process->program = parent->process->program))
        process->program->references++;
    return process;
}

pz_observed_thread *pz_tasks_begin(pz_tasks *tasks, const pz_observed_thread *parent, uint32_t pid,
                                   uint32_t tid, uint64_t ns)
{
    pz_observed_thread *thread = calloc(1, sizeof *thread);
    if (thread)
        thread->process = parent && parent->process->pid == pid ? parent->process
                                                                : begin_process(parent, pid, ns);
    if (!thread || !thread->process) {
        free(thread);
        return NULL;
    }
    if (thread->process->thread_count++ == 0)
        thread->process->mappings.reader = tid;
    thread->tid = tid;
    thread->start_ns = ns;
    thread->state = (pz_switch_entry){ns, PZ_SWITCH_UNKNOWN};
    if (parent) {
        memcpy(thread->name, parent->name, sizeof thread->name);
        thread->events = parent->events;
    }

    pz_observed_thread **bucket = &tasks->buckets[tid % PZ_TASK_BUCKETS];
    thread->next_in_bucket = *bucket;
    *bucket = thread;
    if ((thread->next = tasks->first))
        thread->next->previous = thread;
    return tasks->first = thread;
}

void pz_tasks_rename(pz_tasks *tasks, pz_observed_thread *thread, const char *name)
{
    pz_observed_process *process = thread->process;

    (void)snprintf(thread->name, sizeof thread->name, "%.15s", name);
    if (!process->name[0])
        memcpy(process->name, thread->name, sizeof process->name);
    thread->is_ours = thread->tid != process->pid && strcmp(name, "perfzone") == 0 &&
                      strcmp(process->name, "perfzone") != 0;
    if (thread->id)
        pz_tasks_send(tasks, process,
                      &(pz_record){PZ_RECORD_THREAD_NAME,
                                   .thread_name = {thread->id, thread->tid, thread->name, ""}});
}

void pz_tasks_map(pz_tasks *tasks, pz_observed_process *process, const pz_code_mapping *mapping,
                  uint64_t ns)
{
    pz_mappings *mappings = &process->mappings;
    pz_mapping added = {mapping->range.start, mapping->range.end};

    added.file = pz_code_file_open(&tasks->files, process->pid, mapping->path, mapping->inode);
    if (added.file)
        added.bias = pz_code_file_bias(added.file, added.start, mapping->offset);
    if (!process->program && (process->program = added.file))
        process->program->references++;

    /* A change of protection reports part of a mapping again, so the two are joined. */
    for (const pz_mapping *old = mappings->items; old && old < mappings->items + mappings->count;
         old++) {
        if (old->end <= added.start || old->start >= added.end)
            continue;
        if (old->file == added.file && old->bias == added.bias) {
            if (old->start <= added.start && old->end >= added.end) {
                pz_code_file_release(added.file);
                return;
            }
            added.start = old->start < added.start ? old->start : added.start;
            added.end = old->end > added.end ? old->end : added.end;
        }
        if (old->module)
            pz_tasks_send(tasks, process,
                          &(pz_record){PZ_RECORD_MODULE_END, .module_end = {old->module, ns}});
    }
    pz_mappings_add(mappings, added);
    process->has_new_code = true;
}

static void end_process(pz_tasks *tasks, pz_observed_process *process, uint64_t ns)
{
    if (process->stream && has_own_streams(tasks))
        pz_tasks_send(tasks, process, &(pz_record){PZ_RECORD_END, .end = {ns, PZ_END_STOPPED}});
    pz_code_file_release(process->program);
    pz_mappings_clear(&process->mappings);
    pz_jit_map_clear(&process->jit_map);
    pz_python_end_process(process);
    free(process);
}

static void choose_reader(const pz_tasks *tasks, pz_observed_process *process)
{
    for (const pz_observed_thread *thread = tasks->first; thread; thread = thread->next) {
        if (thread->process == process)
            process->mappings.reader = thread->tid;
    }
}

void pz_tasks_end(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns)
{
    pz_observed_process *process = thread->process;
    pz_observed_thread **link = &tasks->buckets[thread->tid % PZ_TASK_BUCKETS];

    pz_cpu_time_end(tasks, thread, ns);
    pz_python_end_thread(tasks, thread);
    if (thread->id)
        pz_tasks_send(tasks, process,
                      &(pz_record){PZ_RECORD_THREAD_END, .thread_end = {thread->id, ns}});
    while (*link != thread)
        link = &(*link)->next_in_bucket;
    *link = thread->next_in_bucket;
    *(thread->previous ? &thread->previous->next : &tasks->first) = thread->next;
    if (thread->next)
        thread->next->previous = thread->previous;

    if (--process->thread_count == 0)
        end_process(tasks, process, ns);
    else if (process->mappings.reader == thread->tid)
        choose_reader(tasks, process);
    free(thread);
}

static void introduce_process(pz_tasks *tasks, pz_observed_process *process)
{
    process->stream = ++tasks->last_stream;
    if (!has_own_streams(tasks))
        return;

    struct utsname machine = {0};
    const char *path = process->program ? process->program->path : "";
    const char *file_name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    /* The kernel cuts a name short, and for a script it is not the file's. */
    bool is_cut = strlen(process->name) == PZ_TASK_NAME_BYTES - 1 &&
                  strncmp(file_name, process->name, PZ_TASK_NAME_BYTES - 1) == 0;
    uname(&machine);
    pz_process_record record = {
        .pid = process->pid,
        .parent_pid = process->parent_pid,
        .start_ticks = process->start_ns,
        .start_monotonic_ns = process->start_ns,
        .start_wall_ns = clock_ns(CLOCK_REALTIME) - (pz_observer_now_ns() - process->start_ns),
        .app = is_cut ? file_name : process->name,
        .host = machine.nodename,
        .command = path,
        .system = strcmp(machine.machine, "x86_64") == 0 ? "linux-x86_64" : "linux-arm64",
        .is_observed = true};
    pz_tasks_send(tasks, process, &(pz_record){PZ_RECORD_PROCESS, .process = record});
}

uint32_t pz_tasks_introduce(pz_tasks *tasks, pz_observed_thread *thread)
{
    pz_observed_process *process = thread->process;

    if (!process->stream)
        introduce_process(tasks, process);
    if (thread->id)
        return thread->id;

    uint32_t id = PZ_OBSERVED_THREAD | ++process->last_thread_id;
    if (pz_tasks_send(tasks, process,
                      &(pz_record){PZ_RECORD_THREAD, .thread = {id, thread->tid, thread->start_ns,
                                                                thread->name, ""}}))
        thread->id = id;
    return thread->id;
}

static void introduce_module(pz_tasks *tasks, pz_observed_process *process, pz_mapping *mapping)
{
    pz_bytes build_id = pz_code_file_build_id(mapping->file);

    mapping->module = ++process->last_module_id;
    pz_tasks_send(
        tasks, process,
        &(pz_record){PZ_RECORD_MODULE,
                     .module = {mapping->module, process->start_ns, PZ_MODULE_ELF, mapping->start,
                                mapping->end, mapping->bias, build_id, mapping->file->path, "",
                                build_id.bytes ? 0 : mapping->file->stamp}});
}

static uint64_t hash_on(uint64_t hash, const char *text)
{
    return pz_text_hash(hash, (pz_bytes){(const uint8_t *)text, strlen(text)});
}

uint64_t pz_tasks_name_frame(pz_tasks *tasks, const pz_observed_process *process,
                             pz_named_frame_record frame, bool *is_sent)
{
    frame.id = PZ_NAMED_FRAME | hash_on(hash_on(frame.line, frame.function), frame.file) >> 2;
    if (is_sent && *is_sent)
        return frame.id;
    bool has_gone =
        pz_tasks_send(tasks, process, &(pz_record){PZ_RECORD_NAMED_FRAME, .named_frame = frame});
    if (is_sent)
        *is_sent = has_gone;
    return frame.id;
}

pz_bytes pz_tasks_frames(pz_tasks *tasks, pz_observed_process *process, const pz_call_stack *stack,
                         uint64_t room[PZ_CALL_STACK_MAX + 1])
{
    size_t count = stack->count;

    for (size_t i = 0; i < count; i++) {
        if ((room[i] = stack->addresses[i]) & PZ_NAMED_FRAME && process->python)
            continue;

        pz_mapping *mapping = pz_mappings_find(&process->mappings, stack->addresses[i] - 1);
        pz_jit_function *function = NULL;

        if (!mapping || !mapping->file || !mapping->file->image.data)
            function = pz_jit_map_find(&process->jit_map, process->pid, stack->addresses[i] - 1);
        if (!function && mapping && mapping->file && !mapping->module && has_own_streams(tasks))
            introduce_module(tasks, process, mapping);
        room[i] =
            function
                ? pz_tasks_name_frame(tasks, process,
                                      (pz_named_frame_record){0, 0, function->name, "", "[jit]"},
                                      &function->is_sent)
                : stack->addresses[i] & ~PZ_NAMED_FRAME;
    }
    if (count > 0 && !stack->is_whole)
        room[count++] = pz_tasks_name_frame(
            tasks, process, (pz_named_frame_record){0, 0, PZ_TRUNCATED_FRAME, "", ""},
            &process->has_named_truncation);
    return (pz_bytes){(const uint8_t *)room, count * sizeof *room};
}

void pz_tasks_send_sample(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns,
                          pz_sample_mode mode, const pz_call_stack *stack)
{
    uint64_t room[PZ_CALL_STACK_MAX + 1];
    pz_record record = {PZ_RECORD_SAMPLE,
                        .sample = {pz_tasks_introduce(tasks, thread), ns,
                                   1000000000 / tasks->options.samples_per_second, mode}};

    record.sample.frames = pz_tasks_frames(tasks, thread->process, stack, room);
    pz_tasks_send(tasks, thread->process, &record);
}
