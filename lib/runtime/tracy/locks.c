/* SPDX-License-Identifier: MIT */
/*
 * Locks that are marked by hand for Tracy. That markup speaks before every lock and after every
 * unlock, but perfzone must hear only of real waits, and of a release before the next holder's
 * start. So the lock's state is followed here, and a holder that overtakes the report of the last
 * release makes that report itself.
 */
#include <perfzone/detail/tracy.h>

#include "runtime/os/lock.h"
#include "runtime/recording.h"
#include "wire/text.h"

#define TIMEOUT_MS 100
#define NAME_BYTES 256

static const void *this_thread(void)
{
    return &pz_inside;
}

static bool take(pz_tracy_lock *lock)
{
    return lock && pz_lock_take(&lock->guard, TIMEOUT_MS);
}

void pz_tracy_lock_entering(pz_tracy_lock *lock, unsigned mode)
{
    if (!take(lock))
        return;

    bool is_shared = mode & PZ_LOCK_SHARED;
    bool will_wait = lock->depth > 0 ? lock->owner != this_thread()
                                     : lock->entering > 0 || (!is_shared && lock->readers > 0);
    lock->entering += !is_shared;
    pz_lock_give(&lock->guard);
    if (will_wait)
        pz_lock_waiting(lock, mode);
}

static void note_taken(pz_tracy_lock *lock, unsigned mode)
{
    for (; lock->depth > 0 && lock->owner != this_thread(); lock->depth--, lock->owed++)
        pz_lock_releasing(lock, PZ_LOCK_EXCLUSIVE);
    if (mode & PZ_LOCK_SHARED) {
        lock->readers++;
    } else {
        lock->owner = this_thread();
        lock->depth++;
    }
    pz_lock_acquired(lock, mode);
}

void pz_tracy_lock_entered(pz_tracy_lock *lock, unsigned mode, int taken)
{
    if (!take(lock))
        return;
    lock->entering -= !(mode & PZ_LOCK_SHARED) && lock->entering > 0;
    if (taken)
        note_taken(lock, mode);
    else
        pz_lock_failed(lock, mode);
    pz_lock_give(&lock->guard);
}

void pz_tracy_lock_left(pz_tracy_lock *lock, unsigned mode)
{
    if (!take(lock))
        return;
    if (mode & PZ_LOCK_SHARED) {
        lock->readers -= lock->readers > 0;
        /* If a writer has overtaken this, it would pass for the writer's release. */
        if (lock->depth == 0)
            pz_lock_releasing(lock, mode);
    } else if (lock->owed > 0 && (lock->depth == 0 || lock->owner != this_thread())) {
        lock->owed--;
    } else if (lock->depth > 0) {
        lock->depth--;
        pz_lock_releasing(lock, mode);
    }
    pz_lock_give(&lock->guard);
}

void pz_tracy_lock_name(const void *lock, const char *name, size_t bytes)
{
    char copy[NAME_BYTES];

    if (!lock || !name)
        return;
    copy[pz_text_fit((uint8_t *)copy, sizeof copy - 1, (pz_bytes){(const uint8_t *)name, bytes})] =
        0;
    pz_lock_name(lock, copy);
}
