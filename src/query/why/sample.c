/* SPDX-License-Identifier: MIT */
/*
 * Chooses the calls to look into. A large trace is read only in evenly spread windows of time,
 * and the summary tree adds its slowest calls wherever they are.
 */
#include "query/calls/reservoir.h"
#include "query/why/inquiry.h"
#include "store/read/totals.h"
#include "store/span.h"

enum {
    SLOW_SAMPLE = 450,
    NORMAL_SAMPLE = 20000,
    SAMPLE_MAX_BYTES = 64 << 20,
    /* Of any zone, since a scan passes over them all. */
    SPANS_READ_WHOLE = 4000000,
    SPANS_IN_WINDOWS = 500000,
    CALLS_IN_WINDOWS = 5000,
    WINDOWS = 32,
    SEED = 1 /* the same trace always gets the same answer */
};

static bool has_arguments(const pz_inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->filter.site_count; i++)
        if (pz_catalog_site(inquiry->catalog, inquiry->filter.sites[i])->parameter_count)
            return true;
    return false;
}

static double share_to_read(const pz_inquiry *inquiry)
{
    double spans = 1;
    for (uint32_t id = 1; id <= pz_catalog_track_count(inquiry->catalog); id++)
        if (pz_catalog_track(inquiry->catalog, id)->kind == inquiry->filter.selection.kind)
            spans += (double)pz_trace_track_extent(inquiry->trace, id).span_count;
    double share = MAX(SPANS_IN_WINDOWS / spans, CALLS_IN_WINDOWS / (double)inquiry->totals->count);
    return spans > SPANS_READ_WHOLE && share < 0.5 ? share : 1;
}

static pz_status read_windows(pz_inquiry *inquiry, double share, pz_reservoir *slow,
                              pz_reservoir *normal, pz_error *err)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    const pz_trace_info *info = pz_trace_describe(inquiry->trace);
    pz_scan_filter filter = inquiry->filter;
    pz_selection detailed = filter.selection;
    pz_trace_keep_to_detail(inquiry->trace, &detailed);
    int64_t from = MAX(detailed.from, 0);
    int64_t step = MAX(MIN(filter.selection.to, info->end) - from, 0) / WINDOWS;
    int windows = share < 1 ? WINDOWS : 1;

    *slow = (pz_reservoir){slow->spans, random, SLOW_SAMPLE, SAMPLE_MAX_BYTES};
    *normal = (pz_reservoir){normal->spans, random, NORMAL_SAMPLE, SAMPLE_MAX_BYTES};
    g_ptr_array_set_size(slow->spans, 0);
    g_ptr_array_set_size(normal->spans, 0);
    for (int window = 0; window < windows; window++) {
        if (share < 1) {
            /* At a random place in its step, so as not to beat with the program's own period. */
            double place = window + g_rand_double(random) * (1 - share);
            filter.selection.from = from + (int64_t)(place * (double)step);
            filter.selection.to = filter.selection.from + (int64_t)(share * (double)step);
        }
        g_autoptr(pz_scan) scan = pz_scan_open(inquiry->trace, &filter);
        for (const pz_span *span; (span = pz_scan_next(scan));) {
            /* What retention has spared are the slowest calls, and no fair sample of the normal. */
            if (span->duration > inquiry->threshold)
                pz_reservoir_offer(slow, span);
            else if (pz_trace_has_detail_of(inquiry->trace, span))
                pz_reservoir_offer(normal, span);
        }
        PZ_TRY(pz_scan_status(scan, err));
    }
    return PZ_OK;
}

/* The histogram has the count, but for the one bucket that the threshold may divide. */
static pz_status count_slow_calls(pz_inquiry *inquiry, pz_error *err)
{
    uint32_t divided = pz_bucket_of(inquiry->threshold), bucket = divided;
    for (uint64_t count; (count = pz_histogram_next(&inquiry->totals->histogram, &bucket));
         bucket++) {
        if (bucket > divided) {
            inquiry->slow_calls += count;
        } else if (inquiry->threshold < pz_bucket_high(divided)) {
            pz_scan_filter filter = inquiry->filter;
            filter.min_duration = inquiry->threshold + 1;
            filter.max_duration = pz_bucket_high(divided);
            g_autoptr(pz_scan) scan = pz_scan_open(inquiry->trace, &filter);
            while (pz_scan_next(scan))
                inquiry->slow_calls++;
            PZ_TRY(pz_scan_status(scan, err));
        }
    }
    return PZ_OK;
}

