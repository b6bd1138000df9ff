/* SPDX-License-Identifier: MIT */
/* Records must come in time order. An id that is used again starts a new thread. */
#include "formats/perf/tasks.h"

#include "wire/wait_kinds.h"

enum {
    THREADS_MAX = 1 << 18,
    MAPPINGS_MAX = 1 << 22,
    EXITED_KEPT = 1024 /* samples come for a while after the record of an exit */
};

static void free_process(void *process)
{
    pz_perf_space_clear(&((pz_perf_process *)process)->space);
    g_free(process);
}

void pz_perf_tasks_init(pz_perf_tasks *tasks, pz_writer *writer, pz_perf_code *code)
{
    *tasks = (pz_perf_tasks){writer,
                             code,
                             g_ptr_array_new_with_free_func(free_process),
                             g_ptr_array_new_with_free_func(g_free),
                             g_hash_table_new(NULL, NULL),
                             g_hash_table_new(NULL, NULL)};
}

bool pz_perf_tasks_are_too_many(const pz_perf_tasks *tasks)
{
    return tasks->threads->len > THREADS_MAX || tasks->processes->len > THREADS_MAX ||
           tasks->mapping_count > MAPPINGS_MAX;
}

static pz_perf_process *process_of(pz_perf_tasks *tasks, int32_t pid)
{
    pz_perf_process *process = g_hash_table_lookup(tasks->process_by_pid, GINT_TO_POINTER(pid));
    if (!process) {
        process = g_new0(pz_perf_process, 1);
        process->space.mappings.pid = (uint32_t)pid;
        g_ptr_array_add(tasks->processes, process);
        g_hash_table_insert(tasks->process_by_pid, GINT_TO_POINTER(pid), process);
    }
    return process;
}

pz_perf_thread *pz_perf_tasks_thread(pz_perf_tasks *tasks, int32_t pid, int32_t tid)
{
    pz_perf_thread *thread = g_hash_table_lookup(tasks->thread_by_tid, GINT_TO_POINTER(tid));
    if (!thread) {
        thread = g_new0(pz_perf_thread, 1);
        thread->tid = tid;
        thread->process = process_of(tasks, pid);
        g_strlcpy(thread->name, tid ? thread->process->name : "swapper", sizeof thread->name);
        g_ptr_array_add(tasks->threads, thread);
        g_hash_table_insert(tasks->thread_by_tid, GINT_TO_POINTER(tid), thread);
    }
    return thread;
}

static void define(pz_perf_tasks *tasks, pz_perf_thread *thread)
{
    pz_perf_process *process = thread->process;
    process->id = pz_writer_define_process(
        tasks->writer,
        &(pz_process_info){process->id, 0, (int32_t)process->space.mappings.pid, process->name});
    thread->id = pz_writer_define_track(tasks->writer,
                                        &(pz_track_info){thread->id, PZ_KIND_ZONE, process->id,
                                                         .tid = thread->tid, .name = thread->name});
}

uint32_t pz_perf_thread_id(pz_perf_tasks *tasks, pz_perf_thread *thread)
{
    if (!thread->id)
        define(tasks, thread);
    return thread->id;
}

static pz_track *track_of(pz_perf_tasks *tasks, pz_perf_thread *thread, pz_kind kind,
                          pz_track **track)
{
    if (!*track) {
        uint32_t id = pz_perf_thread_id(tasks, thread);
        pz_track_info info = {0, kind, thread->process->id, id, thread->tid};
        *track = pz_writer_track(tasks->writer, pz_writer_define_track(tasks->writer, &info));
    }
    return *track;
}

static void add_wait(pz_perf_tasks *tasks, pz_perf_thread *thread, int64_t end, uint16_t flags)
{
    static const pz_parameter parameters[] = {{"stack", PZ_VALUE_STACK}, {"kind", PZ_VALUE_STRING}};
    bool is_preempted = strcmp(thread->state, PZ_STATE_PREEMPTED) == 0;
    const char *kind = pz_wait_kind_name(is_preempted ? PZ_WAIT_CPU : PZ_WAIT_OTHER);
    pz_site_info site = {.kind = PZ_KIND_WAIT,
                         .name = thread->switch_call && !is_preempted ? thread->switch_call
                                                                      : thread->state,
                         .parameter_count = G_N_ELEMENTS(parameters),
                         .parameters = parameters};
    const pz_value values[] = {{.uint = thread->switch_stack}, {.string = {kind, strlen(kind)}}};
    pz_track_add(track_of(tasks, thread, PZ_KIND_WAIT, &thread->waits),
                 pz_writer_define_site(tasks->writer, &site), thread->state_start, end, 0, flags,
                 values, NULL);
    thread->switch_stack = 0;
    thread->switch_call = NULL;
}

static void end_state(pz_perf_tasks *tasks, pz_perf_thread *thread, int64_t end, uint16_t flags)
{
    if (!thread->state)
        return;
    pz_site_info site = {.kind = PZ_KIND_THREAD_STATE,
                         .name = thread->state,
                         .parameter_count = thread->cpu >= 0,
                         .parameters = &(pz_parameter){"cpu", PZ_VALUE_UINT}};
    pz_track_add(track_of(tasks, thread, PZ_KIND_THREAD_STATE, &thread->states),
                 pz_writer_define_site(tasks->writer, &site), thread->state_start, end, 0, flags,
                 &(pz_value){.integer = thread->cpu}, NULL);
    if (strcmp(thread->state, PZ_STATE_RUNNING) != 0)
        add_wait(tasks, thread, end, flags);
    thread->state = NULL;
}

