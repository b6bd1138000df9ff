/* SPDX-License-Identifier: MIT */
/*
 * The agent's assembly. A patched call returns through a stub, which ends its zone.
 *
 * There is one stub for each return address that has been seen, and it keeps that address for good.
 * So a return never depends on a thread's state: it still works after a longjmp, on another fiber,
 * in a fork child and once `record` has gone. The stubs' unwind table gives the same address, which
 * takes exceptions, backtrace() and debuggers through them.
 */
#ifndef PZ_PATCH_STUBS_H
#define PZ_PATCH_STUBS_H

#include "runtime/os/atomic.h"
#include "wire/varint.h"

#define PZ_STUB_BITS 16
#define PZ_STUB_COUNT (1 << PZ_STUB_BITS)
#define PZ_STUB_BYTES 16
#define PZ_STUB_PROBES 256
#define PZ_STUB_HASH 0x9e3779b97f4a7c15

#define PZ_ASM_FUNCTION(name)                                                                      \
    ".globl " name "\n.hidden " name "\n.type " name ", @function\n.balign 16\n" name              \
    ":\n.cfi_startproc\n"
#define PZ_ASM_END(name) ".cfi_endproc\n.size " name ", . - " name "\n"
#define PZ_ASM_TEXT(text) #text
#define PZ_ASM_NUMBER(macro) PZ_ASM_TEXT(macro)

extern PZ_INTERNAL const char pz_stubs[];
extern PZ_INTERNAL uint64_t pz_stub_targets[PZ_STUB_COUNT];
extern PZ_INTERNAL uint32_t pz_has_xsave;

/** Trampolines jump here. It saves the general registers, for pz_patch_enter(). */
PZ_INTERNAL void pz_patch_entry(void);

/** Or here, if the hook only begins a zone and its arguments are integers or doubles. */
PZ_INTERNAL void pz_patch_quick_entry(void);

/** Calls `work`, and keeps the vector and x87 registers as they were. */
PZ_INTERNAL void pz_call_keeping_vectors(void (*work)(void *), void *context);

PZ_HOT bool pz_is_stub(uint64_t address)
{
    return address - (uintptr_t)pz_stubs < (uint64_t)PZ_STUB_COUNT * PZ_STUB_BYTES;
}

PZ_HOT uint64_t pz_stub_target(uint64_t address)
{
    return pz_stub_targets[(address - (uintptr_t)pz_stubs) / PZ_STUB_BYTES];
}

/** The stub that returns to `address`; 0 if all are taken. */
PZ_HOT uintptr_t pz_stub_for(uint64_t address)
{
    uint64_t first = address * PZ_STUB_HASH >> (64 - PZ_STUB_BITS);

    for (uint64_t i = first; i < first + PZ_STUB_PROBES; i++) {
        uint64_t *target = &pz_stub_targets[i % PZ_STUB_COUNT];

        if (PZ_UNLIKELY(pz_peek(target) == 0))
            pz_swap_if(target, UINT64_C(0), address);
        if (PZ_LIKELY(pz_peek(target) == address))
            return (uintptr_t)pz_stubs + i % PZ_STUB_COUNT * PZ_STUB_BYTES;
    }
    return 0;
}

#endif
