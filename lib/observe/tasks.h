/* SPDX-License-Identifier: MIT */
/* The processes and threads that an observer knows, and how records about them are sent. */
#ifndef PZ_OBSERVE_TASKS_H
#define PZ_OBSERVE_TASKS_H

#include "observe/cpu_time.h"
#include "observe/jit_map.h"
#include "observe/observer.h"
#include "observe/proc.h"
#include "observe/python/python.h"
#include "observe/thread_state.h"
#include "observe/waits/waits.h"

enum {
    PZ_TASK_NAME_BYTES = 16,
    PZ_TASK_BUCKETS = 1024
};

/** One program in one process: an exec ends it and begins another. */
typedef struct pz_observed_process {
    uint32_t pid, parent_pid;
    uint32_t thread_count;
    uint64_t start_ns;
    uint64_t stream; /* 0 until there is something to say about it */
    uint32_t last_thread_id, last_module_id;
    bool has_named_truncation;
    bool has_new_code; /* since Python was last sought in it */
    char name[PZ_TASK_NAME_BYTES];
    pz_code_file *program; /* of its first mapping, or NULL */
    pz_mappings mappings;
    pz_jit_map jit_map;
    pz_python_process *python; /* NULL if it has none */
} pz_observed_process;

typedef struct pz_observed_thread {
    struct pz_observed_thread *next_in_bucket, *next, *previous;
    pz_observed_process *process;
    uint32_t tid;
    uint32_t id; /* in its process's stream; 0 until pz_tasks_introduce() */
    uint64_t start_ns;
    char name[PZ_TASK_NAME_BYTES];
    bool is_ours;          /* a thread of libperfzone, which is left out */
    pz_event_ids events;   /* whose records count for it */
    pz_switch_entry state; /* its last context switch */
    pz_cpu_time cpu_time;
    pz_unsent_switches switches;
    pz_thread_waits waits;
    pz_python_thread python;
} pz_observed_thread;

typedef struct pz_tasks {
    pz_observer_options options;
    bool sees_kernel, has_told_of_python;
    uint32_t cpu_count;
    uint64_t last_stream;
    uint64_t dropped_records;
    pz_code_file *files;
    pz_observed_thread *first; /* of all, through `next` */
    pz_observed_thread *buckets[PZ_TASK_BUCKETS];
} pz_tasks;

/** NULL if it is not known. */
pz_observed_thread *pz_tasks_find(const pz_tasks *tasks, uint32_t tid);

/**
 * A new thread of `parent`'s process or, with another `pid`, a fork of it. With no `parent` its
 * process has no code yet. NULL with no memory.
 */
pz_observed_thread *pz_tasks_begin(pz_tasks *tasks, const pz_observed_thread *parent, uint32_t pid,
                                   uint32_t tid, uint64_t ns);
void pz_tasks_rename(pz_tasks *tasks, pz_observed_thread *thread, const char *name);

void pz_tasks_map(pz_tasks *tasks, pz_observed_process *process, const pz_code_mapping *mapping,
                  uint64_t ns);

/** Frees the thread, and with the last one its process. */
void pz_tasks_end(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns);

/** Makes the thread and its process known, if they are not yet. Gives its id for records. */
uint32_t pz_tasks_introduce(pz_tasks *tasks, pz_observed_thread *thread);

/** Sends a record in the stream of a process that has had a thread introduced. */
bool pz_tasks_send(pz_tasks *tasks, const pz_observed_process *process, pz_record *record);

/** Gives the frame its id. It is sent unless `*is_sent`, which is then set; that may be NULL. */
uint64_t pz_tasks_name_frame(pz_tasks *tasks, const pz_observed_process *process,
                             pz_named_frame_record frame, bool *is_sent);

/** A stack as the `frames` of a record, in `room`. Sends the modules and names that it needs. */
pz_bytes pz_tasks_frames(pz_tasks *tasks, pz_observed_process *process, const pz_call_stack *stack,
                         uint64_t room[PZ_CALL_STACK_MAX + 1]);

void pz_tasks_send_sample(pz_tasks *tasks, pz_observed_thread *thread, uint64_t ns,
                          pz_sample_mode mode, const pz_call_stack *stack);

/** Tells the user what is missing, and how to get it. */
void pz_tasks_notice(pz_tasks *tasks, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
