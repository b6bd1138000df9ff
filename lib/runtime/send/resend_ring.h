/* SPDX-License-Identifier: MIT */
/*
 * The resend ring: whole frames, kept in order from when they are made until they are delivered.
 *
 *   oldest ... sent but not acknowledged ... sent ... not sent ... newest
 *
 * A frame never wraps around the end. Only the sender thread uses the ring.
 */
#ifndef PZ_RUNTIME_SEND_RESEND_RING_H
#define PZ_RUNTIME_SEND_RESEND_RING_H

#include "wire/varint.h"

typedef struct pz_ring {
    uint8_t *memory;
    size_t capacity;
    /* Positions only grow; a byte lies at its position modulo `capacity`. */
    uint64_t oldest;
    uint64_t sent;
    uint64_t newest;
    uint64_t skip_from;       /* where the last frame before a wrap ended */
    uint64_t skip_to;         /* and where the next began */
    uint64_t oldest_sequence; /* of the first frame that is not acknowledged */
    uint64_t next_sequence;   /* of the next frame to be made */
} pz_ring;

/** Room for a frame of up to `bytes`, at most half of the capacity; or NULL. */
uint8_t *pz_ring_reserve(pz_ring *ring, size_t bytes);
void pz_ring_commit(pz_ring *ring, size_t bytes);

/** The next bytes to send, up to the end of a frame. More may follow once they are sent. */
pz_bytes pz_ring_unsent(pz_ring *ring);
void pz_ring_mark_sent(pz_ring *ring, size_t bytes);

/** The oldest frame of a ring that is not empty. */
uint8_t *pz_ring_oldest(const pz_ring *ring);

/** Forget the frames before `next_sequence`, as far as they were wholly sent. */
void pz_ring_acknowledge(pz_ring *ring, uint64_t next_sequence);

/**
 * On a new connection: forget the frames before `next_sequence` and send the rest again.
 * False, with nothing changed, if that frame is no longer held or was never made.
 */
bool pz_ring_resume(pz_ring *ring, uint64_t next_sequence);

static inline bool pz_ring_is_empty(const pz_ring *ring)
{
    return ring->oldest_sequence == ring->next_sequence;
}

#endif
