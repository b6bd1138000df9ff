/* SPDX-License-Identifier: MIT */
/* Decides how each event is counted, by trying it: alone first, then beside the ones before it. */
#include "counters/counter_plan.h"

#include <errno.h>
#include <inttypes.h>

#include "counters/arm_pmu.h"
#include "counters/event_spec.h"
#include "counters/region_clock.h"
#include "counters/switch_watch.h"

enum {
    TIMING_TRIES = 8,
    SOFTWARE_CGROUP_SWITCHES = 11
};

typedef struct planner {
    pz_counters *set;
    pz_counter_plan *plan;
    pz_core_pmus cores;
} planner;

/*
 * 0 if the group opens and gets its counters, EAGAIN if it opens and does not, or else open's
 * errno. Opening alone proves nothing, since the NMI watchdog may hold a counter; a pinned group
 * finds that out at once.
 */
static int try_group(const pz_group_plan *wanted)
{
    pz_group_plan pinned = *wanted;
    pz_counter_group group;
    pz_group_reading reading;

    pinned.pinned = wanted->core_kind != PZ_NO_CORE;
    int error = pz_counter_group_open(&pinned, &group);
    if (error == 0 && pz_counter_group_read(&group, &reading) != PZ_COUNT_EXACT)
        error = EAGAIN;
    pz_counter_group_close(&group, true);
    return error;
}

static int try_alone(pz_group_plan *alone, bool may_count_kernel)
{
    pz_perf_code *code = &alone->codes[0];
    int error = try_group(alone);

    /* Some PMUs, such as msr, cannot tell user from kernel and refuse to be asked to. */
    if (error == EINVAL && may_count_kernel && alone->core_kind == PZ_NO_CORE && !code->kernel) {
        code->kernel = true;
        error = try_group(alone);
    }
    return error;
}

static void refuse_for(pz_counter_event *event, int error, const pz_perf_code *code)
{
    if (error == EAGAIN)
        pz_counter_event_refuse(event, PZ_COUNT_BUSY,
                                "the counter it needs is taken, by another profiler or the NMI "
                                "watchdog (`sysctl kernel.nmi_watchdog=0` frees one)");
    else
        event->status = pz_perf_explain(error, code, event->reason, sizeof event->reason);
}

static pz_group_plan *last_group_like(pz_counter_plan *plan, const pz_group_plan *alone)
{
    for (unsigned i = plan->group_count; i-- > 0;)
        if (plan->groups[i].core_kind == alone->core_kind && plan->groups[i].type == alone->type)
            return &plan->groups[i];
    return NULL;
}

/* Puts the event in `alone` with the others of its PMU; false if it had to be refused. */
static bool join_group(planner *p, const pz_group_plan *alone, pz_counter_event *event)
{
    pz_group_plan *group = last_group_like(p->plan, alone);
    int error = 0;

    if (group) {
        group->events[group->count] = alone->events[0];
        group->codes[group->count++] = alone->codes[0];
        error = try_group(group);
        if (error == 0)
            return true;
        group->count--;
    }

    bool is_full = error == EINVAL || error == ENOSPC || error == EAGAIN;
    bool may_take_turns = (p->set->flags & PZ_COUNTERS_MULTIPLEX) && p->cores.count == 1;
    if ((!group || (is_full && may_take_turns)) && p->plan->group_count < PZ_GROUPS_MAX) {
        p->plan->groups[p->plan->group_count++] = *alone;
        return true;
    }
    if (error == 0)
        pz_counter_event_refuse(event, PZ_COUNT_NO_ROOM, "the set uses too many PMUs");
    else if (is_full && error != EAGAIN)
        pz_counter_event_refuse(event, PZ_COUNT_NO_ROOM,
                                "it does not fit on the PMU beside the %u events before it; ask "
                                "for fewer at a time",
                                group->count);
    else
        refuse_for(event, error, &alone->codes[0]);
    return false;
}

