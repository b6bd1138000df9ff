/* SPDX-License-Identifier: MIT */
/* The start of a snapshot: the time that the ring had overwritten, and the zones open at its end.
 */
#ifndef PZ_INGEST_KINDS_WINDOW_H
#define PZ_INGEST_KINDS_WINDOW_H

#include "ingest/threads.h"
#include "wire/events.h"

void pz_window_begin(pz_stream *stream, const pz_window_record *record);

/** False if its events are malformed. */
bool pz_window_open_zones(pz_stream *stream, const pz_open_zones_record *record);

/** Applies a PZ_OP_EARLIER. False if its data is too short. */
bool pz_window_add_earlier(pz_stream *stream, pz_thread *thread, const pz_wire_event *event);

#endif
