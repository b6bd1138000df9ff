/* SPDX-License-Identifier: MIT */
/*
 * A session has two threads. The consumer sits in ProcessTrace and drives the accounting. The
 * fencer flushes the logger every few milliseconds and then writes a fence into it, so the fence
 * reaches the consumer behind everything that it vouches for.
 */
#include "counters/etw/session.h"

#include "counters/etw/records.h"
#include "counters/etw/sources.h"
#include "counters/module_windows.h"

#include <stdlib.h>
#include <string.h>

enum {
    FENCE_PERIOD_MS = 10,
    FENCE_MARGIN_MS = 1, /* for an event that has its timestamp but is not yet in a buffer */
    TIMEOUT_MS = 3000,   /* a result that takes longer is given up */
    PROBE_TRIES = 5,
    MAX_REGIONS = 1 << 16,
    MAX_THREADS = 4096,
    MAX_QUEUE_BYTES = 64 << 20
};

struct pz_etw_session {
    pz_etw_session *next; /* these two under sessions_lock */
    unsigned users;
    pz_etw_logger logger;
    pz_etw_decoder decoder; /* the consumer's alone */
    TRACEHANDLE trace;
    HANDLE consumer;
    HANDLE fencer;
    HANDLE stop_fencer;

    SRWLOCK lock; /* guards the rest */
    CONDITION_VARIABLE fenced;
    pz_etw_regions *regions;
    uint64_t last_closed_ticks;
    uint64_t settled_ticks;
    bool saw_counts;
    bool ended;
};

static SRWLOCK sessions_lock = SRWLOCK_INIT;
static pz_etw_session *sessions;

static void record_snapshots(void *context, const pz_etw_snapshot *snapshots, size_t count)
{
    pz_etw_session *session = context;
    AcquireSRWLockExclusive(&session->lock);
    pz_etw_regions_record(session->regions, snapshots, count);
    session->saw_counts = session->decoder.saw_counts;
    ReleaseSRWLockExclusive(&session->lock);
}

static void WINAPI consume_record(EVENT_RECORD *record)
{
    pz_etw_session *session = record->UserContext;
    pz_etw_fence fence;
    if (!pz_etw_decode(&session->decoder, record, &fence))
        return;
    AcquireSRWLockExclusive(&session->lock);
    pz_etw_regions_settle(session->regions, fence.settled_ticks);
    session->settled_ticks = fence.settled_ticks;
    session->saw_counts = session->decoder.saw_counts;
    ReleaseSRWLockExclusive(&session->lock);
    WakeAllConditionVariable(&session->fenced);
}

static DWORD WINAPI run_consumer(void *context)
{
    pz_etw_session *session = context;
    ULONG error = pz_etw()->process(&session->trace, 1, NULL, NULL);
    pz_etw_account_stats stats = pz_etw_account_statistics(session->decoder.account);
    pz_counters_log("the ETW session ended with code %lu; losses: %lu, late events: %lu", error,
                    (unsigned long)stats.loss_windows, (unsigned long)stats.late_events);
    AcquireSRWLockExclusive(&session->lock);
    session->ended = true;
    ReleaseSRWLockExclusive(&session->lock);
    WakeAllConditionVariable(&session->fenced);
    return 0;
}

static DWORD WINAPI run_fencer(void *context)
{
    pz_etw_session *session = context;
    HANDLE endings[] = {session->stop_fencer, session->consumer};
    while (WaitForMultipleObjects(2, endings, FALSE, FENCE_PERIOD_MS) == WAIT_TIMEOUT) {
        pz_etw_fence fence = {pz_windows_ticks() - pz_windows_ms_to_ticks(FENCE_MARGIN_MS)};
        if (pz_etw_logger_flush(&session->logger, &fence.lost_total) != ERROR_SUCCESS)
            continue;
        fence.counted_ticks = pz_windows_ticks();

        AcquireSRWLockShared(&session->lock);
        bool awaited = session->last_closed_ticks >= session->settled_ticks;
        ReleaseSRWLockShared(&session->lock);
        /* If no result is due, the fence can go out with the next flush. */
        if (pz_etw_write_fence(session->logger.handle, &fence) && awaited)
            pz_etw_logger_flush(&session->logger, NULL);
    }
    return 0;
}

void pz_etw_session_begin(pz_etw_session *session, pz_etw_ticket *ticket)
{
    AcquireSRWLockExclusive(&session->lock);
    ticket->id = pz_etw_regions_open(session->regions);
    bool ended = session->ended;
    ReleaseSRWLockExclusive(&session->lock);
    /* The handle of a session that has ended may be another session's by now. */
    bool written = !ended && pz_etw_write_marker(session->logger.handle, ticket->id, false);
    ticket->outcome = written ? PZ_ETW_PENDING : PZ_ETW_MARKER_FAILED;
}