static pz_group_plan group_of_one(const planner *p, unsigned index, int core_kind,
                                  const pz_perf_code *code)
{
    /* Tracepoints count in software, so one read() serves them and the software events. */
    uint32_t type = code->type == PERF_TYPE_TRACEPOINT ? PERF_TYPE_SOFTWARE : code->type;
    return (pz_group_plan){.type = core_kind == PZ_NO_CORE ? type : 0,
                           .core_kind = core_kind,
                           .pinned = core_kind != PZ_NO_CORE && p->cores.count > 1,
                           .count = 1,
                           .events = {(uint8_t)index},
                           .codes = {*code}};
}

static void plan_core_event(planner *p, unsigned index, const pz_event_spec *spec)
{
    pz_counter_event *event = &p->set->events[index];
    unsigned placed = 0;

    for (int kind = 0; kind < PZ_CORE_KINDS_MAX; kind++) {
        if (!(spec->core_kinds >> kind & 1))
            continue;
        pz_group_plan alone = group_of_one(p, index, kind, &spec->codes[kind]);
        int error = try_alone(&alone, false);
        if (error == 0 && !pz_arm_pmu_implements(&p->cores.kinds[kind], &alone.codes[0]))
            error = ENOENT;
        if (error)
            refuse_for(event, error, &alone.codes[0]);
        else
            placed += join_group(p, &alone, event);
    }
    if (placed == 0)
        return;
    /* One kind of core is enough: a region that strays onto another is marked. */
    event->status = PZ_COUNT_EXACT;
    event->reason[0] = '\0';
    p->plan->events[index].source = PZ_SOURCE_GROUPS;
    p->plan->events[index].on_all_cores = placed >= p->cores.count;
}

static bool is_software(const pz_perf_code *code, uint64_t config)
{
    return code->type == PERF_TYPE_SOFTWARE && code->config[0] == config;
}

static void plan_migrations(planner *p, unsigned index)
{
    p->plan->migrations_by_perf = pz_migrations_by_perf();
    if (!p->plan->migrations_by_perf && pz_migrations_from_proc() == PZ_COUNT_NONE) {
        refuse_for(&p->set->events[index], EACCES, &(pz_perf_code){.kernel = true});
        return;
    }
    p->plan->counts_migrations = true;
    p->plan->events[index].source = PZ_SOURCE_MIGRATIONS;
}

