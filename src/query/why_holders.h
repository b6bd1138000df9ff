/* SPDX-License-Identifier: MIT */
/* From a lock wait to the call that caused it. */
#ifndef PZ_QUERY_WHY_HOLDERS_H
#define PZ_QUERY_WHY_HOLDERS_H

#include "query/why_inquiry.h"

/**
 * Lists the call that held the lock as a culprit, or charges it with the wait if it is a slow call
 * itself. Gives the story, such as "worker held it in compact", for g_free().
 */
char *pz_why_blame_holder(pz_inquiry *inquiry, const pz_suspect *call, const pz_span *wait);

static inline int64_t pz_why_overlap(const pz_span *a, const pz_span *b)
{
    return MAX(MIN(pz_span_end(a), pz_span_end(b)) - MAX(a->start, b->start), 0);
}

static inline pz_span pz_why_common_part(const pz_span *a, const pz_span *b)
{
    return (pz_span){
        .id = a->id, .start = MAX(a->start, b->start), .duration = pz_why_overlap(a, b)};
}

static inline const pz_site_info *pz_why_site(const pz_inquiry *inquiry, const pz_span *span)
{
    return pz_catalog_site(inquiry->catalog, span->site);
}

#endif
