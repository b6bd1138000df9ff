/* SPDX-License-Identifier: MIT */
/*
 * A process may be told of twice: by its own runtime, and by an observer (observe/observer.h).
 * Whichever speaks of a process or a thread first defines it in the trace, and the other joins it.
 */
#ifndef PZ_INGEST_OBSERVED_H
#define PZ_INGEST_OBSERVED_H

#include "ingest/state/state.h"

/** The trace's process that this record speaks of, if the other side has defined it; or 0. */
uint32_t pz_observed_find_process(const pz_ingest *ingest, const pz_process_record *record);

/** `stream->process` has just been set from `record`. */
void pz_observed_note_process(pz_stream *stream, const pz_process_record *record);

/** The stream's process has ended, or has run another program. */
void pz_observed_end_process(pz_stream *stream, uint64_t monotonic_ns);

/** The stream that the process's own runtime sends, which may be this one; or NULL. */
pz_stream *pz_observed_runtime_of(const pz_stream *stream);

/** An observer cannot see a pause, so what it sends from within one is left out here. */
void pz_observed_note_pause(pz_stream *stream, int64_t time, bool paused);
bool pz_observed_is_paused(const pz_stream *stream, int64_t time);

/** Nor can it see that the program has turned thread state off. */
void pz_observed_decline_states(pz_stream *stream);

/** Whether a thread state or a wait in that time is to be kept. */
bool pz_observed_wants_states(const pz_stream *stream, int64_t from, int64_t to);

/** Joins the thread that the other side has defined for `tid`, and gives its id; or 0. */
uint32_t pz_observed_join_thread(pz_stream *stream, uint64_t tid, int64_t start, bool is_observed);
void pz_observed_note_thread(pz_stream *stream, uint64_t tid, int64_t start, uint32_t thread,
                             bool is_observed);

/** From `start`, when its runtime started again, the system's thread is `thread` of the trace. */
void pz_observed_note_sequel(pz_stream *stream, uint64_t tid, int64_t start, uint32_t thread);

/** What `thread` was at `time`, which may lie before such a restart; and `*until` when. */
uint32_t pz_observed_thread_then(const pz_ingest *ingest, uint64_t tid, uint32_t thread,
                                 int64_t time, int64_t *until);

/** Whether the runtime knows the thread, and so has the last word on its name. */
bool pz_observed_thread_is_marked(const pz_stream *stream, uint64_t tid);

/** The thread of any process that had this system id at that time, or 0. */
uint32_t pz_observed_thread_of(const pz_ingest *ingest, uint64_t tid, int64_t time);

#endif
