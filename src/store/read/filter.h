/* SPDX-License-Identifier: MIT */
/* A scan's filter, applied to spans and to whole nodes. */
#ifndef PZ_STORE_READ_FILTER_H
#define PZ_STORE_READ_FILTER_H

#include "store/conditions.h"
#include "store/read/reader.h"
#include "store/read/scan.h"

typedef struct pz_filter {
    pz_scan_filter asked; /* its lists are not kept */
    pz_trace *trace;
    GArray *tracks;
    uint8_t *wanted_sites; /* by id; NULL for all */
    uint32_t site_limit;
    pz_site_totals scratch;
} pz_filter;

void pz_filter_init(pz_filter *filter, pz_trace *trace, const pz_scan_filter *asked);
void pz_filter_clear(pz_filter *filter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_filter, pz_filter_clear)

/** No span under the node that passes is longer than this. -1 if none can pass. */
int64_t pz_filter_longest(pz_filter *filter, uint32_t track, const pz_node *node);

static inline bool pz_filter_wants_site(const pz_filter *filter, uint32_t site)
{
    return !filter->wanted_sites || (site < filter->site_limit && filter->wanted_sites[site]);
}

static inline bool pz_filter_passes(const pz_filter *filter, const pz_span *span)
{
    const pz_scan_filter *asked = &filter->asked;
    return pz_filter_wants_site(filter, span->site) && span->duration >= asked->min_duration &&
           span->duration <= asked->max_duration && span->start >= asked->start_from &&
           span->start < asked->start_to && pz_span_end(span) >= asked->selection.from &&
           pz_span_end(span) < asked->selection.to && span->id >= asked->min_id &&
           span->id <= asked->max_id && span->depth >= asked->min_depth &&
           !(asked->complete_only && span->flags) &&
           (!asked->selection.where ||
            pz_span_meets(span, pz_catalog_site(filter->trace->catalog, span->site),
                          asked->selection.where));
}

#endif
