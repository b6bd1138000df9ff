/* SPDX-License-Identifier: MIT */
/* The CPU time of each stack within a zone's calls, for its normal and its slow calls apart. */
#ifndef PZ_QUERY_CALLS_STACK_TIMES_H
#define PZ_QUERY_CALLS_STACK_TIMES_H

#include "store/read/totals.h"

/* In each pair, the first is for normal calls and the second for slow ones. */
typedef struct pz_stack_time {
    uint32_t stack;
    uint64_t time[2], samples[2];
} pz_stack_time;

typedef struct pz_stack_times {
    GArray *stacks;    /* of pz_stack_time */
    uint64_t calls[2]; /* that were read: in a large trace, those in windows spread over it */
} pz_stack_times;

/** The filter passes the zone's calls. Those longer than `threshold` are slow. */
pz_status pz_stack_times_query(pz_trace *trace, const pz_scan_filter *filter, int64_t threshold,
                               pz_stack_times *out, pz_error *err);

/** Adds the time in recorded waits. It has the calls that `accept` passes, all as normal ones. */
pz_status pz_stack_times_with_waits(pz_trace *trace, const pz_scan_filter *filter,
                                    pz_span_test *accept, void *context, pz_stack_times *out,
                                    pz_error *err);

/** All the samples of the selection's threads, in no call. */
pz_status pz_stack_times_of_all(pz_trace *trace, const pz_selection *selection, pz_stack_times *out,
                                pz_error *err);

void pz_stack_times_clear(pz_stack_times *times);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_stack_times, pz_stack_times_clear)

#endif
