/* SPDX-License-Identifier: MIT */
/*
 * The usual entry and return of a patched call: its values are plain words, it is not deeply
 * nested, and there is space. This does what begin_quickly() and end_quickly() in calls.c do, in a
 * third of the instructions, and leaves all else to them. Registers are saved below the stack
 * pointer, in the same frame (hook.h), where signals leave them alone.
 */
#include <stddef.h>

#include "patch/calls.h"
#include "patch/stubs.h"

_Static_assert(sizeof(pz_open_call) == 32 && sizeof(pz_hook_value) == 8, "as in the assembly");
_Static_assert(PZ_STUB_BITS == 16, "likewise");
_Static_assert(PZ_STUB_BYTES == 16, "likewise");
_Static_assert(PZ_VALUES_OFFSET_ == 12, "likewise");

#define NAME(name, value) __asm__(".set .L" #name ", %c0" : : "i"(value))

PZ_USED static void name_constants(void)
{
    NAME(gate, offsetof(pz_calls_runtime, parts.gate));
    NAME(writer_offset, offsetof(pz_calls_runtime, parts.writer_offset));
    NAME(top, offsetof(pz_thread_writer, head.top));
    NAME(window, offsetof(pz_thread_writer, head.window));
    NAME(open, offsetof(pz_thread_writer, head.open));
    NAME(calls, offsetof(pz_thread_writer, patched_calls));
    NAME(held_top, offsetof(pz_thread_writer, patched_top));
    NAME(fiber_runs, offsetof(pz_thread_writer, fiber.runs));
    NAME(cursor, offsetof(pz_window, cursor));
    NAME(limit, offsetof(pz_window, limit));
    NAME(ticks_high, offsetof(pz_window, ticks_high));
    NAME(zone, offsetof(pz_open_call, zone));
    NAME(slot, offsetof(pz_open_call, slot));
    NAME(hook, offsetof(pz_open_call, hook));
    NAME(tail_calls, offsetof(pz_open_call, tail_calls));
    NAME(body, offsetof(pz_hook, body));
    NAME(entry, offsetof(pz_hook, entry));
    NAME(result, offsetof(pz_hook, result));
    NAME(id, offsetof(pz_hook_event, site.inline_id));
    NAME(number, offsetof(pz_hook_event, site.number));
    NAME(count, offsetof(pz_hook_event, count));
    NAME(place, offsetof(pz_hook_event, values[0].place));
    NAME(form, offsetof(pz_hook_event, values[0].form));
    NAME(double, PZ_FORM_DOUBLE);
    NAME(xmm0, PZ_PLACE_XMM0);
    NAME(inline_depth, PZ_INLINE_DEPTH_);
    NAME(serial_step, PZ_ZONE_STEP_ >> 32);
    NAME(begin_tag, (int32_t)PZ_TAG_BEGIN_VALUES_);
    NAME(result_tag, (int32_t)PZ_TAG_LATE_VALUES_);
}

