/* SPDX-License-Identifier: MIT */
/* Reads the state that the first release's server saved. */
#ifndef PZ_INGEST_STATE_JOURNAL_V1_H
#define PZ_INGEST_STATE_JOURNAL_V1_H

#include "ingest/state/layout.h"

/** Rewrites one save, after its version, as version 2. Fails `in` if it is malformed. */
void pz_journal_convert_v1(pz_input *in, GByteArray *out);

#endif
