/* SPDX-License-Identifier: MIT */
/* Follows unfinished waits from thread to thread. A recorded lock tells more than an observed one.
 */
#include "query/calls/stuck.h"

#include "query/waits.h"
#include "store/span.h"

/* A thread that still waits has done nothing since, so the wait is the last on its track. */
static pz_span *unfinished_wait(pz_trace *trace, uint32_t thread, pz_kind kind)
{
    uint32_t track = pz_catalog_thread_track(pz_trace_catalog(trace), thread, kind);
    int64_t end = pz_trace_track_extent(trace, track).end;
    g_autoptr(pz_scan) scan = pz_thread_scan(trace, thread, kind, end, end + 1);

    for (const pz_span *wait; (wait = pz_scan_next(scan));)
        if (wait->flags & PZ_SPAN_UNFINISHED)
            return pz_span_copy(wait);
    return NULL;
}

bool pz_stuck_waits(pz_trace *trace, const pz_span *span, GPtrArray *waits)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    uint32_t thread = pz_catalog_track(catalog, pz_span_track(span->id))->thread;

    while ((span->flags & PZ_SPAN_UNFINISHED) && thread) {
        if (!g_hash_table_add(seen, GUINT_TO_POINTER(thread)))
            return true;
        pz_span *wait = unfinished_wait(trace, thread, PZ_KIND_LOCK_WAIT);
        wait = wait ? wait : unfinished_wait(trace, thread, PZ_KIND_WAIT);
        if (!wait)
            break;
        g_ptr_array_add(waits, wait);
        thread = pz_wait_blocker(catalog, wait).thread;
    }
    return false;
}
