/* SPDX-License-Identifier: MIT */
/*
 * A logger outlives a program that crashes, and goes on holding the counters. So loggers have a
 * few fixed names, and whoever uses one holds a kernel object of the same name, which dies with
 * the process. A logger whose guard is free is a leftover; one whose guard is held is left alone.
 */
#include "counters/etw/logger.h"

#include <string.h>
#include <wchar.h>

/* Windows has six system loggers for all programs together. */
enum {
    LOGGER_NAMES = 4,
    BUFFER_KB = 64,
    MAX_NAME_CHARS = 1024
};

#define GUARD_PREFIX L"Global\\"
#define NO_SYSTEM_CONFIG_EVENTS 0x10000000u

/* ControlTraceW writes both names back. */
typedef struct logger_properties {
    EVENT_TRACE_PROPERTIES fields;
    WCHAR name[MAX_NAME_CHARS + 1];
    WCHAR file_name[MAX_NAME_CHARS + 1];
} logger_properties;

static void clear_properties(logger_properties *properties)
{
    memset(properties, 0, sizeof *properties);
    properties->fields.Wnode.BufferSize = sizeof *properties;
    properties->fields.Wnode.Flags = WNODE_FLAG_TRACED_GUID;
    properties->fields.LoggerNameOffset = offsetof(logger_properties, name);
}

static ULONG control(TRACEHANDLE handle, const WCHAR *name, ULONG code,
                     logger_properties *properties)
{
    clear_properties(properties);
    properties->fields.LogFileNameOffset = offsetof(logger_properties, file_name);
    return pz_etw()->control(handle, name, &properties->fields, code);
}

/* NULL if someone holds it, which includes a holder with more privilege than we have. */
static HANDLE take_guard(const WCHAR *name)
{
    SetLastError(ERROR_SUCCESS);
    HANDLE guard = CreateEventW(NULL, TRUE, FALSE, name);
    if (guard && GetLastError() == ERROR_ALREADY_EXISTS) {
        CloseHandle(guard);
        return NULL;
    }
    return guard;
}

/* Stops every leftover and keeps the first free name. Returns how many names are in use. */
static unsigned claim_name(pz_etw_logger *logger)
{
    WCHAR guard_name[] = GUARD_PREFIX L"perfzone-counters-0";
    const WCHAR *name = guard_name + wcslen(GUARD_PREFIX);
    unsigned in_use = 0;
    for (unsigned i = 0; i < LOGGER_NAMES; i++) {
        guard_name[wcslen(guard_name) - 1] = (WCHAR)(L'0' + i);
        HANDLE guard = take_guard(guard_name);
        if (!guard) {
            in_use++;
            continue;
        }
        logger_properties properties;
        if (control(0, name, EVENT_TRACE_CONTROL_STOP, &properties) == ERROR_SUCCESS)
            pz_counters_log("stopped the leftover session perfzone-counters-%u", i);
        if (logger->guard) {
            CloseHandle(guard);
        } else {
            logger->guard = guard;
            memcpy(logger->name, name, (wcslen(name) + 1) * sizeof *name);
        }
    }
    return in_use;
}

/* Administrators hold this privilege switched off. Without it, the calls that follow say so. */
static void enable_profiling_privilege(void)
{
    HANDLE token;
    if (!OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &token))
        return;
    TOKEN_PRIVILEGES wanted = {.PrivilegeCount = 1};
    wanted.Privileges[0].Attributes = SE_PRIVILEGE_ENABLED;
    if (LookupPrivilegeValueW(NULL, L"SeSystemProfilePrivilege", &wanted.Privileges[0].Luid))
        AdjustTokenPrivileges(token, FALSE, &wanted, 0, NULL, NULL);
    CloseHandle(token);
}

static ULONG start_trace(pz_etw_logger *logger)
{
    logger_properties properties;
    clear_properties(&properties);
    EVENT_TRACE_PROPERTIES *fields = &properties.fields;
    fields->Wnode.ClientContext = 1; /* QueryPerformanceCounter, which all CPUs agree on */
    fields->LogFileMode = EVENT_TRACE_REAL_TIME_MODE | EVENT_TRACE_SYSTEM_LOGGER_MODE;
    fields->EnableFlags =
        EVENT_TRACE_FLAG_CSWITCH | EVENT_TRACE_FLAG_SYSTEMCALL | NO_SYSTEM_CONFIG_EVENTS;
    fields->BufferSize = BUFFER_KB;
    /* The pool cannot grow during a context switch, so it starts large. */
    fields->MinimumBuffers = 8 * pz_etw()->cpu_count(ALL_PROCESSOR_GROUPS) + 128;
    fields->MaximumBuffers = fields->MinimumBuffers + 512;

    TRACEHANDLE handle = 0;
    ULONG error = pz_etw()->start(&handle, logger->name, fields);
    if (error == ERROR_SUCCESS)
        logger->handle = handle;
    return error;
}

