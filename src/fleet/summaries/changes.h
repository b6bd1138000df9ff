/* SPDX-License-Identifier: MIT */
/*
 * Which minutes of a trace have changed since it was summarized. A thread's calls are stored in the
 * order in which they end, so it is enough to remember how many each thread had.
 */
#ifndef PZ_FLEET_SUMMARIES_CHANGES_H
#define PZ_FLEET_SUMMARIES_CHANGES_H

#include "fleet/sources/reading.h"
#include "fleet/summaries/database.h"

#define PZ_NO_MINUTE (PZ_WALL_TIME_MAX / PZ_MINUTE_NS)

/** The number of complete calls on each track, by id, as uint64_t; for g_array_unref(). */
GArray *pz_counted_load(pz_database *db, int64_t session);
void pz_counted_save(pz_database *db, int64_t session, const GArray *counted);

/** Lowers `*minute` to the first in which the process has new calls, and updates `counted`. */
pz_status pz_find_first_change(pz_trace *trace, const pz_traced_process *process, pz_call_kind kind,
                               GArray *counted, int64_t *minute, pz_error *err);

#endif
