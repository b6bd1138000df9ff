/* SPDX-License-Identifier: MIT */
/* From a zone's figures to its verdict and a sentence, and from those to the headline. */
#include <math.h>

#include "query/diff/steps.h"
#include "query/wording.h"

static pz_verdict verdict_of(const pz_diff_zone *zone)
{
    const pz_metric *median = pz_diff_metric(zone, PZ_METRIC_MEDIAN);
    if (isnan(median->values[PZ_BEFORE]) != isnan(median->values[PZ_AFTER]))
        return isnan(median->values[PZ_BEFORE]) ? PZ_VERDICT_ADDED : PZ_VERDICT_GONE;
    bool has_stall = zone->stalls[PZ_BEFORE] || zone->stalls[PZ_AFTER];
    pz_verdict verdict = has_stall ? PZ_VERDICT_NOT_ENOUGH_EVIDENCE : PZ_VERDICT_UNCHANGED;
    verdict = MIN(verdict, median->verdict);
    for (guint i = 0; i < zone->metrics->len; i++)
        if (pz_diff_metric(zone, i)->verdict <= PZ_VERDICT_CHANGED)
            verdict = MIN(verdict, pz_diff_metric(zone, i)->verdict);
    return verdict;
}

static void append_change(const pz_diff *diff, const pz_diff_zone *zone, size_t index, GString *out)
{
    const pz_metric *metric = pz_diff_metric(zone, index);
    pz_figure values[PZ_SIDES];
    for (pz_side side = 0; side < PZ_SIDES; side++)
        values[side] = index == PZ_METRIC_RATE_OVER ? pz_format_share(metric->values[side])
                       : index == PZ_METRIC_COUNT || index >= PZ_METRIC_COUNTERS
                           ? pz_format_number(metric->values[side])
                           : pz_format_in_unit(diff->unit, metric->values[side]);
    if (index == PZ_METRIC_RATE_OVER)
        g_string_append_printf(out, "The share of calls over %s",
                               pz_format_in_unit(diff->unit, (double)zone->threshold).text);
    else
        g_string_append_printf(out,
                               index < PZ_METRIC_COUNTERS ? "The %s" : "Counter %s, for each call,",
                               metric->name);
    g_string_append_printf(out, " went from %s to %s", values[PZ_BEFORE].text,
                           values[PZ_AFTER].text);
    if (isfinite(metric->change) && metric->low == metric->high)
        g_string_append_printf(out, " (%s)", pz_format_change(metric->change).text);
    else if (isfinite(metric->change) && isfinite(metric->high))
        g_string_append_printf(
            out, " (%s; between %s and %s)", pz_format_change(metric->change).text,
            pz_format_change(metric->low).text, pz_format_change(metric->high).text);
    g_string_append_c(out, '.');
}

static void append_stall(const pz_diff *diff, const pz_diff_zone *zone, GString *out)
{
    pz_side side = zone->stalls[PZ_BEFORE] ? PZ_BEFORE : PZ_AFTER;
    const char *const when[] = {"before", "after"};
    const pz_metric *max = pz_diff_metric(zone, PZ_METRIC_MAX);
    double calls =
        (double)zone->calls_over[side] / pz_diff_metric(zone, PZ_METRIC_RATE_OVER)->values[side];
    g_string_append_printf(out, "A rare stall is %s: %s of %s calls took over %s %s",
                           side == PZ_BEFORE ? "gone" : "new",
                           pz_format_count(zone->calls_over[side]).text,
                           pz_format_number(calls).text,
                           pz_format_in_unit(diff->unit, (double)zone->threshold).text, when[side]);
    if (diff->run_counts[side] > 1)
        g_string_append_printf(out, ", some in each of the %zu runs", diff->run_counts[side]);
    g_string_append_printf(out, ", and none %s. The slowest call went from %s to %s.", when[!side],
                           pz_format_in_unit(diff->unit, max->values[PZ_BEFORE]).text,
                           pz_format_in_unit(diff->unit, max->values[PZ_AFTER]).text);
    if (pz_diff_metric(zone, PZ_METRIC_RATE_OVER)->verdict > PZ_VERDICT_IMPROVEMENT)
        g_string_append(out, " More runs are needed to rule out chance.");
}

