/* SPDX-License-Identifier: MIT */
/* Waits that an observer saw. Like samples, they come apart from their thread's zones. */
#ifndef PZ_INGEST_KINDS_WAITS_H
#define PZ_INGEST_KINDS_WAITS_H

#include "ingest/state/state.h"

void pz_waits_add(pz_stream *stream, const pz_wait_record *record);

#endif
