/* SPDX-License-Identifier: MIT */
/* What the runtime needs of the system. It is implemented in os*_linux.c and os*_windows.c. */
#ifndef PZ_RUNTIME_OS_H
#define PZ_RUNTIME_OS_H

#include <perfzone/status.h>

#include "wire/record.h"

/* Time. All but the first are safe in a signal handler. */

/** Whether the CPU's tick counter has a constant rate and agrees between CPUs. */
bool pz_os_ticks_are_steady(void);
/** Nanoseconds from an origin that the host's processes share. Never decreases, never slewed. */
uint64_t pz_os_monotonic_ns(void);
uint64_t pz_os_wall_ns(void);
uint64_t pz_os_thread_cpu_ns(void);
/** 0 only yields. Not a cancellation point. */
void pz_os_sleep_us(uint32_t microseconds);

/* The process */

typedef struct pz_os_process {
    uint64_t pid;
    uint64_t parent_pid; /* 0 if unknown */
    char name[64];
    char host[128];
    char command[1024];
    const char *system; /* such as "linux-x86_64" */
} pz_os_process;

void pz_os_describe_process(pz_os_process *process);
uint64_t pz_os_random(void);

/** NULL if it is unset or empty, or if the process has raised privileges. */
const char *pz_os_environment(const char *name);
void pz_os_set_environment(const char *name, const char *value);

typedef struct pz_os_vitals {
    uint64_t resident_bytes; /* 0 if unknown */
    bool caller_is_alone;    /* every other thread has exited, so the caller holds up the exit */
} pz_os_vitals;

pz_os_vitals pz_os_read_vitals(void);

/** errno, and on Windows the last error too. */
typedef struct pz_os_errors {
    int number;
    uint32_t system;
} pz_os_errors;

pz_os_errors pz_os_save_errors(void);
void pz_os_restore_errors(pz_os_errors saved);

typedef struct pz_os_hooks {
    void (*thread_exit)(void);  /* on a thread that called pz_os_watch_thread(), late in exit */
    void (*forked_child)(void); /* in the child of a fork */
    void (*program_exit)(void); /* on Windows, where a destructor would run too late */
} pz_os_hooks;

/** Called once, when the library is first used. `hooks` is static. */
void pz_os_install_hooks(const pz_os_hooks *hooks);
/** Called when the library is unloaded. */
void pz_os_remove_hooks(void);

/** For a process's last thread as it returns: runs `program_exit`, unless the system will. */
void pz_os_leave_last(void);

/* Memory: zeroed, aligned to a page, NULL on failure. */

/** Its pages are present, so that recording causes no page faults. */
void *pz_os_map(size_t bytes);
void pz_os_unmap(void *memory, size_t bytes);
/** Its pages appear when touched, and a fork child sees zeros. It is never unmapped. */
void *pz_os_map_unforked(size_t bytes);

/* Threads */

uint64_t pz_os_thread_id(void);
/** The system's name for the calling thread, or "". */
void pz_os_thread_name(char *name, size_t name_bytes);
void pz_os_watch_thread(void);
/** Whether a thread of this process with that id may still be running. */
bool pz_os_thread_exists(uint64_t thread_id);
/** Every thread of the process passes a full memory barrier before this returns. */
void pz_os_barrier(void);

/** Keep pthread_cancel() away from the library's system calls. Pass the result to the second. */
int pz_os_block_cancel(void);
void pz_os_restore_cancel(int saved);

typedef struct pz_os_thread {
    void (*run)(void *argument);
    void *argument;
    uintptr_t handle;
} pz_os_thread;

/** Start `run`, with every signal blocked. `thread` must outlive it. */
bool pz_os_thread_start(pz_os_thread *thread);
/** Join a thread that is known to be ending, or with `wait` false let go of a stuck one. */
void pz_os_thread_finish(pz_os_thread *thread, bool wait);

/** Sleep while `*word` is `expected`; it may return early. The wake is safe in a signal handler. */
void pz_os_wait(uint32_t *word, uint32_t expected, uint32_t timeout_ms);
void pz_os_wake(uint32_t *word);

/* Code */

/** Visit the loaded modules. `id` and `ticks` are unset, and the pointers last for the call. */
void pz_os_each_module(void (*visit)(const pz_module_record *module, void *context), void *context);
/** A number that changes when a module is loaded or unloaded; 0 if the system keeps none. */
uint64_t pz_os_module_changes(void);
/** Return addresses of the calling thread, innermost first. Only the first call may allocate. */
size_t pz_os_capture_stack(uint64_t *addresses, size_t most);

/* The stream file. `*reason` is static text. */

typedef intptr_t pz_os_file;

/**
 * Open `path` so that each write appends as one piece. It is emptied first, unless `keep` is set
 * or another recording has it open. Programs that this one starts do not inherit it.
 */
pz_status pz_os_file_open(const char *path, bool keep, pz_os_file *file, const char **reason);
/** A pipe that is full gives PZ_OK with `*written` less than asked, perhaps 0. */
pz_status pz_os_file_write(pz_os_file file, pz_bytes data, size_t *written, const char **reason);
void pz_os_file_close(pz_os_file file);
/** The absolute form of `path`, so that it means the same after a change of directory. */
bool pz_os_absolute_path(const char *path, char *out, size_t out_bytes);

/* The link to `perfzone record`. Systems that the command does not run on return NULL and false. */

/** As pz_os_map(), but `*handle` can be passed on, and a fork child does not get the memory. */
void *pz_os_map_shared(size_t bytes, int *handle);
/** Hand the memory to the collector that listens on `address`, and close `handle`. */
bool pz_os_share(int handle, const char *address);

#endif
