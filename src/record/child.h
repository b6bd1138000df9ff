/* SPDX-License-Identifier: MIT */
/* The program that `record` runs: starting it, passing signals on, and seeing it end. */
#ifndef PZ_RECORD_CHILD_H
#define PZ_RECORD_CHILD_H

#include <sys/types.h>

#include "base/error.h"

/* record's own failures, as env has them. */
enum {
    PZ_EXIT_RECORD_FAILED = 125,
    PZ_EXIT_CANNOT_RUN = 126,
    PZ_EXIT_NOT_FOUND = 127
};

typedef struct pz_child {
    pid_t pid;
    int signals; /* readable when pz_child_attend() has work */
    int adopted; /* a descriptor of the process if it is not our child, or else 0 */
    bool ended;
    bool interrupted;     /* a signal asked us to stop */
    bool has_descendants; /* once it has ended: processes that it started still run */
    int exit_status;      /* as a shell would give it */
    int signal;           /* that ended it, or 0 */
} pz_child;

/** Called once the child exists, and before it runs the program. */
typedef void pz_child_prepare(void *context, pid_t pid);

/** On failure `child->exit_status` is one of the above. Signals stay blocked from here on. */
pz_status pz_child_start(pz_child *child, char *const *command, char *const *environment,
                         pz_child_prepare *prepare, void *context, pz_error *err);

/** Watches a process that runs already. It gets no signals from us, and has no exit status. */
pz_status pz_child_adopt(pz_child *child, pid_t pid, pz_error *err);

/** Waits up to `timeout_ms` (-1: for ever) for a signal or for `other` (or -1) to be readable. */
void pz_child_attend(pz_child *child, int other, int timeout_ms);

#endif
