/* SPDX-License-Identifier: MIT */
/* The part of the drain that follows one thread's chain of blocks, and the payload both write. */
#ifndef PZ_RUNTIME_SEND_DRAIN_THREAD_H
#define PZ_RUNTIME_SEND_DRAIN_THREAD_H

#include "runtime/send/drain.h"

/** Enough for the small records that end a thread or a pass. */
#define PZ_DRAIN_SMALL_RECORDS_BYTES 384

struct pz_drain_thread {
    /* As the slot was when the pass began. */
    uint64_t cursor; /* an offset into the blocks */
    uint64_t lost_zones, lost_others, lost_from_ticks, lost_to_ticks;
    uint32_t state;
    uint32_t blocks_in_pass;

    uint32_t id; /* 0 until the slot is first seen in use */
    uint32_t block;
    uint32_t words_read;
    uint64_t ticks;
    uint64_t ticks_high;
    uint64_t told_zones, told_others, told_to_ticks;
    uint64_t costly_ticks;
};

/** At the start of a pass: see how far the slot's thread has got. */
void pz_drain_thread_note(pz_drain *drain, pz_drain_thread *thread, pz_slot *slot);

bool pz_drain_thread_has_work(const pz_drain *drain, const pz_drain_thread *thread);

/** Send what was noted, and free what that empties. False if the payload or its turn ran out. */
bool pz_drain_thread_send(pz_drain *drain, pz_drain_thread *thread, pz_slot *slot);

static inline size_t pz_drain_room(const pz_drain *drain)
{
    return drain->buffer.payload_bytes - (size_t)(drain->payload_end - drain->payload);
}

static inline void pz_drain_emit(pz_drain *drain, pz_record record)
{
    drain->payload_end = pz_record_encode(&record, drain->payload_end);
}

/** A difference that stays at 0 if a total in the buffer has gone back. */
static inline uint64_t pz_excess(uint64_t total, uint64_t told)
{
    return total > told ? total - told : 0;
}

#endif
