/* SPDX-License-Identifier: MIT */
/*
 * A scrape takes each changed trace's totals from its summaries, and adds what they have grown by.
 * So its cost does not follow the rate of calls, and deleting a trace lowers no counter.
 */
#include "server/telemetry/zone_metrics.h"

#include <pthread.h>
#include <string.h>

#include "fleet/answers/columns.h"
#include "fleet/sources/reading.h"
#include "query/names.h"
#include "server/telemetry/followed.h"
#include "server/telemetry/histograms.h"
#include "store/labels.h"

enum {
    READING_US = 3 * G_USEC_PER_SEC, /* Prometheus waits 10 s by default */
    EXEMPLAR_MAX_CHARACTERS = 128    /* of its labels' names and values, in OpenMetrics */
};

#define IDLE_US (INT64_C(3600) * G_USEC_PER_SEC)

struct pz_zone_metrics {
    pz_zone_metrics_setting setting;
    GPtrArray *labels, *label_names; /* as programs have them, and as Prometheus does */
    pthread_mutex_t lock;
    pz_follower *follower;
    pz_histograms *histograms;
    uint64_t lost_events;
};

/* What has been counted of one trace. */
typedef struct counted {
    GHashTable *zones; /* pz_bucket_counts, by labels */
    uint64_t lost_events;
    int64_t end;
} counted;

static counted *new_counted(void)
{
    counted *fresh = g_new0(counted, 1);
    fresh->zones = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return fresh;
}

static void free_counted(counted *before)
{
    g_hash_table_unref(before->zones);
    g_free(before);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(counted, free_counted)

typedef struct reading {
    pz_zone_metrics *metrics;
    pz_trace *trace;
    const char *session;
    counted *before;
    bool is_baseline; /* the calls are only noted as counted */
} reading;

static pz_span *find_slowest(const reading *r, pz_selection selection, const char *zone, int bucket)
{
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint32_t));
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func(g_free);
    pz_sites_named(pz_trace_catalog(r->trace), PZ_KIND_ZONE, zone, sites, NULL);
    pz_scan_filter filter = pz_scan_all(selection);
    filter.sites = (uint32_t *)sites->data;
    filter.site_count = sites->len;
    filter.min_duration = bucket ? pz_metric_bound(bucket - 1) + 1 : 0;
    filter.max_duration = pz_metric_bound(bucket);
    /* One thread's new calls may have ended before another's old ones. */
    const int64_t starts[] = {r->before->end, r->before->end - PZ_SECOND_NS, INT64_MIN};
    for (size_t i = 0; i < G_N_ELEMENTS(starts) && found->len == 0; i++) {
        filter.selection.from = starts[i];
        pz_trace_slowest(r->trace, &filter, NULL, NULL, 1, found, NULL);
    }
    return found->len ? g_ptr_array_steal_index(found, 0) : NULL;
}

static void set_exemplar(const reading *r, pz_zone_histogram *histogram, const pz_span *call)
{
    g_autoptr(GString) labels = g_string_new(NULL);
    g_autofree char *url =
        pz_call_url(&(pz_member){.url = r->metrics->setting.url, .session = r->session}, call->id);

    /* One that is too long would fail the whole scrape. */
    if (strlen("url") + strlen(url) <= EXEMPLAR_MAX_CHARACTERS)
        pz_exposition_add_label(labels, "url", url);
    else
        pz_exposition_add_label(labels, "page", strrchr(url, '#') + strlen("#/"));
    pz_histogram_set_exemplar(histogram, labels->str, call->duration);
}

