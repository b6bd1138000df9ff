/* SPDX-License-Identifier: MIT */
/* One thread's events, from their columns to the trace. */
#ifndef PZ_INGEST_EVENTS_H
#define PZ_INGEST_EVENTS_H

#include "ingest/threads.h"
#include "wire/events.h"

/** False if the record is malformed. */
bool pz_events_apply(pz_stream *stream, const pz_events_record *record);

/** Goes on until the end, until the decoder is `damaged`, or until the thread `awaits_ticket`. */
void pz_events_run(pz_stream *stream, pz_thread *thread, pz_event_decoder *decoder);

/** Takes counters, laid out as in PZ_OP_COUNTERS, for the thread's next end of a zone. */
void pz_events_take_counters(pz_stream *stream, pz_thread *thread, pz_bytes counters);

/** Counts the events as lost. */
void pz_events_lose(pz_stream *stream, pz_event_decoder *decoder);

#endif
