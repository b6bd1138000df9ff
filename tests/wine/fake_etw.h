/* SPDX-License-Identifier: MIT */
/*
 * Stands in for the kernel behind the table of ETW calls, since Wine has no ETW. It keeps ETW's
 * documented rules, and feeds the real consumer EVENT_RECORDs, the highest CPU's buffer first.
 * Each thread has a CPU to itself, whose counters move only as the test says.
 */
#ifndef PZ_TESTS_WINE_FAKE_ETW_H
#define PZ_TESTS_WINE_FAKE_ETW_H

#include <stdbool.h>

#include "counters/etw/calls.h"

/* A unit of work adds a source's id to its total. */
enum {
    FAKE_CPUS = 320,
    FAKE_ISSUES = 2,
    FAKE_BRANCHES = 6,
    FAKE_MISSES = 11,
    FAKE_CYCLES = 19
};
enum {
    FAKE_MARKER_UNITS = 500
};

typedef struct fake_source {
    ULONG id;
    const WCHAR *name;
} fake_source;

typedef struct fake_machine {
    const fake_source *sources; /* ends with a NULL name; NULL for an Intel machine's */
    ULONG start_error;
    unsigned counters; /* that are free */
    unsigned bare_events;
    bool reads_zero;
    bool has_leftover;
    USHORT switch_bytes;
} fake_machine;

void fake_etw_install(fake_machine machine);

void fake_work(uint64_t units);

/** The calling thread makes way for another program's, and comes back on another CPU. */
void fake_preempt(void);
void fake_preempt_around_markers(bool on);

/** Drops one of the calling thread's switches, with or without counting it as lost. */
void fake_lose_switch(bool counted);
void fake_send_lost_notice(void);
void fake_fail_next_marker(void);
void fake_stall_delivery(bool on);
void fake_stop_from_outside(void);

/** The name of the session that is running, or "". */
const WCHAR *fake_session_name(void);
unsigned fake_start_count(void);
/** Whether anyone tried to stop a session of this name. */
bool fake_was_stopped(const WCHAR *name);

#endif
