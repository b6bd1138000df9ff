/* SPDX-License-Identifier: MIT */
/* Who may talk to the server: the token or the local user, and no other web site. */
#ifndef PZ_SERVER_ACCESS_H
#define PZ_SERVER_ACCESS_H

#include <glib.h>

#include "server/tls.h"

enum {
    PZ_TOKEN_MAX_BYTES = 255
};

/** Of one port. */
typedef struct pz_access {
    const char *token;  /* NULL for none */
    char *const *hosts; /* names that the Host header may have besides our own; ends with NULL */
    GArray *users;      /* of uid_t: who needs no token, if there is none, besides us and root */
    pz_certificate *certificate; /* NULL for no TLS */
    const char
        *sending_token; /* on the HTTP port: the programs' token, which is refused; or NULL */
} pz_access;

/** A token has to fit in a header, a cookie and a URL. */
pz_status pz_token_check(const char *token, pz_error *err);

/** True if there is no token to match. The time it takes says nothing of the token. */
bool pz_access_admits(const pz_access *access, const char *token);

bool pz_access_is_sending_token(const pz_access *access, const char *token);

/** With no token, fails unless the other end of the connection belongs to an admitted user. */
pz_status pz_access_check_user(const pz_access *access, int fd, pz_error *err);

/**
 * Checks a request's headers, any of which may be NULL. A page elsewhere can point a name of its
 * own at this address, or have the browser send requests here.
 */
pz_status pz_access_check_host(const pz_access *access, const char *listening_name,
                               const char *host, pz_error *err);
pz_status pz_access_check_origin(const char *host, const char *origin, const char *fetch_site,
                                 pz_error *err);

#endif
