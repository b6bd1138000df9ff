/* SPDX-License-Identifier: MIT */
/*
 * Turns a thread's time on the CPU into samples.
 *
 * The timer ticks once in each period that the thread runs. For an ordinary user the kernel drops
 * the ticks that fall in the kernel. Context switches say when those were due, so each becomes a
 * sample all the same. Its stack is the nearest clue: a sampled page fault, or the system call that
 * a look at the thread's stack found. With no clue, a lone tick gets the callers that the samples
 * around it share, and others get no stack.
 */
#ifndef PZ_OBSERVE_CPU_TIME_H
#define PZ_OBSERVE_CPU_TIME_H

#include "observe/rings.h"

struct pz_tasks;
struct pz_observed_thread;

/** Zeroed, the thread has not run. */
typedef struct pz_cpu_time {
    uint64_t counted_ns; /* its time on the CPU is accounted for until then */
    uint64_t ran_ns;     /* on a CPU, in all */
    uint64_t heard_ns;   /* of its last record */
    uint64_t look_ns;    /* when its stack was last searched for a system call */
    uint64_t stack_pointer;
    int32_t *phases; /* for each CPU: how long it has run there since a tick */
    struct pz_kernel_time *kernel;
} pz_cpu_time;

/** Call it before the thread's `state` changes. */
void pz_cpu_time_switch(struct pz_tasks *tasks, struct pz_observed_thread *thread, uint64_t ns);

/** The thread has just made a process. */
void pz_cpu_time_fork(struct pz_tasks *tasks, struct pz_observed_thread *thread, uint64_t ns);

/** A PERF_RECORD_SAMPLE, of the timer or of a page fault. */
void pz_cpu_time_sample(struct pz_tasks *tasks, struct pz_observed_thread *thread,
                        const pz_ring_record *record);

/** All records before `now_ns` have been given. */
void pz_cpu_time_poll(struct pz_tasks *tasks, struct pz_observed_thread *thread, uint64_t now_ns);

/** Sends what is left, and frees the rest. */
void pz_cpu_time_end(struct pz_tasks *tasks, struct pz_observed_thread *thread, uint64_t ns);

#endif
