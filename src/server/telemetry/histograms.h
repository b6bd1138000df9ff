/* SPDX-License-Identifier: MIT */
/* The zones' histograms as Prometheus sees them: a bounded set, whose counts only grow. */
#ifndef PZ_SERVER_TELEMETRY_HISTOGRAMS_H
#define PZ_SERVER_TELEMETRY_HISTOGRAMS_H

#include "server/telemetry/exposition.h"
#include "store/summary/totals.h"

enum {
    PZ_METRIC_BUCKETS = 29,
    PZ_SERIES_IN_A_HISTOGRAM = PZ_METRIC_BUCKETS + 2 /* with its count and its sum */
};

typedef struct pz_bucket_counts {
    uint64_t calls[PZ_METRIC_BUCKETS]; /* each call is in one */
    uint64_t total_ns;
} pz_bucket_counts;

/** The longest duration in a bucket. It is the top of one of the store's, so counts are exact. */
int64_t pz_metric_bound(int bucket);

pz_bucket_counts pz_bucket_counts_of(const pz_totals *totals);

typedef struct pz_histograms pz_histograms;
typedef struct pz_zone_histogram pz_zone_histogram;

pz_histograms *pz_histograms_new(uint64_t max_series);
void pz_histograms_free(pz_histograms *histograms);

/** Gives the histogram of those labels, or NULL if there was no room and the calls joined the rest.
 */
pz_zone_histogram *pz_histograms_add(pz_histograms *histograms, const char *labels,
                                     const pz_bucket_counts *added);

/** Keeps a call as the example of its bucket. `labels` say where to find it. */
void pz_histogram_set_exemplar(pz_zone_histogram *histogram, const char *labels,
                               int64_t duration_ns);

/** Drops those that have had no call since that time on the monotonic clock. */
void pz_histograms_expire(pz_histograms *histograms, int64_t before_us);

void pz_histograms_write(pz_histograms *histograms, const pz_exposition *out);

#endif
