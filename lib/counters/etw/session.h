/* SPDX-License-Identifier: MIT */
/* A running ETW session that measures regions, for any number of threads and sets. */
#ifndef PZ_COUNTERS_ETW_SESSION_H
#define PZ_COUNTERS_ETW_SESSION_H

#include "counters/etw/logger.h"
#include "counters/etw/regions.h"

typedef struct pz_etw_session pz_etw_session;

/* The caller's part of a region. The session touches it only during a call that is given it. */
typedef struct pz_etw_ticket {
    uint64_t id;
    uint64_t closed_ticks;
    pz_etw_outcome outcome;
    pz_etw_counts counts; /* the session's sources, then clock ticks spent on a CPU */
} pz_etw_ticket;

/**
 * A session that counts as many as it can of `sources`, of which there are at most
 * PZ_ETW_MAX_SOURCES. One of this process's is shared if it has them all, since no two sessions
 * can count the same source. On NULL, `failure` has been refused with the cause.
 */
pz_etw_session *pz_etw_session_acquire(const ULONG *sources, uint32_t count,
                                       pz_counter_event *failure);
void pz_etw_session_release(pz_etw_session *session);

/** A source's place in the counts, or -1. */
int pz_etw_session_column(const pz_etw_session *session, ULONG source);
int pz_etw_session_clock_column(const pz_etw_session *session);

void pz_etw_session_begin(pz_etw_session *session, pz_etw_ticket *ticket);
void pz_etw_session_end(pz_etw_session *session, pz_etw_ticket *ticket);

/** Unless this gives PZ_ETW_PENDING, `ticket` is final. No result stays pending for long. */
pz_etw_outcome pz_etw_session_wait(pz_etw_session *session, pz_etw_ticket *ticket,
                                   uint32_t timeout_ms);

#endif
