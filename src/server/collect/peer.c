/* SPDX-License-Identifier: MIT */
/* Buffered frames on a socket. A frame's size is checked before any room is made for it. */
#include "server/collect/peer.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "server/log.h"
#include "server/tls.h"

enum {
    FIRST_RECEIVE_BYTES = 16 << 10,
    UNREAD_MAX_BYTES = 64 << 10,
    REASON_MAX_BYTES = 300
};

static atomic_uint peer_count;

unsigned pz_peer_count(void)
{
    return atomic_load(&peer_count);
}

pz_peer *pz_peer_new(int fd)
{
    atomic_fetch_add(&peer_count, 1);
    pz_peer *peer = g_new0(pz_peer, 1);
    peer->fd = fd;
    peer->address = pz_endpoint_of_peer(fd);
    peer->in = g_byte_array_new();
    peer->out = g_byte_array_new();
    peer->scratch = g_byte_array_new();
    return peer;
}

void pz_peer_free(pz_peer *peer)
{
    atomic_fetch_sub(&peer_count, 1);
    SSL_free(peer->tls);
    close(peer->fd);
    g_byte_array_unref(peer->in);
    g_byte_array_unref(peer->out);
    g_byte_array_unref(peer->scratch);
    g_free(peer);
}

/* Gives the result of a call of OpenSSL that moved no bytes, as recv() and send() would. */
static ssize_t fail_as_socket(pz_peer *peer)
{
    int error = SSL_get_error(peer->tls, 0);
    if (error == SSL_ERROR_SSL && !peer->tls_failure)
        peer->tls_failure = pz_tls_error_text(ERR_peek_error());
    ERR_clear_error();
    errno = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? EAGAIN : ECONNRESET;
    return -1;
}

/* Takes whole records only, since poll() would not tell of the rest of one. */
static bool receive_records(pz_peer *peer, size_t most)
{
    uint8_t record[SSL3_RT_MAX_PLAIN_LENGTH];

    ERR_clear_error();
    for (size_t total = 0, got; total < most; total += got) {
        if (!SSL_read_ex(peer->tls, record, sizeof record, &got)) {
            fail_as_socket(peer);
            return errno == EAGAIN;
        }
        g_byte_array_append(peer->in, record, (guint)got);
    }
    return true;
}

static ssize_t send_some(pz_peer *peer)
{
    size_t sent;

    if (!peer->tls)
        return send(peer->fd, peer->out->data, peer->out->len, MSG_NOSIGNAL);
    ERR_clear_error();
    return SSL_write_ex(peer->tls, peer->out->data, peer->out->len, &sent) ? (ssize_t)sent
                                                                           : fail_as_socket(peer);
}

bool pz_peer_receive(pz_peer *peer, size_t most)
{
    if (peer->in_taken)
        g_byte_array_remove_range(peer->in, 0, (guint)peer->in_taken);
    peer->in_taken = 0;
    if (peer->tls)
        return receive_records(peer, most);

    /* Room grows only for a program that fills it. */
    for (size_t room = MIN(most, FIRST_RECEIVE_BYTES); room > 0; room = MIN(most, room * 4)) {
        guint held = peer->in->len;
        g_byte_array_set_size(peer->in, held + (guint)room);
        ssize_t got = recv(peer->fd, peer->in->data + held, room, 0);
        bool is_open = got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
        g_byte_array_set_size(peer->in, held + (guint)MAX(got, 0));
        if (got < (ssize_t)room)
            return is_open;
        most -= room;
    }
    return true;
}

pz_status pz_peer_next(pz_peer *peer, size_t most, pz_peer_frame *frame, pz_error *err)
{
    size_t held = peer->in->len - peer->in_taken;
    if (held == 0)
        return PZ_PARTIAL;

    const uint8_t *start = peer->in->data + peer->in_taken;
    pz_frame_header *header = &frame->header;
    if (memcmp(start, PZ_STREAM_MAGIC, MIN(held, sizeof header->magic)) != 0)
        return pz_fail(err, PZ_ERR_FORMAT, "what it sent is not a perfzone frame");
    if (held < PZ_FRAME_HEADER_BYTES)
        return PZ_PARTIAL;

    pz_status status = pz_frame_read_header(start, header);
    if (status == PZ_ERR_VERSION)
        return pz_fail(err, status, "its stream is of version %u, and this server reads up to %d",
                       header->version, PZ_STREAM_VERSION);
    if (status == PZ_ERR_LIMIT ||
        (status == PZ_OK && MAX(header->stored_bytes, header->payload_bytes) > most))
        return pz_fail(err, PZ_ERR_LIMIT, "it sent a frame of more than %zu bytes", most);
    if (status != PZ_OK)
        return pz_fail(err, status, "it sent a frame with a damaged header");
    if (held < PZ_FRAME_HEADER_BYTES + (size_t)header->stored_bytes)
        return PZ_PARTIAL;

    if (header->flags & PZ_FRAME_COMPRESSED)
        g_byte_array_set_size(peer->scratch, MAX(header->payload_bytes, 1));
    if (pz_frame_read_payload(header, start + PZ_FRAME_HEADER_BYTES, peer->scratch->data,
                              &frame->payload) != PZ_OK)
        return pz_fail(err, PZ_ERR_FORMAT, "it sent a damaged frame");
    peer->in_taken += PZ_FRAME_HEADER_BYTES + (size_t)header->stored_bytes;
    return PZ_OK;
}

pz_status pz_peer_take_hello(pz_peer *peer, char **token, pz_error *err)
{
    pz_peer_frame frame;
    pz_control hello;

    PZ_TRY(pz_peer_next(peer, PZ_CONTROL_SMALL_BYTES, &frame, err));
    if (frame.header.kind != PZ_CONTROL_HELLO ||
        !pz_control_decode(frame.header.kind, frame.payload, &hello))
        return pz_fail(err, PZ_ERR_FORMAT, "it did not begin with a greeting");
    peer->session = hello.first;
    peer->stream = frame.header.stream;
    peer->oldest_sequence = hello.second;
    *token = g_strndup((const char *)hello.data.data, hello.data.bytes);
    return PZ_OK;
}

void pz_peer_say(pz_peer *peer, const pz_control *control)
{
    uint8_t frame[PZ_CONTROL_OVERHEAD_BYTES + REASON_MAX_BYTES];
    g_assert(control->data.bytes <= REASON_MAX_BYTES);
    g_byte_array_append(peer->out, frame, (guint)pz_control_encode(control, peer->stream, frame));
}

void pz_peer_refuse(pz_peer *peer, pz_refusal refusal, const char *reason)
{
    pz_log_refusal("%s: refused: %s", peer->address.text, reason);
    pz_peer_say(
        peer, &(pz_control){.kind = PZ_CONTROL_REFUSE,
                            .first = refusal,
                            .data = {(const uint8_t *)reason, strnlen(reason, REASON_MAX_BYTES)}});
    pz_peer_flush(peer);
}

bool pz_peer_flush(pz_peer *peer)
{
    if (peer->out->len == 0)
        return true;
    ssize_t sent = send_some(peer);
    /* A program that has gone may have left frames to read, so only reading ends a connection. */
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        sent = peer->out->len;
    if (sent > 0)
        g_byte_array_remove_range(peer->out, 0, (guint)sent);
    return peer->out->len <= UNREAD_MAX_BYTES;
}
