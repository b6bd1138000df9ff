/* SPDX-License-Identifier: MIT */
/* A session, as the API gives it. */
#ifndef PZ_SERVER_API_SESSION_ROW_H
#define PZ_SERVER_API_SESSION_ROW_H

#include "server/api/api.h"

extern const pz_row_type pz_session_row;
void pz_session_put(pz_result *sessions, const pz_session_facts *facts);

#endif
