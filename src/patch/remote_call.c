/* SPDX-License-Identifier: MIT */
/*
 * The call is made to look like a signal handler: the thread's state goes into a signal frame on
 * its stack, and the function returns to the C library's rt_sigreturn. So one write of the
 * registers starts it, and if the helper is killed after that, the thread still finds its way back.
 *
 * Otherwise the helper catches that system call, and puts the registers back itself. That also
 * keeps what the kernel remembers of an interrupted sleep, which rt_sigreturn would discard.
 */
#include "patch/remote_call.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <elf.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#include "observe/proc.h"
#include "runtime/os/os.h"

#define MS UINT64_C(1000000)
#define SEARCH_NS (5000 * MS)
#define CHOOSY_NS (300 * MS) /* after this, a thread that waits for any futex will do */
#define STOP_PATIENCE_NS (500 * MS)
#define CALL_PATIENCE_NS (30000 * MS)
#define RED_ZONE_BYTES 128
#define STACK_NEEDED_BYTES (48 * 1024)
#define DIRECTION_FLAG 0x400
#define SETXID_SIGNAL 33 /* glibc's, whose sender waits with a lock that we may need */

/* The XSAVE area, as the kernel wants it in a signal frame. */
#define XSAVE_MAX_BYTES 16384
#define XSAVE_SOFTWARE_OFFSET 464
#define XSAVE_HEADER_OFFSET 512
#define XSAVE_LEAST_BYTES 576
#define CONTEXT_FLAGS 7 /* UC_FP_XSTATE, UC_SIGCONTEXT_SS and UC_STRICT_RESTORE_SS */

typedef struct user_regs_struct registers;

typedef struct signal_frame {
    uint64_t return_address;
    ucontext_t context; /* the kernel's is a part of this */
} signal_frame;

typedef enum outcome {
    NOT_NOW,
    CALLED,
    FAILED
} outcome;

typedef struct call {
    const pz_remote_process *process;
    uint64_t function, second;
    pz_bytes data;
    int memory;
    bool is_choosy;

    pid_t tid;
    pz_code_range stack;
    registers saved;
    uint64_t signal_mask;
    struct iovec vectors;
    uint8_t vector_bytes[XSAVE_MAX_BYTES];
    outcome outcome;
    uint64_t stop_ns;
} call;

/* Whether a thread in this system call holds none of the allocator's or the loader's locks. */
static bool is_quiet_call(long number, uint64_t second_argument, bool is_choosy)
{
    static const int quiet[] = {SYS_read,
                                SYS_readv,
                                SYS_write,
                                SYS_writev,
                                SYS_pread64,
                                SYS_pwrite64,
                                SYS_poll,
                                SYS_ppoll,
                                SYS_select,
                                SYS_pselect6,
                                SYS_epoll_wait,
                                SYS_epoll_pwait,
                                441 /* epoll_pwait2 */,
                                SYS_nanosleep,
                                SYS_clock_nanosleep,
                                SYS_restart_syscall,
                                SYS_pause,
                                SYS_rt_sigsuspend,
                                SYS_rt_sigtimedwait,
                                SYS_accept,
                                SYS_accept4,
                                SYS_recvfrom,
                                SYS_recvmsg,
                                SYS_recvmmsg,
                                SYS_sendto,
                                SYS_sendmsg,
                                SYS_wait4,
                                SYS_waitid,
                                SYS_msgrcv,
                                SYS_semop,
                                SYS_semtimedop,
                                SYS_flock,
                                SYS_fsync,
                                SYS_fdatasync,
                                SYS_io_getevents,
                                SYS_io_uring_enter};

    for (size_t i = 0; i < G_N_ELEMENTS(quiet); i++) {
        if (number == quiet[i])
            return true;
    }
    /* glibc waits for a condition with the first, and for a lock with the second. */
    int operation = (int)second_argument & FUTEX_CMD_MASK;
    return number == SYS_futex &&
           (operation == FUTEX_WAIT_BITSET || (!is_choosy && operation == FUTEX_WAIT));
}

