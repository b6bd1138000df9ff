/* SPDX-License-Identifier: MIT */
/* The protocol after the greeting. Whatever breaks it ends this one connection. */
#include "server/collect/producer.h"

#include <inttypes.h>

#include "server/log.h"

enum {
    RECEIVE_BYTES = 256 << 10
};

pz_feeder *pz_feeder_new(pz_peer *peer, pz_ingest *ingest, pz_uploads *uploads, const char *session)
{
    pz_feeder *feeder = g_new(pz_feeder, 1);
    *feeder = (pz_feeder){peer, pz_fetcher_new(uploads, peer), ingest, session};
    feeder->acknowledged = pz_feeder_stream(feeder).next_sequence;
    feeder->heard_us = feeder->spoke_us = g_get_monotonic_time();
    return feeder;
}

void pz_feeder_free(pz_feeder *feeder)
{
    pz_fetcher_free(feeder->fetcher);
    pz_peer_free(feeder->peer);
    g_free(feeder);
}

pz_stream_status pz_feeder_stream(const pz_feeder *feeder)
{
    return pz_ingest_stream(feeder->ingest, feeder->peer->stream);
}

void pz_feeder_drop(pz_feeder *feeder, const char *reason)
{
    if (!feeder->is_gone && !pz_feeder_stream(feeder).ended)
        pz_log_refusal("%s: %s: closed: %s", feeder->session, feeder->peer->address.text, reason);
    feeder->is_gone = true;
}

static pz_status take_control(pz_feeder *feeder, const pz_peer_frame *frame, pz_error *err)
{
    pz_control control;

    if (!pz_control_decode(frame->header.kind, frame->payload, &control))
        return pz_fail(err, PZ_ERR_FORMAT, "it sent a malformed control frame");
    if (control.kind == PZ_CONTROL_FILE_PART)
        return pz_fetcher_take(feeder->fetcher, &control, err);
    for (pz_bytes left = control.data; control.kind == PZ_CONTROL_MODULES && left.bytes > 0;) {
        size_t length = left.data[0];
        if (length >= left.bytes)
            return pz_fail(err, PZ_ERR_FORMAT, "it sent a malformed list of modules");
        pz_fetcher_add(feeder->fetcher, (pz_bytes){left.data + 1, length});
        left = (pz_bytes){left.data + 1 + length, left.bytes - 1 - length};
    }
    return PZ_OK;
}

static pz_status take_frame(pz_feeder *feeder, pz_peer_frame *frame, size_t *fed_bytes,
                            pz_error *err)
{
    const pz_frame_header *header = &frame->header;

    if (header->stream != feeder->peer->stream)
        return pz_fail(err, PZ_ERR_FORMAT, "it sent a frame of another stream");
    if (header->kind >= PZ_FRAME_FIRST_CONTROL)
        return take_control(feeder, frame, err);
    uint64_t expected = pz_feeder_stream(feeder).next_sequence;
    if (header->sequence > expected)
        return pz_fail(err, PZ_ERR_FORMAT, "it sent frame %" PRIu64 " when %" PRIu64 " was next",
                       header->sequence, expected);

    if (header->kind != PZ_FRAME_RECORDS)
        frame->payload.bytes = 0;
    *fed_bytes += PZ_FRAME_HEADER_BYTES + header->stored_bytes;
    pz_status status =
        pz_ingest_feed(feeder->ingest, header->stream, header->sequence, frame->payload, err);
    /* It was ended to make room while its program was away, and would be sent again for ever. */
    if (status == PZ_ERR_STATE)
        pz_peer_refuse(feeder->peer, PZ_REFUSE_THIS_STREAM, err->message);
    return status;
}

size_t pz_feeder_read(pz_feeder *feeder)
{
    bool is_open = pz_peer_receive(feeder->peer, RECEIVE_BYTES);
    size_t fed_bytes = 0;
    pz_peer_frame frame;
    pz_status status;
    pz_error err;

    while ((status = pz_peer_next(feeder->peer, PZ_FRAME_MAX_BYTES, &frame, &err)) == PZ_OK &&
           (status = take_frame(feeder, &frame, &fed_bytes, &err)) == PZ_OK)
        feeder->heard_us = g_get_monotonic_time();
    if (status < PZ_OK)
        pz_feeder_drop(feeder, err.message);
    else if (!is_open)
        pz_feeder_drop(feeder, "the program went away without ending its stream");
    return fed_bytes;
}

bool pz_feeder_answer(pz_feeder *feeder, int64_t now_us)
{
    uint64_t safe = feeder->committed;
    bool is_fetching = pz_fetcher_ask(feeder->fetcher);

    /* A program waits briefly for its last acknowledgement, and can send files meanwhile. */
    if (is_fetching && pz_feeder_stream(feeder).ended && safe > feeder->acknowledged)
        safe--;
    if (safe > feeder->acknowledged || now_us - feeder->spoke_us >= PZ_HEARTBEAT_MS * 1000) {
        pz_peer_say(feeder->peer, &(pz_control){PZ_CONTROL_ACK, safe});
        feeder->acknowledged = safe;
        feeder->spoke_us = now_us;
    }
    if (!pz_peer_flush(feeder->peer))
        pz_feeder_drop(feeder, "it does not read what it is sent");
    return is_fetching;
}
