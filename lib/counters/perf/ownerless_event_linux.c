/* SPDX-License-Identifier: MIT */
/*
 * Opens an event that the host cannot stop by accident.
 *
 * prctl(PR_TASK_PERF_EVENTS_DISABLE) stops each event that the calling thread opened, and leaves no
 * sign of that in a software event's page. So the event is opened by a proxy: a thread that makes
 * the one call and exits, after which the event has no owner.
 *
 * The proxy is not a pthread, since the caller may be inside malloc or a signal handler. It runs
 * only the instructions below, and uses neither a stack nor thread-local storage.
 */
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "counters/perf/calls.h"

enum {
    /* Those of pthread_create, which sandboxes and emulators know. */
    THREAD_FLAGS = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                   CLONE_SYSVSEM | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID,
    EXIT_NAP_NS = 10000,
    EXIT_NAPS = 1000
};

/* The assembly knows the offsets of the first two members. */
typedef struct proxy_call {
    _Alignas(16) long arguments[5];
    volatile long result;
    volatile int live_thread; /* the proxy's id, which the kernel clears as it exits */
} proxy_call;

/* Gives the proxy's id, or a negated errno. */
static long start_proxy(proxy_call *call)
{
    /* Unused, but debuggers and Valgrind look at what a thread pointer points to. */
    pthread_t self = pthread_self();
#ifdef __x86_64__
    long result = SYS_clone;
    register volatile int *clear_at_exit __asm__("r10") = &call->live_thread;
    register pthread_t thread_pointer __asm__("r8") = self;
    __asm__ volatile("syscall\n"
                     "test %%rax, %%rax\n"
                     "jnz 1f\n"
                     "mov (%%rsp), %%rdi\n"
                     "mov 8(%%rsp), %%rsi\n"
                     "mov 16(%%rsp), %%rdx\n"
                     "mov 24(%%rsp), %%r10\n"
                     "mov 32(%%rsp), %%r8\n"
                     "mov %[open], %%eax\n"
                     "syscall\n"
                     "mov %%rax, 40(%%rsp)\n"
                     "xor %%edi, %%edi\n"
                     "mov %[exit], %%eax\n"
                     "syscall\n"
                     "1:"
                     : "+a"(result)
                     : "D"((long)THREAD_FLAGS), "S"(call), "d"(&call->live_thread),
                       "r"(clear_at_exit),
                       "r"(thread_pointer), [open] "i"(SYS_perf_event_open), [exit] "i"(SYS_exit)
                     : "rcx", "r11", "cc", "memory");
#else
    register long result __asm__("x0") = THREAD_FLAGS;
    register proxy_call *stack __asm__("x1") = call;
    register volatile int *set_at_start __asm__("x2") = &call->live_thread;
    register pthread_t thread_pointer __asm__("x3") = self;
    register volatile int *clear_at_exit __asm__("x4") = &call->live_thread;
    register long number __asm__("x8") = SYS_clone;
    __asm__ volatile("svc 0\n"
                     "cbnz x0, 1f\n"
                     "ldp x0, x1, [sp]\n"
                     "ldp x2, x3, [sp, 16]\n"
                     "ldr x4, [sp, 32]\n"
                     "mov x8, %[open]\n"
                     "svc 0\n"
                     "str x0, [sp, 40]\n"
                     "mov x0, 0\n"
                     "mov x8, %[exit]\n"
                     "svc 0\n"
                     "1:"
                     : "+r"(result)
                     : "r"(stack), "r"(set_at_start), "r"(thread_pointer), "r"(clear_at_exit),
                       "r"(number), [open] "i"(SYS_perf_event_open), [exit] "i"(SYS_exit)
                     : "memory");
#endif
    return result;
}

static void await_exit(proxy_call *call, long proxy)
{
    while (call->live_thread)
        syscall(SYS_futex, &call->live_thread, FUTEX_WAIT, proxy, NULL);
    /* It stays in the process a little longer, and unshare() and setns() may insist on one thread.
     */
    for (int i = 0; i < EXIT_NAPS && syscall(SYS_tgkill, getpid(), proxy, 0) == 0; i++)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = EXIT_NAP_NS}, NULL);
}

int pz_perf_sys_open_ownerless(struct perf_event_attr *attr, int group_fd)
{
    /* Knock first: a sandbox may answer in a handler of SIGSYS, which the proxy could not run. */
    if (pz_perf_sys_open(attr, INT_MAX) != -EBADF)
        return pz_perf_sys_open(attr, group_fd);

    int saved_errno = errno;
    proxy_call call = {{(long)attr, syscall(SYS_gettid), -1, group_fd, PERF_FLAG_FD_CLOEXEC},
                       .result = -EPERM};
    /* The proxy inherits the mask. No handler runs here either, to jump out while `call` is used.
     */
    uint64_t blocked = ~(UINT64_C(1) << (SIGSYS - 1)), usual = 0;

    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &usual, sizeof blocked);
    long proxy = start_proxy(&call);
    if (proxy > 0)
        await_exit(&call, proxy);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &usual, NULL, sizeof usual);
    errno = saved_errno;
    return proxy > 0 ? (int)call.result : pz_perf_sys_open(attr, group_fd);
}