static bool is_safe_point(const call *c)
{
    const GArray *locking = c->process->locking_code;
    uint64_t below = c->saved.rsp - c->stack.start;

    /* On a fiber's stack or a signal handler's, the space that is left is not known. */
    if (c->saved.rsp >= c->stack.end || c->saved.rsp < c->stack.start ||
        below < STACK_NEEDED_BYTES + c->data.bytes)
        return false;
    if ((long)c->saved.orig_rax >= 0 &&
        is_quiet_call((long)c->saved.orig_rax, c->saved.rsi, c->is_choosy))
        return true;
    for (guint i = 0; i < locking->len; i++) {
        pz_code_range range = g_array_index(locking, pz_code_range, i);
        if (range.start <= c->saved.rip && c->saved.rip < range.end)
            return false;
    }
    return true;
}

/* The main thread's is the one that grows. Another's has the thread's own variables at its top. */
static void find_stack(call *c)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/maps", c->process->pid, c->tid);
    FILE *maps = fopen(path, "re");
    char line[4352];

    c->stack = (pz_code_range){0};
    while (maps && fgets(line, sizeof line, maps)) {
        char *rest;
        pz_code_range range = {strtoull(line, &rest, 16), strtoull(rest + 1, NULL, 16)};

        if (range.start > c->saved.rsp || c->saved.rsp >= range.end)
            continue;
        if (strstr(line, "[stack]"))
            c->stack = (pz_code_range){range.start - STACK_NEEDED_BYTES - c->data.bytes, range.end};
        else if (c->saved.rsp < c->saved.fs_base && c->saved.fs_base < range.end)
            c->stack = range;
        break;
    }
    if (maps)
        (void)fclose(maps);
}

/* As the kernel would leave them if no signal came. */
static registers resumed(registers r)
{
    long result = (long)r.rax;

    if ((long)r.orig_rax >= 0 &&
        (result == PZ_RESTART_USUALLY || result == PZ_RESTART_ALWAYS ||
         result == PZ_RESTART_UNLESS_HANDLED || result == PZ_RESTART_WITH_TIME_LEFT)) {
        r.rax = r.orig_rax;
        r.rip -= 2;
    }
    return r;
}

/* Only the parts in use, since a frame may not be larger than the process's own would be. */
static size_t frame_vectors(const call *c, uint8_t out[XSAVE_MAX_BYTES + 4])
{
    struct _fpx_sw_bytes software = {FP_XSTATE_MAGIC1, .xstate_size = XSAVE_LEAST_BYTES};

    memcpy(out, c->vector_bytes, c->vectors.iov_len);
    memcpy(&software.xstate_bv, out + XSAVE_HEADER_OFFSET, sizeof software.xstate_bv);
    for (unsigned part = 2; part < 64; part++) {
        unsigned bytes, offset, unused;
        if (software.xstate_bv >> part & 1 &&
            __get_cpuid_count(0xd, part, &bytes, &offset, &unused, &unused))
            software.xstate_size = MIN(MAX(software.xstate_size, offset + bytes), XSAVE_MAX_BYTES);
    }
    software.xstate_bv |= 3;
    software.extended_size = software.xstate_size + sizeof(uint32_t);
    memcpy(out + XSAVE_SOFTWARE_OFFSET, &software, sizeof software);
    memcpy(out + software.xstate_size, &(uint32_t){FP_XSTATE_MAGIC2}, sizeof(uint32_t));
    return software.extended_size;
}

static bool push(const call *c, uint64_t *top, const void *data, size_t bytes, uint64_t remainder)
{
    *top = ((*top - bytes - remainder) & -UINT64_C(64)) + remainder;
    return pwrite(c->memory, data, bytes, (off_t)*top) == (ssize_t)bytes;
}

static signal_frame frame_for(const call *c, uint64_t vectors)
{
    registers r = resumed(c->saved);
    signal_frame frame = {
        c->process->signal_return,
        {CONTEXT_FLAGS,
         /* These flags are invalid, so the thread's signal stack is left as it is. */
         .uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE}};
    const unsigned long long values[] = {r.r8,
                                         r.r9,
                                         r.r10,
                                         r.r11,
                                         r.r12,
                                         r.r13,
                                         r.r14,
                                         r.r15,
                                         r.rdi,
                                         r.rsi,
                                         r.rbp,
                                         r.rbx,
                                         r.rdx,
                                         r.rax,
                                         r.rcx,
                                         r.rsp,
                                         r.rip,
                                         r.eflags,
                                         r.cs | r.ss << 48};

    memcpy(frame.context.uc_mcontext.gregs, values, sizeof values);
    frame.context.uc_mcontext.fpregs = (fpregset_t)vectors;
    memcpy(&frame.context.uc_sigmask, &c->signal_mask, sizeof c->signal_mask);
    return frame;
}

