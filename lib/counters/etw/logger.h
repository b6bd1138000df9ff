/* SPDX-License-Identifier: MIT */
/* The kernel's side of an ETW session: starting it with counters, flushing it and stopping it. */
#ifndef PZ_COUNTERS_ETW_LOGGER_H
#define PZ_COUNTERS_ETW_LOGGER_H

#include "counters/backend.h"
#include "counters/etw/account.h"
#include "counters/etw/calls.h"

enum {
    PZ_ETW_MAX_SOURCES = PZ_ETW_MAX_COUNTERS - 1,
    PZ_ETW_NAME_CHARS = 32
};

typedef struct pz_etw_logger {
    TRACEHANDLE handle;
    HANDLE guard;
    WCHAR name[PZ_ETW_NAME_CHARS];
    uint32_t source_count;
    ULONG sources[PZ_ETW_MAX_SOURCES];
} pz_etw_logger;

/**
 * Start a logger with the sources that `logger` lists, and cut the list to the leading ones that
 * Windows grants. On false nothing is running, and `failure` has been refused with the cause.
 */
bool pz_etw_logger_start(pz_etw_logger *logger, pz_counter_event *failure);
void pz_etw_logger_stop(pz_etw_logger *logger);

/** Send all buffers to the consumer, then count what has ever been lost. Gives Windows' code. */
ULONG pz_etw_logger_flush(const pz_etw_logger *logger, uint64_t *lost_total);

#endif
