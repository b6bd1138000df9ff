/* SPDX-License-Identifier: MIT */
/* Getting space in the buffer, and the one place where a recording thread may wait for it. */
#ifndef PZ_RUNTIME_BUFFER_SPACE_H
#define PZ_RUNTIME_BUFFER_SPACE_H

#include "runtime/buffer/buffer.h"

/** One thread's wait. It starts as `{PZ_SPACE_...}`. */
typedef struct pz_space_wait {
    int kind;
    uint64_t freed;
    uint64_t steps;
    uint64_t progress_ns;
} pz_space_wait;

/**
 * A recording that waits `sparingly` does so only for a server that answers, and only within an
 * allowance. So a burst loses nothing, and a server that cannot keep up costs a program little.
 */
void pz_space_reset(bool sparingly);

void pz_space_note_server(bool answers);

/**
 * Sleep a moment and return true, to try again; or return false, to drop. Once the drain has
 * freed nothing for a second, every thread drops until it does.
 */
bool pz_space_await(pz_space_wait *wait);

/** A block, after waiting if the recording does; or 0. */
uint32_t pz_space_take_block(void);

#endif
