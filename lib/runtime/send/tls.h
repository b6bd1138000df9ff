/* SPDX-License-Identifier: MIT */
/*
 * TLS over the TCP transport's socket: tls_openssl.c, or tls_absent.c in the plain library. There
 * is one connection at a time. A false result sets `*reason` to text that lasts.
 */
#ifndef PZ_RUNTIME_SEND_TLS_H
#define PZ_RUNTIME_SEND_TLS_H

#include <perfzone/status.h>

#include "runtime/os/net.h"

/** Reads the trusted authorities, once for each file. Servers must then prove to be `host`. */
pz_status pz_tls_prepare(const char *host, const char **reason);

/** The next send or receive starts a handshake on `socket`, which is borrowed. */
void pz_tls_begin(pz_os_handle *socket);

/**
 * As the socket's own calls, except that they may allocate. No bytes move until the server's
 * certificate is verified. Bytes that were not sent must be offered again, with or without more.
 */
bool pz_tls_send(pz_bytes data, size_t *sent, const char **reason);
bool pz_tls_receive(uint8_t *out, size_t most, size_t *received, const char **reason);

#endif