/* clang-format off */
__asm__(".pushsection .text\n"

/* `frame` is where the frame starts, from rsp. */
".macro save frame\n"
    "mov %rdi, \\frame(%rsp); mov %rsi, \\frame+8(%rsp); mov %rdx, \\frame+16(%rsp)\n"
    "mov %rcx, \\frame+24(%rsp); mov %rax, \\frame+48(%rsp)\n"
    "mov %r10, \\frame+56(%rsp); mov %r11, \\frame+64(%rsp)\n"
".endm\n"
".macro restore frame\n"
    "mov \\frame(%rsp), %rdi; mov \\frame+8(%rsp), %rsi; mov \\frame+16(%rsp), %rdx\n"
    "mov \\frame+24(%rsp), %rcx; mov \\frame+48(%rsp), %rax\n"
    "mov \\frame+56(%rsp), %r10; mov \\frame+64(%rsp), %r11\n"
".endm\n"
".macro check_site event, otherwise\n"
    "mov pz_calls+.Lgate(%rip), %rax; mov (%rax), %eax; dec %eax\n"
    "cmp %eax, \\event+.Lid(%r11); jbe \\otherwise\n"
".endm\n"
/* r10 = the writer; rdi = its top; rax = its depth, less `less`; rsi = that open call. */
".macro find_call less, otherwise\n"
    "mov pz_calls+.Lwriter_offset(%rip), %rax; mov %fs:(%rax), %r10\n"
    "mov .Ltop(%r10), %rdi\n"
    "lea -1-\\less(%rdi), %eax; movzwl %ax, %eax\n"
    "cmp $.Linline_depth, %eax; jae \\otherwise\n"
    "mov .Lcalls(%r10), %rsi; test %rsi, %rsi; jz \\otherwise\n"
    "mov %eax, %edx; shl $5, %edx; add %rdx, %rsi\n"
".endm\n"
".macro hold\n"
    "mov %rdi, .Lheld_top(%r10); movq $-1, .Ltop(%r10)\n"
".endm\n"
".macro release\n"
    "mov %rdi, .Ltop(%r10); movq $0, .Lheld_top(%r10)\n"
".endm\n"

PZ_ASM_FUNCTION("pz_patch_quick_entry")
    ".cfi_adjust_cfa_offset 8\n"
    "endbr64\n"
    "save -80\n"
    "mov (%rsp), %r11\n"
    "check_site .Lentry, 9f\n"
    "mov pz_in_agent@gottpoff(%rip), %rax; cmpl $0, %fs:(%rax); jne 9f\n"
    /* The stub, if it is the first that pz_stub_for() tries. A tail call has none. */
    "mov 8(%rsp), %rcx; movabs $" PZ_ASM_NUMBER(PZ_STUB_HASH) ", %rdx; imul %rcx, %rdx; shr $48, %rdx\n"
    "lea pz_stub_targets(%rip), %rax; cmp %rcx, (%rax,%rdx,8); jne 9f\n"
    "shl $4, %edx; lea pz_stubs(%rip), %rax; add %rdx, %rax; mov %rax, -8(%rsp)\n"
    "find_call 0, 9f\n"
    "cmpl $0, .Lfiber_runs(%r10); jne 9f\n"
    "lea 8(%rsp), %rcx; cmp %rcx, .Lslot(%rsi); jbe 9f\n"
    "hold\n"
    "mov %rcx, 32+.Lslot(%rsi); mov %r11, 32+.Lhook(%rsi); movq $0, 32+.Ltail_calls(%rsi)\n"
    "movabs $(.Lserial_step << 32) + 1, %rdx; add %rdx, %rdi\n"
    "mov %rdi, 32+.Lzone(%rsi); mov %rdi, .Lopen(%r10,%rax,8)\n"
    /* rcx = the window; rsi = the event; r11 = its end. */
    "mov .Lwindow(%r10), %rcx; mov .Lcursor(%rcx), %rsi\n"
    "movzbl .Lentry+.Lcount(%r11), %eax\n"
    "lea 16(%rsi,%rax,8), %rdx; cmp .Llimit(%rcx), %rdx; ja 8f\n"
    "test %eax, %eax; jnz 2f\n"
    "mov .Lentry+.Lid(%r11), %eax; mov %eax, 4(%rsi); lea 8(%rsi), %r11\n"
    "1: rdtsc; cmp .Lticks_high(%rcx), %edx; jne 8f\n"
    "mov %eax, (%rsi); mov %r11, .Lcursor(%rcx)\n"
    "release\n"
    "mov (%rsp), %rax; mov .Lbody(%rax), %rax; mov %rax, (%rsp)\n"
    "restore -80\n"
    "add $16, %rsp\n.cfi_adjust_cfa_offset -16\n"
    "notrack jmp *-24(%rsp)\n.cfi_adjust_cfa_offset 16\n"

    "2: mov %r8, -48(%rsp); mov %r9, -40(%rsp); mov %rdx, -88(%rsp)\n"
    "lea .Lbegin_tag+4(,%rax,8), %edx; mov %edx, 4(%rsi)\n"
    "mov .Lentry+.Lnumber(%r11), %edx; mov %edx, 8(%rsi)\n"
    "3: movzwl .Lentry+.Lplace-8(%r11,%rax,8), %edx; cmp $.Lxmm0, %edx; jae 5f\n"
    "mov -80(%rsp,%rdx,8), %rdx\n"
    "4: mov %rdx, 4(%rsi,%rax,8); dec %eax; jnz 3b\n"
    "mov -88(%rsp), %r11; jmp 1b\n"
    "5:\n.irp n, 0, 1, 2, 3, 4, 5, 6, 7\n"
    "cmp $.Lxmm0+\\n, %edx; jne 6f; movq %xmm\\n, %rdx; jmp 4b; 6:\n"
    ".endr\n"

    "8: mov .Lheld_top(%r10), %rdi; release\n"
    "9: restore -80\n"
    "jmp pz_patch_entry\n"
PZ_ASM_END("pz_patch_quick_entry")

/* A stub jumps here, with the true return address on the stack again. */
PZ_ASM_FUNCTION("pz_patch_quick_exit")
    "save -88\n"
    "find_call 1, 9f\n"
    "mov .Lopen(%r10,%rax,8), %rdx; cmp %rdx, 32+.Lzone(%rsi); jne 9f\n"
    "cmp %rsp, 32+.Lslot(%rsi); jne 9f\n"
    "cmpq $0, 32+.Ltail_calls(%rsi); jne 9f\n"
    "mov 32+.Lhook(%rsi), %r11\n"
    "hold\n"
    "mov .Lwindow(%r10), %rcx; mov .Lcursor(%rcx), %rsi\n"
    "lea 32(%rsi), %rdx; cmp .Llimit(%rcx), %rdx; ja 8f\n"
    "cmpb $0, .Lresult+.Lcount(%r11); je 1f\n"
    "cmpl $.Ldouble, .Lresult+.Lform(%r11); ja 8f\n"
    "check_site .Lresult, 8f\n"
    "movl $.Lresult_tag+12, 4(%rsi)\n"
    "mov .Lresult+.Lnumber(%r11), %eax; mov %eax, 8(%rsi)\n"
    "movq %xmm0, %rax; cmpl $.Ldouble, .Lresult+.Lform(%r11); cmovne -40(%rsp), %rax\n"
    "mov %rax, 12(%rsi); add $24, %rsi\n"
    "1: rdtsc; cmp .Lticks_high(%rcx), %edx; jne 8f\n"
    "mov %rax, (%rsi); add $8, %rsi; mov %rsi, .Lcursor(%rcx)\n"
    "dec %rdi; release\n"
    "restore -88\n"
    "ret\n"
    "8: release\n"
    "9: restore -88\n"
    "jmp pz_patch_exit\n"
PZ_ASM_END("pz_patch_quick_exit")
".popsection\n");
/* clang-format on */
