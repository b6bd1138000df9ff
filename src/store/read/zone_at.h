/* SPDX-License-Identifier: MIT */
/* Which zone a thread was in. Samples and waits are seen from outside, and do not record that. */
#ifndef PZ_STORE_READ_ZONE_AT_H
#define PZ_STORE_READ_ZONE_AT_H

#include "store/read/trace.h"

/** The id of the innermost zone that is open at that time on the thread, or on its fiber; or 0. */
int64_t pz_zone_at(pz_trace *trace, uint32_t thread, int64_t time);

#endif
