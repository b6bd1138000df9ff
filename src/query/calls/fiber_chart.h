/* SPDX-License-Identifier: MIT */
/* A thread's runs of fibers for the timeline, with the zones of each fiber under its runs. */
#ifndef PZ_QUERY_CALLS_FIBER_CHART_H
#define PZ_QUERY_CALLS_FIBER_CHART_H

#include "store/read/totals.h"

enum {
    PZ_BOX_BORROWED = 1 << 8 /* in a box's flags: it is cut from a span of another track */
};

/** As pz_trace_boxes(), for one track of PZ_KIND_FIBER_RUN. Narrow runs get no zones. */
pz_status pz_fiber_chart(pz_trace *trace, const pz_selection *selection, uint32_t cells,
                         GArray *boxes, pz_error *err);

#endif
