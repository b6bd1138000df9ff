/* SPDX-License-Identifier: MIT */
/*
 * The offsets for 3.11 and 3.12 are those of their headers, for 64-bit systems. From 3.13 on, the
 * runtime begins with a table of its own offsets, and what we know is where each is in that table.
 */
#include "observe/python/interpreter.h"

#include <string.h>

#include "observe/tasks.h"

enum {
    OLDEST_MINOR = 11,
    FIRST_MINOR_WITH_TABLE = 13,
    TABLE_FREE_THREADED = 16,
    TABLE_BYTES = 1024,
    OFFSET_MAX = 1 << 20,
    RUNTIME_GIL_3_11 = 360, /* later, each interpreter points to its own */
    GIL_HOLDER = 8,
    GIL_LOCKED = 16,
    GIL_BYTES = 208,
    SEARCH_CPU_SHARE = 500, /* a native thread costs one part in this of a CPU */
    LIST_MAX = 1 << 14
};

static const pz_python_layout layouts[] = {
    /* runtime; interpreter and gc; thread; frame; code */
    {40, /**/ 0, 16, 0, 0, 848, /**/ 8, 160, 56, /**/ 32, 48, 56, 69, /**/ 112, 128, 136, 72, 184},
    {40, /**/ 0, 72, 384, 0, 312, /**/ 8, 144, 56, /**/ 0, 8, 56, 70, /**/ 112, 128, 136, 68, 192},
    {40, /**/ 64, 72, 112, 80, 576, /**/ 168, 200, 184, /**/ 240, 232, 248, 264, /**/ 280, 296, 304,
     312, 344},
    {40, /**/ 64, 72, 120, 88, 656, /**/ 192, 224, 208, /**/ 264, 256, 272, 288, /**/ 320, 336, 344,
     352, 384}};

static bool read_table(const uint8_t *table, pz_python_layout *layout)
{
    uint32_t offsets[sizeof *layout / sizeof(uint32_t)];

    if (!table || memcmp(table, "xdebugpy", 8) != 0 || table[TABLE_FREE_THREADED])
        return false;
    memcpy(offsets, layout, sizeof offsets);
    for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++) {
        memcpy(&offsets[i], table + offsets[i], sizeof *offsets);
        if (offsets[i] > OFFSET_MAX)
            return false;
    }
    memcpy(layout, offsets, sizeof offsets);
    return true;
}

static bool choose_layout(pz_code_file *file, uint64_t runtime, uint32_t minor,
                          pz_python_layout *layout)
{
    if (minor - OLDEST_MINOR >= sizeof layouts / sizeof *layouts)
        return false;
    *layout = layouts[minor - OLDEST_MINOR];
    return minor < FIRST_MINOR_WITH_TABLE ||
           read_table(pz_code_file_bytes(file, runtime, TABLE_BYTES), layout);
}

void pz_interpreter_find(pz_tasks *tasks, const pz_mapping *mapping, pz_interpreter *out)
{
    pz_code_file *file = mapping->file;
    uint64_t runtime = pz_code_file_export(file, "_PyRuntime");
    if (!runtime)
        return;

    uint64_t version_address = pz_code_file_export(file, "Py_Version");
    const uint8_t *version = version_address ? pz_code_file_bytes(file, version_address, 4) : NULL;
    pz_interpreter found = {version && version[3] == 3 ? version[2] : 0,
                            .runtime = mapping->bias + runtime,
                            .code_type = mapping->bias + pz_code_file_export(file, "PyCode_Type")};
    if (strstr(strrchr(file->path, '/'), "python"))
        found.code = (pz_code_range){mapping->start, mapping->end};

    bool is_known = choose_layout(file, runtime, found.minor, &found.at);
    if (is_known)
        *out = found;
    if (!is_known && !tasks->has_told_of_python)
        pz_tasks_notice(tasks, "stacks lack Python's functions: perfzone reads those of CPython "
                               "3.11 to 3.14, with the GIL");
    tasks->has_told_of_python |= !is_known;
}

