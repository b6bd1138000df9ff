/* SPDX-License-Identifier: MIT */
/*
 * Requests over HTTP and HTTPS, by libcurl. Certificates are verified, against the system's
 * authorities or those in the file that SSL_CERT_FILE names. Redirects are not followed, so a
 * token goes only where it was meant to.
 */
#ifndef PZ_BASE_HTTP_CLIENT_H
#define PZ_BASE_HTTP_CLIENT_H

#include <glib.h>

#include "base/error.h"
#include "base/progress.h"

typedef struct pz_http_request {
    const char *url;            /* may have USER:PASSWORD@ before the host */
    const char *token;          /* sent as a bearer token; may be NULL */
    const char *const *headers; /* "Name: value", ending with NULL; may be NULL */
    const void *body;           /* makes it a POST; may be NULL */
    size_t body_bytes;
    int timeout_seconds;         /* for the whole exchange */
    const pz_progress *progress; /* may cancel it; may be NULL */
} pz_http_request;

/**
 * Gives the HTTP status, and appends the answer's body. Any thread may call; each keeps its
 * connections for its next request.
 * @retval PZ_ERR_IO        No whole answer came. The message names the server and the cause.
 * @retval PZ_ERR_CANCELLED `progress` said so.
 */
pz_status pz_http_send(const pz_http_request *request, int *code, GString *answer, pz_error *err);

static inline bool pz_is_url(const char *text)
{
    return g_str_has_prefix(text, "http://") || g_str_has_prefix(text, "https://");
}

/** The URL less its user, password, query, fragment and last slash, for g_free(); NULL if bad. */
char *pz_url_base(const char *url);

/** The value of a parameter in the URL's query, for g_free(); or NULL. */
char *pz_url_parameter(const char *url, const char *name);

/** Appends NAME=VALUE to a URL's query, escaped. */
void pz_url_add(GString *url, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);

#endif
