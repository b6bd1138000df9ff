/* SPDX-License-Identifier: MIT */
/* The stand-in for ETW that fake_etw.h describes. It has one session. */
#include "fake_etw.h"

#include <wchar.h>

#include "check.h"

enum {
    SESSION = 0x51,
    CONSUMER = 0x52,
    FOREIGN_TID = 0x7ffffff0,
    MAX_SOURCES = 16
};

typedef struct fake_event {
    struct fake_event *next;
    EVENT_RECORD record;
    EVENT_HEADER_EXTENDED_DATA_ITEM items[2];
    uint64_t totals[MAX_SOURCES];
    unsigned char payload[32];
} fake_event;

typedef struct event_list {
    fake_event *first, *last;
} event_list;

typedef struct fake_cpu {
    DWORD tid;
    uint64_t units;
    event_list buffer;
} fake_cpu;

static const fake_source intel_sources[] = {{0, L"Timer"},
                                            {FAKE_ISSUES, L"TotalIssues"},
                                            {FAKE_BRANCHES, L"BranchInstructions"},
                                            {FAKE_MISSES, L"BranchMispredictions"},
                                            {FAKE_CYCLES, L"TotalCycles"},
                                            {0}};

static SRWLOCK lock = SRWLOCK_INIT;
static CONDITION_VARIABLE changed = CONDITION_VARIABLE_INIT;
static struct {
    fake_machine machine;
    WCHAR name[64], stopped_names[4096];
    unsigned start_count, source_count, next_cpu;
    ULONG sources[MAX_SOURCES], events_lost;
    bool events_chosen, stalled, preempt_markers;
    DWORD failing_tid;
    uint64_t last_ticks;
    EVENT_TRACE_LOGFILEW consumer;
    event_list flushed;
    fake_cpu cpus[FAKE_CPUS];
} etw;

static ULONG unlock_with(ULONG result)
{
    ReleaseSRWLockExclusive(&lock);
    WakeAllConditionVariable(&changed);
    return result;
}

static void append(event_list *list, event_list more)
{
    if (!more.first)
        return;
    *(list->first ? &list->last->next : &list->first) = more.first;
    list->last = more.last;
}

static void add_counters(fake_event *event, const fake_cpu *cpu)
{
    if (!etw.events_chosen || (etw.machine.bare_events && etw.machine.bare_events--))
        return;
    for (unsigned i = 0; i < etw.source_count && !etw.machine.reads_zero; i++)
        event->totals[i] = ((uint64_t)(cpu - etw.cpus + 1) << 40) + cpu->units * etw.sources[i];
    event->items[0] = (EVENT_HEADER_EXTENDED_DATA_ITEM){.ExtType = 7, .DataSize = 8};
    event->items[1] = (EVENT_HEADER_EXTENDED_DATA_ITEM){.ExtType = 8,
                                                        .DataSize = (USHORT)(etw.source_count * 8),
                                                        .DataPtr = (uintptr_t)event->totals};
    event->record.ExtendedData = event->items;
    event->record.ExtendedDataCount = 2;
}

static fake_event *log_event(fake_cpu *cpu, const GUID *provider, UCHAR opcode)
{
    /* Real events take longer than a tick. */
    uint64_t ticks;
    while ((ticks = pz_windows_ticks()) == etw.last_ticks)
        continue;
    etw.last_ticks = ticks;
    fake_event *event = calloc(1, sizeof *event);
    EVENT_HEADER *header = &event->record.EventHeader;
    header->Flags = EVENT_HEADER_FLAG_PROCESSOR_INDEX;
    header->ThreadId = MAXDWORD;
    header->TimeStamp.QuadPart = (LONGLONG)ticks;
    header->ProviderId = *provider;
    header->EventDescriptor.Opcode = opcode;
    event->record.BufferContext.ProcessorIndex = (USHORT)(cpu - etw.cpus);
    event->record.UserData = event->payload;
    append(&cpu->buffer, (event_list){event, event});
    return event;
}

static void log_system_call(fake_cpu *cpu, UCHAR opcode)
{
    add_counters(log_event(cpu, &pz_etw_perf_info_guid, opcode), cpu);
}

static void log_switch(fake_cpu *cpu, DWORD tid)
{
    fake_event *event = log_event(cpu, &pz_etw_thread_guid, 36);
    add_counters(event, cpu);
    memcpy(event->payload, (DWORD[]){tid, cpu->tid}, 2 * sizeof tid);
    event->record.UserDataLength = etw.machine.switch_bytes;
    cpu->tid = tid;
}

static fake_cpu *own_cpu(void)
{
    for (fake_cpu *cpu = etw.cpus; cpu < etw.cpus + FAKE_CPUS; cpu++)
        if (cpu->tid == GetCurrentThreadId())
            return cpu;
    /* A stride that visits all CPUs, and soon the pairs that differ only above the low byte. */
    do
        etw.next_cpu = (etw.next_cpu + 257) % FAKE_CPUS;
    while (etw.cpus[etw.next_cpu].tid);
    log_switch(&etw.cpus[etw.next_cpu], GetCurrentThreadId());
    return &etw.cpus[etw.next_cpu];
}

