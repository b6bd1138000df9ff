/* SPDX-License-Identifier: MIT */
/* Statistics for each site, which add up across chunks, tracks and traces. */
#ifndef PZ_STORE_SUMMARY_TOTALS_H
#define PZ_STORE_SUMMARY_TOTALS_H

#include <glib.h>

#include "store/format/columns.h"
#include "store/model.h"
#include "store/summary/histogram.h"

typedef struct pz_counter_totals {
    uint64_t calls, total;     /* of the calls on which it was measured */
    uint64_t estimated_calls;  /* how many of those are estimates */
    uint64_t self_calls, self; /* of the calls whose children were all measured too */
    uint64_t nested;           /* as in pz_totals */
    bool is_nested_unknown;    /* retention has dropped the calls that would tell */
} pz_counter_totals;

/** Of complete spans only, apart from `incomplete` and the values. */
typedef struct pz_totals {
    uint32_t site;
    uint32_t counter_count;
    uint64_t count, incomplete;
    uint64_t total, self; /* `total` is the sum of the durations; show pz_totals_time() instead */
    uint64_t nested; /* the part of `total` that recursion repeats; see store/read/recursion.h */
    bool is_nested_estimated;
    int64_t min, max; /* mean nothing while `count` is 0 */
    pz_histogram histogram;
    pz_counter_totals *counters; /* by slot; counter_count of them */
    /* Of the first argument of plots, allocations and gaps, where it is finite. */
    uint64_t value_count;
    double value_sum, value_min, value_max;
    int64_t slow_floor; /* while a chunk is sealed: the least that may be among the slowest */
} pz_totals;

/** The time spent in these calls, with each moment counted once. */
static inline uint64_t pz_totals_time(const pz_totals *totals)
{
    uint64_t once = totals->total - MIN(totals->nested, totals->total);
    uint64_t least = totals->count ? MAX(totals->self, (uint64_t)totals->max) : 0;
    return totals->is_nested_estimated ? MAX(once, least) : once;
}

/** The same for a counter, unless `is_nested_unknown`. */
static inline uint64_t pz_counter_count(const pz_counter_totals *counter)
{
    return counter->total - MIN(counter->nested, counter->total);
}

void pz_totals_merge(pz_totals *into, const pz_totals *from);
void pz_totals_clear(pz_totals *totals);

/** Makes sure that `counters` has that many slots. */
void pz_totals_reserve_counters(pz_totals *totals, uint32_t count);

/** The nearest-rank quantile, to within 0.8%; 0 if there are no calls. */
int64_t pz_totals_quantile(const pz_totals *totals, double fraction);

/** How many calls took longer than `duration`, to the width of a bucket. */
uint64_t pz_totals_count_over(const pz_totals *totals, int64_t duration);

/** Zeroed, it is empty. */
typedef struct pz_site_totals {
    pz_totals *rows; /* in the order first met */
    uint32_t count, capacity;
    uint32_t *row_of_site; /* 1 + index, or 0 */
    uint32_t site_capacity;
} pz_site_totals;

pz_totals *pz_site_totals_add(pz_site_totals *table, uint32_t site);

/** Adds an empty row if the site has none. Adding moves the others. */
static inline pz_totals *pz_site_totals_row(pz_site_totals *table, uint32_t site)
{
    if (site < table->site_capacity && table->row_of_site[site])
        return &table->rows[table->row_of_site[site] - 1];
    return pz_site_totals_add(table, site);
}

void pz_site_totals_encode(const pz_site_totals *table, pz_packer *packer, GByteArray *out);

/** Adds stored totals to the table; their histograms only if asked. False if they are damaged. */
bool pz_site_totals_decode(const pz_columns *columns, bool with_histograms, pz_site_totals *table);

/** Forgets the rows, but keeps the room. */
void pz_site_totals_reset(pz_site_totals *table);
void pz_site_totals_clear(pz_site_totals *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_site_totals, pz_site_totals_clear)

#endif