uint64_t pz_interpreter_word(const pz_mappings *memory, uint64_t address)
{
    uint64_t word = 0;

    pz_mappings_read(memory, address, &word, sizeof word);
    return word;
}

/* Lists have the newest first, so the main interpreter is the last. */
static bool find_main(pz_interpreter *python, const pz_mappings *memory)
{
    if (python->gil)
        return true;

    uint64_t next = pz_interpreter_word(memory, python->runtime + python->at.runtime_interpreters);
    for (int i = 0; next && i < LIST_MAX; i++) {
        python->main = next;
        next = pz_interpreter_word(memory, next + python->at.interpreter_next);
    }
    if (python->main)
        python->gil = python->minor == 11
                          ? python->runtime + RUNTIME_GIL_3_11
                          : pz_interpreter_word(memory, python->main + python->at.interpreter_gil);
    return python->gil != 0;
}

pz_observed_thread *pz_interpreter_owner(const pz_tasks *tasks, const pz_observed_process *process,
                                         uint64_t state)
{
    uint64_t tid =
        pz_interpreter_word(&process->mappings, state + process->python->interpreter.at.thread_tid);
    pz_observed_thread *owner = pz_tasks_find(tasks, (uint32_t)tid);

    /* After a fork, the one state that is left may still have its id in the parent. */
    if (tid && (!owner || owner->process != process) &&
        !pz_interpreter_word(&process->mappings,
                             state + process->python->interpreter.at.thread_next))
        owner = pz_tasks_find(tasks, process->pid);
    return owner;
}

uint64_t pz_interpreter_thread_state(const pz_tasks *tasks, pz_observed_thread *thread)
{
    const pz_observed_process *process = thread->process;
    pz_interpreter *python = &process->python->interpreter;
    pz_python_thread *own = &thread->python;

    if (own->state && pz_interpreter_owner(tasks, process, own->state) == thread)
        return own->state;
    own->state = 0;

    uint64_t start_ns = pz_observer_now_ns(), start_cpu_ns = pz_observer_cpu_ns();
    if (start_ns < own->next_search_ns || !find_main(python, &process->mappings))
        return 0;

    /* The last that matches, since a new thread's state has at first the id of its creator. */
    uint64_t state =
        pz_interpreter_word(&process->mappings, python->main + python->at.interpreter_threads);
    for (int i = 0; state && i < LIST_MAX; i++) {
        own->state = pz_interpreter_owner(tasks, process, state) == thread ? state : own->state;
        state = pz_interpreter_word(&process->mappings, state + python->at.thread_next);
    }
    if (!own->state)
        own->next_search_ns = start_ns + (pz_observer_cpu_ns() - start_cpu_ns) * SEARCH_CPU_SHARE;
    return own->state;
}

uint64_t pz_interpreter_gil_holder(const pz_interpreter *python, const pz_mappings *memory)
{
    struct {
        uint64_t holder;
        int32_t locked;
    } gil = {0};

    _Static_assert(GIL_LOCKED - GIL_HOLDER == sizeof gil.holder, "one read gets both");
    pz_mappings_read(memory, python->gil + GIL_HOLDER, &gil, sizeof gil);
    return gil.locked == 1 ? gil.holder : 0;
}

bool pz_interpreter_is_gil(const pz_interpreter *python, uint64_t futex)
{
    return python->gil && futex - python->gil < GIL_BYTES;
}

bool pz_interpreter_collects(const pz_interpreter *python, const pz_mappings *memory,
                             uint64_t thread_state)
{
    uint64_t flag = python->main + python->at.interpreter_gc + python->at.gc_collecting;

    return (uint32_t)pz_interpreter_word(memory, flag) == 1 &&
           pz_interpreter_gil_holder(python, memory) == thread_state;
}
