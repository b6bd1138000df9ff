/* SPDX-License-Identifier: MIT */
/*
 * A program's marked fibers each have their own zones, but share their thread's open calls, and may
 * go on on another thread. So while a fiber runs, each call is also kept in a table for the whole
 * process. One that is lost from there by a collision leaves its zone incomplete.
 */
#ifndef PZ_PATCH_FIBER_CALLS_H
#define PZ_PATCH_FIBER_CALLS_H

#include "patch/calls.h"

#define PZ_KEPT_CALL_BITS 16

extern PZ_INTERNAL pz_open_call pz_kept_calls[1 << PZ_KEPT_CALL_BITS];

PZ_HOT bool pz_has_run_fibers(const pz_thread_writer *writer)
{
    return writer->fiber.runs || writer->own_stack.top != 0;
}

PZ_HOT pz_open_call *pz_kept_call(uintptr_t slot, uint32_t depth)
{
    return &pz_kept_calls[(slot + depth) * UINT64_C(0x9e3779b97f4a7c15) >>
                          (64 - PZ_KEPT_CALL_BITS)];
}

PZ_HOT void pz_keep_call(const pz_open_call *call, uint32_t depth)
{
    pz_open_call *kept = pz_kept_call(call->slot, depth);

    pz_poke(&kept->zone, UINT64_C(0));
    pz_store(&kept->slot, call->slot);
    pz_store(&kept->hook, call->hook);
    pz_store(&kept->tail_calls, call->tail_calls);
    pz_store(&kept->zone, call->zone);
}

/** Makes `call` the writer's open call at `depth`. */
PZ_HOT void pz_calls_put(pz_thread_writer *writer, uint32_t depth, pz_open_call call)
{
    pz_open_call *place = &writer->patched_calls[depth];

    if (PZ_UNLIKELY(writer->fiber.runs)) {
        if (depth <= PZ_INLINE_DEPTH_ &&
            place->zone == (writer->own_stack.open[depth - 1] & ~PZ_ENTRY_MARKS))
            pz_keep_call(place, depth);
        pz_keep_call(&call, depth);
    }
    *place = call;
}

#endif
