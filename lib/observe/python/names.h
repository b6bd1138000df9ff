/* SPDX-License-Identifier: MIT */
/* The function, file and line of an instruction of Python's, as a named frame. */
#ifndef PZ_OBSERVE_PYTHON_NAMES_H
#define PZ_OBSERVE_PYTHON_NAMES_H

#include "observe/python/interpreter.h"

enum {
    PZ_PYTHON_NAMES_KEPT = 4096
};

/** What we read of a code object. Another may later take its address, but hardly with all these. */
typedef struct pz_python_code {
    uint64_t address, name, file, lines;
    int64_t first_line;
} pz_python_code;

/** The frames that the process's stream has been sent. Zeroed, it has none. */
typedef struct pz_python_names {
    struct {
        uint64_t key, frame;
    } items[PZ_PYTHON_NAMES_KEPT];
} pz_python_names;

/** The frame for `offset` bytes into the code's instructions; 0 if it cannot be read or sent. */
uint64_t pz_python_name(pz_tasks *tasks, pz_observed_thread *thread, const pz_python_code *code,
                        int64_t offset);

#endif
