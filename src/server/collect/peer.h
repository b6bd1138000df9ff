/* SPDX-License-Identifier: MIT */
/* A program's connection, as frames in and control frames out. Nothing here blocks. */
#ifndef PZ_SERVER_COLLECT_PEER_H
#define PZ_SERVER_COLLECT_PEER_H

#include <glib.h>
#include <openssl/types.h>

#include "server/listener.h"
#include "wire/control.h"

typedef struct pz_peer {
    int fd;
    SSL *tls;                /* or NULL; freed with the peer */
    const char *tls_failure; /* why TLS ended the connection, or NULL */
    pz_endpoint address;
    GByteArray *in, *out, *scratch;
    size_t in_taken;
    /* From its HELLO. */
    uint64_t session, stream, oldest_sequence;
} pz_peer;

typedef struct pz_peer_frame {
    pz_frame_header header;
    pz_bytes payload; /* lasts until the next call on the peer */
} pz_peer_frame;

pz_peer *pz_peer_new(int fd);
void pz_peer_free(pz_peer *peer); /* closes the socket */

/** How many there are in the process. */
unsigned pz_peer_count(void);

/** Reads what has arrived, up to about `most` bytes. False once the other end has closed. */
bool pz_peer_receive(pz_peer *peer, size_t most);

/** PZ_OK with a frame of at most `most` bytes, PZ_PARTIAL until one is whole, or a failure. */
pz_status pz_peer_next(pz_peer *peer, size_t most, pz_peer_frame *frame, pz_error *err);

/** As pz_peer_next(), for the first frame. `*token` is for g_free(). */
pz_status pz_peer_take_hello(pz_peer *peer, char **token, pz_error *err);

void pz_peer_say(pz_peer *peer, const pz_control *control);

/** Logs the reason, and tells the program. */
void pz_peer_refuse(pz_peer *peer, pz_refusal refusal, const char *reason);

/** Sends what it can of what was said. False if the program has let too much pile up unread. */
bool pz_peer_flush(pz_peer *peer);

#endif
