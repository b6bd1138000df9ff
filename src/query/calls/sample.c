/* SPDX-License-Identifier: MIT */
/* Samples calls: all are read if that is cheap, otherwise those in slices of the time range. */
#include "query/calls/sample.h"

#include "query/calls/reservoir.h"
#include "store/read/reader.h"
#include "store/read/recursion.h"

enum {
    SPANS_TO_READ = 4000000, /* up to this many, all are read */
    SPANS_IN_SLICES = 600000,
    /* About what a scan has to decode to reach a call of a rare zone. */
    SPANS_AROUND_A_CALL = 16000,
    SLICES = 80,
    /* Long texts would otherwise make a sample as large as they like. */
    SAMPLE_MAX_BYTES = 24 << 20,
    SEED = 1
};

static bool filter_has_site(const pz_scan_filter *filter, uint32_t site)
{
    for (size_t i = 0; filter->sites && i < filter->site_count; i++) {
        if (filter->sites[i] == site)
            return true;
    }
    return !filter->sites;
}

pz_status pz_filter_totals_query(pz_trace *trace, const pz_scan_filter *filter,
                                 pz_filter_totals *out, pz_error *err)
{
    g_auto(pz_site_totals) table = {0};

    *out = (pz_filter_totals){0};
    PZ_TRY(pz_trace_totals(trace, &filter->selection, &table, &out->coverage, err));
    g_autofree uint32_t *families = g_new0(uint32_t, table.count + 1);
    for (uint32_t i = 0; i < table.count; i++)
        families[i] = filter_has_site(filter, table.rows[i].site);
    PZ_TRY(
        pz_trace_find_recursion(trace, &filter->selection, &out->coverage, families, &table, err));
    for (uint32_t i = 0; i < table.count; i++) {
        out->all_spans += table.rows[i].count;
        if (families[i])
            pz_totals_merge(&out->totals, &table.rows[i]);
    }
    return PZ_OK;
}

void pz_filter_totals_clear(pz_filter_totals *totals)
{
    pz_totals_clear(&totals->totals);
}

static pz_status pour(pz_trace *trace, const pz_scan_filter *filter, pz_reservoir *sample,
                      pz_error *err)
{
    g_autoptr(pz_scan) scan = pz_scan_open(trace, filter);
    for (const pz_span *span; (span = pz_scan_next(scan));)
        pz_reservoir_offer(sample, span);
    return pz_scan_status(scan, err);
}

pz_status pz_call_sample(pz_trace *trace, const pz_scan_filter *filter,
                         const pz_filter_totals *totals, size_t limit, GPtrArray *calls,
                         pz_error *err)
{
    const pz_trace_info *info = pz_trace_describe(trace);
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    pz_reservoir sample = {calls, random, limit, SAMPLE_MAX_BYTES};
    pz_scan_filter part = *filter;

    /* Before detail_from only the slowest calls are left, and they are no fair sample. */
    part.complete_only = true;
    pz_trace_keep_to_detail(trace, &part.selection);
    int64_t from = MAX(part.selection.from, 0), to = MIN(part.selection.to, info->end + 1);
    double cost =
        MIN((double)totals->all_spans, (double)totals->totals.count * SPANS_AROUND_A_CALL);
    if (limit == 0 || part.selection.from >= to)
        return PZ_OK;
    if (cost <= SPANS_TO_READ)
        return pour(trace, &part, &sample, err);

    /* A slice is on one track, and the tracks take turns. It lies at a random place in its step,
       so that periodic work cannot hide. */
    g_autoptr(GArray) tracks = pz_selected_tracks(trace, &filter->selection);
    guint steps = MAX(SLICES / MAX(tracks->len, 1), 1);
    /* Each call of a rare zone costs a chunk, but the slices that miss it cost none. */
    double budget = cost < (double)totals->all_spans ? SPANS_TO_READ / 2.0 : SPANS_IN_SLICES;
    double step = (double)(to - from) / steps, width = step * budget / cost;
    part.is_only_pass = true;
    for (guint slice = 0; slice < steps * tracks->len; slice++) {
        guint turn = slice % tracks->len, step_index = slice / tracks->len;
        double start = step * step_index + g_rand_double(random) * (step - width);
        part.selection.tracks = &g_array_index(tracks, uint32_t, turn);
        part.selection.track_count = 1;
        part.selection.from = from + (int64_t)start;
        part.selection.to = MIN(from + (int64_t)(start + width), to);
        PZ_TRY(pour(trace, &part, &sample, err));
    }
    return PZ_OK;
}
