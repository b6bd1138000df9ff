/* SPDX-License-Identifier: MIT */
/*
 * The TCP transport, plain or under TLS. Frames stay in the ring until the server says that they
 * are in the trace.
 *
 *   AWAY --time to retry--> GREETING --WELCOME--> STREAMING
 *     ^------------------------+---------------------+   any failure, or silence
 *
 * A stream of which nothing was ever sent does not wait for the WELCOME, so that the events of a
 * program that exits at once are on their way before it does.
 */
#include "runtime/send/transport_tcp.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/buffer/space.h"
#include "runtime/os/atomic.h"
#include "runtime/send/session.h"
#include "runtime/send/tls.h"
#include "runtime/send/transport.h"

enum {
    ADDRESSES_MAX = 4,
    HOST_MAX_BYTES = 256,
    TOKEN_MAX_BYTES = 255,
    PART_BYTES = 32 * 1024,
    RECEIVES_IN_A_PUMP = 16,
    FIRST_RETRY_MS = 20,
    LAST_RETRY_MS = 500,
    REFUSED_RETRY_MS = 2000,
    CONNECT_MS = 5000,
    NO_ANSWER_MS = 900, /* just under the wait at exit */
    LAST_CHANCE_MS = 30,
    OUTAGE_MS = 1000,
    SILENCE_MS = 30000
};

typedef enum phase {
    AWAY,
    GREETING,
    STREAMING
} phase;

typedef struct tcp {
    pz_os_address addresses[ADDRESSES_MAX];
    size_t address_count, address_index;
    pz_os_handle socket;
    bool is_tls;
    phase phase;
    bool sends_early;  /* this connection does not wait for its WELCOME */
    bool is_mid_frame; /* so no control frame can be sent */
    bool owes_modules;
    uint64_t now_ms, retry_ms, backoff_ms, deadline_ms, spoke_ms, dialed_ms;
    uint64_t ended_ms;                  /* when the recording ended, or 0 */
    size_t late_failures;               /* since then */
    uint64_t acknowledged, progress_ms; /* the oldest frame held, and since when */
    pz_upload upload;

    size_t in_bytes, out_sent, out_bytes;
    uint8_t in[PZ_FRAME_HEADER_BYTES + PZ_CONTROL_SMALL_BYTES];
    uint8_t out[PZ_CONTROL_OVERHEAD_BYTES + PART_BYTES];
} tcp;

_Static_assert(sizeof(tcp) <= PZ_LINK_STATE_BYTES, "the transport's state outgrew its room");

static void report(const pz_link *link, pz_connection state, const char *reason, size_t most)
{
    char text[400];
    snprintf(text, sizeof text, "%s: %.*s", link->target, (int)most, reason);
    pz_link_report(state, text);
}

static pz_status fail_to_open(const pz_link *link, pz_status status, const char *reason)
{
    report(link, PZ_CONNECTION_FAILED, reason, strlen(reason));
    return status;
}

/* HOST, HOST:PORT or [IPV6]:PORT, with perhaps a slash after it. */
static bool split_target(const char *target, char host[HOST_MAX_BYTES], unsigned long *port)
{
    const char *name = target + strlen("tcp://");
    bool bracketed = *name == '[';
    size_t length = strcspn(name += bracketed, bracketed ? "]" : ":/");
    char *rest = (char *)name + length;

    if (length == 0 || length >= HOST_MAX_BYTES || (bracketed && *rest++ != ']'))
        return false;
    memcpy(host, name, length);
    host[length] = '\0';
    *port = PZ_DEFAULT_PORT;
    if (rest[0] == ':' && rest[1] >= '0' && rest[1] <= '9')
        *port = strtoul(rest + 1, &rest, 10);
    return *port > 0 && *port <= UINT16_MAX && rest[*rest == '/'] == '\0';
}

