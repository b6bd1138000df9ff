/* SPDX-License-Identifier: MIT */
/* Both ends of the routes by which a command or a collector asks a server: survey and explain. */
#ifndef PZ_FLEET_SOURCES_REMOTE_H
#define PZ_FLEET_SOURCES_REMOTE_H

#include "fleet/survey.h"

/** Writes the survey as members of the open object. */
void pz_survey_json(const pz_survey *survey, pz_json *json);

/** A source's `explain`, by asking the server at `url` about that collector's process. */
pz_status pz_server_explain(const char *url, const char *token, const pz_member *member,
                            const pz_question *question, int64_t over, GString *json,
                            pz_error *err);

#endif
