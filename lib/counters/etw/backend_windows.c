/* SPDX-License-Identifier: MIT */
/* counters.h on Windows: sends each event to an ETW source, or to what can stand in for one. */
#include "counters/backend.h"

#include "counters/etw/session.h"
#include "counters/etw/sources.h"
#include "counters/names/event_names.h"

#include <intrin.h>
#include <stdlib.h>

typedef enum event_kind {
    REFUSED,
    SOURCE,
    SWITCHES,
    CPU_TIME,
    THREAD_CYCLES
} event_kind;

typedef struct event_plan {
    event_kind kind;
    ULONG source;
    int column; /* in the session's counts */
} event_plan;

struct pz_counters_backend {
    pz_etw_session *session;         /* NULL if no event needs one, or none could start */
    pz_count_status switches_status; /* with no session */
    bool reads_thread_cycles;
    event_plan plans[PZ_COUNTERS_MAX];
};

/* The readings at the beginning, and after the end their differences. */
typedef struct region_state {
    DWORD tid;
    uint64_t fine_ticks;
    uint64_t clock_ticks;
    uint64_t thread_cycles;
    pz_etw_ticket ticket;
} region_state;

_Static_assert(sizeof(region_state) <= PZ_REGION_BACKEND_BYTES, "it must fit in a pz_region");

static uint64_t fine_ticks(void)
{
#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
    return __rdtsc();
#else
    return pz_windows_ticks();
#endif
}

static bool read_thread_cycles(uint64_t *cycles)
{
    ULONG64 value = 0;
    bool read = pz_etw()->thread_cycles(GetCurrentThread(), &value);
    *cycles = value;
    return read;
}

static event_plan plan_event(const pz_etw_sources *sources, pz_counter_event *event)
{
    uint64_t cycles;
    if (pz_event_names_equal(event->text, "thread-cycles")) {
        if (read_thread_cycles(&cycles))
            return (event_plan){THREAD_CYCLES};
        pz_counter_event_refuse(event, PZ_COUNT_UNSUPPORTED,
                                "this system keeps no cycle time for threads");
        return (event_plan){REFUSED};
    }

    pz_generic_event generic;
    const char *name = pz_generic_event_find(event->text, &generic) ? generic.name : "";
    if (pz_event_names_equal(name, "context-switches"))
        return (event_plan){SWITCHES};
    if (pz_event_names_equal(name, "task-clock") || pz_event_names_equal(name, "cpu-clock"))
        return (event_plan){CPU_TIME};

    const pz_etw_source *source = pz_etw_sources_resolve(sources, event);
    if (!source)
        return (event_plan){REFUSED};
    pz_counters_log("%s is the source %s, id %u", event->text, source->name, source->id);
    return (event_plan){SOURCE, source->id};
}

static bool needs_session(event_kind kind)
{
    return kind == SOURCE || kind == SWITCHES || kind == CPU_TIME;
}

/* The sources that the plans name, each once, as far as there is room. */
static uint32_t gather_sources(const pz_counters *set, ULONG *sources)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < set->count && count < PZ_ETW_MAX_SOURCES; i++) {
        const event_plan *plan = &set->backend->plans[i];
        uint32_t known = 0;
        while (known < count && sources[known] != plan->source)
            known++;
        if (plan->kind == SOURCE && known == count)
            sources[count++] = plan->source;
    }
    return count;
}

static void start_session(pz_counters *set)
{
    pz_counters_backend *backend = set->backend;
    ULONG sources[PZ_ETW_MAX_SOURCES];
    uint32_t source_count = gather_sources(set, sources);
    pz_counter_event failure = {.status = PZ_COUNT_EXACT};
    backend->session = pz_etw_session_acquire(sources, source_count, &failure);
    if (!backend->session) {
        pz_counters_log("no ETW session: %s", failure.reason);
        backend->switches_status = failure.status;
    }

    bool wants_software = false;
    for (uint32_t i = 0; i < set->count; i++)
        wants_software |= backend->plans[i].kind == SWITCHES || backend->plans[i].kind == CPU_TIME;
    /* Switches and time on the CPU need no counters, so they survive the counters' refusal. */
    if (!backend->session && source_count && wants_software)
        backend->session = pz_etw_session_acquire(sources, 0, &(pz_counter_event){0});

    for (uint32_t i = 0; i < set->count; i++) {
        event_plan *plan = &backend->plans[i];
        if (!needs_session(plan->kind))
            continue;
        plan->column = !backend->session ? -1
                       : plan->kind == SOURCE
                           ? pz_etw_session_column(backend->session, plan->source)
                           : pz_etw_session_clock_column(backend->session);
        if (plan->column >= 0)
            continue;
        plan->kind = REFUSED;
        if (failure.status != PZ_COUNT_EXACT)
            pz_counter_event_refuse(&set->events[i], failure.status, "%s", failure.reason);
        else
            pz_counter_event_refuse(&set->events[i], PZ_COUNT_NO_ROOM,
                                    "Windows granted only the counters before it: the CPU has no "
                                    "more, or another program holds this one");
    }
}

