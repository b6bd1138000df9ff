/* SPDX-License-Identifier: MIT */
/* /proc/TID/syscall gives a blocked thread's system call and arguments; a table says their use. */
#include "observe/waits/blocked_call.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "observe/waits/descriptors.h"
#include "observe/waits/inspect.h"

/* What a call waits on. */
typedef enum subject {
    NOTHING,
    TIME,
    SIGNAL,
    READING, /* the descriptor in the first argument */
    WRITING, /* likewise */
    LOCKING, /* likewise */
    PATH,    /* in the first argument */
    PATH_AT, /* in the second */
    FUTEX,
    ANY_CHILD,
    WAIT4,
    WAITID,
    POLL,
    SELECT,
    EPOLL
} subject;

typedef enum timeout_form {
    NO_TIMEOUT,
    MILLISECONDS,
    TIMESPEC,
    TIMEVAL
} timeout_form;

typedef struct system_call {
    long number;
    const char *name;
    subject subject;
    timeout_form timeout;
    int timeout_argument;
} system_call;

/* clang-format off */
#define CALL(name, ...) {SYS_##name, #name, __VA_ARGS__}
static const system_call system_calls[] = {
    CALL(futex, FUTEX), CALL(nanosleep, TIME), CALL(clock_nanosleep, TIME),
    CALL(read, READING), CALL(readv, READING), CALL(pread64, READING), CALL(preadv, READING),
    CALL(preadv2, READING), CALL(recvfrom, READING), CALL(recvmsg, READING),
    CALL(recvmmsg, READING), CALL(accept, READING), CALL(accept4, READING), CALL(connect, READING),
    CALL(splice, READING), CALL(copy_file_range, READING), CALL(getdents64, READING),
    CALL(ioctl, READING), CALL(fstat, READING), CALL(lseek, READING), CALL(readahead, READING),
    CALL(fadvise64, READING), CALL(mq_timedreceive, READING), CALL(io_uring_enter, READING),
    CALL(write, WRITING), CALL(writev, WRITING), CALL(pwrite64, WRITING), CALL(pwritev, WRITING),
    CALL(pwritev2, WRITING), CALL(sendto, WRITING), CALL(sendmsg, WRITING),
    CALL(sendmmsg, WRITING), CALL(sendfile, WRITING), CALL(mq_timedsend, WRITING),
    CALL(fsync, WRITING), CALL(fdatasync, WRITING), CALL(sync_file_range, WRITING),
    CALL(syncfs, WRITING), CALL(fallocate, WRITING), CALL(ftruncate, WRITING),
    CALL(flock, LOCKING), CALL(fcntl, LOCKING),
    CALL(openat, PATH_AT), CALL(newfstatat, PATH_AT), CALL(statx, PATH_AT),
    CALL(unlinkat, PATH_AT), CALL(mkdirat, PATH_AT), CALL(renameat2, PATH_AT),
    CALL(faccessat, PATH_AT), CALL(readlinkat, PATH_AT), CALL(truncate, PATH), CALL(execve, PATH),
    CALL(wait4, WAIT4), CALL(waitid, WAITID), CALL(clone, ANY_CHILD),
    CALL(ppoll, POLL, TIMESPEC, 2), CALL(pselect6, SELECT, TIMESPEC, 4),
    CALL(epoll_pwait, EPOLL, MILLISECONDS, 3),
    CALL(close, NOTHING), CALL(sync, NOTHING), CALL(msync, NOTHING), CALL(mmap, NOTHING),
    CALL(munmap, NOTHING), CALL(mremap, NOTHING), CALL(mprotect, NOTHING), CALL(madvise, NOTHING),
    CALL(mlock, NOTHING), CALL(brk, NOTHING), CALL(membarrier, NOTHING), CALL(getrandom, NOTHING),
    CALL(semop, NOTHING), CALL(semtimedop, NOTHING), CALL(msgrcv, NOTHING), CALL(msgsnd, NOTHING),
    CALL(rt_sigtimedwait, SIGNAL), CALL(rt_sigsuspend, SIGNAL), CALL(io_getevents, NOTHING),
    CALL(restart_syscall, NOTHING), CALL(sched_setaffinity, NOTHING),
    CALL(perf_event_open, NOTHING),
#ifdef SYS_clone3
    CALL(clone3, ANY_CHILD),
#endif
#ifdef SYS_epoll_pwait2
    CALL(epoll_pwait2, EPOLL, TIMESPEC, 3),
#endif
#ifdef SYS_poll /* arm64 has none of the older forms */
    CALL(poll, POLL, MILLISECONDS, 2), CALL(select, SELECT, TIMEVAL, 4),
    CALL(epoll_wait, EPOLL, MILLISECONDS, 3), CALL(vfork, ANY_CHILD), CALL(pause, SIGNAL),
    CALL(open, PATH), CALL(creat, PATH), CALL(stat, PATH), CALL(lstat, PATH), CALL(access, PATH),
    CALL(unlink, PATH), CALL(rename, PATH), CALL(renameat, PATH_AT), CALL(mkdir, PATH),
    CALL(rmdir, PATH),
#endif
};
/* clang-format on */

