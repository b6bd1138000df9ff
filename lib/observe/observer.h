/* SPDX-License-Identifier: MIT */
/*
 * The observer watches threads from outside, through perf events, and needs no help from them.
 * `perfzone record` runs one for a whole tree of processes; a program that streams by itself runs
 * one for its own threads, on the sender thread. One thread at a time uses an observer.
 *
 *   rings --> observer --> tasks (threads, processes, mappings) --> records, to `send`
 *                 \------> cpu_time --> unwinder
 *
 * Stack memory is read only to unwind it. What is sent holds addresses of code, and nothing else.
 */
#ifndef PZ_OBSERVE_OBSERVER_H
#define PZ_OBSERVE_OBSERVER_H

#include "wire/record.h"

enum {
    /* A prime, so that it falls in step with no periodic work. */
    PZ_SAMPLE_DEFAULT_HZ = 199,
    PZ_SAMPLE_MAX_HZ = 10000
};

typedef enum pz_observer_target {
    PZ_OBSERVE_CHILD,   /* a process that has yet to exec, and all that it starts */
    PZ_OBSERVE_RUNNING, /* a process that runs already, and all that it starts */
    PZ_OBSERVE_SELF     /* this process; its own stream tells of it and of its modules */
} pz_observer_target;

typedef struct pz_observer_options {
    pz_observer_target target;
    uint32_t pid;
    uint32_t samples_per_second; /* up to PZ_SAMPLE_MAX_HZ; 0 for none */
    /**
     * Takes a record for the stream of one process; `stream` counts from 1, and is 0 for a notice.
     * Ticks are monotonic nanoseconds. False if the record had to be dropped.
     */
    bool (*send)(void *context, uint64_t stream, pz_record *record);
    void *context;
    bool omits_thread_state; /* and waits with it */
} pz_observer_options;

typedef struct pz_observer pz_observer;

/** The clock of all its records. */
uint64_t pz_observer_now_ns(void);

/** The CPU time of the calling thread. */
uint64_t pz_observer_cpu_ns(void);

/** NULL if nothing can be observed, after a notice that says why. */
pz_observer *pz_observer_open(const pz_observer_options *options);

/** Sends what has happened since the last call. Call it every 10 ms or sooner. */
void pz_observer_poll(pz_observer *observer);

/** In a fork child: closes its descriptors, and abandons the rest. Accepts NULL. */
void pz_observer_forget(pz_observer *observer);

/** Polls once more, ends the streams of processes that still run, and frees it. Accepts NULL. */
void pz_observer_close(pz_observer *observer);

#endif
