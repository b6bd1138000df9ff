/* SPDX-License-Identifier: MIT */
/* Frames on their way from the drain to the transport, and the last of them at the end. */
#include "runtime/send/delivery.h"

#include "runtime/recording.h"
#include "runtime/ring/ring.h"
#include "runtime/send/drain.h"
#include "runtime/send/namer.h"
#include "runtime/send/session.h"
#include "runtime/send/transport.h"
#include "runtime/sources/modules.h"
#include "wire/frame.h"

#define MS UINT64_C(1000000)
#define GIVE_UP_NS (1000 * MS)
#define OPEN_TIMEOUT_NS (250 * MS)
/* Dense frames take 15 ns a byte or so, which a stream of over 2.5 MB a second is spared. */
#define DENSE_PACE_NS 400
#define DENSE_AHEAD_NS (200 * MS)

struct pz_delivery_signals pz_delivery_signals;

static struct {
    const pz_transport *transport; /* NULL under `record` */
    pz_link link;
    pz_drain drain;
    pz_namer namer;
    void *compressor;
    uint64_t dense_until_ns; /* when, at that pace, the frames so far would all be made */
    bool start_over;
    uint32_t flush_pending;  /* the latest flush that the current pass covers */
    uint32_t flushing;       /* the flush that waits for frames to be delivered */
    uint64_t flush_sequence; /* the first frame that it does not need */
} own;

void pz_link_start_over(void)
{
    own.start_over = true;
}

static const pz_transport *transport_of(pz_output_kind kind)
{
    if (kind == PZ_OUTPUT_TCP)
        return &pz_tcp_transport;
    if (kind == PZ_OUTPUT_RING)
        return &pz_ring_transport;
    return kind == PZ_OUTPUT_RECORD ? NULL : &pz_file_transport;
}

pz_status pz_delivery_open(const pz_settings *settings)
{
    const pz_buffer *buffer = &pz_now.buffer;
    const pz_transport *transport = transport_of(settings->output_kind);
    uint8_t *at = buffer->sender;

    own.start_over = false;
    own.flush_sequence = 0;
    pz_link_report(transport ? PZ_CONNECTION_CONNECTING : PZ_CONNECTION_CONNECTED, NULL);
    if (!transport)
        return PZ_OK;

    /* Touching it all now keeps the program's size from growing later. */
    memset(at, 0, buffer->sender_bytes);
    own.link = (pz_link){.target = settings->output,
                         .token = settings->token,
                         .session = settings->session,
                         .stream = pz_os_random() | 1,
                         .continues = settings->continues,
                         .upload_symbols = !(settings->flags & PZ_START_NO_SYMBOL_UPLOAD)};
    if (transport != &pz_ring_transport)
        own.link.state = pz_carve(&at, PZ_LINK_STATE_BYTES);
    own.compressor = pz_carve(&at, pz_frame_compressor_bytes());
    pz_drain_init(&own.drain, buffer, pz_carve(&at, pz_drain_work_bytes(buffer)));
    /* A server asks for whole symbol files instead. A file needs no frame sent again, so it can
     * spare more memory for this than a ring. */
    if (transport != &pz_tcp_transport)
        pz_namer_init(&own.namer, buffer,
                      buffer->sender_bytes / (transport == &pz_file_transport ? 4 : 32), &at);
    own.link.ring.memory = at;
    own.link.ring.capacity = buffer->sender_bytes - (size_t)(at - buffer->sender);

    pz_status status = transport->open(&own.link);
    if (status == PZ_OK)
        own.transport = transport;
    return status;
}

void pz_delivery_close(void)
{
    if (own.transport)
        own.transport->close(&own.link);
    own.transport = NULL;
    pz_namer_close(&own.namer);
}

void pz_delivery_forget(void)
{
    pz_delivery_close();
    pz_history_forget();
    own.flush_pending = own.flushing = 0;
    memset(&pz_delivery_signals, 0, sizeof pz_delivery_signals);
}

bool pz_delivery_has_transport(void)
{
    return own.transport != NULL;
}

bool pz_delivery_is_likely(void)
{
    return own.transport &&
           (!own.link.continues || pz_connection_state() == PZ_CONNECTION_CONNECTED);
}

bool pz_delivery_must_start_over(void)
{
    return own.start_over;
}

static bool in_pass(void)
{
    return own.drain.in_pass || pz_namer_is_busy(&own.namer);
}

/* A ring reads each frame again as it drops it, and sends few of them anywhere. */
static bool can_afford_dense_frame(size_t bytes)
{
    uint64_t now = pz_os_monotonic_ns();
    uint64_t until = (own.dense_until_ns > now ? own.dense_until_ns : now) + bytes * DENSE_PACE_NS;

    own.dense_until_ns = until < now + 2 * DENSE_AHEAD_NS ? until : now + 2 * DENSE_AHEAD_NS;
    return own.transport != &pz_ring_transport && until <= now + DENSE_AHEAD_NS;
}