void pz_etw_session_end(pz_etw_session *session, pz_etw_ticket *ticket)
{
    if (ticket->outcome == PZ_ETW_PENDING &&
        !pz_etw_write_marker(session->logger.handle, ticket->id, true))
        ticket->outcome = PZ_ETW_MARKER_FAILED;
    AcquireSRWLockExclusive(&session->lock);
    session->last_closed_ticks = ticket->closed_ticks = pz_windows_ticks();
    pz_etw_regions_close(session->regions, ticket->id, ticket->closed_ticks);
    ReleaseSRWLockExclusive(&session->lock);
}

pz_etw_outcome pz_etw_session_wait(pz_etw_session *session, pz_etw_ticket *ticket,
                                   uint32_t timeout_ms)
{
    uint64_t deadline = pz_windows_ticks() + pz_windows_ms_to_ticks(timeout_ms);
    uint64_t give_up = ticket->closed_ticks + pz_windows_ms_to_ticks(TIMEOUT_MS);
    AcquireSRWLockExclusive(&session->lock);
    while (ticket->outcome == PZ_ETW_PENDING) {
        uint64_t now = pz_windows_ticks();
        ticket->outcome = pz_etw_regions_result(session->regions, ticket->id, &ticket->counts);
        if (ticket->outcome == PZ_ETW_PENDING && (session->ended || now >= give_up))
            ticket->outcome = PZ_ETW_EVENTS_LOST;
        if (ticket->outcome != PZ_ETW_PENDING) {
            pz_etw_regions_release(session->regions, ticket->id);
        } else if (now < deadline) {
            uint64_t ns = pz_windows_ticks_to_ns((deadline < give_up ? deadline : give_up) - now);
            SleepConditionVariableSRW(&session->fenced, &session->lock, (DWORD)(ns / 1000000 + 1),
                                      0);
        } else {
            break;
        }
    }
    pz_etw_outcome outcome = ticket->outcome;
    ReleaseSRWLockExclusive(&session->lock);
    return outcome;
}

