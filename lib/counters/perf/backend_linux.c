/* SPDX-License-Identifier: MIT */
/*
 * Regions on Linux: a reading at each end, subtracted in place. The cheapest and most sensitive
 * counters are read nearest the code, so that they see the least of the others being read.
 *
 *   switches, software groups, faults, clock, hardware | code | the same, backwards
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "counters/perf/region_clock.h"
#include "counters/perf/thread_counters.h"

/* Scaling means little until a group has had a few turns, which last 1 to 4 ms each. */
enum {
    LEAST_SCALED_RUN_NS = 10000000
};

/* Between the ends, each figure is the negated first reading; afterwards, the difference. */
typedef struct __attribute__((may_alias)) region_state {
    uint64_t thread_id, generation;
    uint64_t ticks, ns, switches, migrations;
    uint32_t idle_groups; /* pinned groups that were off the PMU at either end */
    uint8_t status;       /* of everything but the time */
    uint8_t migration_status;
    uint8_t ring_status[PZ_FAULT_RINGS_MAX];
    uint8_t group_status[PZ_GROUPS_MAX];
    struct {
        uint64_t enabled_ns, missed_ns;
    } groups[PZ_GROUPS_MAX];
    uint64_t values[PZ_UNASKED_EVENT + 1];
} region_state;

_Static_assert(sizeof(region_state) <= PZ_REGION_BACKEND_BYTES, "a region's size is fixed");

#define INLINE static inline __attribute__((always_inline))

typedef enum region_end {
    FIRST,
    LAST
} region_end;

INLINE void account(uint64_t *figure, uint64_t reading, region_end end)
{
    *figure = end == FIRST ? -reading : *figure + reading;
}

INLINE void read_switches(pz_switch_watch *watch, region_state *state, region_end end)
{
    if (!pz_switch_watch_is_current(watch))
        pz_switch_watch_fetch(watch);
    account(&state->switches, watch->switches, end);
    account(&state->migrations, watch->migrations, end);
    if (watch->migrations == PZ_COUNT_NONE)
        state->migration_status = PZ_COUNT_LOST;
}

INLINE void read_rings(const pz_counter_plan *plan, pz_thread_counters *counters,
                       region_state *state, region_end end)
{
    for (unsigned i = 0; i < plan->ring_count; i++) {
        uint64_t count = pz_fault_ring_count(&counters->rings[i]);
        account(&state->values[plan->ring_events[i]], count, end);
        if (count == PZ_COUNT_NONE)
            state->ring_status[i] = (uint8_t)counters->rings[i].fallback.status;
    }
}

/*
 * A pinned group is either counting, or idle because the thread is on another kind of core, or
 * evicted. Only the kernel can tell the last two apart, but its answer holds until the next switch.
 * An eviction counts as time enabled, which nothing else here does.
 */
static pz_count_status read_pinned_group(pz_thread_counters *counters, unsigned index,
                                         region_state *state, pz_group_reading *reading)
{
    pz_thread_group *group = &counters->groups[index];
    pz_switch_watch *watch = &counters->watch;
    bool user_reads = group->events.user_reads;

    if (user_reads && pz_counter_group_user_read(&group->events, true, reading)) {
        reading->enabled_ns = group->evictions;
        return PZ_COUNT_EXACT;
    }
    if (user_reads && !pz_switch_watch_is_current(watch))
        pz_switch_watch_fetch(watch);
    /* A running group gets here too: on a register that is unsafe, or with user access off. */
    pz_perf_page *page = group->events.pages[0];
    bool is_idle = user_reads && page->cap_user_rdpmc && page->index == 0;
    if (!is_idle || group->idle_since_switches != watch->switches) {
        pz_count_status status = pz_counter_group_read(&group->events, &group->idle);
        group->evictions += status == PZ_COUNT_BUSY;
        if (status != PZ_COUNT_EXACT)
            return status;
        group->idle_since_switches = is_idle ? watch->switches : PZ_COUNT_NONE;
    }
    state->idle_groups |= (uint32_t)is_idle << index;
    *reading = group->idle;
    reading->enabled_ns = group->evictions;
    return PZ_COUNT_EXACT;
}

INLINE void account_group(const pz_group_plan *members, unsigned index,
                          const pz_group_reading *reading, region_state *state, region_end end)
{
    account(&state->groups[index].enabled_ns, reading->enabled_ns, end);
    account(&state->groups[index].missed_ns, reading->missed_ns, end);
    /* On a hybrid CPU an event is in several groups, so these start from zero and add up. */
    for (unsigned i = 0; i < members->count; i++)
        state->values[members->events[i]] +=
            end == FIRST ? -reading->values[i] : reading->values[i];
}

