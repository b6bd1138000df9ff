/* SPDX-License-Identifier: MIT */
/*
 * The usual case of an event, for the library's busiest calls: the thread is in the recording, its
 * block has space, and the time fits the event's head. Nothing here makes a call, so a function
 * that tries this first and then jumps to its general form needs no stack frame.
 */
#ifndef PZ_RUNTIME_BUFFER_QUICK_H
#define PZ_RUNTIME_BUFFER_QUICK_H

#include "runtime/buffer/writer.h"

/** For the general form, so that the registers it needs are not saved in the usual case. */
#if defined(__GNUC__) || defined(__clang__)
#define PZ_APART __attribute__((noinline))
#else
#define PZ_APART __declspec(noinline)
#endif

typedef struct pz_quick {
    pz_thread_writer *writer;
    uint64_t top;
    pz_window *window;
    pz_word *at;
} pz_quick;

/** Take a lease with space for `words`, if fewer than `depth_limit` zones are open. */
PZ_HOT bool pz_quick_take(pz_quick *quick, uint32_t depth_limit, size_t words)
{
    pz_writer_head *head = pz_inline_writer();

    quick->writer = (pz_thread_writer *)head;
    quick->top = pz_peek(&head->top);
    if (PZ_UNLIKELY(pz_inline_depth(quick->top) >= depth_limit))
        return false;
    pz_poke(&head->top, PZ_BUSY);
    pz_compiler_barrier();
    quick->window = pz_peek(&head->window);
    quick->at = quick->window->cursor;
    if (PZ_LIKELY((uintptr_t)quick->at + (words - 1) * sizeof(pz_word) <
                  (uintptr_t)quick->window->limit))
        return true;
    pz_store(&head->top, quick->top);
    return false;
}

/** End the lease. Gives false, for callers that decline. */
PZ_HOT bool pz_quick_drop(const pz_quick *quick)
{
    pz_store(&quick->writer->head.top, quick->top);
    return false;
}

/** False if the time needs more than an event's head, or comes from another clock than the CPU's.
 */
PZ_HOT bool pz_quick_ticks(const pz_quick *quick, uint32_t *low)
{
    uint32_t high;
#ifdef PZ_HAS_INLINE_PATH_
    pz_inline_ticks(low, &high);
#else
    uint64_t ticks = pz_ticks_read(true);
    *low = (uint32_t)ticks;
    high = (uint32_t)(ticks >> 32);
#endif
    return PZ_LIKELY(high == quick->window->ticks_high);
}

/** Give the event, whose `words` of data are in place, its head, and publish it. */
PZ_HOT void pz_quick_publish(const pz_quick *quick, uint32_t low, uint32_t tag, size_t words)
{
    pz_poke(&quick->at->ticks_low, low);
    pz_poke(&quick->at->tag, tag);
    pz_store(&quick->window->cursor, quick->at + 1 + words);
}

/** Both steps at once. The lease goes on either way. */
PZ_HOT bool pz_quick_put(const pz_quick *quick, uint32_t tag, size_t words)
{
    uint32_t low;

    if (!pz_quick_ticks(quick, &low))
        return false;
    pz_quick_publish(quick, low, tag, words);
    return true;
}

/** A begin has been written. Put its zone on the stack with `marks`, and end the lease. */
PZ_HOT pz_zone pz_quick_push(const pz_quick *quick, uint64_t marks)
{
    pz_zone zone = quick->top + PZ_ZONE_STEP_;

    pz_poke(&quick->writer->head.open[pz_inline_depth(quick->top)], zone | marks);
    pz_store(&quick->writer->head.top, zone);
    return zone;
}

#endif
