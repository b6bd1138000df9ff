/* SPDX-License-Identifier: MIT */
/* What a fiber's open zones gather across its runs: suspended time, and the counts of each run. */
#ifndef PZ_INGEST_KINDS_SUSPENDED_ZONES_H
#define PZ_INGEST_KINDS_SUSPENDED_ZONES_H

#include "ingest/threads.h"

/** All of the fiber's open zones were suspended for that long. */
void pz_suspended_add_time(pz_stream *stream, pz_thread *row, int64_t time);

/** The row's `counts` are the share of one run in its zone at `depth`, from 1. */
void pz_suspended_add_counts(pz_stream *stream, pz_thread *row, uint32_t depth);

/** The innermost zone, no deeper than `gathering_depth`, is about to end. Completes `counts`. */
void pz_suspended_settle(pz_stream *stream, pz_thread *row);

#endif
