/* SPDX-License-Identifier: MIT */
/* Has one thread of a running process call a function, and then go on with what it was doing. */
#ifndef PZ_PATCH_REMOTE_CALL_H
#define PZ_PATCH_REMOTE_CALL_H

#include "observe/code_file.h"
#include "patch/tracee.h"

typedef struct pz_remote_process {
    pid_t pid;
    uint64_t signal_return; /* the C library's code that ends a signal handler */
    GArray *locking_code;   /* of pz_code_range: a thread there may hold a lock that malloc needs */
    uint64_t longest_stop_ns;
} pz_remote_process;

/** Calls `function(copy of data, second)`. It may allocate. Its result is not known. */
pz_status pz_remote_call(pz_remote_process *process, uint64_t function, pz_bytes data,
                         uint64_t second, pz_error *err);

#endif
