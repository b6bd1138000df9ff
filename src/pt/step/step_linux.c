/* SPDX-License-Identifier: MIT */
/*
 * Drives the tracees with ptrace. Outside the chosen functions they run freely, until a debug
 * register stops them. Those belong to one thread and change no code, so threads cannot race.
 */
#include "pt/step/step.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pt/step/log.h"

enum {
    DEBUG_REGISTERS = 4,
    DEBUG_CONTROL = 7,
    USER_64_BIT_CODE_SEGMENT = 0x33,
    ERESTART_FIRST = 512, /* the kernel's own codes, with which it runs a system call again */
    ERESTART_LAST = 516,
    SIGNAL_STACK_BYTES = 1 << 16
};

typedef struct task {
    pz_step_stream *stream;
    uint64_t ip; /* of `insn`, which has yet to finish */
    pz_x86_insn insn;
    bool is_traced;   /* it is in a chosen function, or none was chosen */
    bool is_stepping; /* traced, or looking for an entry with no debug register to do that */
    bool may_restart;
    uint64_t entry_sp, handler_sp;
    uint32_t armed_generation; /* 0 while the debug registers are off */
} task;

typedef struct stepper {
    const pz_pt_step_options *options;
    pz_pt_step_result *result;
    pz_step_log *log;
    GHashTable *tasks; /* by tid */
    bool has_started, is_leaving, warned_slow, warned_32_bit;
} stepper;

static volatile sig_atomic_t command_pid; /* 0 once it has ended */
static volatile sig_atomic_t was_interrupted;

/* The terminal sends its signals to the command too; the recording outlives it. */
static void on_signal(int signal)
{
    int saved_errno = errno;

    was_interrupted = true;
    if (command_pid > 0 && (signal == SIGTERM || signal == SIGHUP))
        kill(command_pid, signal);
    errno = saved_errno;
}

static void warn_once(stepper *self, bool *warned, const char *text)
{
    if (!*warned)
        g_ptr_array_add(self->result->warnings, g_strdup(text));
    *warned = true;
}

static bool set_debug_register(pid_t tid, int index, uint64_t value)
{
    return ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, u_debugreg) + 8 * index, value) ==
               0 ||
           errno == ESRCH;
}

static void disarm(task *thread)
{
    if (thread->armed_generation)
        set_debug_register(thread->stream->tid, DEBUG_CONTROL, 0);
    thread->armed_generation = 0;
}

static bool arm(task *thread)
{
    const pz_step_process *process = thread->stream->process;
    guint count = process->entries->len + (process->loader_hook != 0);
    uint64_t control = 0;

    if (thread->armed_generation == process->generation + 1)
        return true;
    disarm(thread);
    for (guint i = 0; i < count; i++) {
        uint64_t address = i < process->entries->len ? g_array_index(process->entries, uint64_t, i)
                                                     : process->loader_hook;
        if (i == DEBUG_REGISTERS || !set_debug_register(thread->stream->tid, (int)i, address))
            return false;
        control |= 1U << 2 * i;
    }
    if (!set_debug_register(thread->stream->tid, DEBUG_CONTROL, control))
        return false;
    thread->armed_generation = process->generation + 1;
    return true;
}

static void read_maps(stepper *self, task *thread)
{
    const pz_step_process *process = thread->stream->process;
    uint32_t generation = process->generation;
    GHashTableIter each;
    task *other;

    pz_step_log_maps(self->log, thread->stream);
    g_hash_table_iter_init(&each, self->tasks);
    while (generation != process->generation &&
           g_hash_table_iter_next(&each, NULL, (void **)&other)) {
        if (other != thread && other->stream->process == process && !other->is_stepping)
            ptrace(PTRACE_INTERRUPT, other->stream->tid, 0, 0); /* to arm it anew */
    }
}

static bool is_entry(const pz_step_process *process, uint64_t ip)
{
    for (guint i = 0; i < process->entries->len; i++) {
        if (g_array_index(process->entries, uint64_t, i) == ip)
            return true;
    }
    return false;
}

/* The thread is about to run the instruction at its program counter. */
static void arrive(stepper *self, task *thread, const struct user_regs_struct *regs)
{
    if (regs->rip == thread->stream->process->loader_hook)
        read_maps(self, thread);
    if (!thread->is_traced && is_entry(thread->stream->process, regs->rip)) {
        thread->is_traced = true;
        thread->entry_sp = regs->rsp;
        thread->handler_sp = 0;
        self->result->calls++;
    }
    if (regs->cs != USER_64_BIT_CODE_SEGMENT) {
        warn_once(self, &self->warned_32_bit, "32-bit code ran, and is not in the recording");
        thread->is_traced = false;
    }
    thread->ip = regs->rip;
    thread->may_restart =
        (int64_t)regs->orig_rax >= 0 && -regs->rax >= ERESTART_FIRST && -regs->rax <= ERESTART_LAST;
    if (thread->is_traced)
        thread->insn = pz_step_log_read(self->log, thread->stream, regs->rip);
}

