/* SPDX-License-Identifier: MIT */
/*
 * Fibers. Their events come among those of the threads that ran them, and threads' records come in
 * any order. So switches, and the events between them, wait for a watermark (fiber_queue.c). They
 * are then applied in time order to the fiber's row: a pz_thread that fibers of one name use in
 * turn.
 */
#ifndef PZ_INGEST_KINDS_FIBERS_H
#define PZ_INGEST_KINDS_FIBERS_H

#include "ingest/threads.h"
#include "wire/events.h"

/** In time order: the thread switched. `name` may be "". */
void pz_fibers_switch(pz_stream *stream, pz_thread *host, pz_fiber_data data, const char *name,
                      int64_t time);

/** The row of the fiber that the thread is running, as of the last switch applied; or NULL. */
pz_thread *pz_fibers_running(pz_stream *stream, const pz_thread *host);

/**
 * At the start of a snapshot: gives a row to a fiber that `host` has run since then, or that with
 * no host has been suspended since then. NULL past a limit, or if it has a row already.
 */
pz_thread *pz_fibers_resume(pz_stream *stream, pz_thread *host, uint64_t key, const char *name,
                            int64_t since);

void pz_fibers_restore(pz_stream *stream);
void pz_fibers_finish(pz_stream *stream);

#endif
