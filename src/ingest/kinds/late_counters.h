/* SPDX-License-Identifier: MIT */
/*
 * Counters that come after the end of their zone, as ETW's do. The store cannot amend a zone, so
 * the thread's events wait here: for a bounded time, and in bounded memory.
 */
#ifndef PZ_INGEST_KINDS_LATE_COUNTERS_H
#define PZ_INGEST_KINDS_LATE_COUNTERS_H

#include "ingest/events.h"

enum {
    PZ_LATE_WAIT_SECONDS = 3,
    PZ_LATE_HELD_MAX_BYTES = 16 << 20, /* for one process */
    PZ_LATE_UNCLAIMED_MAX = 1 << 18
};

void pz_late_add(pz_stream *stream, const pz_late_counters_record *record);

/** Takes the counters of the thread's `ticket`, or gives up on them, or sets `awaits_ticket`. */
void pz_late_claim(pz_stream *stream, pz_thread *thread);

/** Keeps the rest of a record until the thread may go on. */
void pz_late_hold(pz_stream *stream, pz_thread *thread, const pz_event_decoder *rest);

/** Lets the threads go on as far as they can. */
void pz_late_release(pz_stream *stream);

/** Lets them all go on to the end, with what counters there are. */
void pz_late_give_up(pz_stream *stream);

/** The stream's watermark, held back to the earliest event that waits here. */
uint64_t pz_late_watermark(const pz_stream *stream);

#endif
