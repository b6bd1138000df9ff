/* SPDX-License-Identifier: MIT */
/* The processes and threads of a perf.data, and when each thread was on a processor. */
#ifndef PZ_FORMATS_PERF_TASKS_H
#define PZ_FORMATS_PERF_TASKS_H

#include "formats/perf/code.h"
#include "pt/perf_data/read.h"

/* Both enter the trace only when something of theirs does. Names are at most 15 bytes. */
typedef struct pz_perf_process {
    uint32_t id;
    char name[16];
    pz_perf_space space;
} pz_perf_process;

typedef struct pz_perf_thread {
    uint32_t id;
    int32_t tid;
    char name[16];
    pz_perf_process *process;

    const char *state; /* PZ_STATE_*, or NULL while it is not known */
    int64_t state_start;
    int32_t cpu;
    pz_track *states, *waits;
    uint32_t switch_stack; /* where it is leaving the processor, if that was sampled */
    const char *switch_call;
} pz_perf_thread;

typedef struct pz_perf_tasks {
    pz_writer *writer;
    pz_perf_code *code;
    GPtrArray *processes, *threads;
    GHashTable *process_by_pid, *thread_by_tid;
    GQueue exited;
    uint64_t mapping_count;
} pz_perf_tasks;

void pz_perf_tasks_init(pz_perf_tasks *tasks, pz_writer *writer, pz_perf_code *code);

/** Also ends the threads' last states, as unfinished at `end`. */
void pz_perf_tasks_clear(pz_perf_tasks *tasks, int64_t end);

pz_perf_thread *pz_perf_tasks_thread(pz_perf_tasks *tasks, int32_t pid, int32_t tid);
uint32_t pz_perf_thread_id(pz_perf_tasks *tasks, pz_perf_thread *thread);

/** Takes a record that is no sample. `time` is the trace's. */
void pz_perf_tasks_apply(pz_perf_tasks *tasks, const pz_perf_record *record, int64_t time);

bool pz_perf_tasks_are_too_many(const pz_perf_tasks *tasks);

#endif
