/* SPDX-License-Identifier: MIT */
/* Sets a zone's slow calls against its normal ones, and says what differs. */
#ifndef PZ_QUERY_WHY_WHY_H
#define PZ_QUERY_WHY_WHY_H

#include "query/result/result.h"

#define PZ_WHY_OWN_OUTLIERS (-1)

/** The answer's members, which docs/why.md lists. */
extern const pz_row_type pz_why_answer;

/**
 * Fills an empty answer. `zone` names a zone, an async span or a series of frames; NULL picks the
 * one that loses most time to slow calls. Calls longer than `over` are slow.
 */
pz_status pz_why_query(const pz_selection *selection, const char *zone, int64_t over,
                       pz_result *answer, pz_error *err);

/** The same for one call, which is set against the normal calls of its name. */
pz_status pz_why_query_call(const pz_span *call, const pz_progress *progress, pz_result *answer,
                            pz_error *err);

#endif
