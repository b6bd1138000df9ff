/* SPDX-License-Identifier: MIT */
/* Keeps ingest's saved maps in the writer's journal, in step with its commits. */
#ifndef PZ_INGEST_STATE_JOURNAL_H
#define PZ_INGEST_STATE_JOURNAL_H

#include "ingest/state/state.h"

/** A pz_journal_save whose context is the pz_ingest. */
void pz_journal_write(void *context, bool whole, GByteArray *out);

/** Fills a new ingest from the journal of its writer, if that was resumed. */
pz_status pz_journal_load(pz_ingest *ingest, pz_error *err);

#endif
