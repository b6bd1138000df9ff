/* SPDX-License-Identifier: MIT */
/* Saying why: the opt-in debug log, the reason kept with an event, and words for each status. */
#include "counters/backend.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pz_counters_log_fn log_function;
static void *log_context;

void pz_counters_set_log(pz_counters_log_fn log, void *context)
{
    log_function = log;
    log_context = context;
}

void pz_counters_log(const char *format, ...)
{
    const char *debug = getenv("PERFZONE_COUNTERS_DEBUG");
    if (!log_function && (!debug || !*debug || strcmp(debug, "0") == 0))
        return;

    int saved_errno = errno;
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (log_function)
        log_function(log_context, line);
    else
        fprintf(stderr, "perfzone counters: %s\n", line);
    errno = saved_errno;
}

void pz_counter_event_refuse(pz_counter_event *event, pz_count_status status, const char *format,
                             ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(event->reason, sizeof event->reason, format, arguments);
    va_end(arguments);
    event->status = status;
}

bool pz_count_measured(pz_count_status status)
{
    return status == PZ_COUNT_EXACT || status == PZ_COUNT_ESTIMATED;
}

const char *pz_count_status_text(pz_count_status status)
{
    switch (status) {
    case PZ_COUNT_EXACT:
        return "exact";
    case PZ_COUNT_ESTIMATED:
        return "estimated";
    case PZ_COUNT_UNKNOWN_EVENT:
        return "not measured: unknown event";
    case PZ_COUNT_UNSUPPORTED:
        return "not measured: this machine cannot count it";
    case PZ_COUNT_DENIED:
        return "not measured: permission denied";
    case PZ_COUNT_NO_ROOM:
        return "not measured: no counter left for it";
    case PZ_COUNT_BUSY:
        return "not measured: the counters are in use";
    case PZ_COUNT_NOT_SCHEDULED:
        return "not measured: it had to share its counter";
    case PZ_COUNT_OTHER_CORE:
        return "not measured: the thread ran on a kind of core that lacks it";
    case PZ_COUNT_NO_RESOURCES:
        return "not measured: out of descriptors or memory";
    case PZ_COUNT_LOST:
        return "not measured: a reading was lost";
    }
    return "not measured";
}
