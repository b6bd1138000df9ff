/* SPDX-License-Identifier: MIT */
/* Locks are often named before recording starts, so the names are kept outside any recording. */
#include "runtime/markup/lock_events.h"

#include "runtime/buffer/definitions.h"
#include "runtime/buffer/quick.h"
#include "runtime/markup/stacks.h"
#include "runtime/markup/zones.h"
#include "runtime/os/lock.h"
#include "wire/text.h"

#define KEPT_NAMES 1024
#define NAME_BYTES 56
#define TIMEOUT_MS 100

static uint32_t names_lock;
static uint32_t name_count;
static uintptr_t named_locks[KEPT_NAMES];
static char names[KEPT_NAMES][NAME_BYTES];
static uint32_t interposed;

static PZ_APART void put_fully(const void *lock, unsigned mode, pz_op op, uintptr_t caller)
{
    pz_lock_data data = {(uintptr_t)lock, mode, 0};
    pz_lease lease = pz_lease_take(PZ_LOSS_OTHER);

    if (!lease.writer)
        return;
    pz_ticks_fence();
    pz_write_from(lease.writer, caller, op, &data, sizeof data);
    pz_lease_drop(lease);
}

PZ_HOT bool put_quickly(const void *lock, unsigned mode, pz_op op)
{
    pz_quick quick;

    if (!pz_quick_take(&quick, PZ_ZONE_DEPTH_MAX, 1 + PZ_WORDS(sizeof(pz_lock_data))))
        return false;
    memcpy(quick.at + 1, &(pz_lock_data){(uintptr_t)lock, mode, 0}, sizeof(pz_lock_data));
    /* Last, so that the steps above overlap with the lock's own. */
    if (op == PZ_OP_LOCK_ACQUIRE || op == PZ_OP_LOCK_DESTROY)
        pz_ticks_fence();

    bool is_put =
        pz_quick_put(&quick, PZ_TAG(op, sizeof(pz_lock_data)), PZ_WORDS(sizeof(pz_lock_data)));
    pz_quick_drop(&quick);
    return is_put;
}

PZ_HOT void lock_event(pz_op op, const void *lock, unsigned mode, uintptr_t caller)
{
    if (pz_peek(&pz_gate) && (caller || PZ_UNLIKELY(!put_quickly(lock, mode, op))))
        put_fully(lock, mode, op, caller);
}

void pz_lock_waiting(const void *lock, unsigned mode)
{
    lock_event(PZ_OP_LOCK_WAIT, lock, mode,
               pz_peek(&pz_now.flags) & PZ_START_LOCK_STACKS ? PZ_CALLER() : 0);
}

void pz_lock_acquired(const void *lock, unsigned mode)
{
    lock_event(PZ_OP_LOCK_ACQUIRE, lock, mode, 0);
}

void pz_lock_failed(const void *lock, unsigned mode)
{
    lock_event(PZ_OP_LOCK_FAIL, lock, mode, 0);
}

void pz_lock_releasing(const void *lock, unsigned mode)
{
    lock_event(PZ_OP_LOCK_RELEASE, lock, mode, 0);
}

static uint32_t place_of(const void *lock)
{
    uint32_t place = 0;
    while (place < name_count && named_locks[place] != (uintptr_t)lock)
        place++;
    return place;
}

static void define_name(uintptr_t lock, const char *name)
{
    pz_define(&(pz_record){PZ_RECORD_LOCK_NAME, .lock_name = {lock, pz_ticks(), name}});
}

void pz_lock_name(const void *lock, const char *name)
{
    char copy[NAME_BYTES];

    pz_text_copy(copy, sizeof copy, name);
    if (pz_lock_take(&names_lock, TIMEOUT_MS)) {
        uint32_t place = place_of(lock);
        if (place < KEPT_NAMES) {
            named_locks[place] = (uintptr_t)lock;
            memcpy(names[place], copy, sizeof copy);
            pz_poke(&name_count, name_count + (place == name_count));
        }
        pz_lock_give(&names_lock);
    }

    pz_lease lease = pz_lease_pin();
    if (lease.writer) {
        define_name((uintptr_t)lock, copy);
        pz_lease_drop(lease);
    }
}

void pz_lock_destroyed(const void *lock)
{
    if (pz_peek(&name_count) > 0 && pz_lock_take(&names_lock, TIMEOUT_MS)) {
        uint32_t place = place_of(lock);
        if (place < name_count) {
            pz_poke(&name_count, name_count - 1);
            named_locks[place] = named_locks[name_count];
            memmove(names[place], names[name_count], NAME_BYTES);
        }
        pz_lock_give(&names_lock);
    }
    lock_event(PZ_OP_LOCK_DESTROY, lock, 0, 0);
}

void pz_lock_names_replay(void)
{
    if (!pz_lock_take(&names_lock, TIMEOUT_MS))
        return;
    for (uint32_t place = 0; place < name_count; place++)
        define_name(named_locks[place], names[place]);
    pz_lock_give(&names_lock);
}

void pz_lock_names_unlock(void)
{
    names_lock = 0;
}

void pz_locks_interpose(void)
{
    pz_poke(&interposed, 1U);
}

int pz_locks_interposed(void)
{
    return (int)pz_peek(&interposed);
}
