/* SPDX-License-Identifier: MIT */
/*
 * Turns patched calls into zones. quick.c and calls.c write the usual events themselves, and touch
 * no vector register. All else goes to calls_slow.c, which may use the C library and the runtime.
 *
 * Beside the runtime's stack of zones, a thread has a pz_open_call for each depth. It counts only
 * while its zone is the one at that depth. A call is known by its slot: the place on the stack that
 * holds its return address.
 */
#ifndef PZ_PATCH_CALLS_H
#define PZ_PATCH_CALLS_H

#include <unwind.h>

#include "patch/hook.h"
#include "runtime/discovery.h"
#include "runtime/markup/zones.h"

/** A tail call is shown inside its caller. Past this many in a row, each ends the one before. */
#define PZ_TAIL_CALLS_MAX 16

typedef struct pz_open_call {
    pz_zone zone;
    uintptr_t slot;
    pz_hook *hook;
    uint64_t tail_calls; /* how many of the calls below it have the same slot */
} pz_open_call;

/** A call at its entry or its return. */
typedef struct pz_call_event {
    pz_hook *hook; /* NULL at a return */
    const uint64_t *frame;
    const pz_datum *values;
    bool is_tail_call;
    bool has_begun; /* the answer */
} pz_call_event;

typedef struct pz_calls_runtime {
    const pz_runtime_calls *calls;
    pz_runtime_parts parts;
} pz_calls_runtime;

extern PZ_INTERNAL pz_calls_runtime pz_calls;

/** Nonzero while the thread runs the agent's own work, whose calls are not the program's. */
extern PZ_INTERNAL PZ_THREAD_LOCAL uint32_t pz_in_agent;

/** From now on calls are recorded in this copy of the runtime. */
void pz_calls_use(const pz_runtime_calls *runtime);

/* The assembly calls these. `frame` has a word for each PZ_PLACE_. */
PZ_INTERNAL uintptr_t pz_patch_enter(uint64_t *frame);
PZ_INTERNAL void pz_patch_leave(const uint64_t *frame);
PZ_INTERNAL _Unwind_Reason_Code pz_patch_personality(int version, _Unwind_Action actions,
                                                     _Unwind_Exception_Class class,
                                                     struct _Unwind_Exception *exception,
                                                     struct _Unwind_Context *context);

/** Runs `work` with vector registers and errno kept, signals blocked, and pz_in_agent set. */
void pz_call_slowly(void (*work)(pz_call_event *), pz_call_event *event);

/* Work for that. */
void pz_calls_begin(pz_call_event *event);
void pz_calls_end(pz_call_event *event); /* the call that pz_calls_find() gives */
void pz_calls_note_longjmp(pz_call_event *event);
void pz_calls_abandon_slot(pz_call_event *event);
void pz_calls_count_no_stub(pz_call_event *event);
void pz_calls_recover(pz_call_event *event); /* those of this slot: see fiber_calls.h */

PZ_HOT pz_thread_writer *pz_calls_writer(void)
{
    pz_thread_writer *writer;
    __asm__ __volatile__("mov %%fs:(%1), %0" : "=r"(writer) : "r"(pz_calls.parts.writer_offset));
    return writer;
}

/** 0 also while the writer is busy. */
PZ_HOT uint32_t pz_calls_depth(pz_thread_writer *writer)
{
    uint32_t depth = pz_inline_depth(pz_peek(&writer->head.top));
    return depth <= PZ_ZONE_DEPTH_MAX && writer->patched_calls ? depth : 0;
}

/** NULL if the zone at `depth` is not a patched call. */
PZ_HOT pz_open_call *pz_calls_at(pz_thread_writer *writer, uint32_t depth)
{
    pz_open_call *call = &writer->patched_calls[depth];
    return call->zone == (pz_peek(pz_zone_entry(writer, depth)) & ~PZ_ENTRY_MARKS) ? call : NULL;
}

/** The innermost open call that has this slot, or NULL. */
PZ_HOT pz_open_call *pz_calls_find(pz_thread_writer *writer, uintptr_t slot)
{
    for (uint32_t depth = pz_calls_depth(writer); depth > 0; depth--) {
        if (writer->patched_calls[depth].slot == slot && pz_calls_at(writer, depth))
            return &writer->patched_calls[depth];
    }
    return NULL;
}

PZ_HOT uintptr_t pz_slot_of(const uint64_t *frame)
{
    return (uintptr_t)&frame[PZ_PLACE_RETURN_ADDRESS];
}

#endif
