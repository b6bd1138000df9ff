/* SPDX-License-Identifier: MIT */
/* In a call chain, markers part the kernel's addresses from the program's. */
#include "formats/perf/stack.h"

#include "observe/unwinder.h"
#include "wire/sample_modes.h"

/* DWARF's number for one of perf's registers, or -1. */
static int dwarf_number(int bit)
{
#ifdef __aarch64__
    return bit <= PZ_REGISTER_PC ? bit : -1;
#else
    static const signed char numbers[] = {0,  3,  2,  1,  4, 5, 6,  7,  16, -1, -1, -1,
                                          -1, -1, -1, -1, 8, 9, 10, 11, 12, 13, 14, 15};
    return bit < (int)sizeof numbers ? numbers[bit] : -1;
#endif
}

static bool add_unwound(pz_perf_code *code, pz_perf_space *space, const pz_perf_record *sample,
                        GArray *frames)
{
    pz_thread_snapshot snapshot = {.stack = {sample->stack.at, sample->stack.left}};
    pz_perf_cursor registers = sample->registers;
    for (int bit = 0; bit < 64 && registers.left; bit++) {
        if (!(sample->attr->sample_regs_user >> bit & 1))
            continue;
        uint64_t value = pz_perf_take(&registers, 8);
        int number = dwarf_number(bit);
        if (number >= 0) {
            snapshot.registers[number] = value;
            snapshot.known |= UINT64_C(1) << number;
        }
    }
    /* Registers of another sort of processor do not put the PC in any code. */
    if (!sample->stack.left || !(snapshot.known >> PZ_REGISTER_SP & 1) ||
        !pz_mappings_find(&space->mappings, snapshot.registers[PZ_REGISTER_PC]))
        return false;

    pz_call_stack stack;
    pz_unwind(&space->mappings, &snapshot, &stack);
    for (uint32_t i = 0; i < stack.count; i++)
        pz_perf_code_name(code, space, stack.addresses[i] - 1, frames);
    if (!stack.is_whole)
        g_array_append_vals(frames, &(pz_stack_frame){.function = PZ_TRUNCATED_FRAME}, 1);
    return true;
}

guint pz_perf_sample_frames(pz_perf_code *code, pz_perf_space *space, const pz_perf_record *sample,
                            GArray *frames)
{
    unsigned mode = pz_perf_cpu_mode(sample);
    uint64_t context = mode == PERF_RECORD_MISC_USER ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL;
    guint kernel_count = 0;
    bool is_return = false;
    g_array_set_size(frames, 0);
    for (pz_perf_cursor chain = sample->chain; chain.left >= 8;) {
        uint64_t address = pz_perf_take(&chain, 8);
        if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            context = address;
            is_return = false;
            continue;
        }
        /* A return address may already be in the next line, or the next function. */
        if (context == (uint64_t)PERF_CONTEXT_USER) {
            pz_perf_code_name(code, space, address - is_return, frames);
        } else if (context == (uint64_t)PERF_CONTEXT_KERNEL) {
            pz_perf_code_name_kernel(code, address - is_return, frames);
            kernel_count = frames->len;
        }
        is_return = true;
    }
    if (frames->len == 0 && mode == PERF_RECORD_MISC_KERNEL) {
        pz_perf_code_name_kernel(code, sample->ip, frames);
        kernel_count = frames->len;
    }
    if (frames->len == kernel_count && !add_unwound(code, space, sample, frames) &&
        mode == PERF_RECORD_MISC_USER)
        pz_perf_code_name(code, space, sample->ip, frames);
    return kernel_count;
}
