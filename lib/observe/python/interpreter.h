/* SPDX-License-Identifier: MIT */
/* CPython in an observed process: where it is, and where its structures keep what we read. */
#ifndef PZ_OBSERVE_PYTHON_INTERPRETER_H
#define PZ_OBSERVE_PYTHON_INTERPRETER_H

#include "observe/mappings.h"

typedef struct pz_observed_thread pz_observed_thread;
typedef struct pz_observed_process pz_observed_process;
typedef struct pz_tasks pz_tasks;

/** Offsets, in bytes. Each name starts with that of the structure. */
typedef struct pz_python_layout {
    uint32_t runtime_interpreters;
    uint32_t interpreter_next, interpreter_threads, interpreter_gil, interpreter_gc, gc_collecting;
    uint32_t thread_next, thread_tid, thread_frame;
    uint32_t frame_code, frame_previous, frame_instruction, frame_owner;
    uint32_t code_file, code_name, code_lines, code_first_line, code_instructions;
} pz_python_layout;

typedef struct pz_interpreter {
    uint32_t minor; /* of the version; 0 if the process has no Python that we can read */
    pz_python_layout at;
    pz_code_range code; /* the interpreter's own; empty if it is part of another program */
    uint64_t runtime, code_type;
    uint64_t main, gil; /* 0 until Python has started */
} pz_interpreter;

/** Fills in `out` if the mapping holds CPython. One that we cannot read gets a notice. */
void pz_interpreter_find(pz_tasks *tasks, const pz_mapping *mapping, pz_interpreter *out);

/** The word at that address; 0 if it cannot be read. */
uint64_t pz_interpreter_word(const pz_mappings *memory, uint64_t address);

/** The address of the thread's PyThreadState; 0 if it has none. */
uint64_t pz_interpreter_thread_state(const pz_tasks *tasks, pz_observed_thread *thread);

/** The thread that has that PyThreadState, or NULL. */
pz_observed_thread *pz_interpreter_owner(const pz_tasks *tasks, const pz_observed_process *process,
                                         uint64_t state);

/** The PyThreadState that holds the GIL, or 0. */
uint64_t pz_interpreter_gil_holder(const pz_interpreter *python, const pz_mappings *memory);

/** Whether a thread that sleeps on that futex waits for the GIL. */
bool pz_interpreter_is_gil(const pz_interpreter *python, uint64_t futex);

/** Whether that thread is collecting garbage. */
bool pz_interpreter_collects(const pz_interpreter *python, const pz_mappings *memory,
                             uint64_t thread_state);

#endif