static pz_status resolve_target(pz_link *link)
{
    tcp *self = link->state;
    char host[HOST_MAX_BYTES], service[8];
    const char *reason = "";
    unsigned long port;

    if (!split_target(link->target, host, &port))
        return fail_to_open(link, PZ_ERR_ARGUMENT, "expected HOST:PORT after the ://");
    if (strlen(link->token) > TOKEN_MAX_BYTES)
        return fail_to_open(link, PZ_ERR_ARGUMENT, "the token is longer than 255 bytes");
    self->is_tls = strncmp(link->target, "tls://", strlen("tls://")) == 0;
    pz_status status = self->is_tls ? pz_tls_prepare(host, &reason) : PZ_OK;
    if (status != PZ_OK)
        return fail_to_open(link, status, reason);
    snprintf(service, sizeof service, "%u", (unsigned)(uint16_t)port);
    self->address_count = pz_os_resolve(host, service, self->addresses, ADDRESSES_MAX, &reason);
    return self->address_count ? PZ_OK : fail_to_open(link, PZ_ERR_NOT_FOUND, reason);
}

static bool send_bytes(tcp *self, pz_bytes data, size_t *sent, const char **reason)
{
    return self->is_tls ? pz_tls_send(data, sent, reason)
                        : pz_os_socket_send(&self->socket, data, sent, reason);
}

static bool receive_bytes(tcp *self, size_t *received, const char **reason)
{
    uint8_t *room = self->in + self->in_bytes;
    size_t most = sizeof self->in - self->in_bytes;

    return self->is_tls ? pz_tls_receive(room, most, received, reason)
                        : pz_os_socket_receive(&self->socket, room, most, received, reason);
}

static void close_link(pz_link *link)
{
    tcp *self = link->state;

    pz_os_socket_close(&self->socket);
    pz_upload_stop(&self->upload);
    self->phase = AWAY;
}

static void hang_up(pz_link *link, const char *reason)
{
    tcp *self = link->state;

    /* A name's other addresses are tried at once: "localhost" is often ::1 first. */
    if (self->phase != STREAMING)
        self->address_index = (self->address_index + 1) % self->address_count;
    if (self->address_index == 0 || self->phase == STREAMING) {
        self->backoff_ms = self->backoff_ms ? self->backoff_ms * 2 : FIRST_RETRY_MS;
        self->backoff_ms = self->backoff_ms < LAST_RETRY_MS ? self->backoff_ms : LAST_RETRY_MS;
        self->retry_ms = self->now_ms + self->backoff_ms;
    }
    self->late_failures += link->is_ending;
    report(link, PZ_CONNECTION_CONNECTING, reason, strlen(reason));
    close_link(link);
}

static void queue(pz_link *link, const pz_control *control)
{
    tcp *self = link->state;
    self->out_sent = 0;
    self->out_bytes = pz_control_encode(control, link->stream, self->out);
}

static void dial(pz_link *link)
{
    tcp *self = link->state;
    const char *reason;

    if (!pz_os_socket_connect(&self->addresses[self->address_index], &self->socket, &reason)) {
        hang_up(link, reason);
        return;
    }
    if (self->is_tls)
        pz_tls_begin(&self->socket);
    self->phase = GREETING;
    self->dialed_ms = self->now_ms;
    self->in_bytes = 0;
    self->is_mid_frame = self->owes_modules = false;
    self->sends_early = !link->has_sent;
    self->deadline_ms = self->now_ms + CONNECT_MS;
    queue(link, &(pz_control){.kind = PZ_CONTROL_HELLO,
                              .first = link->session,
                              .second = link->ring.oldest_sequence,
                              .data = {(const uint8_t *)link->token, strlen(link->token)}});
}

static void start_over(pz_link *link)
{
    tcp *self = link->state;

    close_link(link);
    self->retry_ms = self->now_ms + REFUSED_RETRY_MS;
    pz_link_start_over();
}

static void take_welcome(pz_link *link, uint64_t next_sequence)
{
    tcp *self = link->state;

    if (self->sends_early ? next_sequence != 0 : !pz_ring_resume(&link->ring, next_sequence)) {
        start_over(link);
        return;
    }
    self->phase = STREAMING;
    /* The records that announced them may have gone to a server that has since restarted. */
    self->owes_modules = next_sequence > 0 && link->upload_symbols;
    pz_link_report(PZ_CONNECTION_CONNECTED, NULL);
}

