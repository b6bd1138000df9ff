/* SPDX-License-Identifier: MIT */
/* Calls that find no room go into one last histogram, so the sum over all of them stays true. */
#include "server/telemetry/histograms.h"

#include <inttypes.h>
#include <string.h>

#define NAME "perfzone_zone_duration_seconds"
#define LABELS_OF_THE_REST "zone=\"(over the limit)\""

enum {
    FIRST_BOUND_NS = 100
};

typedef struct exemplar {
    char *labels;
    int64_t duration_ns;
} exemplar;

struct pz_zone_histogram {
    pz_bucket_counts counts;
    exemplar exemplars[PZ_METRIC_BUCKETS];
    int64_t changed_us;
};

struct pz_histograms {
    GHashTable *by_labels;
    uint64_t max_series;
    pz_zone_histogram rest;
};

int64_t pz_metric_bound(int bucket)
{
    static const int steps[] = {1, 2, 5};
    if (bucket == PZ_METRIC_BUCKETS - 1)
        return INT64_MAX;
    int64_t round = (int64_t)FIRST_BOUND_NS * steps[bucket % 3];
    for (int decade = 0; decade < bucket / 3; decade++)
        round *= 10;
    return pz_bucket_high(pz_bucket_of(round));
}

pz_bucket_counts pz_bucket_counts_of(const pz_totals *totals)
{
    pz_bucket_counts counts = {.total_ns = totals->total};
    int ours = 0;
    uint64_t calls;
    for (uint32_t fine = 0;
         fine < PZ_BUCKETS && (calls = pz_histogram_next(&totals->histogram, &fine)); fine++) {
        while (pz_bucket_low(fine) > pz_metric_bound(ours))
            ours++;
        counts.calls[ours] += calls;
    }
    return counts;
}

static void free_histogram(void *item)
{
    pz_zone_histogram *histogram = item;
    for (int i = 0; i < PZ_METRIC_BUCKETS; i++)
        g_free(histogram->exemplars[i].labels);
    g_free(histogram);
}

pz_histograms *pz_histograms_new(uint64_t max_series)
{
    pz_histograms *histograms = g_new0(pz_histograms, 1);
    histograms->by_labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_histogram);
    histograms->max_series = max_series;
    return histograms;
}

void pz_histograms_free(pz_histograms *histograms)
{
    g_hash_table_unref(histograms->by_labels);
    g_free(histograms);
}

/* That of the rest is always there, so that Prometheus sees its first calls as a rise. */
static uint64_t series_count(const pz_histograms *histograms)
{
    return (g_hash_table_size(histograms->by_labels) + UINT64_C(1)) * PZ_SERIES_IN_A_HISTOGRAM;
}

pz_zone_histogram *pz_histograms_add(pz_histograms *histograms, const char *labels,
                                     const pz_bucket_counts *added)
{
    pz_zone_histogram *own = g_hash_table_lookup(histograms->by_labels, labels);
    if (!own && series_count(histograms) + PZ_SERIES_IN_A_HISTOGRAM <= histograms->max_series) {
        own = g_new0(pz_zone_histogram, 1);
        g_hash_table_insert(histograms->by_labels, g_strdup(labels), own);
    }
    pz_zone_histogram *target = own ? own : &histograms->rest;
    for (int i = 0; i < PZ_METRIC_BUCKETS; i++)
        target->counts.calls[i] += added->calls[i];
    target->counts.total_ns += added->total_ns;
    target->changed_us = g_get_monotonic_time();
    return own;
}

void pz_histogram_set_exemplar(pz_zone_histogram *histogram, const char *labels,
                               int64_t duration_ns)
{
    int bucket = 0;
    while (duration_ns > pz_metric_bound(bucket))
        bucket++;
    g_free(histogram->exemplars[bucket].labels);
    histogram->exemplars[bucket] = (exemplar){g_strdup(labels), duration_ns};
}

static gboolean is_idle(G_GNUC_UNUSED void *labels, void *histogram, void *before_us)
{
    return ((pz_zone_histogram *)histogram)->changed_us < *(int64_t *)before_us;
}

void pz_histograms_expire(pz_histograms *histograms, int64_t before_us)
{
    g_hash_table_foreach_remove(histograms->by_labels, is_idle, &before_us);
}

/* An exemplar has no time of its own: Prometheus drops those that are older than the last. */
static void write_histogram(const char *labels, const pz_zone_histogram *histogram,
                            const pz_exposition *out)
{
    GString *text = out->text;
    uint64_t calls = 0;

    for (int i = 0; i < PZ_METRIC_BUCKETS; i++) {
        const exemplar *example = &histogram->exemplars[i];
        calls += histogram->counts.calls[i];
        g_string_append_printf(text, NAME "_bucket{%s,le=\"", labels);
        if (i < PZ_METRIC_BUCKETS - 1)
            pz_exposition_add_seconds(text, (uint64_t)pz_metric_bound(i));
        else
            g_string_append(text, "+Inf");
        g_string_append_printf(text, "\"} %" PRIu64, calls);
        if (example->labels && out->is_open_metrics) {
            g_string_append_printf(text, " # {%s} ", example->labels);
            pz_exposition_add_seconds(text, (uint64_t)example->duration_ns);
        }
        g_string_append_c(text, '\n');
    }
    g_string_append_printf(text, NAME "_count{%s} %" PRIu64 "\n" NAME "_sum{%s} ", labels, calls,
                           labels);
    pz_exposition_add_seconds(text, histogram->counts.total_ns);
    g_string_append_c(text, '\n');
}

void pz_histograms_write(pz_histograms *histograms, const pz_exposition *out)
{
    pz_exposition_family(out, NAME, "histogram", "How long the complete calls of a zone took.");
    g_autoptr(GList) keys =
        g_list_sort(g_hash_table_get_keys(histograms->by_labels), (GCompareFunc)strcmp);
    for (const GList *key = keys; key; key = key->next)
        write_histogram(key->data, g_hash_table_lookup(histograms->by_labels, key->data), out);
    write_histogram(LABELS_OF_THE_REST, &histograms->rest, out);
    pz_exposition_single(out, "perfzone_zone_series", (double)series_count(histograms),
                         "Series in the zones' histograms.");
    pz_exposition_single(out, "perfzone_zone_series_limit", (double)histograms->max_series,
                         "The most that --max-series allows.");
}