static void plan_other_event(planner *p, unsigned index, pz_event_spec *spec)
{
    pz_counter_plan *plan = p->plan;
    pz_perf_code *code = &spec->codes[0];

    if (is_software(code, PERF_COUNT_SW_CONTEXT_SWITCHES)) {
        plan->events[index].source = PZ_SOURCE_SWITCHES;
        return;
    }
    if (is_software(code, PERF_COUNT_SW_CPU_MIGRATIONS)) {
        plan_migrations(p, index);
        return;
    }
    /* These fire only in the kernel: kept to user mode they would open, and read a false 0. */
    if (code->type == PERF_TYPE_TRACEPOINT || is_software(code, SOFTWARE_CGROUP_SWITCHES))
        code->user = code->kernel = true;

    pz_group_plan alone = group_of_one(p, index, PZ_NO_CORE, code);
    int error = try_alone(&alone, !spec->has_modifier);
    bool is_fault = is_software(code, PERF_COUNT_SW_PAGE_FAULTS) ||
                    is_software(code, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
                    is_software(code, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
    if (error) {
        refuse_for(&p->set->events[index], error, &alone.codes[0]);
    } else if (is_fault && plan->ring_count < PZ_FAULT_RINGS_MAX &&
               !(p->set->flags & (PZ_COUNTERS_NO_FAULT_RING | PZ_COUNTERS_SYSCALL_READS))) {
        plan->events[index].ring = (uint8_t)plan->ring_count;
        plan->ring_events[plan->ring_count] = (uint8_t)index;
        plan->ring_codes[plan->ring_count++] = *code;
        plan->events[index].source = PZ_SOURCE_FAULT_RING;
    } else if (join_group(p, &alone, &p->set->events[index])) {
        plan->events[index].source = PZ_SOURCE_GROUPS;
    }
}

/* The least time that a read takes, or UINT64_MAX if it cannot be done that way. */
static uint64_t time_read(pz_counter_group *group, bool in_user_space)
{
    uint64_t least_ns = UINT64_MAX;

    for (int i = 0; i < TIMING_TRIES; i++) {
        pz_group_reading reading;
        uint64_t start_ns = pz_region_clock_system_ns();
        bool read = in_user_space ? pz_counter_group_user_read(group, &reading)
                                  : pz_counter_group_read(group, &reading) == PZ_COUNT_EXACT;
        uint64_t ns = pz_region_clock_system_ns() - start_ns;
        if (read && ns < least_ns)
            least_ns = ns;
    }
    return least_ns;
}

/* A hypervisor may trap each rdpmc, and one read() for the whole group is then quicker. */
static bool user_reads_are_quicker(const pz_group_plan *wanted)
{
    pz_group_plan trial = *wanted;
    pz_counter_group group;

    trial.pinned = trial.user_reads = true;
    if (pz_counter_group_open(&trial, &group) != 0)
        return false;
    uint64_t user_ns = group.user_reads ? time_read(&group, true) : UINT64_MAX;
    uint64_t kernel_ns = time_read(&group, false);
    pz_counter_group_close(&group, true);

    if (user_ns != UINT64_MAX)
        pz_counters_log(PZ_USER_READ_NAME " takes %" PRIu64 " ns, read() %" PRIu64 " ns", user_ns,
                        kernel_ns);
    return user_ns < kernel_ns;
}

static void choose_reads(planner *p)
{
    pz_counter_plan *plan = p->plan;
    bool hybrid = p->cores.count > 1, quicker = false;

    /* Scaling needs the kernel's times. And on big.LITTLE a move between cores in mid-read makes
     * mrs raise SIGILL. */
    bool allowed = !(p->set->flags & PZ_COUNTERS_SYSCALL_READS) &&
                   (hybrid ? !PZ_ON_ARM : plan->group_count - plan->first_core_group == 1);
    /* On a hybrid CPU, only the group of the core we happen to be on can be timed. */
    for (unsigned i = plan->first_core_group; allowed && i < plan->group_count; i++)
        quicker |= user_reads_are_quicker(&plan->groups[i]);
    for (unsigned i = plan->first_core_group; i < plan->group_count; i++)
        plan->groups[i].user_reads = quicker;
}

static const char *method_of(const pz_counter_plan *plan, const pz_event_plan *event)
{
    switch (event->source) {
    case PZ_SOURCE_GROUPS:
        return plan->groups[__builtin_ctz(event->groups)].user_reads ? PZ_USER_READ_NAME : "read()";
    case PZ_SOURCE_FAULT_RING:
        return "a ring of fault records";
    case PZ_SOURCE_SWITCHES:
        return plan->watch_switches ? "getrusage(), after a switch only" : "getrusage()";
    default:
        return plan->migrations_by_perf ? "read(), after a switch" : "/proc, after a switch";
    }
}

void pz_counter_plan_make(pz_counters *set, pz_counter_plan *plan)
{
    planner p = {.set = set, .plan = plan};
    pz_event_spec specs[PZ_COUNTERS_MAX];

    pz_core_pmus_find(&p.cores);
    plan->cpu_clock = pz_region_clock_start();
    plan->watch_switches = !(set->flags & PZ_COUNTERS_SYSCALL_READS) && pz_switch_watch_works();

    for (unsigned i = 0; i < set->count; i++)
        if (pz_event_spec_parse(&set->events[i], &p.cores, set->flags & PZ_COUNTERS_KERNEL,
                                &specs[i]) &&
            !specs[i].core_kinds)
            plan_other_event(&p, i, &specs[i]);
    plan->first_core_group = plan->group_count;
    for (unsigned i = 0; i < set->count; i++)
        if (set->events[i].status == PZ_COUNT_EXACT && specs[i].core_kinds)
            plan_core_event(&p, i, &specs[i]);
    choose_reads(&p);

    for (unsigned g = 0; g < plan->group_count; g++)
        for (unsigned member = 0; member < plan->groups[g].count; member++)
            plan->events[plan->groups[g].events[member]].groups |= 1u << g;
    for (unsigned i = 0; i < set->count; i++)
        if (plan->events[i].source != PZ_SOURCE_NONE)
            pz_counters_log("%s: counted by %s", set->events[i].name,
                            method_of(plan, &plan->events[i]));
}
