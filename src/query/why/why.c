/* SPDX-License-Identifier: MIT */
/* Chooses the zone to look into: the one that was named, or those that lose most time. */
#include "query/calls/outliers.h"
#include "query/names.h"
#include "query/why/inquiry.h"

enum {
    KINDS = 3,
    OTHER_ZONES = 3,
    CALLS_FOR_OTHER_FINDINGS = 10000000 /* in a larger trace they would be most of the wait */
};

static const pz_kind kinds[KINDS] = {PZ_KIND_ZONE, PZ_KIND_ASYNC, PZ_KIND_FRAME};

typedef struct candidate {
    pz_stats_row row;
    const pz_stats *stats;
    pz_selection selection;
    double lost;
} candidate;

/* By calls over the threshold, against the median. */
static double time_lost(const pz_totals *totals, int64_t over)
{
    int64_t threshold = over >= 0 ? over : pz_outlier_threshold(totals);
    int64_t median = pz_totals_quantile(totals, 0.5);
    double normal = median > threshold ? 0 : (double)median, lost = 0;
    uint64_t count;
    for (uint32_t bucket = pz_bucket_of(threshold) + 1;
         bucket < PZ_BUCKETS && (count = pz_histogram_next(&totals->histogram, &bucket)); bucket++)
        lost += (double)count * ((double)pz_bucket_low(bucket) - normal);
    return lost;
}

/* The sort is stable, so among equals the greatest total stays first. */
static int most_lost_first(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    return (a->lost < b->lost) - (a->lost > b->lost);
}

static pz_status add_candidates(pz_trace *trace, pz_selection selection, const char *zone,
                                int64_t over, pz_stats *stats, GArray *candidates, pz_error *err)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint32_t));
    if (zone && (candidates->len || pz_sites_named(catalog, selection.kind, zone, sites, NULL)))
        return PZ_OK;
    if (selection.tracks && selection.kind != PZ_KIND_ZONE)
        return zone ? pz_fail(err, PZ_ERR_ARGUMENT,
                              "'%s' is %s, which belongs to no thread: choose none", zone,
                              selection.kind == PZ_KIND_FRAME ? "a series of frames"
                                                              : "an async span")
                    : PZ_OK;
    PZ_TRY(pz_stats_query(trace, &selection, false, stats, err));
    if (stats->coverage.widened) { /* the calls must be those that were counted */
        selection.from = stats->coverage.from;
        selection.to = stats->coverage.to;
    }
    for (size_t i = 0; i < stats->count; i++) {
        const pz_stats_row *row = &stats->rows[i];
        candidate added = {*row, stats, selection, time_lost(&row->totals, over)};
        if (zone ? strcmp(row->site->name, zone) == 0 : !pz_is_scheduler_zone(row->site))
            g_array_append_val(candidates, added);
    }
    if (zone && candidates->len == 0) {
        candidate empty = {{pz_catalog_site(catalog, *(uint32_t *)sites->data)}, stats, selection};
        g_array_append_val(candidates, empty);
    }
    return PZ_OK;
}

static pz_status fail_with_no_zone(const pz_catalog *catalog, const char *zone, pz_error *err)
{
    if (!zone)
        return pz_fail(err, PZ_ERR_NOT_FOUND,
                       "there is no call to explain: put a zone around the work that is slow, or "
                       "see the hottest functions and longest waits in `perfzone report`");
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint32_t));
    return pz_sites_named(catalog, PZ_KIND_ZONE, zone, sites, err);
}

static pz_status put_other_zone(const candidate *zone, int64_t over, bool explains, pz_result *rows,
                                pz_error *err)
{
    const pz_totals *totals = &zone->row.totals;
    g_auto(pz_inquiry) inquiry = {0};
    if (explains)
        PZ_TRY(pz_inquire(rows->trace, &zone->selection, &zone->row, over, NULL, &inquiry, err));
    const pz_finding *first =
        explains && inquiry.findings->len ? (pz_finding *)inquiry.findings->data : NULL;
    uint64_t slow_calls =
        explains ? inquiry.slow_calls
                 : pz_totals_count_over(totals, over >= 0 ? over : pz_outlier_threshold(totals));
    PZ_PUT(rows, zone->row.site->name, slow_calls, (int64_t)zone->lost,
           pz_cell_text(first ? first->summary : NULL));
    if (first)
        pz_result_label(rows, "%s %s", first->kind, first->name);
    return PZ_OK;
}

static pz_status explain(const pz_selection *selection, const char *zone, int64_t over,
                         pz_stats stats[KINDS], pz_result *answer, pz_error *err)
{
    pz_trace *trace = answer->trace;
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(candidate));
    for (size_t i = 0; i < KINDS; i++) {
        pz_selection of_kind = *selection;
        of_kind.kind = kinds[i];
        PZ_TRY(add_candidates(trace, of_kind, zone, over, &stats[i], candidates, err));
    }
    if (candidates->len == 0)
        return fail_with_no_zone(pz_trace_catalog(trace), zone, err);
    g_array_sort(candidates, most_lost_first);

    const candidate *all = (const candidate *)candidates->data;
    g_auto(pz_inquiry) inquiry = {0};
    PZ_TRY(pz_inquire(trace, &all->selection, &all->row, over, NULL, &inquiry, err));
    g_autofree char *widening = pz_coverage_sentence(trace, &all->stats->coverage);
    pz_why_put_answer(&inquiry, widening, answer);

    uint64_t calls = 0;
    for (guint i = 0; i < candidates->len; i++)
        calls += all[i].row.totals.count;
    pz_result *others = pz_result_nest(answer);
    for (guint i = 1; i < candidates->len && i <= OTHER_ZONES; i++)
        if (all[i].lost > all->lost * PZ_WHY_FINDING_SHARE)
            PZ_TRY(put_other_zone(&all[i], over, calls <= CALLS_FOR_OTHER_FINDINGS, others, err));
    return PZ_OK;
}

pz_status pz_why_query(const pz_selection *selection, const char *zone, int64_t over,
                       pz_result *answer, pz_error *err)
{
    pz_stats stats[KINDS] = {0};
    pz_status status = explain(selection, zone, over, stats, answer, err);
    for (size_t i = 0; i < KINDS; i++)
        pz_stats_clear(&stats[i]);
    return status;
}

pz_status pz_why_query_call(const pz_span *call, const pz_progress *progress, pz_result *answer,
                            pz_error *err)
{
    const pz_site_info *site = pz_catalog_site(pz_trace_catalog(answer->trace), call->site);
    bool is_explained = false;
    for (size_t i = 0; i < KINDS; i++)
        is_explained |= kinds[i] == site->kind;
    if (!is_explained || call->flags || call->duration == 0)
        return pz_fail(err, PZ_ERR_ARGUMENT, "that is no complete zone, async span or frame");

    pz_selection selection = pz_select_all(site->kind);
    selection.progress = progress;
    g_auto(pz_stats) stats = {0};
    PZ_TRY(pz_stats_query(answer->trace, &selection, false, &stats, err));
    const pz_stats_row *row = pz_stats_find(&stats, site->name);
    if (!row)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "the totals of %s are damaged", site->name);

    g_auto(pz_inquiry) inquiry = {0};
    int64_t over = MIN(pz_outlier_threshold(&row->totals), call->duration - 1);
    PZ_TRY(pz_inquire(answer->trace, &selection, row, over, call, &inquiry, err));
    pz_why_put_answer(&inquiry, NULL, answer);
    pz_result_nest(answer);
    return PZ_OK;
}
