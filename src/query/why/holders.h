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

static inline const pz_site_info *pz_why_site(const pz_inquiry *inquiry, const pz_span *span)
{
    return pz_catalog_site(inquiry->catalog, span->site);
}

#endif