static void count_zone(const reading *r, const char *labels, const pz_selection *selection,
                       const pz_stats_row *row)
{
    pz_bucket_counts now = pz_bucket_counts_of(&row->totals), added = {0};
    pz_bucket_counts *before = g_hash_table_lookup(r->before->zones, labels);
    if (!before) {
        before = g_new0(pz_bucket_counts, 1);
        g_hash_table_insert(r->before->zones, g_strdup(labels), before);
    }
    int slowest = -1;
    for (int i = 0; i < PZ_METRIC_BUCKETS; i++) {
        added.calls[i] = now.calls[i] - MIN(now.calls[i], before->calls[i]);
        before->calls[i] += added.calls[i];
        slowest = added.calls[i] ? i : slowest;
    }
    added.total_ns = now.total_ns - MIN(now.total_ns, before->total_ns);
    before->total_ns += added.total_ns;
    if (slowest < 0 || r->is_baseline)
        return;

    pz_zone_histogram *histogram = pz_histograms_add(r->metrics->histograms, labels, &added);
    g_autofree pz_span *call =
        histogram ? find_slowest(r, *selection, row->site->name, slowest) : NULL;
    if (call)
        set_exemplar(r, histogram, call);
}

/* The threads of the processes whose histograms have the same labels, by those labels. */
static GHashTable *group_threads(const pz_zone_metrics *self, pz_trace *trace)
{
    GHashTable *groups =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    g_autoptr(GArray) processes = pz_trace_processes(trace);
    for (guint i = 0; i < processes->len; i++) {
        const pz_traced_process *process = &g_array_index(processes, pz_traced_process, i);
        GArray *own = process->tracks[PZ_CALLS_OF_ZONES];
        if (own->len == 0)
            continue;
        g_autoptr(GString) labels = g_string_new(NULL);
        for (guint k = 0; k < self->labels->len; k++) {
            const char *value = pz_label_value(process->member.labels, self->labels->pdata[k]);
            if (value)
                pz_exposition_add_label(labels, self->label_names->pdata[k], value);
        }
        GArray *threads = g_hash_table_lookup(groups, labels->str);
        if (threads)
            g_array_append_vals(threads, own->data, own->len);
        else
            g_hash_table_insert(groups, g_strdup(labels->str), g_array_ref(own));
    }
    return groups;
}

static pz_status count_zones(const reading *r, int64_t until, pz_error *err)
{
    g_autoptr(GHashTable) groups = group_threads(r->metrics, r->trace);
    g_autoptr(GString) labels = g_string_new(NULL);
    GHashTableIter each;
    void *of_process, *value;

    for (g_hash_table_iter_init(&each, groups);
         g_hash_table_iter_next(&each, &of_process, &value);) {
        const GArray *threads = value;
        pz_selection selection = {PZ_KIND_ZONE, (uint32_t *)threads->data, threads->len, INT64_MIN,
                                  until};
        g_auto(pz_stats) stats = {0};
        PZ_TRY(pz_stats_query(r->trace, &selection, false, &stats, err));
        for (size_t i = 0; i < stats.count; i++) {
            pz_exposition_add_label(g_string_assign(labels, of_process), "zone",
                                    stats.rows[i].site->name);
            count_zone(r, labels->str, &selection, &stats.rows[i]);
        }
    }
    return PZ_OK;
}

/* Ingest's own losses have no time, so they are taken to be old. */
static pz_status count_baseline(reading r, int64_t until, pz_error *err)
{
    pz_selection later = pz_select_all(PZ_KIND_GAP);
    g_auto(pz_site_totals) gaps = {0};
    later.from = until;
    PZ_TRY(pz_trace_totals(r.trace, &later, &gaps, NULL, err));
    r.before->lost_events = pz_trace_describe(r.trace)->lost_events;
    for (uint32_t i = 0; i < gaps.count; i++)
        r.before->lost_events -= MIN(r.before->lost_events, (uint64_t)gaps.rows[i].value_sum);
    r.before->end = until;
    r.is_baseline = true;
    return count_zones(&r, until, err);
}

