/* SPDX-License-Identifier: MIT */
/* Attributes, mappings and descriptors of perf events, and words for the kernel's refusals. */
#include "counters/perf/calls.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counters/perf/sysfs.h"

enum {
    LOWEST_KEPT_DESCRIPTOR = 1024
};

static atomic_uint kept_descriptors;

struct perf_event_attr pz_perf_attr(const pz_perf_code *code)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = code->type,
        .config = code->config[0],
        .config1 = code->config[1],
        .config2 = code->config[2],
        .exclude_user = !code->user,
        .exclude_kernel = !code->kernel,
        .exclude_hv = !code->kernel,
        .exclude_guest = code->exclude_guest,
    };
}

struct perf_event_attr pz_perf_dummy_attr(void)
{
    return pz_perf_attr(
        &(pz_perf_code){.type = PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_DUMMY}, .user = true});
}

static size_t mapping_bytes(size_t data_pages)
{
    return (1 + data_pages) * (size_t)getpagesize();
}

struct perf_event_mmap_page *pz_perf_map(int fd, size_t data_pages, bool writable)
{
    void *page = mmap(NULL, mapping_bytes(data_pages), PROT_READ | (writable ? PROT_WRITE : 0),
                      MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return NULL;
    /* Take the page's fault now, and not inside someone's region. */
    (void)*(const volatile char *)page;
    return page;
}

void pz_perf_unmap(const volatile struct perf_event_mmap_page *page, size_t data_pages)
{
    if (page)
        munmap((void *)page, mapping_bytes(data_pages));
}

void pz_perf_close(int fd)
{
    syscall(SYS_close, fd);
}

bool pz_perf_keep(int fd, pz_perf_handle *handle)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    *handle = (pz_perf_handle){.fd = -1};

    /* A high number stays out of the way of select(), and of a host that closes everything and
     * then opens files of its own. */
    rlim_t half = limit.rlim_cur / 2;
    int lowest = half < LOWEST_KEPT_DESCRIPTOR ? (int)half : LOWEST_KEPT_DESCRIPTOR;
    if (atomic_fetch_add(&kept_descriptors, 1) < limit.rlim_cur / 4)
        handle->fd = fcntl(fd, F_DUPFD_CLOEXEC, lowest);
    pz_perf_close(fd);
    if (handle->fd < 0) {
        atomic_fetch_sub(&kept_descriptors, 1);
        return false;
    }
    pz_perf_sys_ioctl(handle->fd, PERF_EVENT_IOC_ID, &handle->id);
    return true;
}

void pz_perf_release(pz_perf_handle *handle)
{
    if (handle->fd < 0)
        return;
    uint64_t id = 0;
    if (pz_perf_sys_ioctl(handle->fd, PERF_EVENT_IOC_ID, &id) == 0 && id == handle->id)
        pz_perf_close(handle->fd);
    atomic_fetch_sub(&kept_descriptors, 1);
    handle->fd = -1;
}

static pz_count_status explain_denial(int error, const pz_perf_code *code, char *reason,
                                      size_t size)
{
    int level = (int)pz_sysfs_number(0, PZ_SYSCTL_DIRECTORY "/perf_event_paranoid");
    int needed = code->kernel ? 1 : PZ_PARANOID_USER_MODE;
    bool root_only = level > PZ_PARANOID_USER_MODE;

    if (error == EACCES && level > needed)
        snprintf(reason, size,
                 "%skernel.perf_event_paranoid is %d; `sysctl kernel.perf_event_paranoid=%d` or "
                 "%s allows it",
                 code->kernel ? "it counts in the kernel, and " : "", level, needed,
                 root_only ? "CAP_SYS_ADMIN" : "CAP_PERFMON");
    else if (error == EACCES)
        snprintf(reason, size,
                 "it needs more than kernel.perf_event_paranoid=%d gives: SELinux or AppArmor "
                 "forbids it, or it counts for the whole core and needs CAP_PERFMON",
                 level);
    else if (root_only)
        snprintf(reason, size,
                 "perf_event_open is refused, as by a container's seccomp profile; it needs both "
                 "`--cap-add PERFMON` there and `sysctl kernel.perf_event_paranoid=%d` on the host",
                 needed);
    else
        snprintf(reason, size,
                 "perf_event_open is refused, as by a container's seccomp profile; "
                 "`--cap-add PERFMON` allows it there");
    return PZ_COUNT_DENIED;
}

static const char *why_unsupported(int error, const pz_perf_code *code)
{
    if (error == ENOSYS)
        return "perf_event_open does not exist here (an emulator, a sandbox, or a kernel built "
               "without it)";
    if (code->type == PERF_TYPE_SOFTWARE || code->type == PERF_TYPE_TRACEPOINT)
        return "this kernel lacks the event";

    pz_core_pmus cores;
    pz_core_pmus_find(&cores);
    bool of_core = code->type < PERF_TYPE_MAX;
    for (unsigned kind = 0; kind < cores.count; kind++)
        of_core |= code->type == cores.kinds[kind].type;
    if (!of_core)
        return "its PMU cannot count it for one thread";
    return cores.count ? "this CPU lacks the event" : PZ_NO_PMU_REASON;
}

pz_count_status pz_perf_explain(int error, const pz_perf_code *code, char *reason, size_t size)
{
    switch (error) {
    case EACCES:
    case EPERM:
        return explain_denial(error, code, reason, size);
    case EMFILE:
    case ENFILE:
        snprintf(reason, size, "the process is out of file descriptors; raise `ulimit -n`");
        return PZ_COUNT_NO_RESOURCES;
    case ENOMEM:
        snprintf(reason, size, "the kernel is out of memory");
        return PZ_COUNT_NO_RESOURCES;
    case EBUSY:
    case ENOSPC:
        snprintf(reason, size, "another user has the PMU to itself");
        return PZ_COUNT_BUSY;
    default:
        snprintf(reason, size, "%s", why_unsupported(error, code));
        return PZ_COUNT_UNSUPPORTED;
    }
}
