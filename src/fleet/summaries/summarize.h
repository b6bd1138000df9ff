/* SPDX-License-Identifier: MIT */
/* Writing summaries. Each call is one transaction. */
#ifndef PZ_FLEET_SUMMARIES_SUMMARIZE_H
#define PZ_FLEET_SUMMARIES_SUMMARIZE_H

#include "base/progress.h"
#include "fleet/summaries/database.h"

/** Brings a trace's summaries up to date. Doing it twice, or after a crash, changes nothing. */
pz_status pz_summarize(pz_database *db, const pz_listed_trace *listed, const pz_progress *progress,
                       pz_error *err);

pz_status pz_summaries_forget(pz_database *db, const char *session, pz_error *err);

/** Drops some of the oldest minutes if the file holds more than that, but none of a later version.
 */
pz_status pz_summaries_trim(pz_database *db, int64_t max_bytes, int64_t version, pz_error *err);

#endif
