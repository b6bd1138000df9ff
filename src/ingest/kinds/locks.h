/* SPDX-License-Identifier: MIT */
/*
 * Locks: who holds each, and who waits. A wait is blamed on the hold that covered most of it,
 * and on nobody if a gap leaves that in doubt.
 */
#ifndef PZ_INGEST_KINDS_LOCKS_H
#define PZ_INGEST_KINDS_LOCKS_H

#include "ingest/merge.h"

void pz_locks_queue_name(pz_stream *stream, const pz_lock_name_record *record);
void pz_locks_apply(pz_stream *stream, const pz_merged_event *event);

/** Another thread whose hold an acquire, or a destroy, cannot stand beside; or 0. */
uint32_t pz_locks_rival(pz_stream *stream, const pz_merged_event *event);

/** Writes the holds and waits that never ended, as unfinished: a deadlock shows this way. */
void pz_locks_finish(pz_stream *stream);

/** Lets readers of a live trace see long waits that have not ended. Call it after each merge. */
void pz_locks_show_waits(pz_stream *stream, uint64_t merged_ticks_before);

#endif
