/* SPDX-License-Identifier: MIT */
/* GPU zones. They arrive whole, and are nested by their times on rows that stand for a queue. */
#ifndef PZ_INGEST_KINDS_GPU_H
#define PZ_INGEST_KINDS_GPU_H

#include "ingest/threads.h"
#include "wire/events.h"

/** False if the event's data is too short. */
bool pz_gpu_zones_add(pz_stream *stream, const pz_wire_event *event);

#endif
