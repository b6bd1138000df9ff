/* SPDX-License-Identifier: MIT */
/* Joins each thread's calls with its samples. */
#include "query/calls/stack_times.h"

#include "query/calls/sample.h"
#include "query/samples/samples.h"
#include "query/waits.h"
#include "store/read/reader.h"
#include "store/span.h"

enum {
    SPANS_TO_READ = 8000000,
    SLOW_CALLS_TO_FIND = 500, /* each may cost a chunk */
    WINDOWS = 32,
    WAIT_SAMPLE_NS = 5000000,
    WAIT_SAMPLES_MAX = 16
};

typedef struct join {
    pz_trace *trace;
    pz_stack_times *out;
    GHashTable *place_of_stack; /* 1 + index */
    GArray *samples;            /* of pz_sample; a weight of 0 marks one as counted */
    pz_span_test *accept;       /* NULL for all calls */
    void *context;
    bool has_waits;
} join;

static void keep_sample(void *samples, const pz_sample *sample)
{
    g_array_append_vals(samples, sample, 1);
}

static int by_time(const void *left, const void *right)
{
    const pz_sample *a = left, *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

/* A wait counts as samples too, spread over it. Waits for a CPU are not the stack's doing. */
static void add_waits(join *j, uint32_t thread, int64_t from, int64_t to)
{
    g_autoptr(pz_scan) scan = pz_thread_scan(j->trace, thread, PZ_KIND_WAIT, from, to);
    for (const pz_span *wait; (wait = pz_scan_next(scan));) {
        const pz_site_info *site = pz_catalog_site(pz_trace_catalog(j->trace), wait->site);
        pz_value kind;
        if (!pz_span_argument(wait, site, "kind", &kind) ||
            g_strcmp0(kind.string.text, pz_wait_kind_name(PZ_WAIT_CPU)) == 0)
            continue;
        int64_t count = CLAMP(wait->duration / WAIT_SAMPLE_NS, 1, WAIT_SAMPLES_MAX);
        pz_sample sample = {.weight = wait->duration / count,
                            .stack = (uint32_t)pz_span_number(wait, site, "stack")};
        for (int64_t i = 0; i < count; i++) {
            sample.time = wait->start + sample.weight * i + sample.weight / 2;
            g_array_append_val(j->samples, sample);
        }
    }
    g_array_sort(j->samples, by_time);
}

static void count_sample(join *j, pz_sample *sample, bool slow)
{
    void *key = GUINT_TO_POINTER(sample->stack);
    if (!g_hash_table_contains(j->place_of_stack, key)) {
        g_array_append_vals(j->out->stacks, &(pz_stack_time){sample->stack}, 1);
        g_hash_table_insert(j->place_of_stack, key, GUINT_TO_POINTER(j->out->stacks->len));
    }
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(j->place_of_stack, key)) - 1;
    pz_stack_time *sum = &g_array_index(j->out->stacks, pz_stack_time, place);
    sum->time[slow] += (uint64_t)sample->weight;
    sum->samples[slow] += (uint64_t)MAX(sample->count, 1);
    sample->weight = 0;
}

/* `longest` bounds how long before the filter's range a call may have begun. */
static pz_status join_thread(join *j, const pz_scan_filter *filter, int64_t longest, bool slow,
                             pz_error *err)
{
    g_array_set_size(j->samples, 0);
    PZ_TRY(pz_samples_of_thread(j->trace, filter->selection.tracks[0],
                                filter->selection.from - longest, filter->selection.to, keep_sample,
                                j->samples, err));
    if (j->has_waits)
        add_waits(j, filter->selection.tracks[0], filter->selection.from - longest,
                  filter->selection.to);
    pz_sample *samples = (pz_sample *)j->samples->data;
    g_autoptr(pz_scan) scan = pz_scan_open(j->trace, filter);
    guint end = 0; /* calls come in the order of their ends */
    for (const pz_span *call; (call = pz_scan_next(scan));) {
        if (j->accept && !j->accept(j->context, call))
            continue;
        j->out->calls[slow]++;
        while (end < j->samples->len && samples[end].time < pz_span_end(call))
            end++;
        for (guint i = end; i-- > 0 && samples[i].time >= call->start;)
            if (samples[i].weight > 0)
                count_sample(j, &samples[i], slow);
    }
    return pz_scan_status(scan, err);
}

