/* SPDX-License-Identifier: MIT */
/* What one x86 instruction does to control flow, and how it reads. Zydis decodes it. */
#ifndef PZ_PT_CODE_X86_H
#define PZ_PT_CODE_X86_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PZ_X86_BYTES_MAX = 15,
    PZ_X86_SYSCALL_BYTES = 2,
    PZ_X86_TEXT_BYTES = 128
};

/* The numbers are stored in traces. */
typedef enum pz_x86_branch {
    PZ_X86_NONE,
    PZ_X86_MAKES_PACKET, /* no branch: PTWRITE, or a move to CR3 */
    PZ_X86_JUMP,
    PZ_X86_CALL,
    PZ_X86_CONDITIONAL,
    PZ_X86_RETURN,
    PZ_X86_JUMP_INDIRECT,
    PZ_X86_CALL_INDIRECT,
    PZ_X86_SYSCALL, /* from here on: far transfers */
    PZ_X86_INTERRUPT,
    PZ_X86_SYSRET,
    PZ_X86_INTERRUPT_RETURN,
    PZ_X86_VM_ENTRY,
    PZ_X86_VM_CALL,
    PZ_X86_FAR,
    PZ_X86_BRANCH_KINDS
} pz_x86_branch;

typedef struct pz_x86_insn {
    uint8_t size;
    uint8_t branch;       /* pz_x86_branch */
    int32_t displacement; /* of a direct branch, from the instruction's end */
} pz_x86_insn;

/** False if the bytes are no instruction. `mode_bits` is 16, 32 or 64. */
bool pz_x86_decode(const uint8_t *bytes, size_t size, int mode_bits, pz_x86_insn *out);

/** "call", "conditional" and so on; NULL for what is no branch. */
const char *pz_x86_branch_name(pz_x86_branch branch);

static inline bool pz_x86_is_direct(pz_x86_branch branch)
{
    return branch >= PZ_X86_JUMP && branch <= PZ_X86_CONDITIONAL;
}

typedef struct pz_x86_text {
    char text[PZ_X86_TEXT_BYTES]; /* Intel syntax */
    uint64_t refers_to;           /* a direct target or RIP-relative address; else 0 */
    uint32_t shape; /* alike for instructions that differ only in registers and numbers */
    uint32_t exact; /* alike for those that differ only in the address they refer to */
} pz_x86_text;

bool pz_x86_format(const uint8_t *bytes, size_t size, int mode_bits, uint64_t address,
                   pz_x86_text *out);

#endif
