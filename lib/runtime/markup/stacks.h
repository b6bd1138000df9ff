/* SPDX-License-Identifier: MIT */
/* Call stacks for zones, lock waits and allocations. */
#ifndef PZ_RUNTIME_MARKUP_STACKS_H
#define PZ_RUNTIME_MARKUP_STACKS_H

#include "runtime/buffer/writer.h"

#define PZ_STACK_MAX_FRAMES 62
#define PZ_STACK_MAX_BYTES (PZ_STACK_MAX_FRAMES * sizeof(uint64_t))

/** As pz_reserve(), but first writes the stack from the return address `caller` outward. */
pz_word *pz_reserve_after_stack(pz_thread_writer *writer, uintptr_t caller, size_t words);

/** All the steps for one event whose data is at hand, with a stack if `caller` is not 0. */
PZ_HOT void pz_write_from(pz_thread_writer *writer, uintptr_t caller, pz_op op, const void *data,
                          size_t bytes)
{
    size_t words = 1 + PZ_WORDS(bytes);
    pz_word *at = PZ_LIKELY(caller == 0) ? pz_reserve(writer, words, false)
                                         : pz_reserve_after_stack(writer, caller, words);

    if (PZ_UNLIKELY(!at)) {
        pz_count_loss(writer, PZ_LOSS_OTHER);
        return;
    }
    memcpy(at + 1, data, bytes);
    pz_publish(writer, pz_put(writer, at, PZ_TAG(op, bytes), PZ_WORDS(bytes), pz_ticks()));
}

#endif