static pz_status join_windows(join *j, pz_scan_filter filter, double share, int64_t longest,
                              bool slow, pz_error *err)
{
    g_autoptr(GArray) threads = pz_selected_tracks(j->trace, &filter.selection);
    int64_t from = MAX(filter.selection.from, 0);
    int64_t length = MIN(filter.selection.to, pz_trace_describe(j->trace)->end + 1) - from;
    int windows = share < 1 ? WINDOWS : 1;
    for (guint i = 0; length > 0 && i < threads->len * windows; i++) {
        filter.selection.tracks = &g_array_index(threads, uint32_t, i / windows);
        filter.selection.track_count = 1;
        filter.selection.from = from + length / windows * (i % windows);
        filter.selection.to = filter.selection.from +
                              (share < 1 ? (int64_t)((double)length / windows * share) : length);
        PZ_TRY(join_thread(j, &filter, longest, slow, err));
    }
    return PZ_OK;
}

static void count_any_sample(void *context, const pz_sample *sample)
{
    pz_sample copy = *sample;
    count_sample(context, &copy, false);
}

pz_status pz_stack_times_of_all(pz_trace *trace, const pz_selection *selection, pz_stack_times *out,
                                pz_error *err)
{
    *out = (pz_stack_times){g_array_new(false, false, sizeof(pz_stack_time))};
    g_autoptr(GHashTable) place_of_stack = g_hash_table_new(NULL, NULL);
    return pz_samples_each(trace, *selection, count_any_sample, &(join){trace, out, place_of_stack},
                           err);
}

static pz_status join_calls(join j, const pz_scan_filter *filter, int64_t threshold, pz_error *err)
{
    pz_trace *trace = j.trace;
    *j.out = (pz_stack_times){g_array_new(false, false, sizeof(pz_stack_time))};
    g_auto(pz_filter_totals) zone = {0};
    PZ_TRY(pz_filter_totals_query(trace, filter, &zone, err));
    if (zone.totals.count == 0)
        return PZ_OK;

    g_autoptr(GHashTable) place_of_stack = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(pz_sample));
    j.place_of_stack = place_of_stack;
    j.samples = samples;
    pz_scan_filter normal = *filter;
    normal.complete_only = true;
    pz_trace_keep_to_detail(trace, &normal.selection);
    pz_scan_filter slow = normal;
    normal.max_duration = MIN(threshold, zone.totals.max);
    slow.min_duration = normal.max_duration + 1;

    double share = SPANS_TO_READ / (double)zone.all_spans;
    PZ_TRY(join_windows(&j, normal, share, normal.max_duration, false, err));
    if (threshold >= zone.totals.max)
        return PZ_OK;
    double slow_calls = (double)pz_totals_count_over(&zone.totals, threshold) + 1;
    return join_windows(&j, slow, MAX(share, SLOW_CALLS_TO_FIND / slow_calls), zone.totals.max,
                        true, err);
}

pz_status pz_stack_times_query(pz_trace *trace, const pz_scan_filter *filter, int64_t threshold,
                               pz_stack_times *out, pz_error *err)
{
    return join_calls((join){trace, out}, filter, threshold, err);
}

pz_status pz_stack_times_with_waits(pz_trace *trace, const pz_scan_filter *filter,
                                    pz_span_test *accept, void *context, pz_stack_times *out,
                                    pz_error *err)
{
    return join_calls((join){trace, out, .accept = accept, context, true}, filter, INT64_MAX, err);
}

void pz_stack_times_clear(pz_stack_times *times)
{
    g_clear_pointer(&times->stacks, g_array_unref);
}
