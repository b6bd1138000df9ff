/* SPDX-License-Identifier: MIT */
/* The kernel says only EPERM, so the cause is worked out from /proc. */
#include "patch/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/short_turns.h"
#include "observe/proc.h"
#include "runtime/os/os.h"

static const char *status_field(pid_t pid, const char *name, char text[8192])
{
    g_autofree char *label = g_strdup_printf("\n%s:\t", name);

    pz_proc_read((uint32_t)pid, (uint32_t)pid, "status", text, 8192);

    char *at = strstr(text, label);
    if (!at)
        return "";
    at += strlen(label);
    at[strcspn(at, "\n")] = 0;
    return at;
}

static long status_number(pid_t pid, const char *name)
{
    return strtol(status_field(pid, name, (char[8192]){0}), NULL, 10);
}

static long yama_scope(void)
{
    g_autofree char *text = NULL;
    return g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &text, NULL, NULL)
               ? strtol(text, NULL, 10)
               : 0;
}

static pz_status explain_refusal(pid_t pid, pz_error *err)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    long owner = status_number(pid, "Uid");
    struct stat info;

    if (geteuid() != 0 && owner != (long)geteuid())
        return pz_fail(err, PZ_ERR_PERMISSION,
                       "process %d belongs to another user (uid %ld). Run this as that user, or "
                       "as root (CAP_SYS_PTRACE)",
                       pid, owner);
    if (geteuid() != 0 && stat(path, &info) == 0 && info.st_uid != geteuid())
        return pz_fail(err, PZ_ERR_PERMISSION,
                       "process %d is not dumpable: it has changed its user, or has called "
                       "prctl(PR_SET_DUMPABLE, 0). Only root may trace it, unless fs.suid_dumpable "
                       "was 1 when it changed",
                       pid);
    if (yama_scope() > (geteuid() == 0 ? 2 : 0))
        return pz_fail(err, PZ_ERR_PERMISSION,
                       "kernel.yama.ptrace_scope is %ld, which forbids tracing process %d. %s",
                       yama_scope(), pid,
                       yama_scope() > 2
                           ? "Only a reboot lowers that"
                           : "Run this as root, or `sysctl kernel.yama.ptrace_scope=0`");
    return pz_fail(err, PZ_ERR_PERMISSION,
                   "the kernel forbids tracing process %d. That takes CAP_SYS_PTRACE if it has "
                   "another group, more capabilities or another user; SELinux (deny_ptrace), "
                   "AppArmor or a container's seccomp profile may forbid it too",
                   pid);
}

static void add_thread(void *threads, uint32_t tid)
{
    g_array_append_val(threads, tid);
}

GArray *pz_tracee_list_threads(pid_t pid, GArray *threads)
{
    g_array_set_size(threads, 0);
    pz_proc_each_thread((uint32_t)pid, add_thread, threads);
    return threads;
}

/* The main thread may have exited. */
int pz_tracee_open_memory(pid_t pid)
{
    g_autoptr(GArray) threads = pz_tracee_list_threads(pid, pz_tracee_thread_list());
    int memory = -1;

    errno = ESRCH;
    for (guint i = 0; memory < 0 && i < MIN(threads->len, 2); i++) {
        pid_t tid = g_array_index(threads, pid_t, i);
        g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/mem", pid, tid);

        if (i > 0 || threads->len == 1 || status_field(pid, "State", (char[8192]){0})[0] != 'Z')
            memory = open(path, O_RDWR | O_CLOEXEC);
    }
    return memory;
}

pz_status pz_tracee_check_access(pid_t pid, pz_error *err)
{
    int memory = pz_tracee_open_memory(pid);

    if (memory >= 0) {
        close(memory);
        return PZ_OK;
    }
    if (errno == EACCES || errno == EPERM)
        return explain_refusal(pid, err);
    return pz_fail(err, PZ_ERR_NOT_FOUND, "process %d has ended, or is part of the kernel", pid);
}

bool pz_tracee_has_shadow_stack(pid_t pid)
{
    return strstr(status_field(pid, "x86_Thread_features", (char[8192]){0}), "shstk") != NULL;
}