static char *summarise(const pz_diff *diff, const pz_diff_zone *zone)
{
    const pz_metric *count = pz_diff_metric(zone, PZ_METRIC_COUNT),
                    *median = pz_diff_metric(zone, PZ_METRIC_MEDIAN);
    if (zone->verdict == PZ_VERDICT_ADDED || zone->verdict == PZ_VERDICT_GONE) {
        pz_side side = zone->verdict == PZ_VERDICT_ADDED ? PZ_AFTER : PZ_BEFORE;
        return g_strdup_printf(
            "Only %s: %s call%s a run, with a median of %s.", side == PZ_AFTER ? "after" : "before",
            pz_format_number(count->values[side]).text, count->values[side] == 1 ? "" : "s",
            pz_format_in_unit(diff->unit, median->values[side]).text);
    }
    if (isnan(median->values[PZ_BEFORE]))
        return g_strdup("No call of it is complete.");

    GString *text = g_string_new(NULL);
    bool has_stall = zone->stalls[PZ_BEFORE] || zone->stalls[PZ_AFTER];
    size_t index = 0;
    while (index < zone->metrics->len && pz_diff_metric(zone, index)->verdict != zone->verdict)
        index++;
    if (zone->verdict > PZ_VERDICT_CHANGED)
        index = PZ_METRIC_MEDIAN;
    if (!has_stall || (zone->verdict <= PZ_VERDICT_CHANGED && index != PZ_METRIC_RATE_OVER &&
                       index != PZ_METRIC_MAX))
        append_change(diff, zone, index, text);
    if (has_stall)
        append_stall(diff, zone, g_string_append(text, text->len ? " " : ""));
    return g_string_free(text, false);
}

/* A stall is news even where its zone's verdict is open. */
static int rank_of(const pz_diff_zone *zone)
{
    bool has_stall = zone->stalls[PZ_BEFORE] || zone->stalls[PZ_AFTER];
    return (int)MIN(zone->verdict, has_stall ? PZ_VERDICT_CHANGED : PZ_VERDICT_NOT_ENOUGH_EVIDENCE);
}

static int most_important_first(const void *left, const void *right)
{
    const pz_diff_zone *a = *(pz_diff_zone *const *)left, *b = *(pz_diff_zone *const *)right;
    if (rank_of(a) != rank_of(b))
        return rank_of(a) - rank_of(b);
    if (fabs(a->total_change) != fabs(b->total_change))
        return fabs(a->total_change) > fabs(b->total_change) ? -1 : 1;
    return strcmp(a->label, b->label);
}

static char *headline(const pz_diff *diff, const size_t *verdicts, const size_t *stalls)
{
    static const char *const words[] = {
        "slower",   "faster", "changed in count, maximum or a counter",
        "added",    "gone",   "with not enough evidence",
        "unchanged"};
    GString *text = g_string_new(NULL);
    size_t values = 0;
    for (guint i = 0; i < diff->zones->len; i++) {
        const pz_by *by = ((pz_diff_zone *)diff->zones->pdata[i])->by;
        values += by && *by->label;
    }
    size_t zones = diff->zones->len - values;
    if (zones || !values)
        g_string_printf(text, "%s zone%s%s", pz_format_count(zones).text, pz_plural(zones),
                        values ? " and " : "");
    if (values)
        g_string_append_printf(text, "%s argument value%s", pz_format_count(values).text,
                               pz_plural(values));
    g_string_append_printf(text, ", %zu run%s before and %zu after", diff->run_counts[PZ_BEFORE],
                           pz_plural(diff->run_counts[PZ_BEFORE]), diff->run_counts[PZ_AFTER]);
    const char *joint = ": ";
    for (size_t verdict = 0; verdict < G_N_ELEMENTS(words); verdict++) {
        if (verdicts[verdict]) {
            g_string_append_printf(text, "%s%s %s", joint, pz_format_count(verdicts[verdict]).text,
                                   words[verdict]);
            joint = ", ";
        }
    }
    g_string_append_c(text, '.');
    for (pz_side side = 0; side < PZ_SIDES; side++)
        if (stalls[side])
            g_string_append_printf(text, " A rare stall is %s %zu zone%s.",
                                   side == PZ_BEFORE ? "gone from" : "new in", stalls[side],
                                   pz_plural(stalls[side]));
    return g_string_free(text, false);
}

