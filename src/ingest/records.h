/* SPDX-License-Identifier: MIT */
/* Hands each record of a stream to the part of ingest that knows its kind. */
#ifndef PZ_INGEST_RECORDS_H
#define PZ_INGEST_RECORDS_H

#include "ingest/state/state.h"

/** False if the record is malformed. */
bool pz_records_apply(pz_stream *stream, const pz_record *record);

#endif
