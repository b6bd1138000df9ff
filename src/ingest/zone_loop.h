/* SPDX-License-Identifier: MIT */
/* Nearly every event is a plain begin or end, and goes through this one loop. */
#ifndef PZ_INGEST_ZONE_LOOP_H
#define PZ_INGEST_ZONE_LOOP_H

#include "ingest/threads.h"
#include "wire/events.h"

/**
 * Decodes, converts and stores zones. Stops before the first event that needs more: another kind,
 * a site not seen yet, another line of the clock, more room, or anything malformed.
 */
void pz_zone_loop_run(const pz_stream *stream, pz_thread *thread, pz_event_decoder *decoder);

#endif
