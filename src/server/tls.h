/* SPDX-License-Identifier: MIT */
/* The server's certificate and key. Only the event loop's thread uses it, unless a call says
 * otherwise. */
#ifndef PZ_SERVER_TLS_H
#define PZ_SERVER_TLS_H

#include <openssl/types.h>
#include <stdint.h>

#include "base/error.h"

typedef struct pz_certificate pz_certificate;

/** Both files are PEM. The paths are borrowed. */
pz_status pz_certificate_load(const char *chain_path, const char *key_path, pz_certificate **out,
                              pz_error *err);
void pz_certificate_free(pz_certificate *certificate);

/** The server's end of a new connection. Files that were renewed are read again first. */
SSL *pz_certificate_accept(pz_certificate *certificate);

bool pz_certificate_has_name(const pz_certificate *certificate, const char *host);

/** The Unix time at which it expires. Any thread may ask. */
int64_t pz_certificate_expiry(const pz_certificate *certificate);

/** OpenSSL's words for one of its error codes. */
const char *pz_tls_error_text(unsigned long code);

#endif
