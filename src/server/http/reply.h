/* SPDX-License-Identifier: MIT */
/* The HTTP requests that are answered at once, and the headers of every answer. */
#ifndef PZ_SERVER_HTTP_REPLY_H
#define PZ_SERVER_HTTP_REPLY_H

#include <event2/http.h>
#include <glib.h>
#include <stdbool.h>

#include "server/access.h"
#include "server/listener.h"
#include "server/sessions.h"

#define PZ_API_PREFIX "/api/v1/"
#define PZ_METRICS_PATH "/metrics"

/**
 * Answers refusals, signing in and the viewer's files, and gives NULL. For a request that is for
 * the API or the metrics and allowed, it answers nothing and gives the path.
 */
const char *pz_http_screen(struct evhttp_request *request, const pz_access *access,
                           const pz_listener *listener, const char *peer);

/** Answers and gives true if the request is for /healthz. Anyone may ask that. */
bool pz_http_reply_health(struct evhttp_request *request, pz_sessions *sessions);

void pz_http_reply_answer(struct evhttp_request *request, int code, const char *type,
                          const GString *answer);

#endif
