/* SPDX-License-Identifier: MIT */
/* Opening and closing the gate: pauses, and outputs that have failed. */
#include "runtime/gate.h"

#include "runtime/buffer/definitions.h"
#include "runtime/buffer/threads.h"

/* No site has such an id, so every event comes to the library, which then starts recording. */
#define GATE_DUE UINT32_MAX

pz_recording pz_now;
uint32_t pz_gate = GATE_DUE;

static uint32_t due = 1;
static uint32_t told_paused; /* under the lock of the definitions */

static uint32_t gate_wanted(void)
{
    if (pz_load(&pz_now.paused))
        return 0;
    if (pz_load(&pz_now.open))
        return pz_load(&pz_now.halted) ? 0 : pz_peek(&pz_now.first_site_id);
    return pz_load(&due) ? GATE_DUE : 0;
}

/* Needs no lock: the last thread to change an input of the gate sees its own change here. */
void pz_gate_update(void)
{
    uint32_t gate;

    do {
        gate = gate_wanted();
        pz_swap(&pz_gate, gate);
    } while (gate != gate_wanted());
}

void pz_gate_set_due(bool is_due)
{
    pz_swap(&due, (uint32_t)is_due);
    pz_gate_update();
}

void pz_gate_reset(void)
{
    told_paused = 0;
}

void pz_recording_halt(void)
{
    pz_swap(&pz_now.halted, 1U);
    pz_gate_update();
}

void pz_recording_tell_pause(void)
{
    pz_record record = {PZ_RECORD_PAUSE, .pause = {pz_ticks(), 1}};

    if (pz_peek(&told_paused) == pz_peek(&pz_now.paused) || !pz_definitions_lock(&record))
        return;
    record.pause.paused = pz_peek(&pz_now.paused);
    if (record.pause.paused != told_paused)
        pz_definitions_put(&record);
    pz_poke(&told_paused, (uint32_t)record.pause.paused);
    pz_definitions_unlock();
}

static void set_paused(uint32_t paused)
{
    uint32_t was_paused = pz_swap(&pz_now.paused, paused);
    if (paused)
        pz_gate_update();

    /* A resume is recorded before the gate opens, or by the sender later if no lease can be had. */
    pz_lease lease = pz_lease_pin();
    if (lease.writer) {
        pz_recording_tell_pause();
        if (was_paused && !paused)
            pz_threads_note_pause();
        pz_lease_drop(lease);
    }
    pz_gate_update();
}

void pz_pause(void)
{
    set_paused(1);
}

void pz_resume(void)
{
    set_paused(0);
}

int pz_is_recording(void)
{
    if (PZ_UNLIKELY(pz_peek(&pz_gate) == GATE_DUE))
        pz_recording_wake();
    return pz_peek(&pz_gate) != 0;
}

const void *pz_bound_recording(void)
{
    return &pz_now;
}
