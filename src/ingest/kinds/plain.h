/* SPDX-License-Identifier: MIT */
/* Kinds with no logic of their own: each event is one whole span, such as a message. */
#ifndef PZ_INGEST_KINDS_PLAIN_H
#define PZ_INGEST_KINDS_PLAIN_H

#include "ingest/threads.h"
#include "wire/events.h"

/** Takes a PZ_OP_MESSAGE or a PZ_OP_SPAN that ends at `time`. False if its data is too short. */
bool pz_plain_add(pz_stream *stream, pz_thread *thread, const pz_wire_event *event, int64_t time);

#endif
