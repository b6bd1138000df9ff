/* SPDX-License-Identifier: MIT */
/*
 * A writer is one thread's state in the recording. Its window is the free part of its open block.
 *
 * A thread takes a lease for as long as it uses the buffer, by setting its writer's `top` to
 * PZ_BUSY. That keeps out a signal handler on the same thread, and keeps pz_stop() from giving the
 * buffer back, at the price of two plain stores.
 *
 *   lease = pz_lease_take(); at = pz_reserve(); at = pz_put(at); pz_publish(at); pz_lease_drop();
 */
#ifndef PZ_RUNTIME_BUFFER_WRITER_H
#define PZ_RUNTIME_BUFFER_WRITER_H

#include "runtime/recording.h"
#include "wire/events.h"

#define PZ_BUSY PZ_BUSY_
/** The most data that one event may have. It fits the smallest block. */
#define PZ_EVENT_MAX_BYTES 1664

#ifndef PZ_HAS_INLINE_PATH_
extern PZ_THREAD_LOCAL pz_writer_head *pz_this_writer;
#define pz_inline_writer() pz_this_writer
#endif

typedef struct pz_call pz_call;

/** The open zones and instrumented calls of a thread or a fiber, while something else runs. */
typedef struct pz_saved_stack {
    uint64_t top;
    pz_zone *deep_zones;
    pz_call *call;
    uint32_t first_call_block;
    uint32_t untracked_calls;
    uint32_t is_plain; /* it has a few zones and nothing else: see fiber_switch.c */
    pz_zone open[PZ_INLINE_DEPTH_];
} pz_saved_stack;

/** What a thread is running: see fibers.c. */
typedef struct pz_running_fiber {
    uint32_t runs;       /* the next four mean something */
    uint32_t name_bytes; /* of `name`, which is used only while there is no `kept` */
    uint64_t id;
    struct pz_fiber *kept;
    char name[PZ_FIBER_NAME_BYTES];
    bool is_untold;        /* the stream has not heard of the last switch */
    uint32_t untold_depth; /* how many zones will be open when it does */
    uint64_t seed;         /* for the serial numbers of new fibers' zones */
    pz_saved_stack *last_left;
    bool has_counted; /* some zone on this thread has had counters */
} pz_running_fiber;

typedef struct pz_thread_writer {
    _Alignas(PZ_CACHE_LINE) pz_writer_head head;
    pz_slot *slot; /* in the recording, unless `head.window` is pz_idle_window */
    uint32_t ticks_high;
    uint32_t block;
    /* Instrumented functions that are running: see functions.c. */
    pz_call *call;
    uint32_t first_call_block;
    uint32_t untracked_calls;

    pz_zone *deep_zones;                /* the open ones past `head.open`; mapped at first need */
    struct pz_open_call *patched_calls; /* the agent's; likewise */
    uint64_t patched_top; /* while the agent has made it busy: the `top` that it had */
    void *sources;
    uint64_t tid;
    uint32_t lowest_depth; /* reached in the gap */
    bool in_gap;
    uint32_t saw_pause; /* set with a detour: see pz_threads_note_pause() */

    pz_running_fiber fiber;
    pz_saved_stack own_stack; /* while it runs a fiber */
} pz_thread_writer;

typedef struct pz_lease {
    pz_thread_writer *writer; /* NULL if there is no lease */
    uint64_t top;             /* what pz_lease_drop() puts back */
} pz_lease;

/** What to count if an event cannot be written. */
typedef enum pz_loss {
    PZ_LOSS_NONE,
    PZ_LOSS_ZONE,
    PZ_LOSS_OTHER
} pz_loss;

/* Two windows with no space, which send a thread's next event to pz_lease_attach(). */
extern PZ_INTERNAL pz_window pz_idle_window;   /* the thread is in no recording */
extern PZ_INTERNAL pz_window pz_detour_window; /* another thread has left it some work */

/** A lease that allows definitions but not events. It needs no slot. */
pz_lease pz_lease_pin(void);

pz_lease pz_lease_attach(pz_loss loss);

/** A lease for events. The thread joins the recording if it has to. */
PZ_HOT pz_lease pz_lease_take(pz_loss loss)
{
    pz_writer_head *head = pz_inline_writer();
    uint64_t top = pz_peek(&head->top);

    if (PZ_LIKELY(top != 0 && top != PZ_BUSY)) {
        pz_poke(&head->top, PZ_BUSY);
        pz_compiler_barrier();
        if (PZ_LIKELY(pz_peek(&head->window) == (pz_window *)((pz_thread_writer *)head)->slot))
            return (pz_lease){(pz_thread_writer *)head, top};
        pz_store(&head->top, top);
    }
    return pz_lease_attach(loss);
}

PZ_HOT void pz_lease_drop(pz_lease lease)
{
    pz_store(&lease.writer->head.top, lease.top);
}

/** Ends may use the tail of a block, so that a full buffer seldom loses a zone that has begun. */
pz_word *pz_reserve_anew(pz_thread_writer *writer, size_t words, bool ending);

/** Space for `words`, counting each event's head; or NULL, and the caller counts the loss. */
PZ_HOT pz_word *pz_reserve(pz_thread_writer *writer, size_t words, bool ending)
{
    pz_window *window = &writer->slot->window;
    pz_word *at = window->cursor;

    /* One more word, in case the upper half of the time has changed. */
    if (PZ_LIKELY(window->limit - at > (ptrdiff_t)words))
        return at;
    return pz_reserve_anew(writer, words + 1, ending);
}

/** Send the next event to pz_reserve_anew(). */
void pz_empty_window(pz_thread_writer *writer);

void pz_count_loss(pz_thread_writer *writer, pz_loss loss);
/** The ends of the zones deeper than `depth` could not be written. */
void pz_count_lost_ends(pz_thread_writer *writer, uint32_t depth);

pz_word *pz_put_ticks_high(pz_thread_writer *writer, pz_word *at, uint32_t tag, uint64_t ticks);

/** Finish the event at `at`, whose data is in place after it. Returns where the next one goes. */
PZ_HOT pz_word *pz_put(pz_thread_writer *writer, pz_word *at, uint32_t tag, size_t words,
                       uint64_t ticks)
{
    if (PZ_UNLIKELY((uint32_t)(ticks >> 32) != writer->ticks_high))
        at = pz_put_ticks_high(writer, at, tag, ticks);
    at->ticks_low = (uint32_t)ticks;
    at->tag = tag;
    return at + 1 + words;
}

/** Write an event that describes the next one. */
PZ_HOT pz_word *pz_put_untimed(pz_word *at, pz_op op, const void *data, size_t bytes)
{
    *at = (pz_word){0, PZ_TAG(op, bytes) | PZ_TAG_UNTIMED};
    memcpy(at + 1, data, bytes);
    return at + 1 + PZ_WORDS(bytes);
}

PZ_HOT void pz_publish(pz_thread_writer *writer, pz_word *end)
{
    pz_store(&writer->slot->window.cursor, end);
}

/** Work that costs far more than a timestamp took from `since` until `now`. */
PZ_HOT void pz_count_cost(pz_thread_writer *writer, uint64_t since, uint64_t now)
{
    /* Some 100 us. Past that the thread was most likely pre-empted, which is no cost of ours. */
    const uint64_t most = 1 << 18;

    if (now > since)
        pz_poke(&writer->slot->costly_ticks,
                writer->slot->costly_ticks + (now - since < most ? now - since : most));
}

/** Make `block` the writer's open one. */
void pz_use_block(pz_thread_writer *writer, uint32_t block);

#endif
