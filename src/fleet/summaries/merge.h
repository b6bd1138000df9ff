/* SPDX-License-Identifier: MIT */
/* Adds stored summaries to a survey, using the longest that fit each process's range. */
#ifndef PZ_FLEET_SUMMARIES_MERGE_H
#define PZ_FLEET_SUMMARIES_MERGE_H

#include "fleet/summaries/database.h"
#include "fleet/survey.h"

typedef struct pz_merger pz_merger;

/** Call in a transaction that lasts as long as the merger. */
pz_merger *pz_merger_new(pz_database *db, pz_survey *survey);
void pz_merger_free(pz_merger *merger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_merger, pz_merger_free)

/** The set of the names that the summarized zones' arguments have. */
GHashTable *pz_merger_arguments(const pz_merger *merger);

/** Whether the summaries of that process, by its id in the file, can answer what its plan asks. */
bool pz_merger_can_answer(const pz_merger *merger, int64_t process, const pz_plan *plan);

/** Asks for the process's minutes from `from` up to `to`. */
void pz_merger_add(pz_merger *merger, int64_t process, const pz_member *member, const pz_plan *plan,
                   int64_t from, int64_t to);

pz_status pz_merger_run(pz_merger *merger, pz_error *err);

#endif
