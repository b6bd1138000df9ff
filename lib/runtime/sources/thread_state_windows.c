/* SPDX-License-Identifier: MIT */
/* Windows tells only an elevated process of context switches, so it has no thread state. */
#include "runtime/sources/thread_state.h"

void pz_thread_state_start(void)
{
}

void pz_thread_state_stop(void)
{
}

void pz_thread_state_forget(void)
{
}

void pz_thread_state_attach(uint32_t thread, uint32_t slot)
{
    (void)thread;
    (void)slot;
}

void pz_thread_state_detach(uint32_t slot)
{
    (void)slot;
}

void pz_thread_state_poll(void)
{
}
