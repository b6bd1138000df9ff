/* SPDX-License-Identifier: MIT */
/* Notices Python in a process, and describes the waits of its threads. */
#include "observe/python/python.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "observe/tasks.h"

static bool may_hold_python(const pz_observed_process *process, const pz_code_file *file)
{
    return file && !file->is_vdso && (file == process->program || strstr(file->path, "/libpython"));
}

bool pz_python_is_in(pz_tasks *tasks, pz_observed_process *process)
{
    pz_interpreter found = {0};

    for (uint32_t i = 0; !process->python && process->has_new_code && i < process->mappings.count;
         i++) {
        pz_mapping *mapping = &process->mappings.items[i];
        if (!mapping->lacks_python && may_hold_python(process, mapping->file))
            pz_interpreter_find(tasks, mapping, &found);
        mapping->lacks_python = !found.minor;
        if (found.minor && (process->python = calloc(1, sizeof *process->python)))
            process->python->interpreter = found;
    }
    process->has_new_code = false;
    return process->python != NULL;
}

void pz_python_end_process(pz_observed_process *process)
{
    if (process->python)
        free(process->python->ticks);
    free(process->python);
}

void pz_python_describe_wait(pz_tasks *tasks, pz_observed_thread *thread, pz_blocked_call *call,
                             pz_call_stack *stack)
{
    pz_observed_process *process = thread->process;
    pz_python_stack python;

    if (!pz_python_is_in(tasks, process))
        return;
    if (pz_python_stack_read(tasks, thread, &python) && python.count > 0) {
        pz_call_stack native = *stack;
        pz_python_stack_merge(tasks, process, &python, &native, true, stack);
    }

    const pz_interpreter *interpreter = &process->python->interpreter;
    if (!pz_interpreter_is_gil(interpreter, call->futex))
        return;
    call->kind = PZ_WAIT_LOCK;
    call->variable = 0;
    (void)snprintf(call->object, sizeof call->object, "GIL");

    uint64_t state = pz_interpreter_gil_holder(interpreter, &process->mappings);
    const pz_observed_thread *holder = state ? pz_interpreter_owner(tasks, process, state) : NULL;
    call->holder = holder && holder != thread ? holder->tid : 0;
}
