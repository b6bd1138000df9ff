/* SPDX-License-Identifier: MIT */
/* Allocations: each is a span until it is freed, and moves its pool's plot of live bytes. */
#ifndef PZ_INGEST_KINDS_MEMORY_H
#define PZ_INGEST_KINDS_MEMORY_H

#include "ingest/merge.h"

void pz_memory_apply(pz_stream *stream, const pz_merged_event *event);
bool pz_memory_is_live(pz_stream *stream, const pz_merged_event *event);

/** Writes what was never freed, as unfinished. */
void pz_memory_finish(pz_stream *stream);

#endif