/* By its return, a longjmp or an exception. A handler may run on a stack that lies higher. */
static bool has_left_function(const stepper *self, const task *thread, uint64_t sp)
{
    bool on_signal_stack = thread->handler_sp + sizeof(uint64_t) - sp < SIGNAL_STACK_BYTES;

    return *self->options->functions && thread->insn.branch >= PZ_X86_JUMP &&
           sp > thread->entry_sp && !on_signal_stack;
}

static void finish_step(stepper *self, task *thread, const struct user_regs_struct *regs,
                        bool after_syscall)
{
    if (after_syscall && thread->may_restart && regs->rip == thread->ip) {
        thread->ip -= PZ_X86_SYSCALL_BYTES;
        thread->insn = (pz_x86_insn){PZ_X86_SYSCALL_BYTES, PZ_X86_SYSCALL};
    } else if (after_syscall && regs->rip == thread->ip && thread->insn.branch < PZ_X86_SYSCALL) {
        return; /* the end of the exec that it was stopped in */
    }

    bool leaves = has_left_function(self, thread, regs->rsp);
    pz_step_log_step(self->log, thread->stream, thread->ip, thread->insn, regs->rip, leaves);
    thread->is_traced = !leaves;
    if (regs->rsp <= thread->entry_sp)
        thread->handler_sp = 0;
    if (regs->orig_rax == SYS_mmap || regs->orig_rax == SYS_munmap ||
        regs->orig_rax == SYS_mprotect)
        read_maps(self, thread);
}

/* Gives the signal to deliver: SIGTRAP if the trap was the program's own. */
static int handle_trap(stepper *self, task *thread)
{
    struct user_regs_struct regs;
    siginfo_t info;

    if (ptrace(PTRACE_GETSIGINFO, thread->stream->tid, 0, &info) != 0 ||
        ptrace(PTRACE_GETREGS, thread->stream->tid, 0, &regs) != 0)
        return 0;

    bool stepped =
        thread->is_stepping && (info.si_code == TRAP_TRACE || info.si_code == TRAP_BRKPT);
    bool entered_handler = thread->is_stepping && info.si_code == SIGTRAP;
    bool ran_int3 = info.si_code == SI_KERNEL;
    if (thread->is_traced && (stepped || ran_int3))
        finish_step(self, thread, &regs, info.si_code == TRAP_BRKPT);
    if (entered_handler && regs.rsp > thread->entry_sp)
        thread->handler_sp = MAX(thread->handler_sp, regs.rsp);
    arrive(self, thread, &regs);
    return stepped || entered_handler || info.si_code == TRAP_HWBKPT ? 0 : SIGTRAP;
}

static task *add_task(stepper *self, pid_t tid)
{
    task *thread = g_new(task, 1);

    *thread = (task){pz_step_log_add_thread(self->log, tid)};
    g_hash_table_insert(self->tasks, GINT_TO_POINTER(tid), thread);
    return thread;
}

/* A system call that ends its thread, or its program, never reports back. */
static void finish_last_syscall(stepper *self, task *thread)
{
    if (thread->is_traced && thread->insn.branch == PZ_X86_SYSCALL)
        pz_step_log_step(self->log, thread->stream, thread->ip, thread->insn, 0, true);
}

static void end_task(stepper *self, pid_t tid)
{
    task *thread = g_hash_table_lookup(self->tasks, GINT_TO_POINTER(tid));

    if (!thread)
        return;
    finish_last_syscall(self, thread);
    pz_step_log_end_thread(self->log, thread->stream);
    g_hash_table_remove(self->tasks, GINT_TO_POINTER(tid));
}

static void start_program(stepper *self, task *thread)
{
    struct user_regs_struct regs;

    thread->is_traced = !*self->options->functions;
    if (ptrace(PTRACE_GETREGS, thread->stream->tid, 0, &regs) == 0)
        arrive(self, thread, &regs);
}

static void handle_exec(stepper *self, task *thread)
{
    unsigned long former_tid = thread->stream->tid;

    /* Whichever thread called exec takes over the leader's id. */
    ptrace(PTRACE_GETEVENTMSG, thread->stream->tid, 0, &former_tid);
    if ((pid_t)former_tid != thread->stream->tid)
        end_task(self, (pid_t)former_tid);
    finish_last_syscall(self, thread);
    pz_step_log_exec(self->log, thread->stream);
    thread->armed_generation = 0;
    self->has_started = true;
    start_program(self, thread);
}

/* A step or a debug register may have left a SIGTRAP, which would kill a thread that is let go. */
static bool has_trap_waiting(pid_t tid)
{
    siginfo_t info;

    for (struct __ptrace_peeksiginfo_args which = {.nr = 1};
         ptrace(PTRACE_PEEKSIGINFO, tid, &which, &info) == 1; which.off++) {
        if (info.si_signo == SIGTRAP && info.si_code > 0)
            return true;
    }
    return false;
}

