/* SPDX-License-Identifier: MIT */
/* The protocol after the greeting. Whatever breaks it ends this one connection. */
#include "server/collect/producer.h"

#include <inttypes.h>

#include "server/log.h"

enum {
    RECEIVE_BYTES = 256 << 10
};

pz_producer *pz_producer_new(pz_peer *peer, pz_ingest *ingest, pz_uploads *uploads,
                             const char *session)
{
    pz_producer *producer = g_new(pz_producer, 1);
    *producer = (pz_producer){peer, pz_fetcher_new(uploads, peer), ingest, session};
    producer->acknowledged = pz_producer_stream(producer).next_sequence;
    producer->heard_us = producer->spoke_us = g_get_monotonic_time();
    return producer;
}

void pz_producer_free(pz_producer *producer)
{
    pz_fetcher_free(producer->fetcher);
    pz_peer_free(producer->peer);
    g_free(producer);
}

pz_stream_status pz_producer_stream(const pz_producer *producer)
{
    return pz_ingest_stream(producer->ingest, producer->peer->stream);
}

void pz_producer_drop(pz_producer *producer, const char *reason)
{
    if (!producer->is_gone && !pz_producer_stream(producer).ended)
        pz_log_refusal("%s: %s: closed: %s", producer->session, producer->peer->address.text,
                       reason);
    producer->is_gone = true;
}

static pz_status take_control(pz_producer *producer, const pz_peer_frame *frame, pz_error *err)
{
    pz_control control;

    if (!pz_control_decode(frame->header.kind, frame->payload, &control))
        return pz_fail(err, PZ_ERR_FORMAT, "it sent a malformed control frame");
    if (control.kind == PZ_CONTROL_FILE_PART)
        return pz_fetcher_take(producer->fetcher, &control, err);
    for (pz_bytes left = control.data; control.kind == PZ_CONTROL_MODULES && left.bytes > 0;) {
        size_t length = left.data[0];
        if (length >= left.bytes)
            return pz_fail(err, PZ_ERR_FORMAT, "it sent a malformed list of modules");
        pz_fetcher_add(producer->fetcher, (pz_bytes){left.data + 1, length});
        left = (pz_bytes){left.data + 1 + length, left.bytes - 1 - length};
    }
    return PZ_OK;
}

static pz_status take_frame(pz_producer *producer, pz_peer_frame *frame, size_t *fed_bytes,
                            pz_error *err)
{
    const pz_frame_header *header = &frame->header;

    if (header->stream != producer->peer->stream)
        return pz_fail(err, PZ_ERR_FORMAT, "it sent a frame of another stream");
    if (header->kind >= PZ_FRAME_FIRST_CONTROL)
        return take_control(producer, frame, err);
    uint64_t expected = pz_producer_stream(producer).next_sequence;
    if (header->sequence > expected)
        return pz_fail(err, PZ_ERR_FORMAT, "it sent frame %" PRIu64 " when %" PRIu64 " was next",
                       header->sequence, expected);

    if (header->kind != PZ_FRAME_RECORDS)
        frame->payload.bytes = 0;
    *fed_bytes += PZ_FRAME_HEADER_BYTES + header->stored_bytes;
    pz_status status =
        pz_ingest_feed(producer->ingest, header->stream, header->sequence, frame->payload, err);
    /* It was ended to make room while its program was away, and would be sent again for ever. */
    if (status == PZ_ERR_STATE)
        pz_peer_refuse(producer->peer, PZ_REFUSE_THIS_STREAM, err->message);
    return status;
}

size_t pz_producer_read(pz_producer *producer)
{
    bool is_open = pz_peer_receive(producer->peer, RECEIVE_BYTES);
    size_t fed_bytes = 0;
    pz_peer_frame frame;
    pz_status status;
    pz_error err;

    while ((status = pz_peer_next(producer->peer, PZ_FRAME_MAX_BYTES, &frame, &err)) == PZ_OK &&
           (status = take_frame(producer, &frame, &fed_bytes, &err)) == PZ_OK)
        producer->heard_us = g_get_monotonic_time();
    if (status < PZ_OK)
        pz_producer_drop(producer, err.message);
    else if (!is_open)
        pz_producer_drop(producer, "the program went away without ending its stream");
    return fed_bytes;
}

bool pz_producer_answer(pz_producer *producer, int64_t now_us)
{
    uint64_t safe = producer->committed;
    bool is_fetching = pz_fetcher_ask(producer->fetcher);

    /* A program waits briefly for its last acknowledgement, and can send files meanwhile. */
    if (is_fetching && pz_producer_stream(producer).ended && safe > producer->acknowledged)
        safe--;
    if (safe > producer->acknowledged || now_us - producer->spoke_us >= PZ_HEARTBEAT_MS * 1000) {
        pz_peer_say(producer->peer, &(pz_control){PZ_CONTROL_ACK, safe});
        producer->acknowledged = safe;
        producer->spoke_us = now_us;
    }
    if (!pz_peer_flush(producer->peer))
        pz_producer_drop(producer, "it does not read what it is sent");
    return is_fetching;
}