/* Make at most one frame. False if the ring is too full. */
static bool make_frame(void)
{
    pz_link *link = &own.link;
    uint8_t *out =
        pz_ring_reserve(&link->ring, PZ_FRAME_HEADER_BYTES + pz_now.buffer.payload_bytes);

    if (!out)
        return false;
    if (!in_pass())
        own.flush_pending = pz_load(&pz_delivery_signals.flush_asked);
    if (!pz_namer_is_busy(&own.namer))
        pz_namer_take(&own.namer, pz_drain_next(&own.drain));

    pz_bytes payload = pz_namer_next(&own.namer);
    if (payload.bytes > 0) {
        uint64_t sequence = link->ring.next_sequence;
        size_t bytes =
            can_afford_dense_frame(payload.bytes)
                ? pz_frame_encode_densely(link->stream, sequence, payload, own.compressor, out)
                : pz_frame_encode(PZ_FRAME_RECORDS, link->stream, sequence, payload, own.compressor,
                                  out);
        pz_ring_commit(&link->ring, bytes);
        own.drain.sent_bytes += bytes;
    }
    return true;
}

uint32_t pz_delivery_pass(void)
{
    pz_ring *ring = &own.link.ring;
    uint64_t sent_before = own.drain.sent_bytes;
    bool fits;
    bool more;

    if (pz_peek(&pz_now.flags) & PZ_START_NO_SYMBOL_UPLOAD)
        own.link.upload_symbols = false;
    do {
        fits = make_frame();
        own.link.is_between_passes = !in_pass();
        more = own.transport->pump(&own.link);
    } while (fits && in_pass() && !pz_peek(&pz_now.halted));

    if (fits && !in_pass() && own.flushing == pz_peek(&pz_delivery_signals.flush_done)) {
        own.flushing = own.flush_pending;
        own.flush_sequence = ring->next_sequence;
    }
    if (ring->oldest_sequence >= own.flush_sequence || own.link.keeps_frames)
        pz_store(&pz_delivery_signals.flush_done, own.flushing);

    /* While there is no space, writers that woke the sender would only waste its time. */
    pz_poke(&pz_delivery_signals.wake_below,
            fits ? pz_pool_free_blocks(&pz_now.buffer) / 8 * 7 + 1 : 0);
    if (more || own.drain.sent_bytes - sent_before > pz_now.buffer.payload_bytes)
        return 0;
    bool urgent =
        !fits || pz_ring_unsent(ring).bytes > 0 ||
        pz_peek(&pz_delivery_signals.flush_asked) != pz_peek(&pz_delivery_signals.flush_done);
    return urgent && pz_connection_state() == PZ_CONNECTION_CONNECTED ? 1 : PZ_DELIVERY_PERIOD_MS;
}

bool pz_delivery_can_send(void)
{
    return own.transport && !pz_peek(&pz_now.halted);
}

/* A short program may be deleted or rebuilt as soon as it ends, as by a test script. */
static void let_collector_open_modules(void)
{
    uint64_t deadline = pz_os_monotonic_ns() + OPEN_TIMEOUT_NS;

    while (pz_modules_await_collector() && !pz_peek(&pz_now.halted) &&
           pz_os_monotonic_ns() < deadline)
        pz_os_sleep_us(200);
}

static bool all_is_delivered(void)
{
    return own.drain.finished && !in_pass() && pz_ring_is_empty(&own.link.ring);
}

/*
 * A server may be reading but slow to acknowledge, as when its disk is busy. The program will not
 * be there to resend anything, so sent frames make way for the rest, while the socket takes them.
 */
static void send_rest_unacknowledged(void)
{
    pz_ring *ring = &own.link.ring;
    uint64_t progress_ns = pz_os_monotonic_ns();

    while (pz_delivery_can_send() && !own.start_over &&
           pz_connection_state() == PZ_CONNECTION_CONNECTED &&
           pz_os_monotonic_ns() - progress_ns < GIVE_UP_NS / 2) {
        uint64_t oldest = ring->oldest_sequence;

        pz_ring_acknowledge(ring, ring->next_sequence);
        if (all_is_delivered())
            return;
        if (ring->oldest_sequence != oldest)
            progress_ns = pz_os_monotonic_ns();
        if (pz_delivery_pass() > 0)
            pz_os_sleep_us(500);
        pz_delivery_count_round();
    }
}

static pz_status send_rest(void)
{
    pz_ring *ring = &own.link.ring;
    uint64_t delivered = ring->oldest_sequence;
    uint64_t progress_ns = pz_os_monotonic_ns();

    own.link.is_ending = true;
    pz_drain_end(&own.drain, PZ_END_STOPPED);
    while (pz_delivery_can_send() && !own.start_over) {
        bool idle = pz_delivery_pass() > 0;

        if (all_is_delivered())
            return PZ_OK;
        pz_delivery_count_round();
        if (ring->oldest_sequence != delivered) {
            delivered = ring->oldest_sequence;
            progress_ns = pz_os_monotonic_ns();
        } else if (own.link.gives_up || pz_os_monotonic_ns() - progress_ns > GIVE_UP_NS) {
            if (pz_ring_unsent(ring).bytes == 0)
                send_rest_unacknowledged();
            return PZ_ERR_TIMEOUT;
        } else if (idle) {
            pz_os_sleep_us(500);
        }
    }
    return PZ_ERR_IO;
}

pz_status pz_delivery_finish(void)
{
    if (!own.transport) {
        let_collector_open_modules();
        return PZ_OK;
    }

    pz_status status = send_rest();
    /* A reader notices a stream that has no end, but not one that never arrived. */
    if (status != PZ_OK && !own.link.has_sent)
        pz_session_count_missing(PZ_MISSING_UNREACHABLE);
    return status;
}