static pz_status count_trace(void *context, pz_followed *followed, pz_trace *trace, pz_error *err)
{
    reading r = {context, trace, followed->session, followed->state};
    if (!r.before) {
        g_autoptr(counted) fresh = r.before = new_counted();
        if (followed->from > 0)
            PZ_TRY(count_baseline(r, followed->from, err));
        followed->state = g_steal_pointer(&fresh);
    }
    PZ_TRY(count_zones(&r, INT64_MAX, err));

    const pz_trace_info *info = pz_trace_describe(trace);
    uint64_t lost = info->lost_events - MIN(info->lost_events, r.before->lost_events);
    r.metrics->lost_events += lost;
    r.before->lost_events += lost;
    r.before->end = info->end;
    return PZ_OK;
}

static pz_status add_label(pz_zone_metrics *self, const char *label, pz_error *err)
{
    if (g_ptr_array_find_with_equal_func(self->labels, label, g_str_equal, NULL))
        return PZ_OK;
    g_autofree char *name = pz_exposition_label_name(label);
    if (!*name || g_str_has_prefix(name, "__") || !strcmp(name, "zone") || !strcmp(name, "le") ||
        g_ptr_array_find_with_equal_func(self->label_names, name, g_str_equal, NULL))
        return pz_fail(err, PZ_ERR_ARGUMENT,
                       "--metrics-label: the name '%s' is empty, reserved or taken", name);
    g_ptr_array_add(self->labels, (char *)label);
    g_ptr_array_add(self->label_names, g_steal_pointer(&name));
    return PZ_OK;
}

pz_status pz_zone_metrics_new(const pz_zone_metrics_setting *setting, pz_zone_metrics **out,
                              pz_error *err)
{
    if (setting->max_series < PZ_SERIES_IN_A_HISTOGRAM)
        return pz_fail(err, PZ_ERR_ARGUMENT, "--max-series must be at least %d, for one histogram",
                       PZ_SERIES_IN_A_HISTOGRAM);
    pz_zone_metrics *self = g_new0(pz_zone_metrics, 1);
    self->setting = *setting;
    self->labels = g_ptr_array_new();
    self->label_names = g_ptr_array_new_with_free_func(g_free);
    self->follower = pz_follower_new(setting->dir, (GDestroyNotify)free_counted);
    self->histograms = pz_histograms_new((uint64_t)setting->max_series);
    pthread_mutex_init(&self->lock, NULL);

    add_label(self, "app", NULL);
    pz_status status = add_label(self, "build", NULL);
    for (char *const *label = setting->labels; *label && status == PZ_OK; label++)
        status = add_label(self, *label, err);
    if (status == PZ_OK)
        *out = self;
    else
        pz_zone_metrics_free(self);
    return status;
}

void pz_zone_metrics_free(pz_zone_metrics *metrics)
{
    pthread_mutex_destroy(&metrics->lock);
    pz_histograms_free(metrics->histograms);
    pz_follower_free(metrics->follower);
    g_ptr_array_unref(metrics->label_names);
    g_ptr_array_unref(metrics->labels);
    g_free(metrics);
}

static bool is_in_time(void *deadline_us, G_GNUC_UNUSED uint64_t done, G_GNUC_UNUSED uint64_t total)
{
    return g_get_monotonic_time() < *(int64_t *)deadline_us;
}

void pz_zone_metrics_write(pz_zone_metrics *metrics, const pz_exposition *out)
{
    int64_t now_us = g_get_monotonic_time(), deadline_us = now_us + READING_US;

    pthread_mutex_lock(&metrics->lock);
    pz_histograms_expire(metrics->histograms, now_us - IDLE_US);
    unsigned behind = pz_follower_visit(metrics->follower, &(pz_progress){is_in_time, &deadline_us},
                                        count_trace, metrics);
    pz_histograms_write(metrics->histograms, out);
    pz_exposition_single(out, "perfzone_lost_events_total", (double)metrics->lost_events,
                         "Events that programs dropped, or that the server could not keep.");
    pz_exposition_single(out, "perfzone_metrics_sessions_behind", behind,
                         "Sessions whose latest calls are left for a later scrape.");
    pthread_mutex_unlock(&metrics->lock);
}