/* A value is news if it changed while its zone, or another value of its argument, did not. */
static void promote_values(pz_diff *diff)
{
    g_autoptr(GPtrArray) news = g_ptr_array_new();
    for (guint i = 0; i < diff->values->len; i++) {
        pz_diff_zone *value = diff->values->pdata[i];
        value->verdict = verdict_of(value);
    }
    for (guint i = 0; i < diff->values->len; i++) {
        pz_diff_zone *value = diff->values->pdata[i];
        if (value->verdict > PZ_VERDICT_IMPROVEMENT)
            continue;
        bool is_news =
            verdict_of(g_hash_table_lookup(diff->zone_by_name, value->name)) != value->verdict;
        double change = pz_diff_metric(value, PZ_METRIC_MEAN)->change;
        for (guint k = 0; k < diff->values->len && !is_news; k++) {
            const pz_diff_zone *other = diff->values->pdata[k];
            is_news = other->name == value->name && strcmp(other->by->name, value->by->name) == 0 &&
                      other->verdict != value->verdict &&
                      pz_diff_metric(other, PZ_METRIC_MEAN)->change / change < 0.25;
        }
        if (is_news)
            g_ptr_array_add(news, value);
    }
    for (guint i = 0, at; i < news->len; i++)
        if (g_ptr_array_find(diff->values, news->pdata[i], &at))
            g_ptr_array_add(diff->zones, g_ptr_array_steal_index_fast(diff->values, at));
}

void pz_diff_conclude(pz_diff *diff)
{
    promote_values(diff);
    size_t verdicts[PZ_VERDICT_UNCHANGED + 1] = {0}, stalls[PZ_SIDES] = {0};
    for (guint i = 0; i < diff->zones->len; i++) {
        pz_diff_zone *zone = diff->zones->pdata[i];
        zone->verdict = verdict_of(zone);
        zone->summary = summarise(diff, zone);
        for (size_t run = 0; run < zone->run_count; run++) {
            pz_side side = pz_diff_side(diff, run);
            zone->total_change += (side == PZ_AFTER ? 1 : -1) *
                                  (double)pz_totals_time(&zone->runs[run]) /
                                  (double)diff->run_counts[side];
        }
        verdicts[zone->verdict]++;
        stalls[PZ_BEFORE] += zone->stalls[PZ_BEFORE];
        stalls[PZ_AFTER] += zone->stalls[PZ_AFTER];
    }
    g_ptr_array_sort(diff->zones, most_important_first);
    diff->regressions = verdicts[PZ_VERDICT_REGRESSION];
    diff->improvements = verdicts[PZ_VERDICT_IMPROVEMENT];
    diff->headline = headline(diff, verdicts, stalls);
    if (diff->sides->len <= 4 && diff->unit == PZ_UNIT_NANOSECONDS)
        g_ptr_array_add(
            diff->notes,
            g_strdup_printf(
                "So few runs cannot show how much runs vary, so %s is assumed and only "
                "large changes are sure. Five runs a side give much narrower intervals.",
                pz_format_share(diff->options.noise).text));
}
