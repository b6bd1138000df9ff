/* SPDX-License-Identifier: MIT */
/* What keeps a call that has not ended from going on. */
#ifndef PZ_QUERY_CALLS_STUCK_H
#define PZ_QUERY_CALLS_STUCK_H

#include "store/read/trace.h"

/**
 * Appends the wait in which an unfinished span's thread still is, then that of the thread which it
 * waits for, and so on, as pz_span pointers for g_free(). True if that leads to a thread
 * for the second time, which is a deadlock.
 */
bool pz_stuck_waits(pz_trace *trace, const pz_span *span, GPtrArray *waits);

#endif