static void join(HANDLE thread)
{
    if (!thread)
        return;
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

/* Accepts a half-built session. */
static void destroy(pz_etw_session *session)
{
    if (session->stop_fencer) {
        SetEvent(session->stop_fencer);
        join(session->fencer);
        CloseHandle(session->stop_fencer);
    }
    pz_etw_logger_stop(&session->logger);
    if (session->trace != INVALID_PROCESSTRACE_HANDLE)
        pz_etw()->close(session->trace);
    join(session->consumer);
    pz_etw_account_free(session->decoder.account);
    pz_etw_regions_free(session->regions);
    free(session);
}

/* Gives Windows' code. */
static ULONG start_consuming(pz_etw_session *session)
{
    uint32_t counter_count = session->logger.source_count + 1;
    session->decoder.source_count = session->logger.source_count;
    session->decoder.account = pz_etw_account_new(
        &(pz_etw_account_config){pz_etw()->cpu_count(ALL_PROCESSOR_GROUPS), counter_count,
                                 MAX_THREADS, MAX_QUEUE_BYTES, record_snapshots, session});
    session->regions = pz_etw_regions_new(MAX_REGIONS, counter_count);
    if (!session->decoder.account || !session->regions)
        return ERROR_NOT_ENOUGH_MEMORY;

    EVENT_TRACE_LOGFILEW source = {.LoggerName = session->logger.name, .Context = session};
    source.EventRecordCallback = consume_record;
    source.ProcessTraceMode = PROCESS_TRACE_MODE_REAL_TIME | PROCESS_TRACE_MODE_RAW_TIMESTAMP |
                              PROCESS_TRACE_MODE_EVENT_RECORD;
    if ((session->trace = pz_etw()->open(&source)) == INVALID_PROCESSTRACE_HANDLE ||
        !(session->stop_fencer = CreateEventW(NULL, TRUE, FALSE, NULL)) ||
        !(session->consumer = CreateThread(NULL, 0, run_consumer, session, 0, NULL)) ||
        !(session->fencer = CreateThread(NULL, 0, run_fencer, session, 0, NULL)))
        return GetLastError() ? GetLastError() : ERROR_GEN_FAILURE;
    /* They must keep up even when the program has every CPU busy. */
    SetThreadPriority(session->consumer, THREAD_PRIORITY_HIGHEST);
    SetThreadPriority(session->fencer, THREAD_PRIORITY_HIGHEST);
    return ERROR_SUCCESS;
}

/* In a virtual machine every call can succeed while the events carry nothing, or zeros. */
static bool probe(pz_etw_session *session, pz_counter_event *failure)
{
    uint64_t deadline = pz_windows_ticks() + pz_windows_ms_to_ticks(TIMEOUT_MS);
    bool delivers = false;
    bool counts = false;
    for (int attempt = 0; attempt < PROBE_TRIES && pz_windows_ticks() < deadline; attempt++) {
        pz_etw_ticket ticket;
        pz_etw_session_begin(session, &ticket);
        pz_etw_session_end(session, &ticket);
        pz_etw_outcome outcome = pz_etw_session_wait(session, &ticket, PZ_WAIT_FOREVER);
        if (outcome == PZ_ETW_MARKER_FAILED)
            Sleep(2 * FENCE_PERIOD_MS); /* for buffers to come free */
        AcquireSRWLockExclusive(&session->lock);
        delivers = session->settled_ticks != 0;
        counts = session->saw_counts || !session->logger.source_count;
        ReleaseSRWLockExclusive(&session->lock);
        if (outcome == PZ_ETW_EXACT && counts)
            return true;
    }
    if (!delivers)
        pz_counter_event_refuse(failure, PZ_COUNT_UNSUPPORTED,
                                "the ETW session delivers no events");
    else if (!counts)
        pz_counter_event_refuse(failure, PZ_COUNT_UNSUPPORTED, "ETW's events carry no counts: %s",
                                pz_etw_advice_no_pmu);
    else
        pz_counter_event_refuse(failure, PZ_COUNT_LOST,
                                "ETW lost events in every trial region; try again when the "
                                "machine makes fewer system calls");
    return false;
}

/* Spares the machine a logger that the program never closed. */
static void stop_loggers(void)
{
    if (!TryAcquireSRWLockExclusive(&sessions_lock))
        return;
    for (pz_etw_session *session = sessions; session; session = session->next)
        pz_etw_logger_stop(&session->logger);
    ReleaseSRWLockExclusive(&sessions_lock);
}

static pz_etw_session *create(const ULONG *sources, uint32_t count, pz_counter_event *failure)
{
    pz_etw_session *session = calloc(1, sizeof *session);
    if (!session) {
        pz_counter_event_refuse(failure, PZ_COUNT_NO_RESOURCES, "out of memory");
        return NULL;
    }
    InitializeSRWLock(&session->lock);
    InitializeConditionVariable(&session->fenced);
    session->trace = INVALID_PROCESSTRACE_HANDLE;
    session->logger.source_count = count;
    memcpy(session->logger.sources, sources, count * sizeof *sources);

    if (pz_etw_logger_start(&session->logger, failure)) {
        pz_at_program_exit(PZ_EXIT_COUNTERS, stop_loggers);
        ULONG error = start_consuming(session);
        if (error != ERROR_SUCCESS)
            pz_counter_event_refuse(failure, PZ_COUNT_NO_RESOURCES,
                                    "cannot read the ETW session (error %lu)", error);
        else if (probe(session, failure))
            return session;
    }
    destroy(session);
    return NULL;
}

int pz_etw_session_column(const pz_etw_session *session, ULONG source)
{
    for (uint32_t i = 0; i < session->logger.source_count; i++)
        if (session->logger.sources[i] == source)
            return (int)i;
    return -1;
}

int pz_etw_session_clock_column(const pz_etw_session *session)
{
    return (int)session->logger.source_count;
}

static bool can_share(const pz_etw_session *session, const ULONG *sources, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (pz_etw_session_column(session, sources[i]) < 0)
            return false;
    return WaitForSingleObject(session->consumer, 0) == WAIT_TIMEOUT;
}

pz_etw_session *pz_etw_session_acquire(const ULONG *sources, uint32_t count,
                                       pz_counter_event *failure)
{
    if (!pz_etw()->query) {
        pz_counter_event_refuse(failure, PZ_COUNT_UNSUPPORTED, "%s", pz_etw_reason_no_etw);
        return NULL;
    }
    AcquireSRWLockExclusive(&sessions_lock);
    pz_etw_session *session = sessions;
    while (session && !can_share(session, sources, count))
        session = session->next;
    if (!session && (session = create(sources, count, failure))) {
        session->next = sessions;
        sessions = session;
    }
    if (session)
        session->users++;
    ReleaseSRWLockExclusive(&sessions_lock);
    return session;
}

void pz_etw_session_release(pz_etw_session *session)
{
    if (!session)
        return;
    AcquireSRWLockExclusive(&sessions_lock);
    if (--session->users == 0) {
        pz_etw_session **link = &sessions;
        while (*link != session)
            link = &(*link)->next;
        *link = session->next;
        destroy(session);
    }
    ReleaseSRWLockExclusive(&sessions_lock);
}
