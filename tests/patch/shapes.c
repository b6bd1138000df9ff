/* SPDX-License-Identifier: MIT */
/* Each takes n and gives n + 1. Those named refused_* cannot be patched. */
#include "shapes.h"

#include <stddef.h>

#define SHAPES(X)                                                                                  \
    X(shape_endbr, "endbr64; lea 1(%rdi), %rax; nop; ret")                                         \
    X(shape_tiny, "push %rdi; pop %rax; inc %eax; ret")                                            \
    X(shape_relative, "mov one(%rip), %rax; add %rdi, %rax; ret")                                  \
    X(shape_relative_immediate, "cmpq $1, one(%rip); jne 1f; lea 1(%rdi), %rax; 1: ret")           \
    X(shape_branch, "test %edi, %edi; jnz 1f; ud2; 1: lea 1(%rdi), %rax; ret")                     \
    X(shape_jrcxz, "xor %ecx, %ecx; jrcxz 1f; nop; ud2; 1: lea 1(%rdi), %rax; ret")                \
    X(shape_call, "push %rax; call add_one; pop %rdx; ret")                                        \
    X(shape_call_pointer, "push %rax; call *pointer(%rip); pop %rdx; ret")                         \
    X(shape_tail, "jmp add_one")                                                                   \
    X(shape_loop_at_2, "xor %eax, %eax; 1: inc %rax; dec %rdi; jns 1b; ret")                       \
    X(shape_loop_at_1, "push %rdi; 1: dec %rdi; jnz 1b; pop %rax; inc %rax; ret")                  \
    X(shape_loop_at_0, "1: inc %rsi; dec %rdi; jns 1b; mov %rsi, %rax; ret")                       \
    X(shape_endbr_loop, "1: endbr64; inc %rsi; dec %rdi; jns 1b; mov %rsi, %rax; ret")             \
    X(shape_loop_with_call, "push %rbx; mov %edi, %ebx; 1: mov %esi, %edi; call add_one;"          \
                            "mov %eax, %esi; dec %ebx; jns 1b; pop %rbx; ret")                     \
    X(shape_shared_tail, "mov %rdi, %rax; .Lshared: inc %rax; ret")                                \
    X(shape_joins_tail, "mov %rdi, %rax; nop; nop; jmp .Lshared")                                  \
    X(refused_entered, "nop; .Lentered: lea 1(%rdi), %rax; ret")                                   \
    X(shape_enters, "nop; nop; nop; nop; nop; jmp .Lentered")                                      \
    X(refused_reads_return, "mov (%rsp), %rdx; lea 1(%rdi), %rax; ret")

#define CODE(name, code)                                                                           \
    ".globl " #name "; .type " #name ", @function; .balign 16; " #name ": " code "; .size " #name  \
    ", . - " #name "\n"
__asm__(".pushsection .data; one: .quad 1; pointer: .quad add_one; .popsection\n"
        ".pushsection .text\n" SHAPES(CODE) CODE(add_one, "lea 1(%rdi), %rax; ret")
        /* Its patch lies across two cache lines. */
        ".balign 64; .skip 62, 0xcc; .globl shape_across; .type shape_across, @function\n"
        "shape_across: push %rdi; pop %rax; inc %rax; ret; .size shape_across, . - shape_across\n"
        ".balign 16; .popsection\n");

#define DECLARE(name, code) long name(long n, long zero);
SHAPES(DECLARE)
DECLARE(shape_across, "")

const char *check_shapes(void)
{
#define CHECK(name, code)                                                                          \
    if (name(41, 0) != 42)                                                                         \
        return #name;
    SHAPES(CHECK)
    CHECK(shape_across, "")
    return NULL;
}
