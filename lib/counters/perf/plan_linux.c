/* SPDX-License-Identifier: MIT */
/* Decides how each event is counted, by trying it: alone first, then beside the ones before it. */
#include "counters/perf/plan.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "counters/perf/arm_pmu.h"
#include "counters/perf/event_spec.h"
#include "counters/perf/intel_pmu.h"
#include "counters/perf/region_clock.h"
#include "counters/perf/switch_watch.h"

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
    int error = pz_counter_group_try(&pinned, &group);
    if (error == 0 && pz_counter_group_read(&group, &reading) != PZ_COUNT_EXACT)
        error = EAGAIN;
    pz_counter_group_close(&group, true);
    return error;
}

static void insert_member(pz_group_plan *group, unsigned place, unsigned index,
                          const pz_perf_code *code)
{
    size_t moved = group->count++ - place;

    memmove(&group->events[place + 1], &group->events[place], moved * sizeof *group->events);
    memmove(&group->codes[place + 1], &group->codes[place], moved * sizeof *group->codes);
    group->events[place] = (uint8_t)index;
    group->codes[place] = *code;
}

/*
 * Gives `group` one more event, and tries it. The kernel takes a top-down share only in a group
 * that `slots` leads, and then counts it in the leader's modes.
 */
static int try_with(pz_group_plan *group, unsigned index, const pz_perf_code *code)
{
    const pz_perf_code *leader = &group->codes[0];

    if (code->topdown && !leader->topdown && group->count < PZ_COUNTERS_MAX) {
        pz_perf_code slots = *code;
        slots.config[0] = PZ_INTEL_SLOTS_CONFIG;
        slots.topdown = PZ_TOPDOWN_SLOTS;
        insert_member(group, 0, PZ_UNASKED_EVENT, &slots);
    }
    if (group->count == PZ_COUNTERS_MAX ||
        (code->topdown && (code->user != leader->user || code->kernel != leader->kernel)))
        return ENOSPC;
    if (code->topdown == PZ_TOPDOWN_SLOTS && group->events[0] == PZ_UNASKED_EVENT)
        group->events[0] = (uint8_t)index;
    else
        insert_member(group, group->count, index, code);
    return try_group(group);
}

