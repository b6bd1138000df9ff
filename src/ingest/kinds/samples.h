/* SPDX-License-Identifier: MIT */
/* Stack samples. They come apart from their thread's zones, so a reader finds the open zone. */
#ifndef PZ_INGEST_KINDS_SAMPLES_H
#define PZ_INGEST_KINDS_SAMPLES_H

#include "ingest/state/state.h"

void pz_samples_add(pz_stream *stream, const pz_sample_record *record);

#endif
