/* SPDX-License-Identifier: MIT */
/* A fiber's states name its threads, and a thread's runs name its fibers. */
#include "store/read/fiber_runs.h"

#include "store/read/scan.h"
#include "store/span.h"

static pz_scan *open_scan(pz_trace *trace, uint32_t track, pz_kind kind, int64_t from, int64_t to)
{
    pz_scan_filter filter =
        pz_scan_all((pz_selection){kind, &track, track != 0, INT64_MIN, INT64_MAX});
    pz_scan_overlapping(&filter, from, to);
    return pz_scan_open(trace, &filter);
}

GArray *pz_thread_runs(pz_trace *trace, uint32_t thread, int64_t from, int64_t to)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    GArray *runs = g_array_new(false, false, sizeof(pz_thread_run));
    if (!pz_is_fiber(catalog, thread))
        return g_array_append_vals(runs, &(pz_thread_run){thread, from, to}, 1);

    uint32_t track = pz_catalog_thread_track(catalog, thread, PZ_KIND_FIBER_STATE);
    g_autoptr(pz_scan) scan = open_scan(trace, track, PZ_KIND_FIBER_STATE, from, to);
    for (const pz_span *state; (state = pz_scan_next(scan));) {
        pz_thread_run run = {
            (uint32_t)pz_span_number(state, pz_catalog_site(catalog, state->site), "host"),
            MAX(state->start, from), MIN(pz_span_end(state), to)};
        if (run.thread && run.from < run.to)
            g_array_append_val(runs, run);
    }
    return runs;
}

uint32_t pz_fiber_at(pz_trace *trace, uint32_t thread, int64_t time)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    uint32_t track = pz_catalog_thread_track(catalog, thread, PZ_KIND_FIBER_RUN);
    if (track == 0)
        return thread;

    g_autoptr(pz_scan) scan = open_scan(trace, track, PZ_KIND_FIBER_RUN, time, time + 1);
    for (const pz_span *run; (run = pz_scan_next(scan));)
        if (run->start <= time && time < pz_span_end(run))
            return (uint32_t)pz_span_number(run, pz_catalog_site(catalog, run->site), "fiber");
    return thread;
}
