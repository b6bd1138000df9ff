/* SPDX-License-Identifier: MIT */
/* A thread's Python calls, and how they are merged with its native ones. */
#ifndef PZ_OBSERVE_PYTHON_STACK_H
#define PZ_OBSERVE_PYTHON_STACK_H

#include "observe/python/interpreter.h"
#include "observe/unwinder.h"

enum {
    PZ_PYTHON_STACK_MAX = 256
};

typedef struct pz_python_stack {
    uint32_t count;
    bool is_whole, collects;
    uint64_t instruction;   /* the address of the innermost call's */
    pz_code_range function; /* and of all the instructions of that function */
    struct {
        uint64_t frame;
        /* An address in the native frame that runs this call: one such frame runs many. */
        uint64_t native;
    } calls[PZ_PYTHON_STACK_MAX]; /* innermost first */
} pz_python_stack;

/** Reads the thread as it is now. False if it is not one of Python's, or changed too fast. */
bool pz_python_stack_read(pz_tasks *tasks, pz_observed_thread *thread, pz_python_stack *out);

/**
 * Puts Python's calls in the place of the interpreter's own. Unless the two stacks are `together`,
 * as of one instant, only the native frames that lie outside all Python code are kept.
 */
void pz_python_stack_merge(pz_tasks *tasks, pz_observed_process *process,
                           const pz_python_stack *python, const pz_call_stack *native,
                           bool together, pz_call_stack *out);

#endif
