/* SPDX-License-Identifier: MIT */
/* What the answers about many processes share. */
#ifndef PZ_FLEET_ANSWERS_COLUMNS_H
#define PZ_FLEET_ANSWERS_COLUMNS_H

#include "fleet/survey.h"

/* clang-format off */
#define PZ_SCOPE_COLUMN {"scope", PZ_CELL_RECORD, .of = &pz_scope_row}
#define PZ_PLACE_COLUMN(name) {name, PZ_CELL_RECORD, .of = &pz_place_row, .nullable = true}
/* clang-format on */
extern const pz_row_type pz_scope_row, pz_place_row;

/** Puts what the survey covers, and gives the answer its lacks. `asked` is the user's question. */
void pz_scope_put(pz_result *answer, pz_survey *survey, const pz_question *asked);

/** Only the lacks. */
void pz_scope_lack(pz_result *answer, pz_survey *survey, const pz_question *asked);
void pz_survey_pass_lacks(const pz_survey *survey, pz_result *answer);

/** "12 processes in 3 sessions, from ... to ...". For g_free(). */
char *pz_scope_sentence(const pz_survey *survey);

/** Puts where a call can be found; or a null if `member` is NULL. */
void pz_place_put(pz_result *rows, const pz_member *member, int64_t call);

/** "shop[412] on web-3", for g_free(). */
char *pz_member_name(const pz_member *member);

/** The viewer's address for that call, for g_free(); NULL if no server has it. */
char *pz_call_url(const pz_member *member, int64_t call);

/** "build=1.4 cmd=get", for g_free(). */
char *pz_values_text(const pz_question *question, const char *const *values);

/** Puts {NAME: VALUE} for each name in the question's `by`, or a null if there are none. */
void pz_values_put(pz_result *rows, const pz_question *question, const char *const *values);

/** pz_survey_take(), but a zone, label or argument that seems misspelt is an error. */
pz_status pz_survey_take_checked(const GPtrArray *sources, const pz_question *question,
                                 pz_survey **out, pz_error *err);

#endif
