/* SPDX-License-Identifier: MIT */
/*
 * Stopping another process's threads with ptrace. A helper process does it, and finishes its few
 * milliseconds of work even if `record` is killed. If the helper is killed too, the kernel lets the
 * threads go on as they are; so each step here and in the callers leaves them able to run.
 */
#ifndef PZ_PATCH_TRACEE_H
#define PZ_PATCH_TRACEE_H

#include <glib.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

#include "base/error.h"

/** Whether we may trace the process, and so read and write its memory. If not, says why. */
pz_status pz_tracee_check_access(pid_t pid, pz_error *err);

/** Whether it can be stopped, and can have code added, with no harm. */
pz_status pz_tracee_check_safety(pid_t pid, pz_error *err);

/** Whether the CPU would take a patched function's return for an attack. */
bool pz_tracee_has_shadow_stack(pid_t pid);

/** Fills an array of pid_t, and gives it back. */
GArray *pz_tracee_list_threads(pid_t pid, GArray *threads);

#define pz_tracee_thread_list() g_array_new(FALSE, FALSE, sizeof(pid_t))

/** /proc/PID/mem, through which even code can be written; or -1. */
int pz_tracee_open_memory(pid_t pid);

/**
 * Runs `work` in a helper, at whose end the kernel lets go of all that it traces. Only the `bytes`
 * of `context` come back. It is a fork child, so it may grow GLib's containers but not make new
 * ones.
 */
pz_status pz_tracee_session(void (*work)(void *), void *context, size_t bytes, pz_error *err);

typedef enum pz_tracee_stop {
    PZ_STOP_TIMEOUT,
    PZ_STOP_GONE,
    PZ_STOP_INTERRUPTED, /* by us */
    PZ_STOP_JOB,         /* as by SIGSTOP */
    PZ_STOP_SIGNAL,
    PZ_STOP_SYSTEM_CALL
} pz_tracee_stop;

/** Sets `*signal` to what must be passed on when the thread resumes, or 0. */
pz_tracee_stop pz_tracee_wait(pid_t tid, uint64_t deadline_ns, int *signal);

/* The kernel's results for a system call that it will start again. */
enum {
    PZ_RESTART_ALWAYS = -513,
    PZ_RESTART_UNLESS_HANDLED = -514,
    PZ_RESTART_USUALLY = -512,
    PZ_RESTART_WITH_TIME_LEFT = -516
};

/** Reads the registers of a thread that we have interrupted, whose system call then won't fail. */
bool pz_tracee_settle(pid_t tid, pz_tracee_stop stop, struct user_regs_struct *registers);

#endif
