/* SPDX-License-Identifier: MIT */
/* Runs a program so that it sees the same signals and limits as it would by itself. */
#include "record/child.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptors.h"

static const int watched[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};

/* Returns 0, or the errno of the fork or the exec. */
static int spawn(pz_child *child, char *const *command, char *const *environment,
                 const sigset_t *mask, pz_child_prepare *prepare, void *context)
{
    int report[2];
    int error = 0;

    /* One way it lets the child go on; the other way it tells why the exec failed. */
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, report) != 0)
        return errno;

    sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
    child->pid = fork();
    if (child->pid == 0) {
        close(report[0]);
        if (read(report[1], &error, 1) != 1)
            _exit(PZ_EXIT_RECORD_FAILED);
        signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, mask, NULL);
        execvpe(command[0], command, environment);
        error = errno;
        _exit(write(report[1], &error, sizeof error) < 0);
    }
    if (child->pid < 0)
        error = errno;
    close(report[1]);
    if (child->pid > 0)
        prepare(context, child->pid);
    if (child->pid > 0 && write(report[0], "", 1) == 1 &&
        read(report[0], &error, sizeof error) > 0) {
        waitpid(child->pid, NULL, 0);
        child->exit_status = error == ENOENT ? PZ_EXIT_NOT_FOUND : PZ_EXIT_CANNOT_RUN;
    }
    close(report[0]);
    return error;
}

static pz_status watch_signals(pz_child *child, sigset_t *original, pz_error *err)
{
    sigset_t blocked;

    sigemptyset(&blocked);
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
        sigaddset(&blocked, watched[i]);
    *child = (pz_child){.signals = signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK),
                        .exit_status = PZ_EXIT_RECORD_FAILED};
    if (child->signals < 0)
        return pz_fail_errno(err, "cannot watch for signals");
    /* A closed terminal or a file size limit must fail a write, not end the collector. */
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, original);
    return PZ_OK;
}

pz_status pz_child_adopt(pz_child *child, pid_t pid, pz_error *err)
{
    PZ_TRY(watch_signals(child, NULL, err));
    (void)signal(SIGCHLD, SIG_DFL); /* so that helpers can be waited for */
    child->pid = pid;
    child->adopted = (int)syscall(SYS_pidfd_open, pid, 0);
    if (child->adopted < 0 && (errno == ESRCH || errno == EINVAL || errno == ENOENT))
        return pz_fail(err, PZ_ERR_NOT_FOUND, "there is no process %d%s", pid,
                       kill(pid, 0) == 0 ? "; that is a thread's id" : "");
    if (child->adopted < 0)
        return pz_fail_errno(err, "cannot watch process %d", pid);
    pz_raise_descriptor_limit();
    return PZ_OK;
}

pz_status pz_child_start(pz_child *child, char *const *command, char *const *environment,
                         pz_child_prepare *prepare, void *context, pz_error *err)
{
    sigset_t original;

    PZ_TRY(watch_signals(child, &original, err));
    /* Orphans become ours, which shows whether the program has left any running. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    errno = spawn(child, command, environment, &original, prepare, context);
    if (errno != 0)
        return pz_fail_errno(err, "cannot run %s", command[0]);
    pz_raise_descriptor_limit();
    return PZ_OK;
}

static void reap(pz_child *child)
{
    int status;
    pid_t pid;

    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid != child->pid || child->ended)
            continue;
        child->ended = true;
        child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        child->exit_status = child->signal ? 128 + child->signal : WEXITSTATUS(status);
    }
    child->has_descendants = pid == 0;
}

void pz_child_attend(pz_child *child, int other, int timeout_ms)
{
    struct pollfd waits[] = {
        {child->signals, POLLIN}, {other, POLLIN}, {child->adopted ? child->adopted : -1, POLLIN}};
    struct signalfd_siginfo info;

    if (poll(waits, G_N_ELEMENTS(waits), timeout_ms) <= 0)
        return;
    child->ended |= waits[2].revents != 0;
    while (waits[0].revents && read(child->signals, &info, sizeof info) == sizeof info) {
        int number = (int)info.ssi_signo;

        if (number == SIGCHLD) {
            if (!child->adopted)
                reap(child);
            continue;
        }
        child->interrupted |= number != SIGUSR1 && number != SIGUSR2;
        /* What the terminal sends goes to the whole group, so the program has had it already. */
        bool has_it = info.ssi_code == SI_KERNEL && getpgid(child->pid) == getpgrp() &&
                      (number != SIGHUP || getsid(0) != getpid());
        if (!child->adopted && !child->ended && !has_it && (pid_t)info.ssi_pid != child->pid)
            kill(child->pid, number);
    }
}
