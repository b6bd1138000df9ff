/* SPDX-License-Identifier: MIT */
/*
 * The runtime's own lock, for rare paths. Unlike a mutex it is safe in a signal handler, is not
 * seen by interposers, is reset after a fork by storing 0, and never waits without bound.
 */
#ifndef PZ_RUNTIME_OS_LOCK_H
#define PZ_RUNTIME_OS_LOCK_H

#include "runtime/os/atomic.h"
#include "runtime/os/os.h"
#include "runtime/os/sanitizer.h"

static inline bool pz_lock_await(uint32_t *lock, uint32_t timeout_ms)
{
    pz_os_errors errors = pz_os_save_errors();
    uint64_t deadline = pz_os_monotonic_ns() + timeout_ms * UINT64_C(1000000);
    bool taken = false;

    for (int tries = 0; !taken && pz_os_monotonic_ns() < deadline; tries++) {
        /* A real sleep lets a holder of lower priority run. */
        if (tries > 100)
            pz_os_sleep_us(50);
        taken = pz_peek(lock) == 0 && pz_swap_if(lock, 0U, 1U);
    }
    pz_os_restore_errors(errors);
    return taken;
}

static inline bool pz_lock_take(uint32_t *lock, uint32_t timeout_ms)
{
    if (!pz_swap_if(lock, 0U, 1U) && (timeout_ms == 0 || !pz_lock_await(lock, timeout_ms)))
        return false;
    pz_sanitizer_look_away();
    return true;
}

static inline void pz_lock_give(uint32_t *lock)
{
    pz_sanitizer_look_back();
    pz_store(lock, 0U);
}

#endif