/* Gives where the frame is, or 0 if the thread is unchanged. */
static uint64_t start_call(call *c)
{
    uint8_t vectors[XSAVE_MAX_BYTES + 4];
    uint64_t top = c->saved.rsp - RED_ZONE_BYTES;
    uint64_t all_signals = ~(UINT64_C(1) << (SETXID_SIGNAL - 1));
    registers r = c->saved;

    c->vectors = (struct iovec){c->vector_bytes, sizeof c->vector_bytes};
    if (ptrace(PTRACE_GETREGSET, c->tid, NT_X86_XSTATE, &c->vectors) != 0 ||
        ptrace(PTRACE_GETSIGMASK, c->tid, sizeof c->signal_mask, &c->signal_mask) != 0 ||
        !push(c, &top, c->data.data, c->data.bytes, 0))
        return 0;
    r.rdi = top;
    if (!push(c, &top, vectors, frame_vectors(c, vectors), 0))
        return 0;

    signal_frame frame = frame_for(c, top);
    if (!push(c, &top, &frame, sizeof frame, sizeof frame.return_address))
        return 0;
    r.rsi = c->second;
    r.rsp = top;
    r.rip = c->function;
    r.rax = 0;
    r.orig_rax = -1ULL;
    r.eflags &= ~(unsigned long long)DIRECTION_FLAG;
    if (ptrace(PTRACE_SETREGS, c->tid, NULL, &r) != 0)
        return 0;
    ptrace(PTRACE_SETSIGMASK, c->tid, sizeof all_signals, &all_signals);
    return top;
}

static bool run_to_return(const call *c, uint64_t frame, registers *now)
{
    uint64_t deadline = pz_os_monotonic_ns() + CALL_PATIENCE_NS;

    for (int signal = 0; ptrace(PTRACE_SYSCALL, c->tid, NULL, (void *)(intptr_t)signal) == 0;) {
        pz_tracee_stop stop = pz_tracee_wait(c->tid, deadline, &signal);

        if (stop == PZ_STOP_TIMEOUT || ptrace(PTRACE_GETREGS, c->tid, NULL, now) != 0)
            break;
        if (stop == PZ_STOP_SYSTEM_CALL && now->orig_rax == SYS_rt_sigreturn &&
            now->rsp == frame + sizeof frame)
            return true;
    }
    return false;
}

static bool finish_call(call *c, uint64_t frame)
{
    registers now;
    int signal;

    if (!run_to_return(c, frame, &now))
        return false;
    /* The thread makes a harmless call in its place, and would then come to the real one again. */
    now.orig_rax = SYS_getpid;
    now.rip = c->process->signal_return;
    ptrace(PTRACE_SETREGS, c->tid, NULL, &now);
    ptrace(PTRACE_INTERRUPT, c->tid, NULL, NULL);
    ptrace(PTRACE_CONT, c->tid, NULL, NULL);

    pz_tracee_stop stop = pz_tracee_wait(c->tid, pz_os_monotonic_ns() + CALL_PATIENCE_NS, &signal);
    if (stop == PZ_STOP_INTERRUPTED &&
        ptrace(PTRACE_SETREGSET, c->tid, NT_X86_XSTATE, &c->vectors) == 0) {
        ptrace(PTRACE_SETSIGMASK, c->tid, sizeof c->signal_mask, &c->signal_mask);
        ptrace(PTRACE_SETREGS, c->tid, NULL, &c->saved);
    }
    return true;
}

