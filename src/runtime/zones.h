/* SPDX-License-Identifier: MIT */
/* Beginning and ending zones, for callers that have a hold. */
#ifndef PZ_RUNTIME_ZONES_H
#define PZ_RUNTIME_ZONES_H

#include "runtime/writer.h"

/** Set in a zone that has counters, so that the inline end leaves it to the library. */
#define PZ_ZONE_PROBED (UINT64_C(1) << 62)

/** `id` may be 0, for a site that could not be defined. */
pz_zone pz_zone_open_fully(pz_hold *hold, uint32_t id, uint32_t extras, uintptr_t caller);
void pz_zone_close_fully(pz_hold *hold, pz_zone zone, uint64_t ticks);

/** `zone` and those inside it were left by a longjmp. */
void pz_zone_abandon(pz_hold *hold, pz_zone zone);

#endif
