/* SPDX-License-Identifier: MIT */
/*
 * Transports carry frames from the resend ring to a file or a server.
 *
 * The sender thread fills the ring and calls `pump` after every pass: every 10 ms when idle, and
 * every millisecond or sooner while frames wait. When the recording ends it pumps until the ring
 * is empty or has not shrunk for a second, or the transport gives up. No call may block or
 * allocate, apart from `open`; TLS alone allocates.
 */
#ifndef PZ_RUNTIME_SEND_TRANSPORT_H
#define PZ_RUNTIME_SEND_TRANSPORT_H

#include <perfzone/perfzone.h>

#include "runtime/send/resend_ring.h"
#include "wire/record.h"

#define PZ_LINK_STATE_BYTES ((size_t)48 * 1024)

typedef struct pz_link {
    const char *target; /* the output: an absolute path, or tcp:// or tls://HOST:PORT */
    const char *token;  /* "" for none */
    uint64_t session;
    uint64_t stream;
    bool continues; /* an earlier stream of this session wrote to the same target */
    bool upload_symbols;
    bool is_ending; /* the recording has ended, and the program waits for the rest to go */
    bool is_between_passes;
    /* Set by the transport. */
    bool keeps_frames; /* a frame is delivered once it is in the ring */
    bool has_sent;     /* part of a frame, at any time */
    bool gives_up;     /* while ending: waiting would be in vain */
    pz_ring ring;
    void *state; /* PZ_LINK_STATE_BYTES for the transport: zeroed, aligned to a cache line */
} pz_link;

typedef struct pz_transport {
    /** On the thread that starts the recording. On failure it has called pz_link_report(). */
    pz_status (*open)(pz_link *link);
    /** Move what can be moved. True if there is more to do at once, such as an upload. */
    bool (*pump)(pz_link *link);
    /** Close descriptors and send nothing: a fork child calls this too, on the parent's link. */
    void (*close)(pz_link *link);
} pz_transport;

extern const pz_transport pz_file_transport;
extern const pz_transport pz_tcp_transport;
extern const pz_transport pz_ring_transport; /* it gets no `state` */

/**
 * Say what pz_connection_state() and pz_last_error() return; `reason` may be NULL. A link starts
 * as CONNECTING. After REFUSED or FAILED it is not pumped again, and markup stops recording.
 */
void pz_link_report(pz_connection state, const char *reason);

/**
 * The other end lacks frames that are no longer held, as when a server has lost its data. Soon
 * after `pump` returns, the link is closed and the recording starts over as a new stream.
 */
void pz_link_start_over(void);

/* A transport pauses with pz_pause() and pz_resume(), and finds the only files that it may send
 * with pz_os_each_module(). */

#endif