INLINE void read_group(const pz_counter_plan *plan, pz_thread_counters *counters, unsigned index,
                       region_state *state, region_end end)
{
    const pz_group_plan *members = &plan->groups[index];
    pz_counter_group *events = &counters->groups[index].events;
    pz_count_status status = events->status;
    pz_group_reading reading;

    if (status == PZ_COUNT_EXACT && members->pinned)
        status = read_pinned_group(counters, index, state, &reading);
    else if (status == PZ_COUNT_EXACT &&
             !(events->user_reads && pz_counter_group_user_read(events, false, &reading)))
        status = pz_counter_group_read(events, &reading);
    if (status != PZ_COUNT_EXACT) {
        state->group_status[index] = (uint8_t)status;
        return;
    }

    account_group(members, index, &reading, state, end);
}

static __attribute__((noinline)) void read_groups_first(const pz_counter_plan *plan,
                                                        pz_thread_counters *counters, unsigned from,
                                                        unsigned to, region_state *state)
{
    for (unsigned i = from; i < to; i++)
        read_group(plan, counters, i, state, FIRST);
}

static __attribute__((noinline)) void read_groups_last(const pz_counter_plan *plan,
                                                       pz_thread_counters *counters, unsigned from,
                                                       unsigned to, region_state *state)
{
    for (unsigned i = to; i-- > from;)
        read_group(plan, counters, i, state, LAST);
}

/* What runs here is counted, so the usual case, one group read in user space, makes no call. */
INLINE void read_core_groups(const pz_counter_plan *plan, pz_thread_counters *counters,
                             region_state *state, region_end end)
{
    unsigned first = plan->first_core_group;
    const pz_group_plan *members = &plan->groups[first];
    const pz_counter_group *events = &counters->groups[first].events;
    pz_group_reading reading;

    pz_pmu_fence();
    if (events->user_reads && !members->pinned &&
        pz_counter_group_user_read(events, false, &reading))
        account_group(members, first, &reading, state, end);
    else if (end == FIRST)
        read_groups_first(plan, counters, first, plan->group_count, state);
    else
        read_groups_last(plan, counters, first, plan->group_count, state);
    pz_pmu_fence();
}

void pz_counters_backend_begin(pz_counters *set, pz_region *region)
{
    const pz_counter_plan *plan = &set->backend->plan;
    region_state *state = pz_region_backend_state(region);
    pz_thread_counters *counters = pz_thread_counters_get(set);

    /* Written before any reading, so that a fault on the region's own memory is not counted. */
    memset(state, 0, offsetof(region_state, groups));
    state->values[PZ_UNASKED_EVENT] = 0;
    state->thread_id = pz_this_counter_thread.id;
    if (!counters) {
        state->status = PZ_COUNT_NO_RESOURCES;
        state->ticks = pz_region_clock_ticks(plan->cpu_clock);
        return;
    }
    state->generation = counters->generation;
    if (plan->group_count > 0)
        memset(state->values, 0, set->count * sizeof *state->values);

    read_switches(&counters->watch, state, FIRST);
    if (plan->first_core_group > 0)
        read_groups_first(plan, counters, 0, plan->first_core_group, state);
    read_rings(plan, counters, state, FIRST);
    state->ticks = pz_region_clock_ticks(plan->cpu_clock);
    if (plan->first_core_group < plan->group_count)
        read_core_groups(plan, counters, state, FIRST);
}

pz_status pz_counters_backend_end(pz_counters *set, pz_region *region)
{
    const pz_counter_plan *plan = &set->backend->plan;
    region_state *state = pz_region_backend_state(region);
    if (state->thread_id != pz_this_counter_thread.id)
        return PZ_ERR_STATE;

    /* The generation differs in a forked child, and after the thread's exit handlers have run. */
    pz_thread_counters *counters = pz_thread_counters_get(set);
    bool comparable = counters && counters->generation == state->generation;
    if (comparable && plan->first_core_group < plan->group_count)
        read_core_groups(plan, counters, state, LAST);
    uint64_t now_ticks = pz_region_clock_ticks(plan->cpu_clock);
    if (comparable) {
        read_rings(plan, counters, state, LAST);
        if (plan->first_core_group > 0)
            read_groups_last(plan, counters, 0, plan->first_core_group, state);
        read_switches(&counters->watch, state, LAST);
    } else if (state->status == PZ_COUNT_EXACT) {
        state->status = PZ_COUNT_LOST;
    }

    state->ticks = now_ticks > state->ticks ? now_ticks - state->ticks : 0;
    state->ns = plan->cpu_clock ? pz_region_clock_ns(state->ticks, now_ticks) : state->ticks;
    return PZ_OK;
}

static pz_count_status judge_group(const pz_counter_plan *plan, const pz_event_plan *event,
                                   const region_state *state, unsigned index, uint64_t *value)
{
    const pz_group_plan *group = &plan->groups[index];
    uint64_t enabled_ns = state->groups[index].enabled_ns;
    uint64_t missed_ns = state->groups[index].missed_ns;

    if (state->group_status[index] != PZ_COUNT_EXACT)
        return state->group_status[index];
    if (group->pinned) {
        bool strayed = missed_ns != 0 || (state->idle_groups >> index & 1);
        if (enabled_ns != 0)
            return PZ_COUNT_BUSY;
        return strayed && !event->on_all_cores ? PZ_COUNT_OTHER_CORE : PZ_COUNT_EXACT;
    }
    if (missed_ns == 0)
        return PZ_COUNT_EXACT;
    /* A page's times are stale, so only readings from the kernel can be scaled. */
    if (group->user_reads || missed_ns > enabled_ns || enabled_ns - missed_ns < LEAST_SCALED_RUN_NS)
        return PZ_COUNT_NOT_SCHEDULED;
    *value = (uint64_t)((double)*value * (double)enabled_ns / (double)(enabled_ns - missed_ns));
    return PZ_COUNT_ESTIMATED;
}

