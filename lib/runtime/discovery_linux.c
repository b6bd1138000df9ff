/* SPDX-License-Identifier: MIT */
/* The note that marks a copy of the runtime, the search for it, and starting at load. */
#include "runtime/discovery.h"

#include <string.h>

#include "runtime/buffer/definitions.h"
#include "runtime/markup/lock_events.h"
#include "runtime/markup/marks.h"
#include "runtime/markup/zones.h"
#include "runtime/os/notes_linux.h"
#include "runtime/recording.h"

/* The note's type. A release that changes the table raises it, and so finds no other's copy. */
#define NOTE_CALLS 3

#pragma weak pz_runtime_is_embedded
extern PZ_INTERNAL const int pz_runtime_is_embedded;

static pz_runtime_parts parts(void)
{
    intptr_t thread = 0;

#ifdef __x86_64__
    __asm__("mov %%fs:0, %0" : "=r"(thread));
#endif
    return (pz_runtime_parts){&pz_gate, (intptr_t)&pz_this_writer - thread,
                              (intptr_t)&pz_inside - thread};
}

/* Storing the result, which may mean defining its site or waiting, is no part of the call. */
static void end_zone(pz_zone zone, pz_site *result, const pz_datum *values)
{
    uint64_t ticks = pz_ticks();

    pz_zone_add(zone, result, values);

    pz_lease lease = pz_lease_take(PZ_LOSS_NONE);
    if (lease.writer) {
        pz_zone_close_fully(&lease, zone, ticks);
        pz_lease_drop(lease);
    }
}

static void abandon_zone(pz_zone zone)
{
    pz_lease lease = pz_lease_take(PZ_LOSS_NONE);

    if (lease.writer) {
        pz_zone_abandon(&lease, zone);
        pz_lease_drop(lease);
    }
}

static void lose_zone(const char *notice)
{
    pz_lease lease = pz_lease_take(PZ_LOSS_ZONE);

    if (!lease.writer)
        return;
    if (notice)
        pz_define_notice(notice);
    pz_count_loss(lease.writer, PZ_LOSS_ZONE);
    pz_lease_drop(lease);
}

__attribute__((used)) const pz_runtime_calls pz_runtime_own_calls = {pz_recording_load_for_good,
                                                                     pz_locks_interpose,
                                                                     pz_lock_waiting,
                                                                     pz_lock_acquired,
                                                                     pz_lock_failed,
                                                                     pz_lock_releasing,
                                                                     pz_lock_destroyed,
                                                                     pz_heap_interpose,
                                                                     pz_heap_allocated,
                                                                     pz_heap_freeing,
                                                                     parts,
                                                                     pz_recording_attach,
                                                                     pz_recording_detach,
                                                                     pz_zone_begin_from,
                                                                     end_zone,
                                                                     abandon_zone,
                                                                     lose_zone,
                                                                     &pz_runtime_is_embedded};

/* It holds the distance to the table, which needs no relocation. */
__asm__(".pushsection .note.perfzone, \"a\", %note\n"
        ".balign 4\n"
        ".long 9, 4, 3\n"
        ".asciz \"perfzone\"\n"
        ".balign 4\n"
        ".long pz_runtime_own_calls - .\n"
        ".popsection\n");

static int look_in(struct dl_phdr_info *module, size_t size, void *context)
{
    pz_bytes note = pz_note_find(module, "perfzone", NOTE_CALLS);
    int32_t distance;

    (void)size;
    if (note.bytes != sizeof distance)
        return 0;
    memcpy(&distance, note.data, sizeof distance);

    const pz_runtime_calls *calls = (const pz_runtime_calls *)(note.data + distance);
    const pz_runtime_calls **found = context;
    if (!*found || !calls->is_embedded)
        *found = calls;
    return !calls->is_embedded;
}

const pz_runtime_calls *pz_runtime_find(void)
{
    const pz_runtime_calls *calls = NULL;

    dl_iterate_phdr(look_in, &calls);
    return calls ? calls : &pz_runtime_own_calls;
}
