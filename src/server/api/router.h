/* SPDX-License-Identifier: MIT */
/* From a request for the API to its answer. This knows nothing of sockets. */
#ifndef PZ_SERVER_API_ROUTER_H
#define PZ_SERVER_API_ROUTER_H

#include <stdatomic.h>

#include "server/api/trace_pool.h"
#include "server/sessions.h"

typedef struct pz_exchange {
    const char *method;
    char *path, *query, *body; /* the path is what follows /api/v1/, still escaped */
    int64_t arrived_us;
    unsigned attempt;
    atomic_bool abandoned; /* any thread may set it, to stop the query */

    int code; /* the HTTP status, or 0 if the route wants to be run again */
    GString *answer;
    bool is_csv; /* and not JSON */
} pz_exchange;

/** True if it asks about the server or a session, and not about what a trace holds. */
bool pz_router_is_status(const pz_exchange *exchange);

void pz_router_answer(pz_sessions *sessions, pz_trace_pool *pool, pz_exchange *exchange);

/** Replaces `answer` with the API's form of an error. `code` is one that the API documents. */
void pz_router_write_error(GString *answer, int code, const char *message);

#endif
