/* SPDX-License-Identifier: MIT */
/*
 * Definitions: finished records, such as sites and threads, on their way to the drain.
 *
 * They share one ring and one lock, which is taken only when something is new. The drain sends
 * them ahead of every event written after them. Callers are those who may use `pz_now`.
 */
#ifndef PZ_RUNTIME_BUFFER_DEFINITIONS_H
#define PZ_RUNTIME_BUFFER_DEFINITIONS_H

#include "wire/record.h"

#define PZ_DEFINITION_MAX_BYTES 9216

void pz_definitions_reset(void);

/** Send `record`. False if it is too large, or if there was no space and waiting did not help. */
bool pz_define(const pz_record *record);

/** Tell the user something, in the trace. */
void pz_define_notice(const char *text);

/** Take the lock, with space for a record no larger than `largest`, which may be NULL. */
bool pz_definitions_lock(const pz_record *largest);
void pz_definitions_put(const pz_record *record);
void pz_definitions_unlock(void);

#endif
