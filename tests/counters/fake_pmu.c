/* SPDX-License-Identifier: MIT */
/* The model PMU. Each event's descriptor is a memfd, so that mapping it gives the model's page. */
#include "fake_pmu.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "counters/perf/calls.h"
#include "counters/perf/region_clock.h"
#include "counters/perf/user_read.h"
#include "workloads.h"

enum {
    EVENTS_MAX = 1024,
    WIDTH = 48,
    FIXED_COUNTER = 1 << 30,
    SHARES_REGISTER = 1 << 29,
    E_CORE_GENERAL_COUNTERS = 6,
    E_CORE_FIXED_COUNTERS = 3,
    SLOW_NS = 300000
};

typedef struct fake_event {
    ino_t inode;
    struct fake_event *leader;
    struct perf_event_mmap_page *page;
    uint32_t core, code, register_number;
    unsigned members, general_counters; /* these and the rest are the leader's */
    bool pinned, enabled, running, evicted;
    uint64_t enabled_ns, running_ns;
    uint64_t count;
} fake_event;

volatile fake_pmu pmu;
static fake_event events[EVENTS_MAX];
static unsigned event_count;

static fake_event *event_of(int fd)
{
    struct stat file;
    for (unsigned i = fstat(fd, &file) == 0 ? event_count : 0; i-- > 0;)
        if (events[i].inode == file.st_ino)
            return &events[i];
    return NULL;
}

static long real(long result)
{
    return result < 0 ? -errno : result;
}

static void dawdle(void)
{
    for (uint64_t end = pz_region_clock_system_ns() + SLOW_NS; pz_region_clock_system_ns() < end;) {
    }
}

void fake_pmu_schedule(void)
{
    for (unsigned i = 0; i < event_count; i++) {
        fake_event *event = &events[i], *leader = event->leader;
        if (event == leader) {
            bool wanted = event->enabled && !event->evicted && event->core == pmu.core;
            bool fits = event->members + pmu.taken <= pmu.counters;
            event->evicted |= wanted && event->pinned && !fits;
            event->running = wanted && fits && (event->pinned || !pmu.shared_out);
        }
        /* The register starts a little below zero, so that it wraps under test. */
        struct perf_event_mmap_page *page = event->page;
        page->lock += 2;
        page->cap_user_rdpmc = pmu.user_access;
        page->pmc_width = WIDTH;
        page->index = leader->running && pmu.user_access ? event->register_number + 1 : 0;
        page->offset = (int64_t)event->count + (page->index ? 500 + page->lock * 7 : 0);
        page->time_enabled = leader->enabled_ns;
        page->time_running = leader->running_ns;
    }
}

void fake_pmu_work(uint64_t units, uint64_t ns)
{
    for (fake_event *event = events; event < events + event_count; event++) {
        event->enabled_ns += event->enabled && !event->evicted ? ns : 0;
        event->running_ns += event->running ? ns : 0;
        bool counts = event->leader->running && event->code != FAKE_LOAD_LATENCY;
        event->count += counts ? units * (event->code + 1) : 0;
    }
}

static bool e_cores_have(uint32_t number)
{
    return number < E_CORE_GENERAL_COUNTERS || (number ^ FIXED_COUNTER) < E_CORE_FIXED_COUNTERS;
}

static uint32_t register_for(bool generic, uint32_t code, const fake_event *leader)
{
    if (generic && code <= PERF_COUNT_HW_INSTRUCTIONS)
        return FIXED_COUNTER | (code == PERF_COUNT_HW_CPU_CYCLES);
    if (code == FAKE_SLOTS)
        return FIXED_COUNTER | 3;
    if (!generic && code >= FAKE_RETIRING && (code & 0xff) == 0)
        return SHARES_REGISTER;
    return leader ? leader->general_counters : 0;
}

