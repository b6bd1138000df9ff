/* SPDX-License-Identifier: MIT */
/* The transport that sends nothing, and the handing of a copy from the sender to a caller. */
#include "runtime/ring/ring.h"

#include "runtime/recording.h"
#include "runtime/send/transport.h"
#include "wire/frame.h"

#define TIMEOUT_NS UINT64_C(10000000000)
#define FLUSH_MS 100

/* FREE --caller--> CLAIMED --caller--> ASKED --sender--> COPYING --sender--> DONE --caller--> FREE
 */
enum {
    FREE,
    CLAIMED,
    ASKED,
    COPYING,
    DONE
};

static struct {
    pz_history history; /* but for its frames, which are the link's */
    uint8_t *memory;
    uint64_t bytes; /* 0 while the output is not a ring; any thread may read it */
} own;

static struct {
    uint32_t state;
    uint8_t *memory;
    size_t bytes;
    pz_history copy;
} request;

void pz_history_overwrite(pz_history *history)
{
    const uint8_t *frame = pz_ring_oldest(&history->frames);
    pz_frame_header header;
    pz_bytes payload;

    if (pz_frame_read_header(frame, &header) == PZ_OK &&
        pz_frame_read_payload(&header, frame + sizeof header, history->payload, &payload) == PZ_OK)
        pz_past_absorb(&history->past, payload);
    pz_ring_acknowledge(&history->frames, history->frames.oldest_sequence + 1);
}

static pz_status open_ring(pz_link *link)
{
    size_t bytes = link->ring.capacity;
    uint8_t *at = own.memory = link->ring.memory;

    own.history.payload_bytes = pz_now.buffer.payload_bytes;
    own.history.payload = pz_carve(&at, own.history.payload_bytes);
    pz_past_init(&own.history.past, &at, bytes);
    link->ring.memory = at;
    link->ring.capacity = bytes - (size_t)(at - own.memory);
    link->keeps_frames = link->has_sent = true;
    pz_store(&own.bytes, (uint64_t)bytes);
    pz_link_report(PZ_CONNECTION_CONNECTED, NULL);
    return PZ_OK;
}

static void copy_for_caller(void)
{
    pz_history *copy = &request.copy;

    /* The recording may have been started again since, with another size. */
    if (request.bytes == own.bytes) {
        memcpy(request.memory, own.memory, request.bytes);
        *copy = own.history;
        copy->payload = request.memory + (copy->payload - own.memory);
        copy->frames.memory = request.memory + (copy->frames.memory - own.memory);
        pz_past_move(&copy->past, own.memory, request.memory);
    } else {
        copy->payload = NULL;
    }
    pz_store(&request.state, (uint32_t)DONE);
}

static bool pump_ring(pz_link *link)
{
    pz_ring *frames = &own.history.frames;

    *frames = link->ring;
    for (pz_bytes unsent; (unsent = pz_ring_unsent(frames)).bytes > 0;)
        pz_ring_mark_sent(frames, unsent.bytes);
    if (link->is_between_passes && !link->is_ending && pz_peek(&request.state) == ASKED &&
        pz_swap_if(&request.state, (uint32_t)ASKED, (uint32_t)COPYING))
        copy_for_caller();
    if (link->is_ending)
        pz_ring_acknowledge(frames, UINT64_MAX);
    while (!pz_ring_reserve(frames, PZ_FRAME_HEADER_BYTES + own.history.payload_bytes))
        pz_history_overwrite(&own.history);
    link->ring = *frames;
    return false;
}

static void close_ring(pz_link *link)
{
    (void)link;
    pz_store(&own.bytes, UINT64_C(0));
}

const pz_transport pz_ring_transport = {open_ring, pump_ring, close_ring};

bool pz_history_is_wanted(void)
{
    return pz_peek(&request.state) == CLAIMED;
}

void pz_history_forget(void)
{
    request.state = FREE;
}

/* With the request claimed. Each flush makes the sender do a pass. */
static pz_status ask_sender(uint64_t deadline_ns)
{
    pz_status status;

    while ((status = pz_flush(FLUSH_MS)) == PZ_ERR_TIMEOUT && pz_os_monotonic_ns() < deadline_ns)
        continue;
    if (status != PZ_OK)
        return status;

    pz_store(&request.state, (uint32_t)ASKED);
    while (pz_load(&request.state) != DONE) {
        status = pz_flush(FLUSH_MS);
        bool gives_up =
            (status != PZ_OK && status != PZ_ERR_TIMEOUT) || pz_os_monotonic_ns() > deadline_ns;
        if (gives_up && pz_swap_if(&request.state, (uint32_t)ASKED, (uint32_t)CLAIMED))
            return status == PZ_OK ? PZ_ERR_TIMEOUT : status;
    }
    return request.copy.payload ? PZ_OK : PZ_ERR_STATE;
}

pz_status pz_history_copy(pz_history *copy, pz_bytes *mapping)
{
    uint64_t deadline_ns = pz_os_monotonic_ns() + TIMEOUT_NS;
    size_t bytes = (size_t)pz_load(&own.bytes);
    uint8_t *memory = bytes ? pz_os_map(bytes) : NULL;
    pz_status status = PZ_ERR_TIMEOUT;

    if (!memory)
        return bytes ? PZ_ERR_MEMORY : PZ_ERR_STATE;
    while (pz_os_monotonic_ns() < deadline_ns) {
        if (!pz_swap_if(&request.state, (uint32_t)FREE, (uint32_t)CLAIMED)) {
            pz_os_sleep_us(200);
            continue;
        }
        request.memory = memory;
        request.bytes = bytes;
        status = ask_sender(deadline_ns);
        *copy = request.copy;
        pz_store(&request.state, (uint32_t)FREE);
        break;
    }
    if (status != PZ_OK)
        pz_os_unmap(memory, bytes);
    *mapping = (pz_bytes){memory, bytes};
    return status;
}
