/* SPDX-License-Identifier: MIT */
/* What the runtime needs of the system. It is implemented in os*_linux.c and os*_windows.c. */
#ifndef PZ_RUNTIME_OS_OS_H
#define PZ_RUNTIME_OS_OS_H

#include <perfzone/status.h>

#include "runtime/send/mailbox.h"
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

/** Arguments often hold secrets, so `command` is only the program unless they are asked for. */
void pz_os_describe_process(pz_os_process *process, bool with_arguments);
uint64_t pz_os_random(void);

/** NULL if it is unset or empty, or if the process has raised privileges. */
const char *pz_os_environment(const char *name);
void pz_os_set_environment(const char *name, const char *value);
/**
 * A number for the outermost of this process and its ancestors that were started with the present
 * value of `variable`, such as the script that runs it. 0 if that cannot be known.
 */
uint64_t pz_os_launcher(const char *variable);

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

/** From a destructor of a permanent module: run `program_exit` after all others. False if not. */
bool pz_os_put_off_exit(void);

/** For a process's last thread as it returns: runs `program_exit`, unless the system will. */
void pz_os_leave_last(void);

/* Memory: zeroed, aligned to a page, NULL on failure. */

/** Its pages are present, so that recording causes no page faults. */
void *pz_os_map(size_t bytes);
void pz_os_unmap(void *memory, size_t bytes);
/** Its pages appear when touched, and a fork child sees zeros. It is never unmapped. */
void *pz_os_map_unforked(size_t bytes);
/** Whether the process's limits let it map `bytes`, and still leave the host room to work. */
bool pz_os_can_spare(size_t bytes);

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

/** Call `work` on a host's thread, with no cancellation, and no signal for a write that fails. */
void pz_os_shield(void (*work)(void));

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
/** Whether this copy of the library is in a module that can never be unloaded. */
bool pz_os_is_permanent(void);
/** Return addresses of the calling thread, innermost first. Only the first call may allocate. */
size_t pz_os_capture_stack(uint64_t *addresses, size_t most);

/* The stream file. `*reason` is static text. */

/** Zeroed, it is closed. */
typedef struct pz_os_file {
    uint64_t handle;
    bool is_regular; /* not a pipe or a device */
    pz_tally *tally; /* in the file itself; may be NULL */
} pz_os_file;

typedef struct pz_os_file_request {
    const char *path;
    uint64_t run;       /* the same for processes that belong in one file */
    bool joins;         /* whichever run the file holds, this process belongs to it */
    uint64_t inherited; /* an ancestor's pz_os_file_bequeath(), or 0 */
} pz_os_file_request;

/**
 * Open a file so that each write appends as one piece. A new one is private to its owner. That of
 * another run is first renamed to PATH.old, unless something still records to it. A file that is
 * not a stream is refused. Call pz_os_file_close() after a failure too.
 *
 * @retval PZ_ERR_LIMIT Here and for a write: the process's file size limit is in the way.
 */
pz_status pz_os_file_open(const pz_os_file_request *request, pz_os_file *file, const char **reason);
/** Let the programs that this one starts inherit the file. 0 if they cannot. */
uint64_t pz_os_file_bequeath(const pz_os_file *file);
/** Open the file again if the host has closed it. After PZ_ERR_BUSY a later try may succeed. */
pz_status pz_os_file_restore(pz_os_file *file, const char *path);
/** A full pipe, or a file to be restored, gives PZ_OK with `*written` less than asked, perhaps 0.
 */
pz_status pz_os_file_write(const pz_os_file *file, pz_bytes data, size_t *written,
                           const char **reason);
void pz_os_file_close(pz_os_file *file);
/** The absolute form of `path`, so that it means the same after a change of directory. */
bool pz_os_absolute_path(const char *path, char *out, size_t out_bytes);

/* Memory shared with other processes. Systems that the command does not run on have none. */

/** That of the `record` at `address`, or with NULL a new one. Fork children share it. May fail. */
pz_mailbox *pz_os_mailbox_open(const char *address, uint64_t session);
/** Add 1 to a count in a mailbox or in a stream file. */
void pz_os_count_shared(uint32_t *count);

/** A buffer on its way to `record`. The caller sets the first two. */
typedef struct pz_os_offer {
    const char *address;
    pz_mailbox *mailbox; /* may be NULL */
    int link, file, segment;
} pz_os_offer;

/**
 * As pz_os_map(), but a fork child does not get the memory. pz_os_share() must follow a success.
 *
 * @retval PZ_ERR_IO     `record` cannot be reached.
 * @retval PZ_ERR_MEMORY There is no memory.
 */
pz_status pz_os_map_shared(size_t bytes, pz_os_offer *offer, void **memory);
/** Hand the memory to `record`. */
bool pz_os_share(pz_os_offer *offer);

#endif