pz_status pz_tracee_check_safety(pid_t pid, pz_error *err)
{
    long tracer = status_number(pid, "TracerPid");

    PZ_TRY(pz_tracee_check_access(pid, err));
    if (tracer != 0)
        return pz_fail(err, PZ_ERR_BUSY, "process %d is already traced by process %ld", pid,
                       tracer);
    if (status_field(pid, "State", (char[8192]){0})[0] == 'T')
        return pz_fail(err, PZ_ERR_STATE, "process %d is stopped; continue it first", pid);
    /* Filters that we have too are a container's, which give errors. */
    if (status_number(pid, "Seccomp") > status_number(getpid(), "Seccomp") ||
        status_number(pid, "Seccomp_filters") > status_number(getpid(), "Seccomp_filters"))
        return pz_fail(
            err, PZ_ERR_PERMISSION,
            "process %d has a seccomp filter (as from systemd's SystemCallFilter), which "
            "might kill it for the system calls that recording makes",
            pid);
    if (pz_tracee_has_shadow_stack(pid))
        return pz_fail(err, PZ_ERR_UNSUPPORTED,
                       "process %d uses a shadow stack (glibc.cpu.hwcaps=SHSTK)", pid);
    return PZ_OK;
}

pz_status pz_tracee_session(void (*work)(void *), void *context, size_t bytes, pz_error *err)
{
    void *answer = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t helper = answer == MAP_FAILED ? -1 : fork();
    int status = -1;

    if (helper == 0) {
        /* Signals for our process group are not for it. */
        sigset_t all;

        setsid();
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        pz_ask_for_short_turns();
        work(context);
        memcpy(answer, context, bytes);
        _exit(0);
    }
    pz_status result = helper < 0 ? pz_fail_errno(err, "cannot start a helper") : PZ_OK;
    while (helper > 0 && waitpid(helper, &status, 0) < 0 && errno == EINTR)
        continue;
    if (status == 0)
        memcpy(context, answer, bytes);
    else if (result == PZ_OK)
        result = pz_fail(err, PZ_ERR_CANCELLED, "the helper that traces the process was killed");
    if (answer != MAP_FAILED)
        munmap(answer, bytes);
    return result;
}

/* The stop is not reaped: that would make the kernel forget its signal if we died. */
pz_tracee_stop pz_tracee_wait(pid_t tid, uint64_t deadline_ns, int *signal)
{
    siginfo_t info = {0};
    sigset_t on_stop;

    sigemptyset(&on_stop);
    sigaddset(&on_stop, SIGCHLD);
    *signal = 0;
    for (;;) {
        if (waitid(P_PID, (id_t)tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0)
            return PZ_STOP_GONE;
        if (info.si_pid != 0)
            break;

        int64_t left_ns = (int64_t)(deadline_ns - pz_os_monotonic_ns());
        if (left_ns <= 0)
            return PZ_STOP_TIMEOUT;
        sigtimedwait(&on_stop, NULL,
                     &(struct timespec){left_ns / 1000000000, left_ns % 1000000000});
    }
    if (info.si_code != CLD_TRAPPED)
        return PZ_STOP_GONE;
    if (info.si_status >> 8 == PTRACE_EVENT_STOP)
        return (info.si_status & 0xff) == SIGTRAP ? PZ_STOP_INTERRUPTED : PZ_STOP_JOB;
    if (info.si_status == (SIGTRAP | 0x80))
        return PZ_STOP_SYSTEM_CALL;
    *signal = info.si_status;
    return PZ_STOP_SIGNAL;
}

#ifdef __x86_64__

/* A stop makes epoll_wait and some others fail. Now they do so only if a handler runs. */
bool pz_tracee_settle(pid_t tid, pz_tracee_stop stop, struct user_regs_struct *registers)
{
    if (ptrace(PTRACE_GETREGS, tid, NULL, registers) != 0)
        return false;

    long call = (long)registers->orig_rax;
    if (stop == PZ_STOP_JOB || call < 0 || (long)registers->rax != -EINTR || call == SYS_close ||
        call == SYS_connect)
        return true;
    registers->rax = (unsigned long long)PZ_RESTART_UNLESS_HANDLED;
    return ptrace(PTRACE_SETREGS, tid, NULL, registers) == 0;
}

#endif
