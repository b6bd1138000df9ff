/* SPDX-License-Identifier: MIT */
/* A scan gives zones as they end, so the first that holds the time is the innermost. */
#include "store/read/zone_at.h"

#include "store/read/fiber_runs.h"
#include "store/read/scan.h"

int64_t pz_zone_at(pz_trace *trace, uint32_t thread, int64_t time)
{
    thread = pz_fiber_at(trace, thread, time);
    pz_scan_filter filter =
        pz_scan_all((pz_selection){PZ_KIND_ZONE, &thread, 1, .from = time + 1, .to = INT64_MAX});
    filter.start_to = time + 1;

    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
    const pz_span *zone = pz_scan_next(scan);
    return zone ? zone->id : 0;
}
