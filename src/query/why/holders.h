/* SPDX-License-Identifier: MIT */
/* From a lock wait to the call that caused it. */
#ifndef PZ_QUERY_WHY_HOLDERS_H
#define PZ_QUERY_WHY_HOLDERS_H

#include "query/waits.h"
#include "query/why/inquiry.h"

/**
 * Lists the call that held the lock as a culprit, or charges it with the wait if it is a slow call
 * itself. Gives the story, such as "worker held it in compact", for g_free().
 */
char *pz_why_blame_holder(pz_inquiry *inquiry, const pz_suspect *call, const pz_span *wait);

/** Whether every use of the lock was recorded, so that the wait is among those of a lock. */
static inline bool pz_why_is_recorded_lock(const pz_inquiry *inquiry, const pz_wait *wait)
{
    return pz_catalog_track(inquiry->catalog, pz_span_track(wait->id))->kind == PZ_KIND_LOCK_WAIT;
}

#endif