int pz_perf_sys_open(struct perf_event_attr *attr, int group_fd)
{
    bool generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    if (!generic && attr->type != FAKE_P_CORE && attr->type != FAKE_E_CORE)
        return (int)real(syscall(SYS_perf_event_open, attr, 0, -1, group_fd, 0));

    fake_event *leader = event_of(group_fd), *event = &events[event_count];
    uint32_t chosen = generic ? (uint32_t)(attr->config >> 32) : attr->type;
    uint32_t core = chosen ? chosen : FAKE_P_CORE, code = (uint32_t)attr->config;
    uint32_t number = register_for(generic, code, leader);
    if (generic && chosen && pmu.choice_error)
        return -pmu.choice_error;
    if (generic && core == FAKE_E_CORE && code < 64 && (pmu.e_cores_lack >> code & 1))
        return -ENOENT;
    if (pmu.host_only && !attr->exclude_guest)
        return -EOPNOTSUPP;
    if (core == FAKE_E_CORE && !e_cores_have(number))
        return -EINVAL;
    if (number == SHARES_REGISTER && (!leader || leader->code != FAKE_SLOTS))
        return -EINVAL;
    if (leader && (leader->core != core || leader->members == pmu.counters))
        return -EINVAL;

    struct stat file;
    int fd = memfd_create("event", 0);
    if (event_count++ == EVENTS_MAX || ftruncate(fd, getpagesize()) != 0 || fstat(fd, &file) != 0)
        abort();
    *event = (fake_event){
        .inode = file.st_ino,
        .leader = leader ? leader : event,
        .page = mmap(NULL, (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
        .core = core,
        .code = code,
        .register_number = number,
        .pinned = attr->pinned,
        .enabled = !attr->disabled,
    };
    event->leader->members++;
    event->leader->general_counters += number < SHARES_REGISTER;
    return fd;
}

/* Who owns an event is tested on the real kernel. */
int pz_perf_sys_open_ownerless(struct perf_event_attr *attr, int group_fd)
{
    return pz_perf_sys_open(attr, group_fd);
}

ssize_t pz_perf_sys_read(int fd, void *bytes, size_t size)
{
    fake_event *leader = event_of(fd);
    if (!leader)
        return real(read(fd, bytes, size));
    pmu.reads++;
    if (!pmu.rdpmc_is_slow)
        dawdle();
    if (leader->evicted)
        return 0;

    uint64_t answer[3 + 2 * PZ_COUNTERS_MAX] = {leader->members, leader->enabled_ns,
                                                leader->running_ns};
    size_t words = 3;
    for (fake_event *event = leader; event < events + event_count; event++) {
        if (event->leader == leader) {
            answer[words++] = event->count;
            answer[words++] = event->inode;
        }
    }
    if (size < words * sizeof *answer)
        return -ENOSPC;
    memcpy(bytes, answer, words * sizeof *answer);
    return (ssize_t)(words * sizeof *answer);
}

int pz_perf_sys_ioctl(int fd, unsigned long request, void *argument)
{
    fake_event *event = event_of(fd);
    if (!event)
        return (int)real(syscall(SYS_ioctl, fd, request, argument));
    if (request == PERF_EVENT_IOC_ID) {
        *(uint64_t *)argument = event->inode;
    } else if (request == PERF_EVENT_IOC_ENABLE) {
        event->enabled = true;
        event->evicted = false;
        fake_pmu_schedule();
    }
    return 0;
}

#ifdef __x86_64__
/* The model never hears of a close, so the newest event on a register is the one that has it. */
static uint64_t register_value(uint32_t number)
{
    const uint64_t no_count = 0xbad;

    for (unsigned i = number == SHARES_REGISTER ? 0 : event_count; i-- > 0;)
        if (events[i].register_number == number && events[i].leader->running)
            return (events[i].count - (uint64_t)events[i].page->offset) &
                   ((UINT64_C(1) << WIDTH) - 1);
    return no_count;
}

static void answer_rdpmc(int signal, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uint32_t number = (uint32_t)registers[REG_RCX];

    (void)signal;
    if (info->si_code != SI_KERNEL || memcmp((void *)registers[REG_RIP], "\x0f\x33", 2) != 0)
        abort();
    pmu.rdpmcs++;
    if (pmu.rdpmc_is_slow)
        dawdle();
    if (!pmu.user_access)
        abort();
    if (pmu.rdpmcs == pmu.moves_at_rdpmc) {
        pmu.core = FAKE_E_CORE;
        fake_pmu_schedule();
        nap(1);
    }
    pmu.faults += pmu.core == FAKE_E_CORE && !e_cores_have(number);
    uint64_t value = register_value(number);
    if (pmu.rdpmc_races) {
        pmu.rdpmc_races = false;
        fake_pmu_schedule();
    }
    registers[REG_RAX] = (greg_t)(uint32_t)value;
    registers[REG_RDX] = (greg_t)(value >> 32);
    registers[REG_RIP] += 2;
}
#endif

bool fake_pmu_reset(void)
{
    for (; event_count > 0; event_count--)
        munmap(events[event_count - 1].page, (size_t)getpagesize());
    pmu = (fake_pmu){.counters = 6, .user_access = true, .core = FAKE_P_CORE};
#ifdef __x86_64__
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer_rdpmc, .sa_flags = SA_SIGINFO},
              NULL);
    pz_pmu_register(0);
    pz_pmu_fence();
#endif
    return pmu.rdpmcs == 1;
}
