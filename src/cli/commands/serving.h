/* SPDX-License-Identifier: MIT */
/* What `serve` and `view` share: who may connect, and where. */
#ifndef PZ_CLI_COMMANDS_SERVING_H
#define PZ_CLI_COMMANDS_SERVING_H

#include <glib.h>

#include "cli/command.h"
#include "server/http/http.h"

/* clang-format off */
#define PZ_ACCESS_OPTIONS                                                                          \
    {"tls-cert", 0, PZ_OPTION_TEXT, "FILE",                                                        \
     "Speak only TLS, with the certificate chain in this PEM file."},                              \
    {"tls-key", 0, PZ_OPTION_TEXT, "FILE", "That certificate's key."},                             \
    {"allow-user", 0, PZ_OPTION_TEXT, "USER",                                                      \
     "With no token, admit this local user besides your own and root. May be repeated."}, \
    {"allow-host", 0, PZ_OPTION_TEXT, "NAME",                                                      \
     "Another name that browsers reach this server by, as through a proxy. May be repeated."}
/* clang-format on */

typedef struct pz_serving {
    char *token, *sending_token; /* to read, and for programs; NULL for none */
    pz_access access, program_access;
    const char *read_option;
    pz_listener http;
} pz_serving;

/**
 * Reads PZ_ACCESS_OPTIONS and the tokens, and readies the process to be a server. Gives an exit
 * status. If it `collects`, --token-file is for programs and --read-token-file for readers.
 */
int pz_serving_begin(const pz_args *args, bool collects, pz_serving *serving);
void pz_serving_clear(pz_serving *serving);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_serving, pz_serving_clear)

/** Listens on the address in `option`, or else on loopback. Gives an exit status. */
int pz_serving_listen(const pz_args *args, const pz_serving *serving, const char *option,
                      uint16_t default_port, pz_listener *listener);

static inline const char *pz_serving_scheme(const pz_serving *serving)
{
    return serving->access.certificate ? "https://" : "http://";
}

#endif
