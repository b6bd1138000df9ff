/* SPDX-License-Identifier: MIT */
/* Code whose every instruction the tests know, for packets that they write. It is never run. */

#define FUNCTION(name, body)                                                                       \
    __asm__(".text; .globl " #name "; .type " #name ", @function; " #name ": " body                \
            "; .size " #name ", . - " #name)

FUNCTION(_start, "call outer; start_again: jmp _start");
FUNCTION(outer, "nop; call work; outer_back: nop; outer_ret: ret");

/* 8 instructions on the fast path with one trip, 4 more on the slow one, and 3 for each trip. */
FUNCTION(work, "nop; nop; work_test: test %edi, %edi; work_branch: jz work_loop;"
               "nop; nop; nop; nop;"
               "work_loop: nop; work_count: dec %esi; jnz work_loop; work_ret: ret");

FUNCTION(through, "call *%rax; through_back: ret");
FUNCTION(asks, "nop; syscall; asks_back: ret");
FUNCTION(writes, "nop; writes_at: ptwrite %rax; writes_next: ret");
FUNCTION(atomic, "xbegin atomic_fallback; atomic_in: nop; atomic_end: xend; atomic_out: ret;"
                 "atomic_fallback: nop; ret");
FUNCTION(retpoline, "call 1f; int3; 1: mov %rax, (%rsp); ret");
FUNCTION(ping, "test %edi, %edi; jz 1f; jmp pong; 1: ret");
FUNCTION(pong, "jmp ping");
FUNCTION(caller, "call hops; caller_back: ret");
FUNCTION(hops, "nop; jmp work");
FUNCTION(root, "call caller; root_back: ret");

/* It jumps back to its jump table, whether or not that makes a loop. */
FUNCTION(picks, "jmp 2f; 1: jmp *%rax; 2: jmp 1b; picks_end: ret; picks_again: jmp 1b");
FUNCTION(spins, "jmp spins");
FUNCTION(enters_guest, "vmresume; guest_exit: ret");
FUNCTION(on_interrupt, "nop; nop; iretq");
FUNCTION(on_syscall, "mov %rax, %cr3; call schedule; on_syscall_back: sysretq");
FUNCTION(schedule, "call __switch_to; schedule_back: ret");
FUNCTION(__switch_to, "nop; ret");