static const system_call *find_call(long number)
{
    for (size_t i = 0; i < sizeof system_calls / sizeof *system_calls; i++)
        if (system_calls[i].number == number)
            return &system_calls[i];
    return NULL;
}

/* Seconds and a fraction, as in a timespec or a timeval. */
static uint64_t read_time(const pz_mappings *memory, uint64_t address, uint64_t fraction_ns)
{
    uint64_t parts[2];
    if (!address || pz_mappings_read(memory, address, parts, sizeof parts) != sizeof parts ||
        parts[0] > UINT32_MAX)
        return 0;
    return parts[0] * 1000000000 + parts[1] * fraction_ns;
}

uint64_t pz_read_timespec(const pz_mappings *memory, uint64_t address)
{
    return read_time(memory, address, 1);
}

static uint64_t timeout_ns(const pz_mappings *memory, const system_call *known, uint64_t argument)
{
    if (known->timeout == MILLISECONDS)
        return (int32_t)argument > 0 ? (uint64_t)(int32_t)argument * 1000000 : 0;
    return known->timeout ? read_time(memory, argument, known->timeout == TIMEVAL ? 1000 : 1) : 0;
}

static void add_descriptor(pz_blocked_call *call, int fd)
{
    if (call->descriptor_count == PZ_CALL_DESCRIPTORS_MAX)
        call->has_other_descriptors = true;
    else if (fd >= 0)
        call->descriptors[call->descriptor_count++] = fd;
}

static void read_polled(const pz_mappings *memory, pz_blocked_call *call)
{
    struct pollfd polled[PZ_CALL_DESCRIPTORS_MAX];
    size_t count = (uint32_t)call->arguments[1];
    call->has_other_descriptors = count > PZ_CALL_DESCRIPTORS_MAX;
    count = call->has_other_descriptors ? PZ_CALL_DESCRIPTORS_MAX : count;
    count = pz_mappings_read(memory, call->arguments[0], polled, count * sizeof *polled) /
            sizeof *polled;
    for (size_t i = 0; i < count; i++)
        add_descriptor(call, polled[i].fd);
    call->wants_room = count == 1 && !(polled[0].events & POLLIN);
}

static void read_selected(const pz_mappings *memory, pz_blocked_call *call)
{
    uint8_t reading[FD_SETSIZE / 8] = {0}, writing[FD_SETSIZE / 8] = {0};
    uint32_t count = (uint32_t)call->arguments[0];
    call->has_other_descriptors = count > FD_SETSIZE;
    count = call->has_other_descriptors ? FD_SETSIZE : count;
    pz_mappings_read(memory, call->arguments[1], reading, (count + 7) / 8);
    pz_mappings_read(memory, call->arguments[2], writing, (count + 7) / 8);
    for (uint32_t fd = 0; fd < count; fd++)
        if ((reading[fd / 8] | writing[fd / 8]) >> fd % 8 & 1)
            add_descriptor(call, (int)fd);
    call->wants_room = !call->arguments[1];
}

static void read_epoll_set(uint32_t tid, pz_blocked_call *call)
{
    FILE *info = pz_proc_descriptor_info(tid, (int)call->arguments[0]);
    if (!info)
        return;
    for (char line[256]; !call->has_other_descriptors && fgets(line, sizeof line, info);)
        if (strncmp(line, "tfd:", 4) == 0)
            add_descriptor(call, (int)strtol(line + 4, NULL, 10));
    fclose(info);
}

