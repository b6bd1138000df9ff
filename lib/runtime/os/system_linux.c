/* SPDX-License-Identifier: MIT */
/* os.h on Linux: time, the process, memory and threads. */
#include "runtime/os/os.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "counters/perf/region_clock.h"
#include "runtime/os/atomic.h"
#include "runtime/os/notes_linux.h"
#include "runtime/os/sanitizer.h"
#include "runtime/os/side_thread_linux.h"
#include "runtime/os/system_linux.h"
#include "runtime/settings.h"

#if defined(__x86_64__)
#define SYSTEM "linux-x86_64"
#else
#define SYSTEM "linux-arm64"
#endif

/* Under a limit on memory: what is left to the host, and a stack that is enough for the sender. */
#define HOST_ROOM_BYTES ((size_t)32 << 20)
#define SMALL_STACK_BYTES ((size_t)512 << 10)

static const pz_os_hooks *hooks;
static pthread_key_t exit_key;
static bool has_exit_key;

size_t pz_read_text(const char *path, char *text, size_t text_bytes)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t bytes = file < 0 ? 0 : read(file, text, text_bytes - 1);

    if (file >= 0)
        close(file);
    bytes = bytes < 0 ? 0 : bytes;
    text[bytes] = 0;
    return (size_t)bytes;
}

bool pz_os_ticks_are_steady(void)
{
    return pz_cpu_clock_is_steady();
}

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

uint64_t pz_os_monotonic_ns(void)
{
    /* The raw clock is not slewed, so tick calibration does not chase NTP. */
    return read_clock(CLOCK_MONOTONIC_RAW);
}

uint64_t pz_os_wall_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

uint64_t pz_os_thread_cpu_ns(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

void pz_os_sleep_us(uint32_t microseconds)
{
    struct timespec time = {microseconds / 1000000, microseconds % 1000000 * 1000L};

    if (microseconds == 0)
        sched_yield();
    else
        syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &time, NULL);
}

void pz_os_describe_process(pz_os_process *process, bool with_arguments)
{
    *process = (pz_os_process){
        .pid = (uint64_t)getpid(), .parent_pid = (uint64_t)getppid(), .system = SYSTEM};
    pz_copy_text(process->name, sizeof process->name, program_invocation_short_name);
    gethostname(process->host, sizeof process->host - 1);
    if (!with_arguments) {
        /* Not argv[0], which servers overwrite with a title that may have their arguments. */
        pz_copy_text(process->command, sizeof process->command, (const char *)getauxval(AT_EXECFN));
        return;
    }

    size_t bytes = pz_read_text("/proc/self/cmdline", process->command, sizeof process->command);
    for (size_t i = 0; i + 1 < bytes; i++) {
        if (process->command[i] == 0)
            process->command[i] = ' ';
    }
}

uint64_t pz_os_random(void)
{
    uint64_t value;

    if (getrandom(&value, sizeof value, GRND_NONBLOCK) == sizeof value)
        return value;
    return (pz_os_wall_ns() ^ (uint64_t)getpid() << 40) * UINT64_C(0x9e3779b97f4a7c15);
}

