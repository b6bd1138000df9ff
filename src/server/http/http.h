/* SPDX-License-Identifier: MIT */
/* The HTTP server: the viewer's page and the API. */
#ifndef PZ_SERVER_HTTP_HTTP_H
#define PZ_SERVER_HTTP_HTTP_H

#include "server/access.h"
#include "server/listener.h"
#include "server/sessions.h"

struct pz_metrics;

typedef struct pz_http pz_http;

/** Takes the listener's socket. The rest is borrowed until pz_http_free(). */
pz_status pz_http_new(pz_listener *listener, const pz_access *access, pz_sessions *sessions,
                      pz_http **out, pz_error *err);

/** Serves /metrics from that, which is borrowed. */
void pz_http_offer_metrics(pz_http *http, const struct pz_metrics *metrics);

/** The event loop that pz_http_run() turns, for others to share. */
struct event_base *pz_http_loop(pz_http *http);

/** Serves until SIGINT or SIGTERM, which are caught from pz_http_new() on. */
void pz_http_run(pz_http *http);

void pz_http_free(pz_http *http);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_http, pz_http_free)

#endif