/* Each is let go when it has stopped. */
static void start_leaving(stepper *self)
{
    GHashTableIter each;
    task *thread;

    self->is_leaving = true;
    g_hash_table_iter_init(&each, self->tasks);
    while (g_hash_table_iter_next(&each, NULL, (void **)&thread))
        ptrace(PTRACE_INTERRUPT, thread->stream->tid, 0, 0);
}

static void resume(stepper *self, task *thread, int signal)
{
    if (self->is_leaving && !has_trap_waiting(thread->stream->tid)) {
        disarm(thread);
        ptrace(PTRACE_DETACH, thread->stream->tid, 0, signal);
        thread->is_traced = false;
        end_task(self, thread->stream->tid);
        return;
    }
    thread->is_stepping = thread->is_traced || (*self->options->functions && !arm(thread));
    if (thread->is_stepping)
        disarm(thread);
    if (thread->is_stepping && !thread->is_traced)
        warn_once(self, &self->warned_slow,
                  "the whole program was stepped: the debug registers can watch three function "
                  "entries, where the machine offers them at all");
    ptrace(thread->is_stepping ? PTRACE_SINGLESTEP : PTRACE_CONT, thread->stream->tid, 0, signal);
}

static void handle_stop(stepper *self, pid_t tid, int status)
{
    task *thread = g_hash_table_lookup(self->tasks, GINT_TO_POINTER(tid));
    int event = status >> 16, signal = WSTOPSIG(status);

    if (!self->has_started && event != PTRACE_EVENT_EXEC) {
        ptrace(PTRACE_CONT, tid, 0, event ? 0 : signal);
        return;
    }
    if (!thread) {
        thread = add_task(self, tid);
        if (event != PTRACE_EVENT_EXEC) {
            pz_step_log_maps(self->log, thread->stream);
            start_program(self, thread);
        }
    }

    if (event == PTRACE_EVENT_STOP && signal != SIGTRAP && !self->is_leaving) {
        ptrace(PTRACE_LISTEN, tid, 0, 0); /* job control has stopped it */
        return;
    }
    if (event == PTRACE_EVENT_EXEC)
        handle_exec(self, thread);
    else if (!event && signal == SIGTRAP)
        signal = handle_trap(self, thread);
    resume(self, thread, event ? 0 : signal);
}

/* The child waits for a byte on `go`, and answers on `failure` only if exec fails. */
static pz_status start_command(stepper *self, int *failure_fd, pz_error *err)
{
    int go[2], failure[2];
    char byte = 0;

    if (pipe2(go, O_CLOEXEC) != 0 || pipe2(failure, O_CLOEXEC) != 0 || (command_pid = fork()) < 0)
        return pz_fail_errno(err, "cannot start %s", self->options->command[0]);
    if (command_pid == 0) {
        close(go[1]);
        if (read(go[0], &byte, 1) == 1)
            execvp(self->options->command[0], self->options->command);
        _exit(write(failure[1], &errno, sizeof errno) > 0 ? 127 : 125);
    }

    long flags = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                 PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
    pz_status status = PZ_OK;
    if (ptrace(PTRACE_SEIZE, command_pid, 0, flags) != 0 || write(go[1], &byte, 1) != 1)
        status = pz_fail_errno(err,
                               "cannot step %s, since ptrace is refused (a debugger, a "
                               "container's rules or kernel.yama.ptrace_scope)",
                               self->options->command[0]);
    close(go[0]);
    close(go[1]);
    close(failure[1]);
    *failure_fd = failure[0];
    return status;
}

static void follow_command(stepper *self)
{
    static const int signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    struct sigaction saved[G_N_ELEMENTS(signals)];
    int status;

    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal}, &saved[i]);
    for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) > 0 || errno == EINTR;) {
        if (tid > 0 && WIFSTOPPED(status))
            handle_stop(self, tid, status);
        else if (tid > 0)
            end_task(self, tid);
        if (tid == command_pid && !WIFSTOPPED(status)) {
            self->result->wait_status = status;
            command_pid = 0;
        }
        if (was_interrupted && !command_pid && !self->is_leaving)
            start_leaving(self);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaction(signals[i], &saved[i], NULL);
}

pz_status pz_pt_step(const pz_pt_step_options *options, pz_pt_step_result *result, pz_error *err)
{
    g_autoptr(GHashTable) tasks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    stepper self = {options, result, .tasks = tasks};
    int failure_fd = -1, exec_errno = 0;

    *result = (pz_pt_step_result){.warnings = g_ptr_array_new_with_free_func(g_free)};
    PZ_TRY(pz_step_log_open(options, result, &self.log, err));
    pz_status status = start_command(&self, &failure_fd, err);
    follow_command(&self);
    if (status == PZ_OK && read(failure_fd, &exec_errno, sizeof exec_errno) > 0) {
        errno = result->exec_errno = exec_errno;
        status = pz_fail_errno(err, "cannot run %s", options->command[0]);
    }
    if (failure_fd >= 0)
        close(failure_fd);

    pz_status closed = pz_step_log_close(self.log, status == PZ_OK ? err : NULL);
    if (!self.has_started)
        unlink(options->output);
    return status == PZ_OK ? closed : status;
}
