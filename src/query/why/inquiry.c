/* SPDX-License-Identifier: MIT */
/* Runs the steps of an inquiry into one zone, and puts their findings in order. */
#include "query/calls/outliers.h"
#include "query/names.h"
#include "query/why/values.h"
#include "store/span.h"

enum {
    LABEL_CHARACTERS = 100
};

/* Jitter that takes more of a zone's time is worth a finding. A crowded machine adds much to waits,
   but one rival on the same CPU, which takes half, should be told. */
#define RUNNING_JITTER_SHARE 0.2
#define WAITING_JITTER_SHARE 0.45
#define JITTER_TOTAL_NS 50e6 /* or a few time slices would do, in a zone that hardly runs */
/* What only goes with a root cause ranks below it. */
#define ASSOCIATION_WEIGHT 0.8

pz_finding *pz_why_add_finding(pz_inquiry *inquiry, const char *kind, const char *name,
                               double strength, char *summary)
{
    pz_finding finding = {kind, g_strdup(name), summary, MIN(strength, 1)};
    g_array_append_val(inquiry->findings, finding);
    return &g_array_index(inquiry->findings, pz_finding, inquiry->findings->len - 1);
}

void pz_why_add_limit(pz_inquiry *inquiry, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_ptr_array_add(inquiry->not_measured, g_strdup_vprintf(format, values));
    va_end(values);
}

bool pz_why_is_jitter(pz_inquiry *inquiry, bool runs, double worst, double total)
{
    double share = runs ? RUNNING_JITTER_SHARE : WAITING_JITTER_SHARE;
    bool is_jitter = !inquiry->is_threshold_given && worst < PZ_WHY_JITTER_NS &&
                     total < MAX(share * (double)inquiry->totals->total, JITTER_TOTAL_NS);
    inquiry->has_jitter |= is_jitter;
    return is_jitter;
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
    const char *examined = all < inquiry->slow_calls ? " examined" : "";
    if (count < all)
        return g_strdup_printf("%zu of %u slow calls%s", count, all, examined);
    if (all > 2)
        return g_strdup_printf("all %u slow calls%s", all, examined);
    return g_strconcat(all == 2 ? "both slow calls" : "the slow call", examined, NULL);
}

char *pz_why_call_label(const pz_inquiry *inquiry, const pz_span *span)
{
    const pz_site_info *site = pz_why_site(inquiry, span);
    g_autoptr(GString) text = g_string_new(NULL);
    pz_span_text(span, site, text);
    if (text->len == 0)
        return g_strdup(site->name);
    g_autofree char *shown = pz_shorten(text->str, LABEL_CHARACTERS);
    return g_strdup_printf("%s (%s)", site->name, shown);
}

static void clear_finding(void *item)
{
    g_free(((pz_finding *)item)->name);
    g_free(((pz_finding *)item)->summary);
}

static void clear_suspect(void *item)
{
    pz_suspect *call = item;
    g_free(call->span);
    g_free(call->summary);
    g_clear_pointer(&call->parts, g_array_unref);
    pz_account_clear(&call->account);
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

/* There were some, but retention or damage took them: any comparison would be with zero. */
static bool lacks_normal_calls(const pz_inquiry *inquiry)
{
    return inquiry->slow_calls && inquiry->slow_calls < inquiry->calls && inquiry->normal->len == 0;
}

static void add_limits_of_data(pz_inquiry *inquiry)
{
    const pz_trace_info *info = pz_trace_describe(inquiry->trace);
    bool has_dropped = pz_trace_lacks_detail(inquiry->trace, &inquiry->filter.selection);
    if (inquiry->has_jitter && inquiry->findings->len == 0)
        pz_why_add_limit(
            inquiry,
            "Pre-emption, or more of a call's usual work or waits, is taken for jitter "
            "while it is under %s a call. Give --over to have that explained too.",
            pz_format_duration(PZ_WHY_JITTER_NS).text);
    if (inquiry->slow_calls == inquiry->calls && inquiry->calls)
        pz_why_add_limit(
            inquiry,
            "There is no normal call to compare with, so all of a call's time counts as extra.");
    if (inquiry->slow->len < inquiry->slow_calls)
        pz_why_add_limit(
            inquiry, "Of the slow calls, %s %s examined: the slowest, and a sample of the rest%s.",
            pz_format_count(inquiry->slow->len).text, inquiry->slow->len == 1 ? "was" : "were",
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

static pz_status run_steps(pz_inquiry *inquiry, pz_error *err)
{
    if (inquiry->calls)
        PZ_TRY(pz_why_sample(inquiry, err));
    bool compares = inquiry->slow->len && !lacks_normal_calls(inquiry);
    if (compares && inquiry->unit == PZ_UNIT_NANOSECONDS)
        PZ_TRY(pz_why_explain_waits(inquiry, err));
    if (compares)
        PZ_TRY(pz_why_explain_children(inquiry, err));
    guint first_root = inquiry->findings->len;
    if (compares && inquiry->unit == PZ_UNIT_NANOSECONDS)
        pz_why_explain_roots(inquiry);
    guint roots = inquiry->findings->len - first_root;

    g_autoptr(GArray) arguments = pz_why_read_arguments(inquiry);
    pz_why_find_trends(inquiry, arguments);
    if (compares) {
        pz_why_explain_arguments(inquiry, arguments);
        pz_why_explain_counters(inquiry);
    }
    add_limits_of_data(inquiry);
    for (guint i = 0; roots && i < inquiry->findings->len; i++)
        if (i < first_root || i >= first_root + roots)
            g_array_index(inquiry->findings, pz_finding, i).strength *= ASSOCIATION_WEIGHT;
    g_array_sort(inquiry->findings, strongest_first);
    return PZ_OK;
}

pz_status pz_inquire(pz_trace *trace, const pz_selection *selection, const pz_stats_row *zone,
                     int64_t over, const pz_span *only, pz_inquiry *inquiry, pz_error *err)
{
    *inquiry = (pz_inquiry){.trace = trace,
                            .catalog = pz_trace_catalog(trace),
                            .unit = pz_trace_describe(trace)->unit,
                            .zone = zone->site->name,
                            .filter = pz_scan_all(*selection),
                            .sites = g_array_new(false, false, sizeof(uint32_t)),
                            .totals = &zone->totals,
                            .only = only,
                            .is_threshold_given = over >= 0,
                            .threshold = over >= 0 ? over : pz_outlier_threshold(&zone->totals),
                            .calls = zone->totals.count,
                            .slow = new_array(sizeof(pz_suspect), clear_suspect),
                            .normal = new_array(sizeof(pz_suspect), clear_suspect),
                            .holders = new_array(sizeof(pz_suspect), clear_suspect),
                            .findings = new_array(sizeof(pz_finding), clear_finding),
                            .trends = new_array(sizeof(pz_finding), clear_finding),
                            .not_measured = g_ptr_array_new_with_free_func(g_free)};
    PZ_TRY(pz_sites_named(inquiry->catalog, selection->kind, inquiry->zone, inquiry->sites, err));
    inquiry->filter.sites = (uint32_t *)inquiry->sites->data;
    inquiry->filter.site_count = inquiry->sites->len;
    inquiry->filter.complete_only = true;
    return run_steps(inquiry, err);
}

void pz_inquiry_clear(pz_inquiry *inquiry)
{
    GArray *arrays[] = {inquiry->sites,   inquiry->slow,     inquiry->normal,
                        inquiry->holders, inquiry->findings, inquiry->trends};
    for (size_t i = 0; inquiry->trace && i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_clear_pointer(&inquiry->not_measured, g_ptr_array_unref);
}