static void take_refusal(pz_link *link, const pz_control *refusal)
{
    tcp *self = link->state;

    if (refusal->first == PZ_REFUSE_THIS_STREAM) {
        start_over(link);
        return;
    }
    close_link(link);
    self->retry_ms = self->now_ms + REFUSED_RETRY_MS;
    report(link,
           refusal->first == PZ_REFUSE_FOR_GOOD ? PZ_CONNECTION_REFUSED : PZ_CONNECTION_CONNECTING,
           (const char *)refusal->data.data, refusal->data.bytes);
}

static void obey(pz_link *link, const pz_control *control)
{
    tcp *self = link->state;

    if (control->kind == PZ_CONTROL_REFUSE) {
        take_refusal(link, control);
    } else if (self->phase == GREETING) {
        if (control->kind == PZ_CONTROL_WELCOME)
            take_welcome(link, control->first);
        else
            hang_up(link, "it is not a perfzone server");
    } else if (control->kind == PZ_CONTROL_ACK) {
        pz_ring_acknowledge(&link->ring, control->first);
        self->backoff_ms = 0;
    } else if (control->kind == PZ_CONTROL_PAUSE) {
        (control->first ? pz_pause : pz_resume)();
    } else if (control->kind == PZ_CONTROL_WANT_FILE) {
        pz_upload_want(&self->upload, control, link->upload_symbols);
    }
}

static void obey_whole_frames(pz_link *link)
{
    tcp *self = link->state;

    while (self->phase != AWAY && self->in_bytes >= PZ_FRAME_HEADER_BYTES) {
        pz_frame_header header;
        pz_control control;
        pz_bytes payload;

        if (pz_frame_read_header(self->in, &header) != PZ_OK || header.flags != 0 ||
            header.stored_bytes > PZ_CONTROL_SMALL_BYTES) {
            hang_up(link, "it is not a perfzone server");
            return;
        }
        size_t bytes = PZ_FRAME_HEADER_BYTES + header.stored_bytes;
        if (self->in_bytes < bytes)
            return;
        if (pz_frame_read_payload(&header, self->in + PZ_FRAME_HEADER_BYTES, NULL, &payload) !=
                PZ_OK ||
            !pz_control_decode(header.kind, payload, &control)) {
            hang_up(link, "it sent a damaged frame");
            return;
        }
        self->deadline_ms = self->now_ms + SILENCE_MS;
        obey(link, &control);
        memmove(self->in, self->in + bytes, self->in_bytes -= bytes);
    }
}

static void listen_to_server(pz_link *link)
{
    tcp *self = link->state;
    size_t received = 1;
    const char *reason;

    for (int i = 0; i < RECEIVES_IN_A_PUMP && received > 0 && self->phase != AWAY; i++) {
        if (!receive_bytes(self, &received, &reason)) {
            hang_up(link, reason);
            return;
        }
        self->in_bytes += received;
        obey_whole_frames(link);
    }
}

/* What is said only when no events are waiting. False if there is nothing to say. */
static bool queue_spare_frame(pz_link *link)
{
    tcp *self = link->state;
    uint8_t *room = self->out + PZ_CONTROL_OVERHEAD_BYTES;
    pz_control control = {.kind = PZ_CONTROL_HEARTBEAT};

    if (self->phase != STREAMING || self->is_mid_frame)
        return false;
    if (self->owes_modules)
        control = pz_upload_list_modules(room, PART_BYTES);
    else if (!pz_upload_next(&self->upload, room, PART_BYTES, &control) &&
             self->now_ms - self->spoke_ms < PZ_HEARTBEAT_MS)
        return false;
    self->owes_modules = false;
    queue(link, &control);
    return true;
}

