/* SPDX-License-Identifier: MIT */
/* Reads a wait's blocker, and looks at the blocker's own tracks for what it was doing. */
#include "query/waits.h"

#include "store/span.h"

static uint64_t argument(const pz_catalog *catalog, const pz_span *span, const char *name)
{
    return pz_span_number(span, pz_catalog_site(catalog, span->site), name);
}

pz_blocker pz_wait_blocker(const pz_catalog *catalog, const pz_span *wait)
{
    pz_kind kind = pz_catalog_site(catalog, wait->site)->kind;
    if (kind == PZ_KIND_WAIT && (wait->flags & PZ_SPAN_UNFINISHED))
        return (pz_blocker){.thread = (uint32_t)argument(catalog, wait, "waker_thread")};
    if (kind != PZ_KIND_LOCK_WAIT)
        return (pz_blocker){0};
    return (pz_blocker){.thread = (uint32_t)argument(catalog, wait, "holder_thread"),
                        .zone_site = (uint32_t)argument(catalog, wait, "holder_site"),
                        .zone = (int64_t)argument(catalog, wait, "holder_zone")};
}

/* Passes nothing if the track is 0. */
static pz_scan_filter overlapping(const uint32_t *track, const pz_span *span)
{
    pz_scan_filter filter = pz_scan_all((pz_selection){
        .tracks = track, .track_count = *track != 0, .from = INT64_MIN, .to = INT64_MAX});
    pz_scan_overlapping(&filter, span->start, pz_span_end(span));
    return filter;
}

pz_scan_filter pz_waits_during(const pz_catalog *catalog, const pz_span *span, uint32_t *track)
{
    const pz_track_info *own = pz_catalog_track(catalog, pz_span_track(span->id));
    *track = own->kind == PZ_KIND_ZONE
                 ? pz_catalog_thread_track(catalog, own->id, PZ_KIND_LOCK_WAIT)
                 : 0;
    pz_scan_filter filter = overlapping(track, span);
    filter.selection.kind = PZ_KIND_LOCK_WAIT;
    return filter;
}

/* A hold that a gap cut short may have ended long before its span does, so it tells nothing. */
static bool is_whole(const pz_span *hold)
{
    return !(hold->flags & PZ_SPAN_INCOMPLETE) || (hold->flags & PZ_SPAN_UNFINISHED);
}

pz_span pz_wait_hold(pz_trace *trace, const pz_span *wait, pz_blocker holder)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    uint32_t track = pz_catalog_thread_track(catalog, holder.thread, PZ_KIND_LOCK_HOLD);
    uint64_t lock = argument(catalog, wait, "lock");
    pz_span longest = {.start = wait->start};

    pz_scan_filter filter = overlapping(&track, wait);
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
    for (const pz_span *hold; (hold = pz_scan_next(scan));)
        if (pz_span_overlap(hold, wait) > longest.duration && is_whole(hold) &&
            argument(catalog, hold, "lock") == lock &&
            (int64_t)argument(catalog, hold, "zone") == holder.zone)
            longest = pz_span_common_part(hold, wait);
    longest.id = pz_span_id(holder.thread, 0);
    return longest;
}

pz_cause pz_wait_cause(pz_trace *trace, const pz_span *wait)
{
    pz_cause cause = {.blocker = pz_wait_blocker(pz_trace_catalog(trace), wait),
                      .calls = g_ptr_array_new_with_free_func(g_free)};
    if (cause.blocker.thread)
        cause.during = pz_wait_hold(trace, wait, cause.blocker);
    if (cause.during.duration == 0)
        return cause;

    pz_scan_filter filter = overlapping(&cause.blocker.thread, &cause.during);
    filter.min_duration = cause.during.duration / 2;
    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
    for (const pz_span *call; (call = pz_scan_next(scan));) /* children come first */
        if (pz_span_overlap(call, &cause.during) > cause.during.duration / 2)
            g_ptr_array_add(cause.calls, pz_span_copy(call));
    return cause;
}

void pz_cause_clear(pz_cause *cause)
{
    g_clear_pointer(&cause->calls, g_ptr_array_unref);
}

pz_scan *pz_thread_scan(pz_trace *trace, uint32_t thread, pz_kind kind, int64_t from, int64_t to)
{
    uint32_t track = pz_catalog_thread_track(pz_trace_catalog(trace), thread, kind);
    pz_scan_filter filter = overlapping(&track, &(pz_span){.start = from, .duration = to - from});
    filter.selection.kind = kind;
    return pz_scan_open(trace, &filter);
}
