/* SPDX-License-Identifier: MIT */
/* The three calls into the kernel that tests may replace, in an object file of their own. */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counters/perf/calls.h"

static long call(long number, long a, long b, long c, long d, long e)
{
    int saved_errno = errno;
    long result = syscall(number, a, b, c, d, e);
    if (result < 0)
        result = -errno;
    errno = saved_errno;
    return result;
}

int pz_perf_sys_open(struct perf_event_attr *attr, int group_fd)
{
    return (int)call(SYS_perf_event_open, (long)attr, 0, -1, group_fd, PERF_FLAG_FD_CLOEXEC);
}

ssize_t pz_perf_sys_read(int fd, void *bytes, size_t size)
{
    return call(SYS_read, fd, (long)bytes, (long)size, 0, 0);
}

int pz_perf_sys_ioctl(int fd, unsigned long request, void *argument)
{
    return (int)call(SYS_ioctl, fd, (long)request, (long)argument, 0, 0);
}
