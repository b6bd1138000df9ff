/* SPDX-License-Identifier: MIT */
/*
 * A lock, an address or an async span can change hands within one tick of a coarse clock, and two
 * CPUs' clocks can differ a little. Then sorting by time may put an event before its own cause.
 */
#ifndef PZ_INGEST_HANDOVER_H
#define PZ_INGEST_HANDOVER_H

#include "ingest/merge.h"

/** Puts first an event that can be applied next. Each thread's events keep their order. */
void pz_handover_order(pz_stream *stream, pz_merged_event *events, size_t count);

#endif
