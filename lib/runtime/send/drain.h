/* SPDX-License-Identifier: MIT */
/*
 * The drain turns a buffer into the payloads of a stream. The sender thread runs it, or else
 * `perfzone record` does over shared memory, which is why a crash needs no handover.
 *
 * A pass notes every thread's cursor, and then sends the clock, the definitions, the events up to
 * those cursors and a watermark. So nothing precedes what it refers to. The buffer may belong to
 * a program that has scribbled on it: every number read from it is checked.
 *
 * A reader holds events that cross threads until a watermark, and has room for only so many. So in
 * a long pass the thread that is furthest behind goes first, and watermarks come on the way.
 */
#ifndef PZ_RUNTIME_SEND_DRAIN_H
#define PZ_RUNTIME_SEND_DRAIN_H

#include "runtime/buffer/buffer.h"
#include "wire/events.h"

typedef struct pz_drain_thread pz_drain_thread;

typedef struct pz_drain {
    /* For the caller to read. */
    bool in_pass;  /* the last payload was not the last of its pass */
    bool finished; /* the stream's end has been sent */
    bool damaged;  /* the buffer made no sense, and some of it was skipped */
    /* For the caller to add to. */
    uint64_t cpu_ns;
    uint64_t sent_bytes;

    pz_buffer buffer;
    bool steady_ticks;
    uint64_t address;
    uint32_t op_of_site; /* added to a site's id, modulo 2^32 */
    pz_drain_thread *threads;
    uint8_t *payload;
    uint8_t *payload_end;
    pz_event_encoder columns;

    pz_clock_record clock;
    uint64_t watermark_ticks;
    uint64_t definitions_head;
    uint64_t definitions_tail;
    uint32_t slots_used;
    uint32_t turn_blocks;        /* the most that a thread may send before others catch up */
    uint64_t watermarked_events; /* `events` at the last watermark */
    bool was_busy;
    bool ending;
    bool last_pass;
    uint64_t end_reason;

    pz_clock_record self_clock; /* when the last PZ_RECORD_SELF was sent, or else the start */
    uint64_t events;
    uint64_t priced_events; /* those that `overhead_ns` covers */
    uint64_t costly_ticks;  /* of all slots, and not yet in `overhead_ns` */
    double overhead_ns;
    uint64_t lost_zones;
    uint64_t lost_others;
    uint32_t fullest_blocks;
} pz_drain;

/** The size of the working memory, aligned to 8, that a drain of `buffer` needs. */
size_t pz_drain_work_bytes(const pz_buffer *buffer);

void pz_drain_init(pz_drain *drain, const pz_buffer *buffer, void *work);

/** The next payload, valid until the next call. It is empty if there is nothing to say. */
pz_bytes pz_drain_next(pz_drain *drain);

/** Make the next pass to begin the last. `reason` is a PZ_END_... */
void pz_drain_end(pz_drain *drain, uint64_t reason);

#endif
