/* SPDX-License-Identifier: MIT */
/* Beginning and ending zones, for callers that have a hold. */
#ifndef PZ_RUNTIME_ZONES_H
#define PZ_RUNTIME_ZONES_H

#include "runtime/probes.h"
#include "runtime/sites.h"
#include "runtime/writer.h"

/** Set in a zone that has counters, so that the inline end leaves it to the library. */
#define PZ_ZONE_PROBED (UINT64_C(1) << 62)

/** The event at `at`, or NULL, is ready but for its head. The time is read as late as can be. */
PZ_HOT pz_zone pz_zone_open_at(pz_hold *hold, pz_word *at, uint32_t id, uint32_t extras,
                               uint32_t tag, size_t words)
{
    pz_thread_writer *writer = hold->writer;

    if (PZ_UNLIKELY(!at)) {
        pz_count_loss(writer, PZ_LOSS_ZONE);
        return 0;
    }

    pz_zone zone = (pz_zone)++hold->top;
    if (PZ_UNLIKELY(extras & PZ_EXTRA_PROBE) &&
        pz_probes_begin_zone(writer->probe, pz_site_number(id), (uint32_t)zone))
        zone |= PZ_ZONE_PROBED;
    pz_publish(writer, pz_put(writer, at, tag, words, pz_ticks()));
    return zone;
}

/** `id` may be 0, for a site that could not be defined. */
pz_zone pz_zone_open_fully(pz_hold *hold, uint32_t id, uint32_t extras, uintptr_t caller);
void pz_zone_close_fully(pz_hold *hold, pz_zone zone, uint64_t ticks);

/** `zone` and those inside it were left by a longjmp. */
void pz_zone_abandon(pz_hold *hold, pz_zone zone);

#endif
