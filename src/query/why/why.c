/* SPDX-License-Identifier: MIT */
/* Runs the steps of an inquiry, and puts their results in order. */
#include "query/calls/outliers.h"
#include "query/names.h"
#include "query/stats.h"
#include "query/why/values.h"

void pz_why_add_finding(pz_inquiry *inquiry, const char *kind, const char *name, double strength,
                        char *summary)
{
    pz_finding finding = {kind, g_strdup(name), summary, MIN(strength, 1)};
    g_array_append_val(inquiry->why->findings, finding);
}

void pz_why_add_limit(pz_inquiry *inquiry, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_ptr_array_add(inquiry->why->not_measured, g_strdup_vprintf(format, values));
    va_end(values);
}

pz_status pz_why_step(const pz_inquiry *inquiry, uint64_t done, uint64_t total, pz_error *err)
{
    if (!pz_progress_step(inquiry->filter.selection.progress, done, total))
        return pz_fail_cancelled(err);
    return PZ_OK;
}

char *pz_why_some_calls(const pz_inquiry *inquiry, size_t count)
{
    guint all = inquiry->slow->len;
    const char *examined = all < inquiry->why->slow_calls ? " examined" : "";
    if (count < all)
        return g_strdup_printf("%zu of %u slow calls%s", count, all, examined);
    if (all > 2)
        return g_strdup_printf("all %u slow calls%s", all, examined);
    return g_strconcat(all == 2 ? "both slow calls" : "the slow call", examined, NULL);
}

static void clear_finding(void *item)
{
    g_free(((pz_finding *)item)->name);
    g_free(((pz_finding *)item)->summary);
}

static void clear_trend(void *item)
{
    g_free(((pz_trend *)item)->name);
    g_free(((pz_trend *)item)->summary);
}

static void clear_blamed_call(void *item)
{
    g_free(((pz_blamed_call *)item)->span);
    g_free(((pz_blamed_call *)item)->summary);
}

static void clear_suspect(void *item)
{
    g_free(((pz_suspect *)item)->span);
    g_free(((pz_suspect *)item)->summary);
}

static GArray *new_array(size_t item_bytes, GDestroyNotify clear)
{
    GArray *array = g_array_new(false, false, (guint)item_bytes);
    g_array_set_clear_func(array, clear);
    return array;
}

static int strongest_first(const void *left, const void *right)
{
    const pz_finding *a = left, *b = right;
    if (a->strength != b->strength)
        return a->strength > b->strength ? -1 : 1;
    int order = strcmp(a->kind, b->kind);
    return order ? order : strcmp(a->name, b->name);
}

static int slowest_first(const void *left, const void *right)
{
    const pz_blamed_call *a = left, *b = right;
    return (a->span->duration < b->span->duration) - (a->span->duration > b->span->duration);
}

static void list_calls(pz_inquiry *inquiry)
{
    pz_why *why = inquiry->why;
    for (guint i = 0; i < inquiry->slow->len; i++) {
        pz_suspect *call = pz_suspect_at(inquiry->slow, i);
        GString *summary = g_string_new(call->summary);
        if (call->caused > 0 && !call->victim)
            g_string_append_printf(summary, "%skept others waiting for %s",
                                   summary->len ? ", and " : "",
                                   pz_format_duration(call->caused).text);
        pz_blamed_call blamed = {g_steal_pointer(&call->span), g_string_free(summary, false)};
        g_array_append_val(call->victim ? why->victims : why->culprits, blamed);
    }
    g_array_sort(why->culprits, slowest_first);
    g_array_sort(why->findings, strongest_first);
}

static char *headline(const pz_inquiry *inquiry)
{
    const pz_why *why = inquiry->why;
    pz_figure calls = pz_format_count(why->calls);
    pz_figure threshold = pz_format_in_unit(inquiry->unit, (double)why->threshold);
    pz_figure normal = pz_format_in_unit(inquiry->unit, (double)why->normal_median);
    pz_figure slowest = pz_format_in_unit(inquiry->unit, (double)inquiry->totals->max);
    if (why->calls == 0)
        return g_strdup_printf("There is no complete call of %s%s.", why->zone,
                               pz_selection_is_narrowed(&inquiry->filter.selection)
                                   ? " in the range and threads that were chosen"
                                   : "");
    if (why->slow_calls == 0)
        return g_strdup_printf(
            "None of %s call%s of %s took over %s. The median is %s, and the slowest took %s.",
            calls.text, pz_plural(why->calls), why->zone, threshold.text, normal.text,
            slowest.text);
    if (why->slow_calls == why->calls)
        return g_strdup_printf("Every call of %s took over %s, and the slowest %s.", why->zone,
                               threshold.text, slowest.text);
    return g_strdup_printf(
        "%s of %s calls of %s took over %s, and the slowest %s. %s %s (median).",
        pz_format_count(why->slow_calls).text, calls.text, why->zone, threshold.text, slowest.text,
        why->slow_calls > why->calls / 2 ? "The others take" : "A normal call takes", normal.text);
}

/* There were some, but retention or damage took them: any comparison would be with zero. */
static bool lacks_normal_calls(const pz_inquiry *inquiry)
{
    const pz_why *why = inquiry->why;
    return why->slow_calls && why->slow_calls < why->calls && inquiry->normal->len == 0;
}

