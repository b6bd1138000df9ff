/* SPDX-License-Identifier: MIT */
/*
 * Puts Python's functions into the stacks of samples and waits, for any process that has CPython.
 * docs/internals/observer.md has the method.
 */
#ifndef PZ_OBSERVE_PYTHON_PYTHON_H
#define PZ_OBSERVE_PYTHON_PYTHON_H

#include "observe/python/names.h"
#include "observe/python/stack.h"
#include "observe/waits/blocked_call.h"
#include "wire/sample_modes.h"

typedef struct pz_python_process {
    pz_interpreter interpreter;
    pz_python_names names;
    bool has_named_collection;
    struct pz_python_ticks *ticks; /* NULL until its first */
} pz_python_process;

/** Zeroed at a thread's start. */
typedef struct pz_python_thread {
    uint64_t state;                /* its PyThreadState, when last seen */
    uint64_t next_search_ns;       /* for that, if it had none */
    struct pz_python_looks *looks; /* NULL until its first tick in Python code */
} pz_python_thread;

/** Whether the process has a Python that we can read. Then it has `python`. */
bool pz_python_is_in(pz_tasks *tasks, pz_observed_process *process);
void pz_python_end_process(pz_observed_process *process);

/** Gives a blocked thread's stack its Python calls, and a wait for the GIL its name and owner. */
void pz_python_describe_wait(pz_tasks *tasks, pz_observed_thread *thread, pz_blocked_call *call,
                             pz_call_stack *stack);

/* samples_linux.c */

/**
 * Takes a tick of a thread that runs Python, and sends its sample later. False for another thread.
 * `snapshot` is NULL if the stack was inferred.
 */
bool pz_python_take_tick(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns,
                         pz_sample_mode mode, const pz_call_stack *stack,
                         const pz_thread_snapshot *snapshot);
void pz_python_switch(pz_observed_thread *thread, pz_switch_entry next);
/** Call it once the thread's time has been counted up to the poll. */
void pz_python_poll(pz_tasks *tasks, pz_observed_thread *thread, uint64_t now_ns);
void pz_python_end_thread(pz_tasks *tasks, pz_observed_thread *thread);

#endif