static void preempt(void)
{
    fake_cpu *cpu = own_cpu();
    log_switch(cpu, FOREIGN_TID);
    log_system_call(cpu, 51);
    cpu->units += 123456;
    log_system_call(cpu, 52);
    log_switch(cpu, 0);
    own_cpu();
}

static ULONG WINAPI start(TRACEHANDLE *handle, const WCHAR *name, EVENT_TRACE_PROPERTIES *wanted)
{
    CHECK(wanted->Wnode.Flags & WNODE_FLAG_TRACED_GUID);
    CHECK(wanted->LoggerNameOffset >= sizeof *wanted && !wanted->LogFileNameOffset);
    CHECK(wanted->LoggerNameOffset + 2 * (wcslen(name) + 1) <= wanted->Wnode.BufferSize);
    CHECK_EQUAL(wanted->LogFileMode, 0x02000100);
    CHECK_EQUAL(wanted->EnableFlags & 0xff, 0x90);
    CHECK_EQUAL(wanted->Wnode.ClientContext, 1);
    AcquireSRWLockExclusive(&lock);
    if (etw.machine.start_error || *etw.name)
        return unlock_with(*etw.name ? ERROR_NO_SYSTEM_RESOURCES : etw.machine.start_error);
    wcscpy(etw.name, name);
    etw.start_count++;
    etw.source_count = etw.events_chosen = 0;
    *handle = SESSION;
    return unlock_with(ERROR_SUCCESS);
}

static void flush_buffers(void)
{
    for (int i = FAKE_CPUS - 1; i >= 0; i--) {
        append(&etw.flushed, etw.cpus[i].buffer);
        etw.cpus[i].buffer = (event_list){0};
    }
}

static ULONG WINAPI control(TRACEHANDLE handle, const WCHAR *name, EVENT_TRACE_PROPERTIES *state,
                            ULONG code)
{
    CHECK(!handle && state->Wnode.BufferSize > sizeof *state);
    AcquireSRWLockExclusive(&lock);
    if (code == EVENT_TRACE_CONTROL_STOP && !wcsstr(etw.stopped_names, name))
        wcscat(etw.stopped_names, name);
    if (wcscmp(name, etw.name) != 0)
        return unlock_with(ERROR_WMI_INSTANCE_NOT_FOUND);
    if (code != EVENT_TRACE_CONTROL_QUERY)
        flush_buffers();
    if (code == EVENT_TRACE_CONTROL_STOP)
        *etw.name = L'\0';
    state->EventsLost = etw.events_lost;
    return unlock_with(ERROR_SUCCESS);
}

static ULONG WINAPI set(TRACEHANDLE handle, TRACE_INFO_CLASS what, void *data, ULONG bytes)
{
    CHECK_EQUAL(handle, SESSION);
    AcquireSRWLockExclusive(&lock);
    if (what == 8) {
        const CLASSIC_EVENT_ID *events = data;
        CHECK(!etw.events_chosen && bytes == 3 * 24);
        CHECK(events[0].Type == 36 && events[1].Type == 51 && events[2].Type == 52);
        etw.events_chosen = true;
        return unlock_with(ERROR_SUCCESS);
    }
    CHECK(what == 9 && !etw.source_count && bytes);
    if (bytes / sizeof(ULONG) > etw.machine.counters)
        return unlock_with(ERROR_BUSY);
    etw.source_count = bytes / sizeof(ULONG);
    memcpy(etw.sources, data, bytes);
    return unlock_with(ERROR_SUCCESS);
}

static ULONG WINAPI query(TRACEHANDLE handle, TRACE_INFO_CLASS what, void *data, ULONG bytes,
                          ULONG *needed)
{
    CHECK(!handle && what == 7);
    ULONG at = 0;
    for (const fake_source *source = etw.machine.sources; source->name; source++) {
        ULONG size = (ULONG)(24 + 2 * (wcslen(source->name) + 1) + 7) & ~7u;
        if (at + size <= bytes) {
            memcpy((char *)data + at, (ULONG[]){source[1].name ? size : 0, source->id}, 8);
            wcscpy((WCHAR *)(void *)((char *)data + at + 24), source->name);
        }
        at += size;
    }
    *needed = at;
    return at > bytes ? ERROR_BAD_LENGTH : ERROR_SUCCESS;
}

static TRACEHANDLE WINAPI open_trace(EVENT_TRACE_LOGFILEW *source)
{
    CHECK(wcscmp(source->LoggerName, etw.name) == 0 && source->ProcessTraceMode == 0x10001100);
    etw.consumer = *source;
    return CONSUMER;
}

