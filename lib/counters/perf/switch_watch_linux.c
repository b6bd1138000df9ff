/* SPDX-License-Identifier: MIT */
/* Fetching the scheduler's counts of a thread's switches and migrations. */
#include "counters/perf/switch_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    NAP_NS = 20000,
    NAP_TRIES = 20
};

static const pz_group_plan migration_plan = {
    .core_kind = PZ_NO_CORE,
    .count = 1,
    .codes = {{PERF_TYPE_SOFTWARE, .user = true, .kernel = true, {PERF_COUNT_SW_CPU_MIGRATIONS}}},
};

static uint64_t switches_so_far(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return (uint64_t)usage.ru_nvcsw + (uint64_t)usage.ru_nivcsw;
}

static pz_perf_page *map_dummy_event(bool lasting)
{
    struct perf_event_attr attr = pz_perf_dummy_attr();
    int fd = lasting ? pz_perf_sys_open_ownerless(&attr, -1) : pz_perf_sys_open(&attr, -1);
    if (fd < 0)
        return NULL;
    pz_perf_page *page = pz_perf_map(fd, 0, false);
    pz_perf_close(fd);
    return page;
}

bool pz_switch_watch_works(void)
{
    static atomic_bool seen_to_work;
    if (seen_to_work)
        return true;

    pz_perf_page *page = map_dummy_event(false);
    for (int i = 0; page && i < NAP_TRIES; i++) {
        uint32_t lock = page->lock;
        uint64_t switches = switches_so_far();
        nanosleep(&(struct timespec){.tv_nsec = (long)NAP_NS << i / 2}, NULL);
        if (switches_so_far() != switches) {
            seen_to_work = page->lock != lock;
            break;
        }
    }
    pz_perf_unmap(page, 0);
    return seen_to_work;
}

bool pz_migrations_by_perf(void)
{
    pz_counter_group group;
    bool allowed = pz_counter_group_try(&migration_plan, &group) == 0;
    pz_counter_group_close(&group, true);
    return allowed;
}

uint64_t pz_migrations_from_proc(void)
{
    static const char key[] = "\nse.nr_migrations";
    int saved_errno = errno;
    char text[768];
    ssize_t length = 0;

    /* Not through libc, whose open and read are cancellation points. */
    int fd = (int)syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/sched", O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        length = syscall(SYS_read, fd, text, sizeof text - 1);
        pz_perf_close(fd);
    }
    text[length > 0 ? length : 0] = '\0';

    const char *line = strstr(text, key), *colon = line ? strchr(line, ':') : NULL;
    uint64_t count = colon && strchr(colon, '\n') ? strtoull(colon + 1, NULL, 10) : PZ_COUNT_NONE;
    errno = saved_errno;
    return count;
}

void pz_switch_watch_open(const pz_counter_plan *plan, pz_switch_watch *watch)
{
    watch->page = plan->watch_switches ? map_dummy_event(true) : NULL;
    watch->counts_migrations = plan->counts_migrations;
    watch->migration_event.count = 0;
    if (plan->migrations_by_perf)
        pz_counter_group_start(&migration_plan, &watch->migration_event);
    /* If that failed, /proc will do. */
    watch->migration_event.status = PZ_COUNT_EXACT;
    pz_switch_watch_fetch(watch);
}

void pz_switch_watch_close(pz_switch_watch *watch, bool unmap)
{
    if (unmap)
        pz_perf_unmap(watch->page, 0);
    watch->page = NULL;
    pz_counter_group_close(&watch->migration_event, unmap);
}

static uint64_t migrations_so_far(pz_counter_group *event)
{
    /* The two sources start from different numbers, so a thread never changes between them. */
    bool never_opened = event->count == 0 && event->status == PZ_COUNT_EXACT;
    return never_opened ? pz_migrations_from_proc() : pz_counter_group_value(event);
}

void pz_switch_watch_fetch(pz_switch_watch *watch)
{
    /* A switch in between leaves the lock stale, so the next reading fetches again. */
    uint32_t lock = watch->page ? watch->page->lock : 0;
    watch->switches = switches_so_far();
    if (watch->counts_migrations)
        watch->migrations = migrations_so_far(&watch->migration_event);
    atomic_signal_fence(memory_order_seq_cst);
    watch->lock = lock;
}
