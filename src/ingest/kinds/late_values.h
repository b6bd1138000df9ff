/* SPDX-License-Identifier: MIT */
/* Values that come after a zone's begin. The zone moves to a site that has parameters for them too.
 */
#ifndef PZ_INGEST_KINDS_LATE_VALUES_H
#define PZ_INGEST_KINDS_LATE_VALUES_H

#include "ingest/threads.h"
#include "wire/events.h"

/** Applies a PZ_OP_VALUES or a PZ_OP_VALUES_AT. False if its data is too short. */
bool pz_late_values_add(pz_stream *stream, pz_thread *thread, const pz_wire_event *event);

/** The last thing before the innermost zone ends. */
void pz_late_values_set_suspended(pz_stream *stream, pz_thread *thread, int64_t suspended);

#endif
