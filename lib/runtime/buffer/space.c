/* SPDX-License-Identifier: MIT */
/* The overflow policy. */
#include "runtime/buffer/space.h"

#include "runtime/recording.h"
#include "runtime/send/sender.h"

#define TIMEOUT_NS 1000000000
#define NAP_US 200

/* For each kind of space, how much the drain had freed when a thread last gave up. */
static uint64_t stalled_at[PZ_SPACE_KINDS];

void pz_space_reset(void)
{
    for (int kind = 0; kind < PZ_SPACE_KINDS; kind++)
        stalled_at[kind] = UINT64_MAX;
}

static uint64_t progress_of(pz_buffer_header *header, int kind)
{
    return pz_load(&header->freed[kind]) + pz_peek(&header->still_working);
}

bool pz_space_await(pz_space_wait *wait)
{
    pz_buffer_header *header = pz_now.buffer.header;
    uint64_t freed = progress_of(header, wait->kind);

    pz_sender_wake();
    if (!pz_now.waits || freed == pz_peek(&stalled_at[wait->kind]) || !pz_peek(&pz_now.open) ||
        pz_peek(&pz_now.halted) || pz_peek(&header->abandoned) || pz_sender_is_caller())
        return false;

    uint64_t now = pz_os_monotonic_ns();
    uint64_t steps = pz_peek(&header->steps);
    if (wait->progress_ns == 0 || freed != wait->freed) {
        *wait = (pz_space_wait){wait->kind, freed, steps, now};
    } else if (now - wait->progress_ns > TIMEOUT_NS) {
        /* A drain that has stopped altogether should cost one wait, not one of each kind. */
        for (int kind = 0; kind < PZ_SPACE_KINDS; kind++) {
            if (kind == wait->kind || steps == wait->steps)
                pz_poke(&stalled_at[kind], progress_of(header, kind));
        }
        return false;
    }

    pz_os_errors errors = pz_os_save_errors();
    pz_os_sleep_us(NAP_US);
    pz_add(&header->wait_ns, pz_os_monotonic_ns() - now);
    pz_os_restore_errors(errors);
    return true;
}

uint32_t pz_space_take_block(void)
{
    const pz_buffer *buffer = &pz_now.buffer;
    pz_space_wait wait = {PZ_SPACE_BLOCKS};
    uint32_t block;

    while ((block = pz_pool_take(buffer)) == 0) {
        if (!pz_space_await(&wait))
            return 0;
    }
    pz_sender_note_fill();
    return block;
}
