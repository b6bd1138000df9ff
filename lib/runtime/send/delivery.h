/* SPDX-License-Identifier: MIT */
/*
 * Delivery: turns the buffer's events into frames, and moves those to the file or the server. The
 * sender decides when (sender.h). Under `perfzone record` there is no transport, and nothing to do.
 */
#ifndef PZ_RUNTIME_SEND_DELIVERY_H
#define PZ_RUNTIME_SEND_DELIVERY_H

#include "runtime/buffer/buffer.h"
#include "runtime/os/atomic.h"
#include "runtime/settings.h"

/** The time between two passes when little is being recorded. */
#define PZ_DELIVERY_PERIOD_MS 10

/** What other threads read and write, atomically. */
extern struct pz_delivery_signals {
    _Alignas(PZ_CACHE_LINE) uint32_t wake_below; /* with fewer free blocks, a pass is due */
    uint32_t rounds;                             /* rises for as long as the sender is not stuck */
    uint32_t flush_asked;                        /* the number of the latest pz_flush() */
    uint32_t flush_done; /* that of the latest whose events have all been delivered */
} pz_delivery_signals;

/** Open the output of a freshly formatted buffer. `settings` lasts until pz_delivery_close(). */
pz_status pz_delivery_open(const pz_settings *settings);
void pz_delivery_close(void);
/** In a fork child: close the parent's output, and forget its flushes. */
void pz_delivery_forget(void);

/** False under `perfzone record`. */
bool pz_delivery_has_transport(void);
/** Whether there is a transport, and it has not failed for good. */
bool pz_delivery_can_send(void);
/** Whether this process's stream is likely to arrive, so that it may carry others' counts. */
bool pz_delivery_is_likely(void);
/** Whether the transport has called pz_link_start_over(). */
bool pz_delivery_must_start_over(void);

/** One pass, as far as the resend ring allows. Returns how long the sender may sleep, in ms. */
uint32_t pz_delivery_pass(void);
/** End the stream, and deliver what is left of it or give up. */
pz_status pz_delivery_finish(void);

static inline void pz_delivery_count_round(void)
{
    pz_poke(&pz_delivery_signals.rounds, pz_peek(&pz_delivery_signals.rounds) + 1);
}

#endif
