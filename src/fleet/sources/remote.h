/* SPDX-License-Identifier: MIT */
/* Both ends of the routes by which a command or a collector asks a server: survey and explain. */
#ifndef PZ_FLEET_SOURCES_REMOTE_H
#define PZ_FLEET_SOURCES_REMOTE_H

#include "fleet/requests/lookup.h"

/** Writes the survey as members of the open object. */
void pz_survey_json(const pz_survey *survey, pz_json *json);

/** A source's `explain`, by asking the server at `url` about that collector's process. */
pz_status pz_server_explain(const char *url, const char *token, const pz_member *member,
                            const pz_question *question, int64_t over, GString *json,
                            pz_error *err);

/* The route fleet/joined: its `trace` parameters, its answer, and asking it. */
pz_status pz_lookup_read_wanted(char *const *texts, pz_lookup *lookup, pz_error *err);
void pz_lookup_json(const pz_lookup *lookup, pz_json *json);

/** With a `collector`, only that server's own sessions are read, and members get that id. */
pz_status pz_server_look_up(pz_source *source, const char *base, const char *token,
                            const char *collector, pz_lookup *lookup, pz_error *err);

#endif
