/* SPDX-License-Identifier: MIT */
/* Captures a call stack, less the library's own frames. */
#include "runtime/markup/stacks.h"

#include "runtime/buffer/definitions.h"
#include "runtime/sources/modules.h"

#define OWN_FRAMES 8

static uint32_t has_complained;

pz_word *pz_reserve_after_stack(pz_thread_writer *writer, uintptr_t caller, size_t words)
{
    uint64_t frames[OWN_FRAMES + PZ_STACK_MAX_FRAMES];
    pz_os_errors errors = pz_os_save_errors();
    uint64_t started = pz_ticks();
    size_t first = 0;

    pz_inside++;
    size_t count = pz_os_capture_stack(frames, sizeof frames / sizeof *frames);
    pz_inside--;
    pz_os_restore_errors(errors);
    pz_modules_refresh();
    pz_modules_note_use();
    if (count == 0 && !pz_swap(&has_complained, 1U))
        pz_define_notice("some call stacks have only their innermost frame: the program had no "
                         "unwinder (libgcc_s) that it could use");

    while (first < count && frames[first] != caller)
        first++;
    if (first == count) {
        /* With no unwind tables, the caller at least is known. */
        frames[first = 0] = caller;
        count = 1;
    }
    count = count - first < PZ_STACK_MAX_FRAMES ? count - first : PZ_STACK_MAX_FRAMES;
    pz_count_cost(writer, started, pz_ticks());

    pz_word *at = pz_reserve(writer, 1 + count + words, false);
    return at ? pz_put_untimed(at, PZ_OP_STACK, frames + first, count * sizeof *frames) : NULL;
}
