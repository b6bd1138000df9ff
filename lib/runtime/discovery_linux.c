/* SPDX-License-Identifier: MIT */
/* The note that marks a copy of the runtime, the search for it, and starting at load. */
#include "runtime/discovery.h"

#include <string.h>

#include "runtime/markup/lock_events.h"
#include "runtime/markup/marks.h"
#include "runtime/os/notes_linux.h"
#include "runtime/recording.h"

/* The note's type. A release that changes the table raises it, and so finds no other's copy. */
#define NOTE_CALLS 2

__attribute__((used)) const pz_runtime_calls pz_runtime_own_calls = {pz_recording_load_for_good,
                                                                     pz_locks_interpose,
                                                                     pz_lock_waiting,
                                                                     pz_lock_acquired,
                                                                     pz_lock_failed,
                                                                     pz_lock_releasing,
                                                                     pz_lock_destroyed,
                                                                     pz_heap_interpose,
                                                                     pz_heap_allocated,
                                                                     pz_heap_freeing};

/* It holds the distance to the table, which needs no relocation. */
__asm__(".pushsection .note.perfzone, \"a\", %note\n"
        ".balign 4\n"
        ".long 9, 4, 2\n"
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
    *(const pz_runtime_calls **)context = calls;
    return calls != &pz_runtime_own_calls;
}

const pz_runtime_calls *pz_runtime_find(void)
{
    const pz_runtime_calls *calls = &pz_runtime_own_calls;

    dl_iterate_phdr(look_in, &calls);
    return calls;
}
