/* SPDX-License-Identifier: MIT */
/* Frames: from one mark to the next, or from a begin to an end. */
#ifndef PZ_INGEST_KINDS_FRAMES_H
#define PZ_INGEST_KINDS_FRAMES_H

#include "ingest/merge.h"

const pz_site_info *pz_frames_site(pz_stream *stream, const char *name, bool has_budget,
                                   bool has_missed);

/** The event's `subject` is the frame's number, or 0, and its `bytes` is the budget. */
void pz_frames_apply(pz_stream *stream, const pz_merged_event *event);

/** Writes the frames that began and never ended. */
void pz_frames_finish(pz_stream *stream);

#endif