static void name_descriptors(const pz_mappings *memory, uint32_t tid, pz_blocked_call *call)
{
    if (call->descriptor_count == 1) {
        call->kind = pz_descriptor_name(memory->pid, tid, call->descriptors[0], call->object);
    } else if (call->descriptor_count > 1) {
        call->kind = PZ_WAIT_EVENT;
        snprintf(call->object, sizeof call->object, "%s%u descriptors",
                 call->has_other_descriptors ? "over " : "", call->descriptor_count);
    } else if (call->deadline_ns) {
        call->kind = PZ_WAIT_SLEEP;
    }
}

static void describe(const pz_mappings *memory, uint32_t tid, subject on, pz_blocked_call *call)
{
    const uint64_t *arguments = call->arguments;
    switch (on) {
    case TIME:
        call->kind = PZ_WAIT_SLEEP;
        return;
    case SIGNAL:
        call->awaits_signal = true;
        snprintf(call->object, sizeof call->object, "a signal");
        return;
    case PATH:
    case PATH_AT:
        call->kind = PZ_WAIT_FILE;
        pz_mappings_read(memory, arguments[on == PATH_AT], call->object, sizeof call->object - 1);
        return;
    case ANY_CHILD:
    case WAIT4:
    case WAITID:
        call->kind = PZ_WAIT_PROCESS;
        call->awaited = on == WAIT4 && (int32_t)arguments[0] > 0 ? (uint32_t)arguments[0]
                        : on == WAITID && arguments[0] == P_PID  ? (uint32_t)arguments[1]
                                                                 : 0;
        return;
    case POLL:
        read_polled(memory, call);
        break;
    case SELECT:
        read_selected(memory, call);
        break;
    case EPOLL:
        read_epoll_set(tid, call);
        break;
    case READING:
    case WRITING:
    case LOCKING:
        add_descriptor(call, (int)arguments[0]);
        call->wants_room = on == WRITING;
        break;
    default:
        return;
    }
    name_descriptors(memory, tid, call);
    /* fcntl also blocks for other reasons, as when the table of descriptors grows. */
    if (on == LOCKING && (strcmp(call->name, "fcntl") != 0 || (int)arguments[1] == F_SETLKW ||
                          (int)arguments[1] == F_OFD_SETLKW))
        call->kind = PZ_WAIT_FILE_LOCK;
}

/* Outside a system call, a thread blocks only in a fault or when a signal stops it. */
static bool is_stopped(uint32_t tid)
{
    pz_proc_status status;
    return pz_proc_status_of(tid, &status) && (status.state == 'T' || status.state == 't');
}

int pz_blocked_call_read(const pz_mappings *memory, uint32_t tid, uint64_t since_ns,
                         pz_blocked_call *call)
{
    char text[256], *at;
    errno = 0;
    if (!pz_proc_read(memory->pid, tid, "syscall", text, sizeof text))
        return errno ? errno : EAGAIN;
    long number = strtol(text, &at, 10);
    if (at == text)
        return EAGAIN; /* "running" */

    *call = (pz_blocked_call){0};
    for (int i = 0; number >= 0 && i < 6; i++)
        call->arguments[i] = strtoull(at, &at, 16);
    call->sp = strtoull(at, &at, 16);
    call->pc = strtoull(at, &at, 16);
    if (!call->pc)
        return EAGAIN; /* it is exiting */

    /* A 32-bit program numbers its calls otherwise. */
    const system_call *known = (call->sp | call->pc) >> 32 ? find_call(number) : NULL;
    if (number < 0) {
        call->kind = is_stopped(tid) ? PZ_WAIT_OTHER : PZ_WAIT_PAGE_FAULT;
        snprintf(call->name, sizeof call->name, call->kind ? "page fault" : "stopped");
    } else if (!known) {
        snprintf(call->name, sizeof call->name, "system call %ld", number);
    } else {
        uint64_t timeout = timeout_ns(memory, known, call->arguments[known->timeout_argument]);
        call->deadline_ns = timeout ? since_ns + timeout : 0;
        snprintf(call->name, sizeof call->name, "%s", known->name);
        if (known->subject == FUTEX)
            pz_futex_describe(memory, since_ns, call);
        else
            describe(memory, tid, known->subject, call);
    }
    if (call->kind == PZ_WAIT_OTHER && number >= 0 && is_stopped(tid))
        snprintf(call->name, sizeof call->name, "stopped");
    return 0;
}
