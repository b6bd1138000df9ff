/* SPDX-License-Identifier: MIT */
/* ETW's records: writing our markers, and decoding them and the kernel's for the accounting. */
#ifndef PZ_COUNTERS_ETW_RECORDS_H
#define PZ_COUNTERS_ETW_RECORDS_H

#include "counters/etw/account.h"
#include "counters/etw/calls.h"

/** Neither waits. On false, ETW had no buffer for the event or the session is gone. */
bool pz_etw_write_marker(TRACEHANDLE logger, uint64_t region, bool closing);
bool pz_etw_write_fence(TRACEHANDLE logger, const pz_etw_fence *fence);

/* The accounting gets the sources' totals and then the event's time, as one more total. */
typedef struct pz_etw_decoder {
    pz_etw_account *account;
    uint32_t source_count;
    bool saw_counts; /* some total has been above zero */
} pz_etw_decoder;

/** Hand a record to the accounting. True if it was a fence, which `fence` then holds. */
bool pz_etw_decode(pz_etw_decoder *decoder, const EVENT_RECORD *record, pz_etw_fence *fence);

#endif
