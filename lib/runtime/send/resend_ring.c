/* SPDX-License-Identifier: MIT */
/* The resend ring. */
#include "runtime/send/resend_ring.h"

#include <string.h>

#include "wire/frame.h"

static uint8_t *at(const pz_ring *ring, uint64_t position)
{
    return ring->memory + position % ring->capacity;
}

static uint64_t past_skip(const pz_ring *ring, uint64_t position)
{
    return position == ring->skip_from ? ring->skip_to : position;
}

uint8_t *pz_ring_reserve(pz_ring *ring, size_t bytes)
{
    size_t to_end = ring->capacity - ring->newest % ring->capacity;
    size_t skip = to_end < bytes ? to_end : 0;

    /* An empty ring starts over, so a prompt output keeps using the same warm memory. */
    if (pz_ring_is_empty(ring)) {
        ring->oldest = ring->sent = ring->newest = ring->skip_from = ring->skip_to = 0;
        return ring->memory;
    }
    if (ring->newest + skip + bytes - ring->oldest > ring->capacity)
        return NULL;
    if (skip > 0) {
        ring->skip_from = ring->newest;
        ring->skip_to = ring->newest += skip;
    }
    return at(ring, ring->newest);
}

void pz_ring_commit(pz_ring *ring, size_t bytes)
{
    ring->newest += bytes;
    ring->next_sequence++;
}

pz_bytes pz_ring_unsent(pz_ring *ring)
{
    uint64_t from = ring->sent = past_skip(ring, ring->sent);
    uint64_t to = from < ring->skip_from ? ring->skip_from : ring->newest;
    size_t to_end = ring->capacity - from % ring->capacity;

    return (pz_bytes){at(ring, from), to - from < to_end ? to - from : to_end};
}

void pz_ring_mark_sent(pz_ring *ring, size_t bytes)
{
    ring->sent = past_skip(ring, ring->sent + bytes);
}

uint8_t *pz_ring_oldest(const pz_ring *ring)
{
    return at(ring, past_skip(ring, ring->oldest));
}

void pz_ring_acknowledge(pz_ring *ring, uint64_t next_sequence)
{
    while (ring->oldest_sequence < next_sequence && !pz_ring_is_empty(ring)) {
        pz_frame_header header;
        uint64_t start = past_skip(ring, ring->oldest);

        memcpy(&header, at(ring, start), sizeof header);
        if (start + sizeof header + header.stored_bytes > ring->sent)
            break;
        ring->oldest = past_skip(ring, start + sizeof header + header.stored_bytes);
        ring->oldest_sequence++;
    }
}

bool pz_ring_resume(pz_ring *ring, uint64_t next_sequence)
{
    if (next_sequence < ring->oldest_sequence || next_sequence > ring->next_sequence)
        return false;
    ring->sent = ring->newest;
    pz_ring_acknowledge(ring, next_sequence);
    ring->sent = ring->oldest;
    return true;
}
