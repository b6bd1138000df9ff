/* SPDX-License-Identifier: MIT */
/* Every call into ETW goes through this table, so that tests can stand in for the kernel. */
#ifndef PZ_COUNTERS_ETW_CALLS_H
#define PZ_COUNTERS_ETW_CALLS_H

#include <stdint.h>
#include <windows.h>

#include <evntcons.h>
#include <evntrace.h>

#include "counters/clock_windows.h"

typedef struct pz_etw_calls {
    ULONG(WINAPI *start)(TRACEHANDLE *, const WCHAR *, EVENT_TRACE_PROPERTIES *);
    ULONG(WINAPI *control)(TRACEHANDLE, const WCHAR *, EVENT_TRACE_PROPERTIES *, ULONG);
    ULONG(WINAPI *set)(TRACEHANDLE, TRACE_INFO_CLASS, void *, ULONG);
    /* NULL where ETW has no counters: Wine, and Windows before 8. */
    ULONG(WINAPI *query)(TRACEHANDLE, TRACE_INFO_CLASS, void *, ULONG, ULONG *);
    TRACEHANDLE(WINAPI *open)(EVENT_TRACE_LOGFILEW *);
    ULONG(WINAPI *process)(TRACEHANDLE *, ULONG, FILETIME *, FILETIME *);
    ULONG(WINAPI *close)(TRACEHANDLE);
    ULONG(WINAPI *write)(TRACEHANDLE, EVENT_TRACE_HEADER *);
    DWORD(WINAPI *cpu_count)(WORD);
    BOOL(WINAPI *thread_cycles)(HANDLE, ULONG64 *);
} pz_etw_calls;

/** The table in use. A test may overwrite it while no set is open. */
pz_etw_calls *pz_etw(void);

/* The kernel's events. Our own names, because only some headers have these. */
extern const GUID pz_etw_thread_guid;
extern const GUID pz_etw_perf_info_guid;
extern const GUID pz_etw_lost_guid;
enum {
    PZ_ETW_OPCODE_SWITCH = 36,
    PZ_ETW_OPCODE_ENTER = 51,
    PZ_ETW_OPCODE_EXIT = 52
};

#endif
