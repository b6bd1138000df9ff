/* SPDX-License-Identifier: MIT */
/* The HTTP requests that are answered at once, and the headers of every answer. */
#ifndef PZ_SERVER_HTTP_REPLY_H
#define PZ_SERVER_HTTP_REPLY_H

#include <event2/http.h>
#include <glib.h>
#include <stdbool.h>

#include "server/access.h"
#include "server/listener.h"

/**
 * Answers refusals, signing in and the viewer's files, and gives NULL. For a request that is for
 * the API and allowed, it answers nothing and gives the path after /api/v1/.
 */
const char *pz_http_screen(struct evhttp_request *request, const pz_access *access,
                           const pz_listener *listener, const char *peer);

void pz_http_reply_answer(struct evhttp_request *request, int code, bool is_csv,
                          const GString *answer);

#endif