const char *pz_os_environment(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

void pz_os_set_environment(const char *name, const char *value)
{
    setenv(name, value, 1);
}

static pz_os_vitals vitals;

static void read_vitals(void)
{
    char text[1024];

    vitals = (pz_os_vitals){0};
    /* The second field is the resident size. Unlike that in `stat`, it is summed over all CPUs. */
    if (pz_read_text("/proc/thread-self/statm", text, sizeof text) > 0 && strchr(text, ' '))
        vitals.resident_bytes = strtoull(strchr(text, ' '), NULL, 10) * (uint64_t)getpagesize();
    /* A main thread that has exited stays as a zombie, and is still counted. */
    if (pz_read_text("/proc/self/status", text, 256) > 0 && strstr(text, "\nState:\tZ")) {
        char status[4096];
        pz_read_text("/proc/self/status", status, sizeof status);
        vitals.caller_is_alone =
            strstr(status, pz_side_thread_exists() ? "\nThreads:\t3\n" : "\nThreads:\t2\n") != NULL;
    }
}

pz_os_vitals pz_os_read_vitals(void)
{
    pz_side_thread_run(read_vitals);
    if (vitals.caller_is_alone)
        pz_side_thread_end();
    return vitals;
}

pz_os_errors pz_os_save_errors(void)
{
    return (pz_os_errors){errno, 0};
}

void pz_os_restore_errors(pz_os_errors saved)
{
    errno = saved.number;
}

/* Sits out the first round of destructors, so that zones in the host's own are recorded. */
static void on_thread_exit(void *round)
{
    if (round == &exit_key)
        pthread_setspecific(exit_key, &has_exit_key);
    else
        hooks->thread_exit();
}

static void before_fork(void)
{
    pz_side_thread_before_fork();
    pz_loader_before_fork();
}

static void in_fork_parent(void)
{
    pz_loader_after_fork();
    pz_side_thread_after_fork();
}

static void in_fork_child(void)
{
    pz_side_thread_forget();
    pz_loader_in_child();
    hooks->forked_child();
}

void pz_os_install_hooks(const pz_os_hooks *new_hooks)
{
    hooks = new_hooks;
    has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0;
    pthread_atfork(before_fork, in_fork_parent, in_fork_child);
}

void pz_os_remove_hooks(void)
{
    if (has_exit_key)
        pthread_key_delete(exit_key);
}

#ifdef __GLIBC__
static void after_destructors(int status, void *unused)
{
    (void)status, (void)unused;
    hooks->program_exit();
}
#endif

bool pz_os_put_off_exit(void)
{
#ifdef __GLIBC__
    /* glibc runs the destructors from an exit handler, and then any handlers that they added. */
    return on_exit(after_destructors, NULL) == 0;
#else
    return false;
#endif
}

static void *map_private(size_t bytes, int flags)
{
    void *memory =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void *pz_os_map(size_t bytes)
{
    return map_private(bytes, MAP_POPULATE);
}

void pz_os_unmap(void *memory, size_t bytes)
{
    munmap(memory, bytes);
}

void *pz_os_map_unforked(size_t bytes)
{
    void *memory = map_private(bytes, MAP_NORESERVE);

    if (memory) {
        madvise(memory, bytes, MADV_WIPEONFORK);
        madvise(memory, bytes, MADV_NOHUGEPAGE);
        /* Registering is quick only while a process has one thread, and this is called early. */
        syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
    }
    return memory;
}

static bool is_limited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

bool pz_os_can_spare(size_t bytes)
{
    if (!is_limited(RLIMIT_AS) && !is_limited(RLIMIT_DATA))
        return true;

    void *trial = map_private(bytes + HOST_ROOM_BYTES, MAP_NORESERVE);
    if (trial)
        munmap(trial, bytes + HOST_ROOM_BYTES);
    return trial != NULL;
}

uint64_t pz_os_thread_id(void)
{
    return (uint64_t)syscall(SYS_gettid);
}

void pz_os_thread_name(char *name, size_t name_bytes)
{
    char system_name[17] = "";

    prctl(PR_GET_NAME, system_name);
    pz_copy_text(name, name_bytes, system_name);
}

/* The C library calls exit() when the last thread ends. */
void pz_os_leave_last(void)
{
}

void pz_os_watch_thread(void)
{
    if (has_exit_key)
        pthread_setspecific(exit_key, &exit_key);
}

bool pz_os_thread_exists(uint64_t thread_id)
{
    return syscall(SYS_tgkill, getpid(), (pid_t)thread_id, 0) == 0 || errno != ESRCH;
}

void pz_os_barrier(void)
{
    /* Where a sandbox refuses the call, every CPU has drained its stores after a timer tick. */
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0)
        pz_os_sleep_us(10000);
}

int pz_os_block_cancel(void)
{
    int saved;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved);
    return saved;
}

void pz_os_restore_cancel(int saved)
{
    pthread_setcancelstate(saved, NULL);
}

void pz_os_shield(void (*work)(void))
{
    static const int of_writes[] = {SIGPIPE, SIGXFSZ};
    int cancel = pz_os_block_cancel();
    sigset_t raised, saved, pending;

    sigemptyset(&raised);
    for (size_t i = 0; i < sizeof of_writes / sizeof *of_writes; i++)
        sigaddset(&raised, of_writes[i]);
    pthread_sigmask(SIG_BLOCK, &raised, &saved);
    sigpending(&pending);
    work();
    for (size_t i = 0; i < sizeof of_writes / sizeof *of_writes; i++) {
        if (sigismember(&pending, of_writes[i]))
            sigdelset(&raised, of_writes[i]);
    }
    while (sigtimedwait(&raised, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    pz_os_restore_cancel(cancel);
}

static uint32_t threads_begun;

static void *run_thread(void *argument)
{
    const pz_os_thread *thread = argument;

    pz_add(&threads_begun, 1U);
    pz_os_wake(&threads_begun);
    prctl(PR_SET_NAME, "perfzone");
    thread->run(thread->argument);
    return NULL;
}

bool pz_os_thread_start(pz_os_thread *thread)
{
    sigset_t all;
    sigset_t saved;
    pthread_t handle;
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    if (!pz_os_can_spare(0))
        pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    uint32_t begun = pz_load(&threads_begun);
    bool started = pthread_create(&handle, &attributes, run_thread, thread) == 0;
    /* A sanitizer's new thread allocates, and a fork just then would leave the child locked. */
    if (started && __lsan_ignore_object)
        pz_os_wait(&threads_begun, begun, 1000);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    pthread_attr_destroy(&attributes);
    if (started)
        thread->handle = (uintptr_t)handle;
    return started;
}

void pz_os_thread_finish(pz_os_thread *thread, bool wait)
{
    if (wait)
        pthread_join((pthread_t)thread->handle, NULL);
    else
        pthread_detach((pthread_t)thread->handle);
}

void pz_os_wait(uint32_t *word, uint32_t expected, uint32_t timeout_ms)
{
    struct timespec time = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};

    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, &time, NULL, 0);
}

void pz_os_wake(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
}
