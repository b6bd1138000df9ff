/* SPDX-License-Identifier: MIT */
/* The hits stay in the event's one page of ring, which they never fill. */
#include "observe/waits/breakpoint.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
static const uint8_t argument_registers[] = {5, 4, 3, 2, 16, 17}; /* PERF_REG_X86_DI and so on */
#define CODE_BREAKPOINT_BYTES sizeof(long)
#else
static const uint8_t argument_registers[] = {0, 1, 2, 3, 4, 5};
#define CODE_BREAKPOINT_BYTES 4
#endif

typedef struct hit_record {
    struct perf_event_header header;
    uint64_t ns, abi, argument;
} hit_record;

_Static_assert(PZ_BREAKPOINT_HITS_MAX * sizeof(hit_record) < 4096, "the hits fit in a page");

int pz_breakpoint_set(pz_breakpoint *breakpoint, uint32_t tid, uint64_t address, bool is_on_code,
                      int argument)
{
    struct perf_event_attr attr =
        pz_perf_attr(&(pz_perf_code){.type = PERF_TYPE_BREAKPOINT, .user = true});
    attr.bp_type = is_on_code ? HW_BREAKPOINT_X : HW_BREAKPOINT_W;
    attr.bp_addr = address;
    attr.bp_len = is_on_code ? CODE_BREAKPOINT_BYTES : sizeof(uint32_t);
    attr.sample_period = attr.disabled = attr.use_clockid = 1;
    attr.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER;
    attr.sample_regs_user = UINT64_C(1) << argument_registers[argument];
    attr.clockid = CLOCK_MONOTONIC_RAW;

    int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno;
    *breakpoint = (pz_breakpoint){pz_perf_map(fd, 1, true)};
    if (breakpoint->page)
        syscall(SYS_ioctl, fd, PERF_EVENT_IOC_REFRESH, PZ_BREAKPOINT_HITS_MAX);
    pz_perf_close(fd);
    return breakpoint->page ? 0 : ENOMEM;
}

void pz_breakpoint_clear(pz_breakpoint *breakpoint)
{
    pz_perf_unmap(breakpoint->page, 1);
    breakpoint->page = NULL;
}

uint32_t pz_breakpoint_hit_count(const pz_breakpoint *breakpoint)
{
    uint64_t count =
        __atomic_load_n(&breakpoint->page->data_head, __ATOMIC_ACQUIRE) / sizeof(hit_record);
    return count < PZ_BREAKPOINT_HITS_MAX ? (uint32_t)count : PZ_BREAKPOINT_HITS_MAX;
}

pz_hit pz_breakpoint_hit(const pz_breakpoint *breakpoint, uint32_t index)
{
    const char *ring = (const char *)breakpoint->page + breakpoint->page->data_offset;
    hit_record record;
    memcpy(&record, ring + index * sizeof record, sizeof record);
    if (record.header.type != PERF_RECORD_SAMPLE || record.header.size != sizeof record)
        return (pz_hit){0, UINT64_MAX};
    return (pz_hit){record.ns, record.argument};
}