static void try_thread(void *context)
{
    call *c = context;
    uint64_t start_ns = pz_os_monotonic_ns();
    int signal = 0;

    if (ptrace(PTRACE_SEIZE, c->tid, NULL, PTRACE_O_TRACESYSGOOD) != 0)
        return;
    ptrace(PTRACE_INTERRUPT, c->tid, NULL, NULL);

    pz_tracee_stop stop = pz_tracee_wait(c->tid, start_ns + STOP_PATIENCE_NS, &signal);
    if (pz_tracee_settle(c->tid, stop, &c->saved) && stop == PZ_STOP_INTERRUPTED) {
        if (c->saved.rsp < c->stack.start || c->saved.rsp >= c->stack.end)
            find_stack(c);

        uint64_t frame = is_safe_point(c) ? start_call(c) : 0;
        if (frame)
            c->outcome = finish_call(c, frame) ? CALLED : FAILED;
    }
    ptrace(PTRACE_DETACH, c->tid, NULL, (void *)(intptr_t)signal);
    c->stop_ns = MAX(c->stop_ns, pz_os_monotonic_ns() - start_ns);
}

typedef enum readiness {
    WAITS_QUIETLY,
    RUNS,
    UNSUITED
} readiness;

/* This disturbs no thread. */
static readiness readiness_of(const call *c, pid_t tid)
{
    char text[256];
    char *rest;

    pz_proc_read((uint32_t)c->process->pid, (uint32_t)tid, "comm", text, sizeof text);
    if (tid != c->process->pid && strcmp(text, "perfzone\n") == 0)
        return UNSUITED;
    if (pz_proc_read((uint32_t)c->process->pid, (uint32_t)tid, "syscall", text, sizeof text) == 0 ||
        g_str_has_prefix(text, "running"))
        return RUNS;

    long number = strtol(text, &rest, 10);
    (void)strtoull(rest, &rest, 16);
    return is_quiet_call(number, strtoull(rest, NULL, 16), c->is_choosy) ? WAITS_QUIETLY : UNSUITED;
}

/* The newest first: the main thread is the likeliest to have requests waiting for it. */
static pz_status try_each_thread(call *c, const GArray *threads, pz_error *err)
{
    for (readiness wanted = WAITS_QUIETLY; wanted <= RUNS; wanted++) {
        for (guint i = threads->len; i-- > 0 && c->outcome == NOT_NOW;) {
            c->tid = g_array_index(threads, pid_t, i);
            if (readiness_of(c, c->tid) == wanted)
                PZ_TRY(pz_tracee_session(try_thread, c, sizeof *c, err));
        }
    }
    return PZ_OK;
}

pz_status pz_remote_call(pz_remote_process *process, uint64_t function, pz_bytes data,
                         uint64_t second, pz_error *err)
{
    g_autofree call *c = g_new0(call, 1);
    uint64_t start_ns = pz_os_monotonic_ns();
    g_autoptr(GArray) threads = pz_tracee_thread_list();
    pz_status status = PZ_OK;
    bool is_alive = true;

    *c = (call){process, function, second, data, pz_tracee_open_memory(process->pid)};
    if (c->memory < 0)
        return pz_fail_errno(err, "cannot open the memory of process %d", process->pid);
    while (status == PZ_OK && is_alive && c->outcome == NOT_NOW &&
           pz_os_monotonic_ns() - start_ns < SEARCH_NS) {
        c->is_choosy = pz_os_monotonic_ns() - start_ns < CHOOSY_NS;
        is_alive = pz_tracee_list_threads(process->pid, threads)->len > 0;
        status = try_each_thread(c, threads, err);
        if (c->outcome == NOT_NOW)
            pz_os_sleep_us(500);
    }
    close(c->memory);
    process->longest_stop_ns = MAX(process->longest_stop_ns, c->stop_ns);
    PZ_TRY(status);
    if (c->outcome == FAILED || !is_alive)
        return pz_fail(err, PZ_ERR_STATE, "process %d ended or hung while it was being attached to",
                       process->pid);
    if (c->outcome == NOT_NOW)
        return pz_fail(err, PZ_ERR_TIMEOUT,
                       "for 5 s no thread of process %d was waiting, or running on its own stack "
                       "outside the C library and the allocator, so nothing could be loaded safely",
                       process->pid);
    return PZ_OK;
}

#else

pz_status pz_remote_call(pz_remote_process *process, uint64_t function, pz_bytes data,
                         uint64_t second, pz_error *err)
{
    (void)process, (void)function, (void)data, (void)second;
    return pz_fail(err, PZ_ERR_UNSUPPORTED,
                   "code can be loaded into a running process only on x86-64");
}

#endif
