/* SPDX-License-Identifier: MIT */
/* Stretches of time from which events are missing, and what they leave in doubt. */
#ifndef PZ_INGEST_KINDS_GAPS_H
#define PZ_INGEST_KINDS_GAPS_H

#include "ingest/threads.h"
#include "wire/events.h"

void pz_gaps_drop(pz_stream *stream, pz_thread *thread, const pz_gap_data *gap);
void pz_gaps_loss(pz_stream *stream, const pz_loss_record *record);
void pz_gaps_pause(pz_stream *stream, const pz_pause_record *record);

/** Records are missing from the stream here. That gap lasts until the end of the pass. */
void pz_gaps_damage(pz_stream *stream);
void pz_gaps_recover(pz_stream *stream, uint64_t watermark_ticks);

/** A ring had overwritten the events of that time. */
void pz_gaps_overwritten(pz_stream *stream, int64_t from, int64_t to);

void pz_gaps_finish(pz_stream *stream);

#endif