static ULONG WINAPI process(TRACEHANDLE *handle, ULONG count, FILETIME *from, FILETIME *to)
{
    CHECK(*handle == CONSUMER && count == 1 && !from && !to);
    AcquireSRWLockExclusive(&lock);
    while (*etw.name || etw.flushed.first) {
        fake_event *event = etw.flushed.first;
        if (!event || (etw.stalled && *etw.name)) {
            SleepConditionVariableSRW(&changed, &lock, INFINITE, 0);
            continue;
        }
        etw.flushed.first = event->next;
        ReleaseSRWLockExclusive(&lock);
        event->record.UserContext = etw.consumer.Context;
        etw.consumer.EventRecordCallback(&event->record);
        free(event);
        AcquireSRWLockExclusive(&lock);
    }
    return unlock_with(ERROR_SUCCESS);
}

static ULONG WINAPI close_trace(TRACEHANDLE handle)
{
    CHECK_EQUAL(handle, CONSUMER);
    return ERROR_CTX_CLOSE_PENDING;
}

/* The call costs work of its own, which must stay out of the region that it opens or closes. */
static ULONG WINAPI write_event(TRACEHANDLE handle, EVENT_TRACE_HEADER *header)
{
    CHECK(handle == SESSION && (header->Flags & WNODE_FLAG_TRACED_GUID));
    AcquireSRWLockExclusive(&lock);
    if (!*etw.name)
        return unlock_with(ERROR_INVALID_HANDLE);
    bool fails = etw.failing_tid == GetCurrentThreadId();
    etw.failing_tid = fails ? 0 : etw.failing_tid;
    log_system_call(own_cpu(), 51);
    own_cpu()->units += FAKE_MARKER_UNITS;
    if (etw.preempt_markers)
        preempt();
    if (!fails) {
        fake_event *event = log_event(own_cpu(), &header->Guid, header->Class.Type);
        event->record.EventHeader.ThreadId = GetCurrentThreadId();
        event->record.UserDataLength = header->Size - sizeof *header;
        memcpy(event->payload, header + 1, event->record.UserDataLength);
    }
    if (etw.preempt_markers)
        preempt();
    log_system_call(own_cpu(), 52);
    return unlock_with(fails ? ERROR_NOT_ENOUGH_MEMORY : ERROR_SUCCESS);
}

static DWORD WINAPI cpu_count(WORD group)
{
    return group == ALL_PROCESSOR_GROUPS ? FAKE_CPUS : 64;
}

static BOOL WINAPI thread_cycles(HANDLE thread, ULONG64 *cycles)
{
    AcquireSRWLockExclusive(&lock);
    *cycles = own_cpu()->units * FAKE_CYCLES;
    return (BOOL)unlock_with(thread == GetCurrentThread());
}

void fake_etw_install(fake_machine machine)
{
    memset(&etw, 0, sizeof etw);
    etw.machine = machine;
    if (!machine.sources)
        etw.machine.sources = intel_sources;
    if (!machine.switch_bytes)
        etw.machine.switch_bytes = 28;
    if (machine.has_leftover)
        wcscpy(etw.name, L"perfzone-counters-2");
    *pz_etw() = (pz_etw_calls){start,   control,     set,         query,     open_trace,
                               process, close_trace, write_event, cpu_count, thread_cycles};
}

#define LOCKED(statement)                                                                          \
    do {                                                                                           \
        AcquireSRWLockExclusive(&lock);                                                            \
        statement;                                                                                 \
        unlock_with(0);                                                                            \
    } while (0)

void fake_work(uint64_t units)
{
    LOCKED(own_cpu()->units += units);
}

void fake_preempt(void)
{
    LOCKED(preempt());
}

void fake_preempt_around_markers(bool on)
{
    LOCKED(etw.preempt_markers = on);
}

static void lose_switch(bool counted)
{
    fake_cpu *cpu = own_cpu();
    /* If both switches go, only the count of lost events can tell. */
    if (!counted)
        log_switch(cpu, FOREIGN_TID);
    cpu->units += 123456;
    cpu->tid = GetCurrentThreadId();
    etw.events_lost += counted ? 2 : 0;
}

void fake_lose_switch(bool counted)
{
    LOCKED(lose_switch(counted));
}

void fake_send_lost_notice(void)
{
    LOCKED(log_event(own_cpu(), &pz_etw_lost_guid, 33));
}

void fake_fail_next_marker(void)
{
    LOCKED(etw.failing_tid = GetCurrentThreadId());
}

void fake_stall_delivery(bool on)
{
    LOCKED(etw.stalled = on);
}

void fake_stop_from_outside(void)
{
    LOCKED(*etw.name = L'\0');
}

const WCHAR *fake_session_name(void)
{
    return etw.name;
}

unsigned fake_start_count(void)
{
    return etw.start_count;
}

bool fake_was_stopped(const WCHAR *name)
{
    return wcsstr(etw.stopped_names, name) != NULL;
}
