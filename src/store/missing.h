/* SPDX-License-Identifier: MIT */
/* The trace's account of processes whose recording is missing, wholly or in part. */
#ifndef PZ_STORE_MISSING_H
#define PZ_STORE_MISSING_H

#include "store/write/writer.h"
#include "wire/tally.h"

/** `cause` is a pz_missing_cause, or one from a newer program. */
void pz_missing_add(pz_writer *writer, uint64_t cause, uint64_t processes);

/** A sentence for the user, for g_free(). */
char *pz_missing_describe(uint64_t cause, uint64_t processes);

/** Adds a sentence, for g_free(), for each cause that the trace has. */
void pz_missing_list(const pz_catalog *catalog, GPtrArray *lines);

#endif
