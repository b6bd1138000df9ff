/* SPDX-License-Identifier: MIT */
/*
 * Turns a thread's registers and a copy of its stack into a call stack. libdw says how to find each
 * caller, from the .eh_frame of the files that the process has mapped, so no frame pointers are
 * needed. They are followed only through code that has no such table, as a JIT compiler's.
 */
#ifndef PZ_OBSERVE_UNWINDER_H
#define PZ_OBSERVE_UNWINDER_H

#include "observe/mappings.h"

/* DWARF's numbers. x86-64 has the PC as register 16; for arm64 we give it the number 32. */
#ifdef __aarch64__
enum {
    PZ_REGISTER_FP = 29,
    PZ_REGISTER_SP = 31,
    PZ_REGISTER_PC = 32
};
#else
enum {
    PZ_REGISTER_FP = 6,
    PZ_REGISTER_SP = 7,
    PZ_REGISTER_PC = 16
};
#endif

enum {
    PZ_CALL_STACK_MAX = 512
};

/** A thread at one instant. */
typedef struct pz_thread_snapshot {
    uint64_t known; /* bit N says that registers[N] is known; SP and PC must be */
    uint64_t registers[PZ_REGISTER_PC + 1];
    pz_bytes stack; /* a copy of its memory from SP upwards; may be empty */
} pz_thread_snapshot;

typedef struct pz_call_stack {
    uint32_t count;
    bool is_whole; /* it reaches the start of its thread */
    /* Innermost first. Each is one past an address in the instruction, as a return address is. */
    uint64_t addresses[PZ_CALL_STACK_MAX];
    uint64_t top;                        /* the thread's SP */
    uint32_t heights[PZ_CALL_STACK_MAX]; /* of each frame's SP above that */
} pz_call_stack;

static inline uint64_t pz_call_stack_pointer(const pz_call_stack *stack, uint32_t index)
{
    return stack->top + stack->heights[index];
}

/**
 * Stack that the snapshot lacks is read from the process, so a blocked thread needs only its SP
 * and PC. Frames from such memory are kept only while each caller's code agrees with its callee.
 */
void pz_unwind(const pz_mappings *mappings, const pz_thread_snapshot *snapshot, pz_call_stack *out);

/** For a snapshot that is a guess: stops at the first caller whose code disagrees. */
void pz_unwind_guess(const pz_mappings *mappings, const pz_thread_snapshot *snapshot,
                     pz_call_stack *out);

/** How many outer frames two stacks share; 0 unless both are whole. */
uint32_t pz_call_stack_common_count(const pz_call_stack *a, const pz_call_stack *b);

/** Drops all but the outermost `count` frames. */
void pz_call_stack_keep_outer(pz_call_stack *stack, uint32_t count);

#endif