/* The list can be set once, but a refused one may be tried again shorter. */
static ULONG attach_counters(pz_etw_logger *logger)
{
    const pz_etw_calls *etw = pz_etw();
    ULONG error;
    while ((error = etw->set(logger->handle, TracePmcCounterListInfo, logger->sources,
                             logger->source_count * sizeof *logger->sources)) != ERROR_SUCCESS) {
        pz_counters_log("Windows refused %u counters: error %lu", logger->source_count, error);
        if (logger->source_count == 1)
            return error;
        logger->source_count--;
    }
    CLASSIC_EVENT_ID events[] = {{pz_etw_thread_guid, PZ_ETW_OPCODE_SWITCH},
                                 {pz_etw_perf_info_guid, PZ_ETW_OPCODE_ENTER},
                                 {pz_etw_perf_info_guid, PZ_ETW_OPCODE_EXIT}};
    return etw->set(logger->handle, TracePmcEventListInfo, events, sizeof events);
}

static void explain(ULONG error, const pz_etw_logger *logger, unsigned names_in_use,
                    pz_counter_event *failure)
{
    if (error == ERROR_ACCESS_DENIED || error == ERROR_PRIVILEGE_NOT_HELD)
        pz_counter_event_refuse(failure, PZ_COUNT_DENIED,
                                "ETW counters need an elevated process; run as administrator");
    else if (error == ERROR_BUSY && names_in_use)
        pz_counter_event_refuse(failure, PZ_COUNT_BUSY,
                                "the counters are busy, probably with another perfzone program or "
                                "set; only one at a time can count an event");
    else if (error == ERROR_BUSY)
        pz_counter_event_refuse(failure, PZ_COUNT_BUSY,
                                "the counters are busy; stop other profilers, such as WPR, xperf "
                                "and VTune (`logman query -ets` lists ETW sessions)");
    else if (error == ERROR_NO_SYSTEM_RESOURCES || error == ERROR_ALREADY_EXISTS)
        pz_counter_event_refuse(failure, PZ_COUNT_BUSY,
                                "no ETW session is free; end another program that counts, or stop "
                                "one of those that `logman query -ets` lists");
    else
        pz_counter_event_refuse(failure, PZ_COUNT_UNSUPPORTED, "Windows would not %s (error %lu)",
                                logger->handle ? "attach the counters" : "start an ETW session",
                                error);
}

bool pz_etw_logger_start(pz_etw_logger *logger, pz_counter_event *failure)
{
    enable_profiling_privilege();
    unsigned names_in_use = claim_name(logger);
    ULONG error = logger->guard ? start_trace(logger) : ERROR_ALREADY_EXISTS;
    if (error == ERROR_SUCCESS && logger->source_count)
        error = attach_counters(logger);
    if (error == ERROR_SUCCESS)
        return true;
    explain(error, logger, names_in_use, failure);
    pz_etw_logger_stop(logger);
    return false;
}

void pz_etw_logger_stop(pz_etw_logger *logger)
{
    /* By name: if someone stopped ours already, its handle may be another session's by now. */
    logger_properties properties;
    if (logger->guard && logger->handle)
        control(0, logger->name, EVENT_TRACE_CONTROL_STOP, &properties);
    if (logger->guard)
        CloseHandle(logger->guard);
    logger->guard = NULL;
}

ULONG pz_etw_logger_flush(const pz_etw_logger *logger, uint64_t *lost_total)
{
    logger_properties properties;
    ULONG error = control(0, logger->name, EVENT_TRACE_CONTROL_FLUSH, &properties);
    if (error != ERROR_SUCCESS || !lost_total)
        return error;
    error = control(0, logger->name, EVENT_TRACE_CONTROL_QUERY, &properties);
    *lost_total = (uint64_t)properties.fields.EventsLost + properties.fields.LogBuffersLost +
                  properties.fields.RealTimeBuffersLost;
    return error;
}
