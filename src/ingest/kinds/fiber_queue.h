/* SPDX-License-Identifier: MIT */
/* The switches, and the events inside fibers, that wait for a watermark. See fibers.h. */
#ifndef PZ_INGEST_KINDS_FIBER_QUEUE_H
#define PZ_INGEST_KINDS_FIBER_QUEUE_H

#include "ingest/threads.h"
#include "wire/events.h"

enum {
    PZ_FIBER_QUEUE_MAX_BYTES =
        64 << 20 /* past this, the earlier half is applied with no watermark */
};

/** For a stream's `fiber_steps`. */
GArray *pz_fiber_queue_new_steps(void);

/** Queues a PZ_OP_FIBER. False if its data is too short. */
bool pz_fiber_queue_switch(pz_stream *stream, pz_thread *host, const pz_wire_event *event,
                           int64_t time);

/** For a thread that is in a fiber: takes the events up to its next switch. */
void pz_fiber_queue_events(pz_stream *stream, pz_thread *host, pz_event_decoder *decoder);

/** The thread has ended, or its events were damaged: it is in no fiber from that time. */
void pz_fiber_queue_leave(pz_stream *stream, pz_thread *host, uint16_t flags, uint64_t ticks);

/** Applies what began before `ticks`. */
void pz_fiber_queue_apply(pz_stream *stream, uint64_t ticks);

/** Copy the queue to its saved maps, and back. */
void pz_fiber_queue_store(pz_stream *stream);
void pz_fiber_queue_restore(pz_stream *stream);

#endif
