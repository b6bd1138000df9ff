/* SPDX-License-Identifier: MIT */
/* Locks, by name: how long they made threads wait, and who was holding them. */
#ifndef PZ_QUERY_SECTIONS_LOCKS_H
#define PZ_QUERY_SECTIONS_LOCKS_H

#include "query/sections/sections.h"
#include "store/summary/totals.h"

/** Some of a lock's waits. */
typedef struct pz_wait_share {
    const char *zone; /* that the holder was in; NULL outside all zones, or if it is not known */
    uint32_t stack;   /* of the waiters */
    bool holder_known;
    uint64_t waits, time;
    /* The longest of them, and who held the lock then. */
    int64_t longest, longest_id, holder_zone;
    uint32_t holder_thread;
} pz_wait_share;

typedef struct pz_lock_row {
    const char *name;
    pz_totals waits, holds;
    uint64_t failed_tries, timeouts;
    uint64_t unfinished_waits, unfinished_time; /* as in a deadlock; they count in the shares */
    GPtrArray *holders, *stacks;                /* of pz_wait_share, most time first */
} pz_lock_row;

/**
 * Gives an array of pz_lock_row pointers, most waiting first, for g_ptr_array_unref(). The members
 * after `failed_tries` take a scan of every wait, and are filled only with `details`.
 */
pz_status pz_locks_query(pz_trace *trace, const pz_selection *zones, bool details, GPtrArray **rows,
                         pz_error *err);

#endif
