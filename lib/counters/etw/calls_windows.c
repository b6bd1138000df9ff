/* SPDX-License-Identifier: MIT */
/* The real ETW calls and the kernel's event GUIDs. */
#include "counters/etw/calls.h"

#include "counters/module_windows.h"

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
    pz_find_system_function("advapi32.dll", "TraceQueryInformation", &calls.query);
    return TRUE;
}

pz_etw_calls *pz_etw(void)
{
    static INIT_ONCE once = INIT_ONCE_STATIC_INIT;
    InitOnceExecuteOnce(&once, fill_table, NULL, NULL);
    return &calls;
}