static void add_limits_of_data(pz_inquiry *inquiry)
{
    const pz_why *why = inquiry->why;
    const pz_trace_info *info = pz_trace_describe(inquiry->trace);
    bool has_dropped = pz_trace_lacks_detail(inquiry->trace, &inquiry->filter.selection);
    if (why->slow_calls == why->calls && why->calls)
        pz_why_add_limit(
            inquiry,
            "There is no normal call to compare with, so all of a call's time counts as extra.");
    if (why->examined_calls < why->slow_calls)
        pz_why_add_limit(
            inquiry, "Of the slow calls, %s %s examined: the slowest, and a sample of the rest%s.",
            pz_format_count(why->examined_calls).text, why->examined_calls == 1 ? "was" : "were",
            has_dropped ? " that are left" : "");
    if (lacks_normal_calls(inquiry))
        pz_why_add_limit(inquiry,
                         "No normal call is left to compare with, so no cause was looked for.");
    if (inquiry->totals->incomplete)
        pz_why_add_limit(inquiry, "Incomplete calls are left out: %s.",
                         pz_format_count(inquiry->totals->incomplete).text);
    if (info->lost_events)
        pz_why_add_limit(inquiry, "The recording lost events: %s.",
                         pz_format_count(info->lost_events).text);
    if (has_dropped)
        pz_why_add_limit(
            inquiry,
            "Of the first %s, retention has left the counts and the slowest calls. Their children "
            "and waits may be gone, and calls within 2%% of the threshold may count as normal.",
            pz_format_in_unit(inquiry->unit, (double)info->detail_from).text);
}

static pz_status inquire(pz_inquiry *inquiry, pz_error *err)
{
    if (inquiry->why->calls)
        PZ_TRY(pz_why_sample(inquiry, err));
    bool compares = inquiry->slow->len && !lacks_normal_calls(inquiry);
    if (compares && inquiry->unit == PZ_UNIT_NANOSECONDS)
        PZ_TRY(pz_why_explain_waits(inquiry, err));
    if (compares)
        PZ_TRY(pz_why_explain_children(inquiry, err));
    g_autoptr(GArray) arguments = pz_why_read_arguments(inquiry);
    pz_why_find_trends(inquiry, arguments);
    if (compares) {
        pz_why_explain_arguments(inquiry, arguments);
        pz_why_explain_counters(inquiry);
    }
    add_limits_of_data(inquiry);
    list_calls(inquiry);
    inquiry->why->headline = headline(inquiry);
    return PZ_OK;
}

pz_status pz_why_query(pz_trace *trace, const pz_selection *selection, const char *zone,
                       int64_t over, pz_why *out, pz_error *err)
{
    *out = (pz_why){.zone = g_strdup(zone),
                    .findings = new_array(sizeof(pz_finding), clear_finding),
                    .trends = new_array(sizeof(pz_trend), clear_trend),
                    .culprits = new_array(sizeof(pz_blamed_call), clear_blamed_call),
                    .victims = new_array(sizeof(pz_blamed_call), clear_blamed_call),
                    .not_measured = g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint32_t));
    g_auto(pz_stats) stats = {0};
    PZ_TRY(pz_sites_named(pz_trace_catalog(trace), PZ_KIND_ZONE, zone, sites, err));
    PZ_TRY(pz_stats_query(trace, selection, false, &stats, err));
    const pz_stats_row *row = pz_stats_find(&stats, zone), none = {0};

    g_autoptr(GArray) slow = new_array(sizeof(pz_suspect), clear_suspect);
    g_autoptr(GArray) normal = new_array(sizeof(pz_suspect), clear_suspect);
    pz_inquiry inquiry = {.trace = trace,
                          .catalog = pz_trace_catalog(trace),
                          .unit = pz_trace_describe(trace)->unit,
                          .filter = pz_scan_all(*selection),
                          .totals = &(row ? row : &none)->totals,
                          .why = out,
                          .slow = slow,
                          .normal = normal};
    inquiry.filter.sites = (uint32_t *)sites->data;
    inquiry.filter.site_count = sites->len;
    inquiry.filter.complete_only = true;
    out->calls = inquiry.totals->count;
    out->threshold = over >= 0 ? over : pz_outlier_threshold(inquiry.totals);
    g_autofree char *widening = pz_coverage_sentence(trace, &stats.coverage);
    if (widening) { /* the calls must be those that were counted */
        inquiry.filter.selection.from = stats.coverage.from;
        inquiry.filter.selection.to = stats.coverage.to;
    }
    PZ_TRY(inquire(&inquiry, err));
    if (widening) {
        g_autofree char *rest = out->headline;
        out->headline = g_strjoin(" ", widening, rest, NULL);
    }
    return PZ_OK;
}

void pz_why_clear(pz_why *why)
{
    g_free(why->zone);
    g_free(why->headline);
    g_clear_pointer(&why->findings, g_array_unref);
    g_clear_pointer(&why->trends, g_array_unref);
    g_clear_pointer(&why->culprits, g_array_unref);
    g_clear_pointer(&why->victims, g_array_unref);
    g_clear_pointer(&why->not_measured, g_ptr_array_unref);
    *why = (pz_why){0};
}
