/* SPDX-License-Identifier: MIT */
/* The real ETW calls, the session's clock and the kernel's event GUIDs. */
#include "counters/etw_calls.h"

#include <string.h>

const GUID pz_etw_thread_guid = {
    0x3d6fa8d1, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}};
const GUID pz_etw_perf_info_guid = {
    0xce1dbfb4, 0x137e, 0x4da6, {0x87, 0xb0, 0x3f, 0x59, 0xaa, 0x10, 0x2c, 0xbc}};
const GUID pz_etw_lost_guid = {
    0x6a399ae0, 0x4bc6, 0x4de9, {0x87, 0x0b, 0x36, 0x57, 0xf8, 0x94, 0x7e, 0x7e}};

static pz_etw_calls calls;

static BOOL CALLBACK fill_table(INIT_ONCE *once, void *parameter, void **context)
{
    (void)once, (void)parameter, (void)context;
    calls = (pz_etw_calls){.start = StartTraceW,
                           .control = ControlTraceW,
                           .set = TraceSetInformation,
                           .open = OpenTraceW,
                           .process = ProcessTrace,
                           .close = CloseTrace,
                           .write = TraceEvent,
                           .cpu_count = GetMaximumProcessorCount,
                           .thread_cycles = QueryThreadCycleTime};
    /* Not linked, and not sought in sechost: either way Wine ends the process at the call. */
    FARPROC query = GetProcAddress(GetModuleHandleW(L"advapi32.dll"), "TraceQueryInformation");
    memcpy(&calls.query, &query, sizeof query);
    return TRUE;
}

pz_etw_calls *pz_etw(void)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, fill_table, NULL, NULL);
    return &calls;
}

static uint64_t ticks_per_second(void)
{
    LARGE_INTEGER frequency;
    QueryPerformanceFrequency(&frequency);
    return (uint64_t)frequency.QuadPart;
}

uint64_t pz_etw_ticks(void)
{
    LARGE_INTEGER now;
    QueryPerformanceCounter(&now);
    return (uint64_t)now.QuadPart;
}

uint64_t pz_etw_ticks_to_ns(uint64_t ticks)
{
    uint64_t rate = ticks_per_second();
    return ticks / rate * 1000000000u + ticks % rate * 1000000000u / rate;
}

uint64_t pz_etw_ms_to_ticks(uint32_t ms)
{
    return ticks_per_second() * ms / 1000;
}
