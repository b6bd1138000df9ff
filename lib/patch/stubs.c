/* SPDX-License-Identifier: MIT */
/*
 * Every register is kept, not only those that the ABI says: a compiler that sees both sides of a
 * call leaves values in whichever the callee does not use. The flags are not kept.
 */
#include "patch/stubs.h"

#include "patch/hook.h"

PZ_USED uint64_t pz_stub_targets[PZ_STUB_COUNT];
PZ_USED uint32_t pz_has_xsave;

_Static_assert(PZ_STUB_COUNT == 65536 && PZ_PLACE_RETURN_ADDRESS == 11, "as in the assembly");

#define PUSH_REGISTERS                                                                             \
    ".irp name, r11, r10, rax, r9, r8, rcx, rdx, rsi, rdi\n"                                       \
    "push %\\name\n.cfi_adjust_cfa_offset 8\n.endr\n"
#define POP_REGISTERS                                                                              \
    ".irp name, rdi, rsi, rdx, rcx, r8, r9, rax, r10, r11\n"                                       \
    "pop %\\name\n.cfi_adjust_cfa_offset -8\n.endr\n"

/* clang-format off */
__asm__(".pushsection .text\n"

/* The hook is on the stack. pz_patch_enter() puts the body in its place, and gives a stub or 0. */
PZ_ASM_FUNCTION("pz_patch_entry")
    ".cfi_adjust_cfa_offset 8\n"
    "endbr64\n"
    "sub $8, %rsp\n.cfi_adjust_cfa_offset 8\n"
    PUSH_REGISTERS
    "mov %rsp, %rdi\n"
    "call pz_patch_enter\n"
    "mov %rax, 72(%rsp)\n"
    "test %rax, %rax\n"
    POP_REGISTERS
    "lea 16(%rsp), %rsp\n.cfi_adjust_cfa_offset -16\n"
    "jz 1f\n"
    "add $8, %rsp\n.cfi_adjust_cfa_offset -8\n"
    "notrack jmp *-24(%rsp)\n.cfi_adjust_cfa_offset 8\n"
    "1: notrack jmp *-8(%rsp)\n"
PZ_ASM_END("pz_patch_entry")

/* The true return address is on the stack again. */
PZ_ASM_FUNCTION("pz_patch_exit")
    "sub $16, %rsp\n.cfi_adjust_cfa_offset 16\n"
    PUSH_REGISTERS
    "mov %rsp, %rdi\n"
    "call pz_patch_leave\n"
    POP_REGISTERS
    "add $16, %rsp\n.cfi_adjust_cfa_offset -16\n"
    "ret\n"
PZ_ASM_END("pz_patch_exit")

PZ_ASM_FUNCTION("pz_call_keeping_vectors")
    "push %rbp\n.cfi_adjust_cfa_offset 8\n.cfi_offset %rbp, -16\n"
    "mov %rsp, %rbp\n.cfi_def_cfa_register %rbp\n"
    "sub $2688, %rsp\n" /* up to AVX-512, which is all that the C library uses */
    "and $-64, %rsp\n"
    "cmpl $0, pz_has_xsave(%rip)\n"
    "je 1f\n"
    ".irp offset, 512, 520, 528, 536, 544, 552, 560, 568\nmovq $0, \\offset(%rsp)\n.endr\n"
    "mov $0xe7, %eax\nxor %edx, %edx\n"
    "xsave64 (%rsp)\n"
    "xchg %rdi, %rsi\ncall *%rsi\n"
    "mov $0xe7, %eax\nxor %edx, %edx\n"
    "xrstor64 (%rsp)\n"
    "jmp 2f\n"
    "1: fxsave64 (%rsp)\n"
    "xchg %rdi, %rsi\ncall *%rsi\n"
    "fxrstor64 (%rsp)\n"
    "2: leave\n.cfi_def_cfa %rsp, 8\n"
    "ret\n"
PZ_ASM_END("pz_call_keeping_vectors")

/*
 * A stub calls the body, so that the CPU predicts both returns. Its `call` takes the place of the
 * caller's on the stack, and the function finds its arguments where it expects them.
 *
 *     0  call *-16(%rsp)
 *     4  push TARGET(%rip)
 *    10  jmp pz_patch_quick_exit
 *
 * The frame has no size, but libgcc tells frames apart by their CFA. So that is one more than the
 * caller's stack pointer, which has a rule of its own.
 */
#define STACK_POINTER "0x77, 0, 0x80, 0, 0x3f, 0x1a, 0x3a, 0x2a, 0x33, 0x24, 0x22"
PZ_ASM_FUNCTION("pz_stubs")
    ".cfi_personality 0x1b, pz_patch_personality\n"
    /* CFA = rsp + (rip % 16 >= 10 ? 8 : 0) + 1 */
    ".cfi_escape 0x0f, 13, " STACK_POINTER ", 0x23, 1\n"
    /* rsp = CFA - 1 */
    ".cfi_escape 0x16, 7, 2, 0x31, 0x1c\n"
    /* rip is at p + 4 + *(uint32_t *)p, where p = (rip & -16) + 6 */
    ".cfi_escape 0x10, 16, 13, 0x80, 0, 0x09, 0xf0, 0x1a, 0x23, 6, 0x12, 0x94, 4, 0x22, 0x23, 4\n"
    ".set offset, 0\n"
    ".rept 65536\n"
    ".byte 0xff, 0x54, 0x24, 0xf0\n"
    "push pz_stub_targets + offset(%rip)\n"
    ".byte 0xe9\n.long pz_patch_quick_exit - . - 4\n"
    "int3\n"
    ".set offset, offset + 8\n"
    ".endr\n"
PZ_ASM_END("pz_stubs")
".popsection\n");
/* clang-format on */
