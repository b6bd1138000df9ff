/* SPDX-License-Identifier: MIT */
/*
 * What a route of the HTTP API has to work with. To add one, write its function and its answer's
 * row type in this folder, list them in routes.def and describe the route in docs/http-api.md.
 *
 * A route runs on a worker thread and fills in `answer`. The router renders that in the format
 * asked for, and adds what it lacks. If the route fails, what it wrote is dropped and the
 * client gets the error: PZ_ERR_ARGUMENT is 400, PZ_ERR_NOT_FOUND 404, PZ_ERR_STATE 409,
 * PZ_ERR_CANCELLED and PZ_ERR_TIMEOUT 504.
 */
#ifndef PZ_SERVER_API_API_H
#define PZ_SERVER_API_API_H

#include "base/json.h"
#include "query/result/result.h"
#include "server/api/trace_pool.h"
#include "server/sessions.h"
#include "store/read/totals.h"

typedef struct pz_request {
    pz_result *answer; /* an empty record of the route's type, which the router frees */
    pz_json *json;     /* an open object, for an untyped route that makes no `answer` */
    /* For the routes under sessions/ID/; otherwise NULL. */
    const char *session;
    pz_trace *trace;
    const pz_catalog *catalog;
    const char *item; /* what a last `*` in the route's path stood for */
    const char *body; /* of a POST; otherwise "" */
    /* Cancels when the client has left or time is up: a minute, or see pz_request_limit_time(). */
    const pz_progress *progress;

    /* A route that waits for something sets `again`. It is then run anew in a little while. */
    bool again;
    unsigned attempt; /* from 0 */
    int64_t arrived_us;

    pz_sessions *sessions;
    pz_trace_pool *pool;
    const char *query; /* as it came, for parameters that may be repeated */
    GHashTable *parameters;
    GPtrArray *borrowed, *id_lists;
    int64_t deadline_us;
} pz_request;

#define PZ_UNTYPED_ROUTE(method, path, function)                                                   \
    pz_status function(pz_request *request, pz_error *err);
#define PZ_ROUTE(method, path, function, answer)                                                   \
    extern const pz_row_type answer;                                                               \
    PZ_UNTYPED_ROUTE(method, path, function)
#include "server/api/routes.def"
#undef PZ_ROUTE
#undef PZ_UNTYPED_ROUTE

/* Parameters. Where one is absent or empty, `*value` is left as it was. */
const char *pz_request_text(const pz_request *request, const char *name, const char *fallback);
pz_status pz_request_int(const pz_request *request, const char *name, int64_t least, int64_t most,
                         int64_t *value, pz_error *err);
pz_status pz_request_real(const pz_request *request, const char *name, long double *value,
                          pz_error *err);

/** Every value of a parameter that may be repeated, for g_strfreev(). */
char **pz_request_texts(const pz_request *request, const char *name);

/** Reads over, min_effect and noise. */
struct pz_diff_options;
pz_status pz_request_diff_options(const pz_request *request, struct pz_diff_options *options,
                                  pz_error *err);

/** `*index` is the place of the parameter's value in `words`, which reads "a|b|c". */
pz_status pz_request_choice(const pz_request *request, const char *name, const char *words,
                            int *index, pz_error *err);

/** Reads from, to, kind, threads and tracks. `kind` is the default kind. */
pz_status pz_request_selection(pz_request *request, pz_kind kind, pz_selection *selection,
                               pz_error *err);

/** The selection, narrowed to the sites that `name` or `sites` give, if either does. */
pz_status pz_request_filter(pz_request *request, pz_scan_filter *filter, pz_error *err);

/** Reads time_limit, and has `progress` cancel that long from now. */
pz_status pz_request_limit_time(pz_request *request, pz_error *err);

/** Another session's trace, which lasts as long as the request. */
pz_status pz_request_open_session(pz_request *request, const char *id, pz_trace **trace,
                                  pz_error *err);

/** Adds to the answer of why what other sessions know of its calls' requests. */
pz_status pz_api_follow_why(pz_request *request, pz_error *err);

/** Puts `partial` after a query of calls that gave `status`. Running out of time is no failure. */
pz_status pz_api_put_partial(const pz_request *request, pz_status status);

#endif
