/* SPDX-License-Identifier: MIT */
/* Opening, reading through the kernel, and closing one thread's group of perf events. */
#include "counters/perf/group.h"

#include <errno.h>

/* What read() gives for the read_format below. */
typedef struct group_answer {
    uint64_t count, enabled_ns, running_ns;
    struct {
        uint64_t value, id;
    } members[PZ_COUNTERS_MAX];
} group_answer;

static int open_member(const pz_group_plan *plan, unsigned member, int leader_fd, bool lasting)
{
    struct perf_event_attr attr = pz_perf_attr(&plan->codes[member]);

    attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED |
                       PERF_FORMAT_TOTAL_TIME_RUNNING;
    /* A member that joins a running group may not start until the next context switch. */
    attr.disabled = member == 0;
    attr.pinned = member == 0 && plan->pinned;
#ifdef __aarch64__
    /* Bit 1 asks for user access. A 32-bit counter will do: the kernel extends it. */
    if (plan->user_reads)
        attr.config1 |= 2;
#endif
    return lasting ? pz_perf_sys_open_ownerless(&attr, leader_fd)
                   : pz_perf_sys_open(&attr, leader_fd);
}

static int open_group(const pz_group_plan *plan, bool lasting, pz_counter_group *group)
{
    group->count = 0;
    group->user_reads = plan->user_reads;

    for (unsigned i = 0; i < plan->count; i++) {
        int fd = open_member(plan, i, i == 0 ? -1 : group->handles[0].fd, lasting);
        if (fd < 0) {
            pz_counter_group_close(group, true);
            return -fd;
        }
        group->count++;
        group->handles[i].fd = -1;
        group->pages[i] = plan->user_reads ? pz_perf_map(fd, 0, false) : NULL;
        group->user_reads &= group->pages[i] != NULL;
        if (i > 0 && group->pages[i]) {
            pz_perf_close(fd);
        } else if (!pz_perf_keep(fd, &group->handles[i])) {
            pz_counter_group_close(group, true);
            return EMFILE;
        }
    }

    int error = -pz_perf_sys_ioctl(group->handles[0].fd, PERF_EVENT_IOC_ENABLE, NULL);
    if (error)
        pz_counter_group_close(group, true);
    return error;
}

int pz_counter_group_try(const pz_group_plan *plan, pz_counter_group *group)
{
    return open_group(plan, false, group);
}

void pz_counter_group_start(const pz_group_plan *plan, pz_counter_group *group)
{
    int error = open_group(plan, true, group);

    /* It worked when the set was opened, so this is a shortage or a privilege since dropped. */
    if (error == 0)
        group->status = PZ_COUNT_EXACT;
    else if (error == EACCES || error == EPERM)
        group->status = PZ_COUNT_DENIED;
    else
        group->status = error == EBUSY ? PZ_COUNT_BUSY : PZ_COUNT_NO_RESOURCES;
    if (error)
        pz_counters_log("a thread could not open its events: errno %d", error);
}

void pz_counter_group_close(pz_counter_group *group, bool unmap)
{
    /* Members first: without their leader they would each be scheduled alone. */
    for (; group->count > 0; group->count--) {
        if (unmap)
            pz_perf_unmap(group->pages[group->count - 1], 0);
        pz_perf_release(&group->handles[group->count - 1]);
    }
    group->user_reads = false;
}

pz_count_status pz_counter_group_read(pz_counter_group *group, pz_group_reading *reading)
{
    const pz_perf_handle *leader = &group->handles[0];
    group_answer answer;
    size_t size = offsetof(group_answer, members) + group->count * sizeof *answer.members;

    ssize_t got = pz_perf_sys_read(leader->fd, &answer, size);
    if (got == 0 && pz_perf_sys_ioctl(leader->fd, PERF_EVENT_IOC_ENABLE, NULL) == 0)
        return PZ_COUNT_BUSY;
    if (got != (ssize_t)size || answer.members[0].id != leader->id) {
        /* The host closed it, and the number may be one of its own by now: never read it again. */
        pz_counter_group_close(group, true);
        return group->status = PZ_COUNT_LOST;
    }
    reading->enabled_ns = answer.enabled_ns;
    reading->missed_ns = answer.enabled_ns - answer.running_ns;
    for (unsigned i = 0; i < group->count; i++)
        reading->values[i] = answer.members[i].value;
    return PZ_COUNT_EXACT;
}

uint64_t pz_counter_group_value(pz_counter_group *group)
{
    pz_group_reading reading;
    bool read = group->count > 0 && pz_counter_group_read(group, &reading) == PZ_COUNT_EXACT;
    return read ? reading.values[0] : PZ_COUNT_NONE;
}