static int slowest_first(const void *left, const void *right)
{
    const pz_span *a = *(pz_span *const *)left, *b = *(pz_span *const *)right;
    if (a->duration != b->duration)
        return a->duration > b->duration ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static int by_id(const void *left, const void *right)
{
    int64_t a = ((const pz_suspect *)left)->span->id, b = ((const pz_suspect *)right)->span->id;
    return (a > b) - (a < b);
}

/* Moves the spans over, slowest first and each once, and gives their median. */
static int64_t adopt(GPtrArray *spans, bool slow, GArray *suspects)
{
    g_ptr_array_sort(spans, slowest_first);
    for (guint i = 0; i < spans->len; i++) {
        const pz_span *span = spans->pdata[i];
        if (i == 0 || span->id != pz_suspect_at(suspects, suspects->len - 1)->span->id) {
            pz_suspect suspect = {.span = g_steal_pointer(&spans->pdata[i]), .slow = slow};
            g_array_append_val(suspects, suspect);
        }
    }
    return suspects->len ? pz_suspect_at(suspects, suspects->len / 2)->span->duration : 0;
}

pz_status pz_why_sample(pz_inquiry *inquiry, pz_error *err)
{
    PZ_TRY(count_slow_calls(inquiry, err));
    uint64_t normal_calls = inquiry->calls - inquiry->slow_calls;
    double normal_share = (double)normal_calls / (double)inquiry->calls;
    inquiry->normal_median = pz_totals_quantile(inquiry->totals, normal_share / 2);
    if (inquiry->slow_calls == 0 && !inquiry->only &&
        !has_arguments(inquiry)) /* which may have a trend */
        return PZ_OK;

    g_autoptr(GPtrArray) slow_spans = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) normal_spans = g_ptr_array_new_with_free_func(g_free);
    pz_reservoir slow = {slow_spans}, normal = {normal_spans};
    double share = share_to_read(inquiry);
    PZ_TRY(read_windows(inquiry, share, &slow, &normal, err));
    if (share < 1 && normal.offered < MIN(normal_calls / 2, CALLS_IN_WINDOWS / 4))
        PZ_TRY(read_windows(inquiry, 1, &slow, &normal, err)); /* the calls come in bursts */

    if (inquiry->only) {
        g_ptr_array_set_size(slow_spans, 0);
        g_ptr_array_add(slow_spans, pz_span_copy(inquiry->only));
        inquiry->slow_calls = 1;
        inquiry->calls = normal_calls + 1;
    }
    if (slow_spans->len < inquiry->slow_calls) {
        pz_scan_filter filter = inquiry->filter;
        filter.min_duration = inquiry->threshold + 1;
        g_autoptr(GPtrArray) slowest = g_ptr_array_new_with_free_func(g_free);
        PZ_TRY(pz_trace_slowest(inquiry->trace, &filter, NULL, NULL, PZ_WHY_SLOWEST_CALLS, slowest,
                                err));
        g_ptr_array_extend_and_steal(slow_spans, g_steal_pointer(&slowest));
    }
    inquiry->slow_median = adopt(slow_spans, true, inquiry->slow);
    int64_t normal_median = adopt(normal_spans, false, inquiry->normal);
    g_array_sort(inquiry->normal, by_id);
    if (inquiry->normal->len == normal_calls)
        inquiry->normal_median = normal_median;
    if (inquiry->slow->len < inquiry->slow_calls)
        inquiry->slow_median = pz_totals_quantile(inquiry->totals, (1 + normal_share) / 2);

    for (guint i = 0; i < inquiry->slow->len; i++) {
        pz_suspect *call = pz_suspect_at(inquiry->slow, i);
        call->thread = pz_catalog_track(inquiry->catalog, pz_span_track(call->span->id))->thread;
        call->extra = (double)MAX(call->span->duration - inquiry->normal_median, 1);
        /* The slowest were all taken; the others stand for those that were not. */
        call->stands_for = i < PZ_WHY_SLOWEST_CALLS
                               ? 1
                               : (double)(inquiry->slow_calls - PZ_WHY_SLOWEST_CALLS) /
                                     (inquiry->slow->len - PZ_WHY_SLOWEST_CALLS);
        inquiry->extra += call->extra * call->stands_for;
    }
    return PZ_OK;
}

static int slowest_suspect_first(const void *left, const void *right)
{
    return slowest_first(&((const pz_suspect *)left)->span, &((const pz_suspect *)right)->span);
}

void pz_why_add_slow_calls(pz_inquiry *inquiry, GPtrArray *spans)
{
    for (guint i = 0; i < spans->len; i++) {
        pz_suspect call = {.span = spans->pdata[i], .slow = true, .stands_for = 1};
        call.extra = (double)MAX(call.span->duration - inquiry->normal_median, 1);
        if (bsearch(&call, inquiry->slow->data, inquiry->slow->len, sizeof call,
                    slowest_suspect_first))
            continue;
        spans->pdata[i] = NULL;
        inquiry->extra += call.extra;
        g_array_sort(g_array_append_val(inquiry->slow, call), slowest_suspect_first);
    }
}