pz_status pz_counters_backend_open(pz_counters *set)
{
    pz_counters_backend *backend = calloc(1, sizeof *backend);
    if (!backend)
        return PZ_ERR_MEMORY;
    set->backend = backend;
    backend->switches_status = PZ_COUNT_UNSUPPORTED;

    /* A session slows the whole machine, so none starts for a set that has no use for it. */
    bool wants_session = set->count == 0;
    pz_etw_sources sources = pz_etw_sources_list();
    for (uint32_t i = 0; i < set->count; i++) {
        backend->plans[i] = plan_event(&sources, &set->events[i]);
        wants_session |= needs_session(backend->plans[i].kind);
        backend->reads_thread_cycles |= backend->plans[i].kind == THREAD_CYCLES;
    }
    free(sources.all);
    if (wants_session)
        start_session(set);
    return PZ_OK;
}

void pz_counters_backend_close(pz_counters *set)
{
    pz_etw_session_release(set->backend->session);
    free(set->backend);
}

void pz_counters_backend_begin(pz_counters *set, pz_region *region)
{
    region_state *state = pz_region_backend_state(region);
    DWORD host_error = GetLastError();
    state->tid = GetCurrentThreadId();
    if (set->backend->session)
        pz_etw_session_begin(set->backend->session, &state->ticket);
    if (set->backend->reads_thread_cycles)
        read_thread_cycles(&state->thread_cycles);
    SetLastError(host_error);
    state->clock_ticks = pz_windows_ticks();
    state->fine_ticks = fine_ticks();
}

pz_status pz_counters_backend_end(pz_counters *set, pz_region *region)
{
    region_state *state = pz_region_backend_state(region);
    if (state->tid != GetCurrentThreadId())
        return PZ_ERR_STATE;
    state->fine_ticks = fine_ticks() - state->fine_ticks;
    state->clock_ticks = pz_windows_ticks() - state->clock_ticks;
    DWORD host_error = GetLastError();
    uint64_t cycles;
    if (set->backend->reads_thread_cycles)
        state->thread_cycles =
            read_thread_cycles(&cycles) ? cycles - state->thread_cycles : PZ_COUNT_NONE;
    if (set->backend->session)
        pz_etw_session_end(set->backend->session, &state->ticket);
    SetLastError(host_error);
    return PZ_OK;
}

bool pz_counters_backend_has_totals(const pz_counters *set)
{
    (void)set;
    return false;
}

uint64_t pz_counters_backend_peek(pz_counters *set, bool at_end, uint64_t *totals)
{
    (void)set, (void)at_end, (void)totals;
    return 0;
}

pz_status pz_counters_backend_collect(pz_counters *set, pz_region *region, uint32_t timeout_ms,
                                      pz_region_result *result)
{
    const pz_counters_backend *backend = set->backend;
    region_state *state = pz_region_backend_state(region);
    const pz_etw_counts *counts = &state->ticket.counts;
    pz_count_status status = backend->switches_status;
    if (backend->session) {
        pz_etw_outcome outcome = pz_etw_session_wait(backend->session, &state->ticket, timeout_ms);
        if (outcome == PZ_ETW_PENDING)
            return PZ_ERR_TIMEOUT;
        status = outcome == PZ_ETW_EXACT ? PZ_COUNT_EXACT : PZ_COUNT_LOST;
    }

    result->elapsed_ticks = state->fine_ticks;
    result->elapsed_ns = pz_windows_ticks_to_ns(state->clock_ticks);
    result->context_switches_status = status;
    if (status == PZ_COUNT_EXACT)
        result->context_switches = counts->switches;
    for (uint32_t i = 0; i < set->count; i++) {
        const event_plan *plan = &backend->plans[i];
        result->status[i] = status;
        if (plan->kind == THREAD_CYCLES) {
            result->values[i] = state->thread_cycles;
            result->status[i] =
                state->thread_cycles == PZ_COUNT_NONE ? PZ_COUNT_LOST : PZ_COUNT_EXACT;
        } else if (status == PZ_COUNT_EXACT && plan->kind != REFUSED) {
            uint64_t value = counts->values[plan->column];
            result->values[i] = plan->kind == SWITCHES   ? counts->switches
                                : plan->kind == CPU_TIME ? pz_windows_ticks_to_ns(value)
                                                         : value;
        }
    }
    return PZ_OK;
}