static void speak_to_server(pz_link *link)
{
    tcp *self = link->state;
    /* A server decides how much of a file is due, so that alone does not bound a pump. */
    int spare_frames = 8;

    for (;;) {
        pz_bytes data = {self->out + self->out_sent, self->out_bytes - self->out_sent};
        bool is_control = data.bytes > 0;
        const char *reason;
        size_t sent;

        if (!is_control && (self->phase == STREAMING || self->sends_early))
            data = pz_ring_unsent(&link->ring);
        if (data.bytes == 0 && spare_frames-- > 0 && queue_spare_frame(link))
            continue;
        if (data.bytes == 0)
            return;
        if (!send_bytes(self, data, &sent, &reason)) {
            listen_to_server(link); /* it may have said why */
            if (self->phase != AWAY)
                hang_up(link, reason);
            return;
        }
        if (sent == 0)
            return;

        self->spoke_ms = self->now_ms;
        if (self->phase == GREETING && is_control)
            self->deadline_ms = self->now_ms + SILENCE_MS;
        if (is_control) {
            self->out_sent += sent;
        } else {
            pz_ring_mark_sent(&link->ring, sent);
            link->has_sent = true;
            self->is_mid_frame = sent < data.bytes;
        }
    }
}

/*
 * A server that was never reached gets one more try at exit. One that does not answer costs a
 * second, but only to the first of a session's processes to find that out.
 */
static void judge_server(pz_link *link)
{
    tcp *self = link->state;
    pz_mailbox *mailbox = pz_session_mailbox();
    bool is_silent = self->phase == GREETING && self->now_ms - self->dialed_ms > NO_ANSWER_MS;

    if (mailbox && (is_silent || self->phase == STREAMING))
        pz_poke(&mailbox->collector_is_silent, (uint32_t)is_silent);
    if (!link->is_ending || self->phase == STREAMING)
        return;
    if (self->ended_ms == 0)
        self->ended_ms = self->now_ms;
    if (!link->has_sent)
        self->retry_ms = 0;
    link->gives_up = (!link->has_sent && self->late_failures >= self->address_count) ||
                     (mailbox && pz_peek(&mailbox->collector_is_silent) &&
                      self->now_ms - self->ended_ms > LAST_CHANCE_MS);
}

/* An outage is mostly known for one before the buffer is full, and then it delays no thread. */
static bool is_worth_waiting_for(pz_link *link)
{
    tcp *self = link->state;

    if (self->progress_ms == 0 || pz_ring_is_empty(&link->ring) ||
        self->acknowledged != link->ring.oldest_sequence)
        self->progress_ms = self->now_ms;
    self->acknowledged = link->ring.oldest_sequence;
    return self->now_ms - self->progress_ms < OUTAGE_MS &&
           (self->phase == STREAMING ||
            (self->phase == GREETING && self->sends_early && link->has_sent));
}

static bool pump(pz_link *link)
{
    tcp *self = link->state;

    self->now_ms = pz_os_monotonic_ns() / 1000000;
    if (self->phase == AWAY && self->now_ms >= self->retry_ms)
        dial(link);
    if (self->phase != AWAY)
        listen_to_server(link);
    if (self->phase != AWAY && self->now_ms > self->deadline_ms)
        hang_up(link, "it does not answer");
    if (self->phase != AWAY)
        speak_to_server(link);
    judge_server(link);
    pz_space_note_server(is_worth_waiting_for(link));
    return self->upload.id_bytes > 0 && self->upload.offset < self->upload.until &&
           self->out_sent == self->out_bytes && !self->is_mid_frame;
}

/* A server with no token checks which user made the socket. So the greeting leaves at once, without
   a wait, before the program can drop root. A handshake is left to the sender thread. */
static pz_status open_link(pz_link *link)
{
    tcp *self = link->state;
    pz_status status = resolve_target(link);

    self->now_ms = pz_os_monotonic_ns() / 1000000;
    for (size_t i = 0; status == PZ_OK && i < self->address_count && self->phase == AWAY; i++) {
        dial(link);
        if (self->phase != AWAY && !self->is_tls)
            speak_to_server(link);
    }
    return status;
}

const pz_transport pz_tcp_transport = {open_link, pump, close_link};
