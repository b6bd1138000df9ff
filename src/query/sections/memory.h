/* SPDX-License-Identifier: MIT */
/* Memory: each pool's live bytes, and what was allocated and never freed, by zone and stack. */
#ifndef PZ_QUERY_SECTIONS_MEMORY_H
#define PZ_QUERY_SECTIONS_MEMORY_H

#include "query/sections/plots.h"

/** Of the allocations that were made in the range. */
typedef struct pz_memory_use {
    uint64_t allocations, bytes;
    uint64_t unfreed, unfreed_bytes; /* still live when their process's recording ended */
} pz_memory_use;

typedef struct pz_pool_row {
    const pz_track_info *track;
    pz_memory_use use;
    double live_bytes, peak_bytes; /* NaN if not known */
    int64_t peak_time;             /* or PZ_TIME_UNKNOWN */
} pz_pool_row;

/** Of one pool. A pool may be carved from another, so a sum over pools could count bytes twice. */
typedef struct pz_memory_share {
    const char *pool;
    const char *zone; /* the innermost; NULL outside all zones */
    uint32_t stack;
    pz_memory_use use;
} pz_memory_share;

typedef struct pz_memory_report {
    GArray *pools;             /* of pz_pool_row, highest peak first */
    GPtrArray *zones, *stacks; /* of pz_memory_share: most unfreed first, then most allocated */
    GArray *resident;          /* of pz_plot_summary, one for each process */
    bool final;    /* until the trace ends, it has only the allocations that were freed */
    bool has_gaps; /* so some frees may be missing */
    bool partial;  /* it lacks the allocations that were freed before the trace's `detail_from` */
} pz_memory_report;

pz_status pz_memory_query(pz_trace *trace, const pz_selection *zones, pz_memory_report *out,
                          pz_error *err);
void pz_memory_report_clear(pz_memory_report *report);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_memory_report, pz_memory_report_clear)

#endif