static void take_switch(pz_perf_tasks *tasks, const pz_perf_record *record, int64_t time)
{
    /* Every processor's idle task has the id 0, and one that has exited has -1. */
    if (record->tid <= 0 || !record->time)
        return;
    pz_perf_thread *thread = pz_perf_tasks_thread(tasks, record->pid, record->tid);
    bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    bool was_running = g_strcmp0(thread->state, PZ_STATE_RUNNING) == 0;
    /* Two alike in a row mean that one between them was lost. */
    end_state(tasks, thread, time, is_out == was_running ? 0 : PZ_SPAN_INCOMPLETE);
    thread->state = !is_out                                              ? PZ_STATE_RUNNING
                    : record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? PZ_STATE_PREEMPTED
                                                                         : PZ_STATE_BLOCKED;
    thread->state_start = time;
    thread->cpu = record->cpu;
}

static void drop_code(pz_perf_tasks *tasks, pz_perf_process *process)
{
    tasks->mapping_count -= process->space.mappings.count;
    pz_perf_space_clear(&process->space);
}

static char *take_text(pz_perf_cursor body)
{
    return g_strndup((const char *)body.at, body.left);
}

static void take_name(pz_perf_tasks *tasks, const pz_perf_record *record)
{
    pz_perf_cursor body = record->body;
    int32_t pid = (int32_t)pz_perf_take(&body, 4), tid = (int32_t)pz_perf_take(&body, 4);
    pz_perf_thread *thread = pz_perf_tasks_thread(tasks, pid, tid);
    g_autofree char *name = take_text(body);
    g_strlcpy(thread->name, name, sizeof thread->name);
    if (pid == tid)
        g_strlcpy(thread->process->name, name, sizeof thread->process->name);
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
        drop_code(tasks, thread->process);
    if (thread->id)
        define(tasks, thread);
}

static void take_fork_or_exit(pz_perf_tasks *tasks, const pz_perf_record *record, int64_t time)
{
    pz_perf_cursor body = record->body;
    int32_t pid = (int32_t)pz_perf_take(&body, 4), parent_pid = (int32_t)pz_perf_take(&body, 4);
    int32_t tid = (int32_t)pz_perf_take(&body, 4), parent_tid = (int32_t)pz_perf_take(&body, 4);
    if (record->type == PERF_RECORD_EXIT) {
        pz_perf_thread *thread = pz_perf_tasks_thread(tasks, pid, tid);
        end_state(tasks, thread, time, 0);
        if (pid == tid)
            g_queue_push_tail(&tasks->exited, thread->process);
        if (tasks->exited.length > EXITED_KEPT)
            drop_code(tasks, g_queue_pop_head(&tasks->exited));
        return;
    }
    /* perf makes up such a record for each thread that was there before it. */
    if (record->misc & PERF_RECORD_MISC_FORK_EXEC || !record->time)
        return;
    const pz_perf_thread *parent = pz_perf_tasks_thread(tasks, parent_pid, parent_tid);
    g_hash_table_remove(tasks->thread_by_tid, GINT_TO_POINTER(tid));
    if (pid != parent_pid) {
        g_hash_table_remove(tasks->process_by_pid, GINT_TO_POINTER(pid));
        pz_perf_process *process = process_of(tasks, pid);
        memcpy(process->name, parent->name, sizeof process->name);
        pz_perf_space_copy(&process->space, &parent->process->space);
        tasks->mapping_count += process->space.mappings.count;
    }
    memcpy(pz_perf_tasks_thread(tasks, pid, tid)->name, parent->name, sizeof parent->name);
}

static void take_map(pz_perf_tasks *tasks, const pz_perf_record *record)
{
    pz_perf_cursor body = record->body;
    int32_t pid = (int32_t)pz_perf_take(&body, 8);
    pz_perf_map map = {.start = pz_perf_take(&body, 8)};
    map.size = pz_perf_take(&body, 8);
    map.offset = pz_perf_take(&body, 8);
    /* A device, an inode and its generation, or a build id; then the protection and flags. */
    const uint8_t *identity = record->type == PERF_RECORD_MMAP2 ? pz_perf_skip(&body, 1, 32) : NULL;
    if (identity && record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
        map.build_id = pz_build_id_of(identity + 4, MIN(identity[0], PZ_PERF_BUILD_ID_BYTES));
    else if (identity)
        memcpy(&map.inode, identity + 8, sizeof map.inode);
    g_autofree char *path = take_text(body);
    map.path = path;

    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL) {
        pz_perf_code_map_kernel(tasks->code, &map);
    } else if (mode == PERF_RECORD_MISC_USER && !(record->misc & PERF_RECORD_MISC_MMAP_DATA)) {
        pz_perf_space *space = &process_of(tasks, pid)->space;
        tasks->mapping_count -= space->mappings.count;
        pz_perf_code_map(tasks->code, space, &map);
        tasks->mapping_count += space->mappings.count;
    }
}

void pz_perf_tasks_apply(pz_perf_tasks *tasks, const pz_perf_record *record, int64_t time)
{
    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
        take_map(tasks, record);
    else if (record->type == PERF_RECORD_COMM)
        take_name(tasks, record);
    else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT)
        take_fork_or_exit(tasks, record, time);
    else
        take_switch(tasks, record, time);
}

void pz_perf_tasks_clear(pz_perf_tasks *tasks, int64_t end)
{
    for (guint i = 0; i < tasks->threads->len; i++)
        end_state(tasks, tasks->threads->pdata[i], end, PZ_SPAN_INCOMPLETE | PZ_SPAN_UNFINISHED);
    g_queue_clear(&tasks->exited);
    g_ptr_array_unref(tasks->threads);
    g_ptr_array_unref(tasks->processes);
    g_hash_table_unref(tasks->process_by_pid);
    g_hash_table_unref(tasks->thread_by_tid);
}