static int try_alone(const planner *p, unsigned index, int core_kind, const pz_perf_code *code,
                     pz_group_plan *alone)
{
    /* Tracepoints count in software, so one read() serves them and the software events. */
    uint32_t type = code->type == PERF_TYPE_TRACEPOINT ? PERF_TYPE_SOFTWARE : code->type;

    *alone = (pz_group_plan){.type = core_kind == PZ_NO_CORE ? type : 0,
                             .core_kind = core_kind,
                             .pinned = core_kind != PZ_NO_CORE && p->cores.count > 1};
    return try_with(alone, index, code);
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
static bool join_group(planner *p, const pz_group_plan *alone)
{
    unsigned index = alone->events[alone->count - 1];
    const pz_perf_code *code = &alone->codes[alone->count - 1];
    pz_counter_event *event = &p->set->events[index];
    pz_group_plan *group = last_group_like(p->plan, alone);
    int error = 0;

    if (group) {
        pz_group_plan larger = *group;
        error = try_with(&larger, index, code);
        if (error == 0) {
            *group = larger;
            return true;
        }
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
        refuse_for(event, error, code);
    return false;
}

/* False if this kind of core cannot count the event, which has then been refused. */
static bool place_on_core(planner *p, unsigned index, int kind, pz_perf_code code)
{
    pz_counter_event *event = &p->set->events[index];
    const pz_pmu *pmu = &p->cores.kinds[kind];
    pz_group_plan alone;

    if (pz_intel_pmu_only_samples(pmu, &code)) {
        pz_counter_event_refuse(event, PZ_COUNT_UNSUPPORTED,
                                "it works only when sampled, as by `perf mem`; to count loads, use "
                                "L1-dcache-loads");
        return false;
    }
    code.topdown = pz_intel_pmu_topdown_role(pmu, &code);

    int error = try_alone(p, index, kind, &code, &alone);
    /* Before Linux 6.6, a generic event cannot choose among Arm's PMUs. */
    if ((error == ENOENT || error == EINVAL) && p->cores.count > 1 &&
        pz_arm_pmu_own_code(pmu, &code))
        error = try_alone(p, index, kind, &code, &alone);
    /* Apple's cores cannot count in a guest, and insist on being asked not to. */
    if (error == EOPNOTSUPP) {
        code.exclude_guest = true;
        error = try_alone(p, index, kind, &code, &alone);
    }
    if (error == 0 && !pz_arm_pmu_implements(pmu, &code))
        error = ENOENT;
    if (error)
        refuse_for(event, error, &code);
    return error == 0 && join_group(p, &alone);
}

static void plan_core_event(planner *p, unsigned index, const pz_event_spec *spec)
{
    pz_counter_event *event = &p->set->events[index];
    uint32_t scale = spec->codes[__builtin_ctz(spec->core_kinds)].scale;
    unsigned placed = 0;

    /* Counts are added up before they are scaled. */
    for (int kind = 0; kind < PZ_CORE_KINDS_MAX; kind++)
        if (spec->core_kinds >> kind & 1 && spec->codes[kind].scale == scale)
            placed += place_on_core(p, index, kind, spec->codes[kind]);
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

    pz_group_plan alone;
    int error = try_alone(p, index, PZ_NO_CORE, code, &alone);
    /* Some PMUs, such as msr, cannot tell user from kernel and refuse to be asked to. */
    if (error == EINVAL && !spec->has_modifier && !code->kernel) {
        code->kernel = true;
        error = try_alone(p, index, PZ_NO_CORE, code, &alone);
    }
    bool is_fault = is_software(code, PERF_COUNT_SW_PAGE_FAULTS) ||
                    is_software(code, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
                    is_software(code, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
    if (error) {
        refuse_for(&p->set->events[index], error, code);
    } else if (is_fault && plan->ring_count < PZ_FAULT_RINGS_MAX &&
               !(p->set->flags & (PZ_COUNTERS_NO_FAULT_RING | PZ_COUNTERS_SYSCALL_READS))) {
        plan->events[index].ring = (uint8_t)plan->ring_count;
        plan->ring_events[plan->ring_count] = (uint8_t)index;
        plan->ring_codes[plan->ring_count++] = *code;
        plan->events[index].source = PZ_SOURCE_FAULT_RING;
    } else if (join_group(p, &alone)) {
        plan->events[index].source = PZ_SOURCE_GROUPS;
    }
}

/* The least time that a read takes, or UINT64_MAX if it cannot be done that way. */
static uint64_t time_read(pz_counter_group *group, bool hybrid, bool in_user_space)
{
    uint64_t least_ns = UINT64_MAX;

    for (int i = 0; i < TIMING_TRIES; i++) {
        pz_group_reading reading;
        uint64_t start_ns = pz_region_clock_system_ns();
        bool read = in_user_space ? pz_counter_group_user_read(group, hybrid, &reading)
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
    if (pz_counter_group_try(&trial, &group) != 0)
        return false;
    uint64_t user_ns = group.user_reads ? time_read(&group, wanted->pinned, true) : UINT64_MAX;
    uint64_t kernel_ns = time_read(&group, wanted->pinned, false);
    pz_counter_group_close(&group, true);

    if (user_ns != UINT64_MAX)
        pz_counters_log(PZ_USER_READ_NAME " takes %" PRIu64 " ns, read() %" PRIu64 " ns", user_ns,
                        kernel_ns);
    return user_ns < kernel_ns;
}

/* For a share, rdpmc gives a register of fractions; and only read() starts them afresh. */
static bool has_share(const pz_group_plan *group)
{
    for (unsigned i = 0; i < group->count; i++)
        if (group->codes[i].topdown == PZ_TOPDOWN_SHARE)
            return true;
    return false;
}

static void choose_reads(planner *p)
{
    pz_counter_plan *plan = p->plan;
    bool hybrid = p->cores.count > 1, quicker = false;

    /* Scaling needs the kernel's times, and on big.LITTLE no register is safe. */
    bool allowed = !(p->set->flags & PZ_COUNTERS_SYSCALL_READS) &&
                   (hybrid ? !PZ_ON_ARM : plan->group_count - plan->first_core_group == 1);
    /* On a hybrid CPU, only the group of the core we happen to be on can be timed. */
    for (unsigned i = plan->first_core_group; allowed && i < plan->group_count; i++)
        quicker |= !has_share(&plan->groups[i]) && user_reads_are_quicker(&plan->groups[i]);
    for (unsigned i = plan->first_core_group; i < plan->group_count; i++)
        plan->groups[i].user_reads = quicker && !has_share(&plan->groups[i]);
}

static void link_members(pz_counter_plan *plan, unsigned index)
{
    const pz_group_plan *group = &plan->groups[index];

    for (unsigned i = 0; i < group->count; i++) {
        if (group->events[i] == PZ_UNASKED_EVENT)
            continue;
        pz_event_plan *event = &plan->events[group->events[i]];
        event->groups |= 1u << index;
        event->approximate |= group->codes[i].topdown == PZ_TOPDOWN_SHARE;
        event->scale = group->codes[i].scale;
    }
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

    for (unsigned i = 0; i < plan->group_count; i++)
        link_members(plan, i);
    for (unsigned i = 0; i < set->count; i++)
        if (plan->events[i].source != PZ_SOURCE_NONE)
            pz_counters_log("%s: counted by %s", set->events[i].name,
                            method_of(plan, &plan->events[i]));
}
