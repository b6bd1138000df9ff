/* SPDX-License-Identifier: MIT */
/* The overflow policy. */
#include "runtime/buffer/space.h"

#include "runtime/recording.h"
#include "runtime/send/sender.h"

#define TIMEOUT_NS 1000000000
#define NAP_US 200
#define NAPPERS_COUNTED 256
#define LONGEST_NAP_NS 20000000 /* with the coarsest timer, that of Windows */
/* Sparing waits may last this long together, and then take one part in so many of the time. */
#define ALLOWANCE_NS (UINT64_C(3) * TIMEOUT_NS)
#define ALLOWANCE_PARTS 100

/* For each kind of space, how much the drain had freed when a thread last gave up. */
static uint64_t stalled_at[PZ_SPACE_KINDS];

static uint32_t nappers;

static struct {
    bool is_limited;
    uint32_t has_server;
    uint64_t charged_until_ns;
    uint64_t whole_at_ns; /* when all that was spent will have been earned back */
} allowance;

void pz_space_reset(bool sparingly)
{
    pz_poke(&nappers, 0U);
    allowance.is_limited = sparingly;
    allowance.charged_until_ns = allowance.whole_at_ns = 0;
    for (int kind = 0; kind < PZ_SPACE_KINDS; kind++)
        stalled_at[kind] = UINT64_MAX;
}

void pz_space_note_server(bool answers)
{
    pz_poke(&allowance.has_server, (uint32_t)answers);
}

static bool is_allowed(void)
{
    return !allowance.is_limited || (pz_peek(&allowance.has_server) &&
                                     pz_peek(&allowance.whole_at_ns) <
                                         pz_os_monotonic_ns() + ALLOWANCE_NS * ALLOWANCE_PARTS);
}

/* Time in which several threads waited is charged once. */
static void charge(uint64_t from_ns, uint64_t to_ns)
{
    uint64_t charged = pz_peek(&allowance.charged_until_ns);
    if (charged >= to_ns || !pz_swap_if(&allowance.charged_until_ns, charged, to_ns))
        return;

    uint64_t whole_at = pz_peek(&allowance.whole_at_ns);
    if (whole_at < from_ns)
        pz_swap_if(&allowance.whole_at_ns, whole_at, from_ns);
    /* A longer nap means that the program was kept off the CPU, which is not the server's doing. */
    uint64_t spent = to_ns - (charged > from_ns ? charged : from_ns);
    pz_add(&allowance.whole_at_ns,
           (spent < LONGEST_NAP_NS ? spent : LONGEST_NAP_NS) * ALLOWANCE_PARTS);
}

static uint64_t progress_of(pz_buffer_header *header, int kind)
{
    return pz_load(&header->freed[kind]) + pz_peek(&header->still_working);
}

/* Hundreds of threads that each woke as often would keep the drain from the CPU. */
static void nap(void)
{
    uint32_t count = pz_add(&nappers, 1U) + 1;

    pz_os_sleep_us(NAP_US * (count < NAPPERS_COUNTED ? count : NAPPERS_COUNTED));
    /* pz_space_reset() may have come between. */
    if ((int32_t)pz_add(&nappers, UINT32_MAX) <= 0)
        pz_poke(&nappers, 0U);
}

bool pz_space_await(pz_space_wait *wait)
{
    pz_buffer_header *header = pz_now.buffer.header;
    uint64_t freed = progress_of(header, wait->kind);

    pz_sender_wake();
    if (!pz_now.waits || freed == pz_peek(&stalled_at[wait->kind]) || !pz_peek(&pz_now.open) ||
        pz_peek(&pz_now.halted) || pz_peek(&header->abandoned) || pz_sender_is_caller() ||
        !is_allowed())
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
    nap();
    uint64_t woken = pz_os_monotonic_ns();
    pz_add(&header->wait_ns, woken - now);
    charge(now, woken);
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
