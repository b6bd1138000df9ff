/* SPDX-License-Identifier: MIT */
/*
 * A thread with a table of descriptors of its own, for the work that opens files all the time.
 *
 * A host may close all its descriptors and open new ones. Had we one open for a moment just then,
 * we would go on to read and close the host's file. Before Linux 5.9 the table is still shared.
 *
 * One thread at a time may call these. The thread starts with its first job; in a process that can
 * start none, the caller does the job.
 */
#ifndef PZ_RUNTIME_OS_SIDE_THREAD_LINUX_H
#define PZ_RUNTIME_OS_SIDE_THREAD_LINUX_H

#include <stdbool.h>
#include <stdint.h>

/** Starts it before its first job. False if that fails. */
bool pz_side_thread_start(void);

/** Returns when the job is done, and so is any before it. */
void pz_side_thread_run(void (*job)(void));

/** Does not wait, and leaves the job out if the last one is not done yet. */
void pz_side_thread_offer(void (*job)(void));

bool pz_side_thread_exists(void);
bool pz_side_thread_is_busy(void);

/** The CPU time of its finished jobs. */
uint64_t pz_side_thread_cpu_ns(void);

/** Waits for the job in hand, and ends the thread, which closes its descriptors. */
void pz_side_thread_end(void);

/** Around a fork, in the parent. Where a job must not overlap it, either waits up to a second. */
void pz_side_thread_before_fork(void);
void pz_side_thread_after_fork(void);

/** In a fork child, which has no such thread. */
void pz_side_thread_forget(void);

#endif