static pz_count_status judge_event(const pz_counter_plan *plan, unsigned index,
                                   const region_state *state, uint64_t *value)
{
    const pz_event_plan *event = &plan->events[index];
    pz_count_status status = PZ_COUNT_EXACT;

    switch (event->source) {
    case PZ_SOURCE_SWITCHES:
        *value = state->switches;
        break;
    case PZ_SOURCE_MIGRATIONS:
        *value = state->migrations;
        return state->migration_status;
    case PZ_SOURCE_FAULT_RING:
        *value = state->values[index];
        return state->ring_status[event->ring];
    case PZ_SOURCE_GROUPS:
        *value = state->values[index] * (event->scale ? event->scale : 1);
        for (uint32_t left = event->groups; left && status == PZ_COUNT_EXACT; left &= left - 1)
            status = judge_group(plan, event, state, (unsigned)__builtin_ctz(left), value);
        if (status == PZ_COUNT_EXACT && event->approximate)
            status = PZ_COUNT_ESTIMATED;
        break;
    case PZ_SOURCE_NONE:
        break;
    }
    return status;
}

pz_status pz_counters_backend_collect(pz_counters *set, pz_region *region, uint32_t timeout_ms,
                                      pz_region_result *result)
{
    const region_state *state = pz_region_backend_state(region);

    (void)timeout_ms;
    result->elapsed_ticks = state->ticks;
    result->elapsed_ns = state->ns;
    result->context_switches = state->switches;
    result->context_switches_status = state->status;
    for (unsigned i = 0; i < set->count; i++)
        result->status[i] = state->status != PZ_COUNT_EXACT
                                ? state->status
                                : judge_event(&set->backend->plan, i, state, &result->values[i]);
    return PZ_OK;
}

bool pz_counters_backend_has_totals(const pz_counters *set)
{
    for (unsigned i = 0; i < set->count; i++) {
        pz_event_source source = set->backend->plan.events[i].source;
        if (set->events[i].status != PZ_COUNT_EXACT ||
            (source != PZ_SOURCE_FAULT_RING && source != PZ_SOURCE_SWITCHES))
            return false;
    }
    return set->backend->plan.watch_switches;
}

INLINE uint64_t read_totals(const pz_counters *set, const pz_thread_counters *counters,
                            uint64_t *totals)
{
    const pz_event_plan *event = set->backend->plan.events;

    for (const uint64_t *end = totals + set->count; totals < end; totals++, event++) {
        if (event->source == PZ_SOURCE_SWITCHES)
            *totals = counters->watch.switches;
        else if (counters->rings[event->ring].page)
            *totals = pz_fault_ring_length(&counters->rings[event->ring]);
        else
            return 0;
    }
    return counters->generation;
}

/* The system call that fetches the switches lies outside the readings of faults. */
static __attribute__((noinline)) uint64_t peek_fully(pz_counters *set, bool at_end,
                                                     uint64_t *totals)
{
    pz_thread_counters *counters = pz_thread_counters_get(set);
    if (!counters || (at_end && !read_totals(set, counters, totals)))
        return 0;
    pz_switch_watch_fetch(&counters->watch);
    if (!at_end)
        return read_totals(set, counters, totals);
    for (unsigned i = 0; i < set->count; i++) {
        if (set->backend->plan.events[i].source == PZ_SOURCE_SWITCHES)
            totals[i] = counters->watch.switches;
    }
    return counters->generation;
}

uint64_t pz_counters_backend_peek(pz_counters *set, bool at_end, uint64_t *totals)
{
    const pz_thread_counters *counters = pz_thread_counters_cached(set);

    if (counters && pz_switch_watch_is_current(&counters->watch))
        return read_totals(set, counters, totals);
    return peek_fully(set, at_end, totals);
}

pz_status pz_counters_backend_open(pz_counters *set)
{
    int saved_errno = errno;
    set->backend = calloc(1, sizeof *set->backend);
    if (!set->backend)
        return PZ_ERR_MEMORY;
    pz_counter_plan_make(set, &set->backend->plan);
    if (!pz_thread_counters_register(set->backend)) {
        free(set->backend);
        return PZ_ERR_MEMORY;
    }

    /* Run the code once, so that the caller's first region does not count paging it in. */
    pz_region region;
    pz_region_begin(set, &region);
    pz_region_end(set, &region);
    errno = saved_errno;
    return PZ_OK;
}

void pz_counters_backend_close(pz_counters *set)
{
    pz_thread_counters_unregister(set->backend);
    free(set->backend);
}
