/* SPDX-License-Identifier: MIT */
/* Async spans: a begin and an end, on any threads, joined by name and id. */
#ifndef PZ_INGEST_KINDS_ASYNC_H
#define PZ_INGEST_KINDS_ASYNC_H

#include "ingest/merge.h"

/** Keeps a begin's values until its span is written. False if they are too short. */
bool pz_async_keep_values(pz_stream *stream, pz_merged_event *begin, pz_bytes recorded);

void pz_async_apply(pz_stream *stream, const pz_merged_event *event);
bool pz_async_is_open(pz_stream *stream, const pz_merged_event *event);
void pz_async_restore(pz_stream *stream);
void pz_async_finish(pz_stream *stream);

#endif
