/* SPDX-License-Identifier: MIT */
/* Listening sockets, from the HOST:PORT that users type. */
#ifndef PZ_SERVER_LISTENER_H
#define PZ_SERVER_LISTENER_H

#include <event2/listener.h>

#include "base/error.h"

typedef struct pz_endpoint {
    char text[320]; /* HOST:PORT, with an IPv6 address in brackets */
} pz_endpoint;

typedef struct pz_listener {
    int fd; /* -1 once it has been given to an event loop */
    char host[256];
    pz_endpoint endpoint; /* has the port that the system chose, if 0 was asked for */
} pz_listener;

/**
 * Listens on "HOST:PORT", "HOST", ":PORT" or "PORT". With no host it is 127.0.0.1.
 * `token_advice` is NULL if the port has a token, and otherwise says how to give it one.
 *
 * @retval PZ_ERR_ARGUMENT The address is malformed, or is not loopback and there is no token.
 * @retval PZ_ERR_BUSY     The port is taken.
 */
pz_status pz_listener_open(const char *address, uint16_t default_port, const char *token_advice,
                           pz_listener *out, pz_error *err);
void pz_listener_close(pz_listener *listener);

/** Hands the socket to an event loop. Set the callback on what this returns. */
struct evconnlistener *pz_listener_attach(pz_listener *listener, struct event_base *base);

pz_endpoint pz_endpoint_of_peer(int fd);

#endif
