/* SPDX-License-Identifier: MIT */
/*
 * The trace has no stack pointer, so calls are matched by address. Every transfer that is not a
 * plain call or return is checked against the open calls; one that fits none closes them as
 * incomplete. A tail call nests in its caller, and one return closes the whole chain.
 */
#include "pt/calls/transfers.h"

enum {
    TAIL_CHAIN_MAX = 32,
    SEARCH_DEPTH_MAX = 4096,
    NOT_FOUND = -1
};

static bool is_entry(const pz_pt_block *block)
{
    return block->function && block->function->offset == block->offset && !block->function->is_part;
}

static pz_pt_function *callee_at(pz_pt_stack *stack, const pz_pt_block *block)
{
    if (!block)
        return &stack->tallies->unknown;
    return is_entry(block) ? block->function : pz_pt_module_entry(block->module, block->offset);
}

/* The frame that the top one's chain of tail calls started from. */
static uint32_t chain_base(const pz_pt_stack *stack, uint32_t index)
{
    while (stack->frames[index].marks & PZ_PT_MARK_TAIL_CALL)
        index--;
    return index;
}

static int lowest_searched(const pz_pt_stack *stack)
{
    return MAX((int)stack->depth - SEARCH_DEPTH_MAX, 0);
}

static int find_return(const pz_pt_stack *stack, uint64_t ip)
{
    for (int i = (int)stack->depth - 1; ip && i >= lowest_searched(stack); i--) {
        if (stack->frames[i].return_ip == ip)
            return i;
    }
    return NOT_FOUND;
}

/* The kernel restarts a system call by stepping back over it. */
static bool resumes(uint64_t resume_ip, uint64_t ip)
{
    return resume_ip && (ip == resume_ip || ip == resume_ip - PZ_X86_SYSCALL_BYTES);
}

/* Closes the handler that had interrupted `ip`, if one had. */
static bool end_handler(pz_pt_stack *stack, uint64_t ip)
{
    for (int i = (int)stack->depth - 1; i >= lowest_searched(stack); i--) {
        if (!resumes(stack->frames[i].resume_ip, ip))
            continue;
        bool is_whole = chain_base(stack, stack->depth - 1) == (uint32_t)i;
        pz_pt_stack_close_to(stack, i, is_whole ? 0 : PZ_PT_MARK_UNWOUND);
        return true;
    }
    return false;
}

/* After a longjmp or an exception, into the middle of an open call. */
static bool unwind_to(pz_pt_stack *stack, const pz_pt_block *block, uint16_t marks)
{
    int found = NOT_FOUND;

    for (int i = (int)stack->depth - 1; block && block->function && i >= lowest_searched(stack);
         i--) {
        if (stack->frames[i].function != block->function->owner)
            continue;
        if (found == NOT_FOUND) {
            found = i;
        } else { /* it is recursive, and which of its calls goes on cannot be told */
            stack->frames[found].marks |= marks;
            stack->frames[i].marks |= marks;
        }
    }
    if (found != NOT_FOUND)
        pz_pt_stack_close_to(stack, found + 1, marks);
    return found != NOT_FOUND;
}

static void land(pz_pt_stack *stack, uint64_t ip, const pz_pt_block *block, uint16_t marks)
{
    int returned = find_return(stack, ip);

    if (returned != NOT_FOUND)
        pz_pt_stack_close_to(stack, returned, marks);
    else if (!unwind_to(stack, block, marks))
        pz_pt_stack_close_to(stack, 0, marks);
}

static void start_handler(pz_pt_stack *stack, const pz_pt_block *block, uint64_t resume_ip)
{
    pz_pt_stack_push(stack, callee_at(stack, block), PZ_PT_MARK_HANDLER)->resume_ip = resume_ip;
}

void pz_pt_follow_call(pz_pt_stack *stack, const pz_pt_event *event)
{
    const pz_pt_block *block = event->block, *target = event->target;
    uint64_t return_ip = event->ip + block->bytes;

    if (event->to == return_ip && block->branch == PZ_X86_CALL &&
        (!target || !is_entry(target))) /* it only reads the program counter */
        return;
    if (target && target->function && target->function == block->function && !is_entry(target))
        pz_pt_stack_top(stack)->inner_calls++;
    else
        pz_pt_stack_push(stack, callee_at(stack, target), 0)->return_ip = return_ip;
}

static void follow_tail_call(pz_pt_stack *stack, const pz_pt_event *event)
{
    uint32_t base = chain_base(stack, stack->depth - 1);

    /* Out of an address filter, never to be seen returning. */
    if (event->detail && !stack->frames[base].return_ip) {
        pz_pt_stack_close_to(stack, base, PZ_PT_MARK_LEFT_FILTER);
        return;
    }

    /* Interpreters and state machines jump on for ever: such calls follow one another. */
    pz_pt_function *callee = callee_at(stack, event->target);
    uint32_t kept = base + 1;
    while (kept < stack->depth && stack->frames[kept].function != callee)
        kept++;
    /* The loader has found the function, and is no part of its call. */
    if (stack->depth > base + 2 && stack->frames[stack->depth - 2].function->binds_lazily)
        kept = MIN(kept, stack->depth - 2);
    pz_pt_stack_close_to(stack, MIN(kept, base + TAIL_CHAIN_MAX), 0);
    pz_pt_stack_push(stack, callee, PZ_PT_MARK_TAIL_CALL);
}

void pz_pt_follow_jump(pz_pt_stack *stack, const pz_pt_event *event)
{
    const pz_pt_block *block = event->block, *target = event->target;
    const pz_pt_function *running = pz_pt_stack_top(stack)->function;
    const pz_pt_function *reached = target ? target->function : NULL;

    if (reached && reached->owner == running) {
        if (event->detail)
            pz_pt_stack_top(stack)->marks |= PZ_PT_MARK_UNTRACED;
    } else if (!reached || is_entry(target)) {
        if (!target || reached || block->function || block->module != target->module)
            follow_tail_call(stack, event);
    } else if (!pz_x86_is_direct(block->branch) && !unwind_to(stack, target, PZ_PT_MARK_UNWOUND)) {
        /* Hand-written functions share code, so only some such jumps give up the stack. */
        if (block->module != target->module || event->detail || strstr(running->name, "longjmp") ||
            g_str_has_prefix(running->name, "_Unwind_"))
            pz_pt_stack_close_to(stack, 0, PZ_PT_MARK_UNWOUND);
    }
}

void pz_pt_follow_return(pz_pt_stack *stack, const pz_pt_event *event)
{
    pz_pt_frame *top = pz_pt_stack_top(stack);
    uint32_t base = chain_base(stack, stack->depth - 1);
    uint64_t return_ip = stack->frames[base].return_ip, resume_ip = stack->frames[base].resume_ip;

    if (G_LIKELY(return_ip == event->to) && return_ip) {
        pz_pt_stack_close_to(stack, base, 0);
    } else if (top->inner_calls) {
        top->inner_calls--;
        pz_pt_follow_jump(stack, event);
    } else if (return_ip && event->to) {
        land(stack, event->to, event->target, PZ_PT_MARK_UNWOUND);
    } else {
        pz_pt_stack_close_to(stack, base, 0);
        if (event->detail)
            stack->resume_ip = resume_ip;
        else if (resume_ip) /* a signal's handler returns to the code that calls sigreturn */
            start_handler(stack, event->target, resume_ip);
        else if (!return_ip)
            land(stack, event->to, event->target, PZ_PT_MARK_UNWOUND);
    }
}

/* Calls that only jumped on to the one outside the filter were seen from start to end. */
static void return_unseen(pz_pt_stack *stack, uint32_t returned)
{
    bool is_one_chain = chain_base(stack, stack->depth - 1) == returned;

    pz_pt_stack_close_to(stack, stack->depth - 1, PZ_PT_MARK_UNTRACED);
    pz_pt_stack_close_to(stack, returned, is_one_chain ? 0 : PZ_PT_MARK_UNTRACED);
}

/* The thread shows up at `ip` after time in code that was not traced. */
static void reappear(pz_pt_stack *stack, uint64_t ip, const pz_pt_block *block)
{
    uint64_t resume_ip = stack->resume_ip;

    stack->resume_ip = 0;
    if (resumes(resume_ip, ip) || end_handler(stack, ip))
        return;

    int returned = find_return(stack, ip);
    if (returned != NOT_FOUND && !(block && is_entry(block))) {
        return_unseen(stack, returned);
    } else if (block && resume_ip && stack->depth && (is_entry(block) || !block->function)) {
        start_handler(stack, block, resume_ip);
    } else if (block && is_entry(block)) {
        if (stack->depth && pz_pt_stack_top(stack)->function == block->function &&
            !pz_pt_stack_top(stack)->return_ip)
            pz_pt_stack_close_to(stack, stack->depth - 1, PZ_PT_MARK_UNTRACED);
        pz_pt_stack_push(stack, block->function, 0);
    } else {
        land(stack, ip, block, PZ_PT_MARK_UNWOUND);
    }
}

/* From the kernel, to a place that it was not seen to interrupt. */
static void leave_kernel(pz_pt_stack *stack, const pz_pt_event *event)
{
    uint32_t base = chain_base(stack, stack->depth - 1);
    uint16_t marks = 0;

    while (base && !stack->frames[base].resume_ip) {
        base = chain_base(stack, base - 1);
        marks = PZ_PT_MARK_UNWOUND;
    }
    stack->resume_ip = stack->frames[base].resume_ip;
    pz_pt_stack_close_to(stack, base, marks);
    if (!event->detail)
        reappear(stack, event->to, event->target);
}

void pz_pt_follow_far(pz_pt_stack *stack, const pz_pt_event *event)
{
    pz_x86_branch branch = event->block->branch;
    uint64_t next_ip = event->ip + event->block->bytes;

    if (event->to == next_ip) /* only to serialise the CPU */
        return;
    if (branch == PZ_X86_SYSRET || branch == PZ_X86_INTERRUPT_RETURN) {
        if (!end_handler(stack, event->to))
            leave_kernel(stack, event);
    } else if (event->detail) {
        stack->resume_ip = next_ip;
    } else if (branch == PZ_X86_FAR) {
        pz_pt_follow_jump(stack, event);
    } else {
        start_handler(stack, event->target, next_ip);
    }
}

void pz_pt_follow_begin(pz_pt_stack *stack, const pz_pt_event *event)
{
    if (!event->detail || resumes(stack->resume_ip, event->to)) {
        reappear(stack, event->to, event->target);
        return;
    }
    pz_pt_stack_mark_lost(stack); /* the loss may have begun on another thread's turn */
    if (stack->depth && event->target && is_entry(event->target))
        pz_pt_stack_push(stack, event->target->function, PZ_PT_MARK_BEGAN_UNSEEN);
    else if (!end_handler(stack, event->to))
        land(stack, event->to, event->target, PZ_PT_MARK_LOST);
}

void pz_pt_follow_interrupt(pz_pt_stack *stack, const pz_pt_event *event)
{
    if (stack->depth)
        pz_pt_stack_top(stack)->marks |= PZ_PT_MARK_INTERRUPTED;
    if (event->kind == PZ_PT_EVENT_SUSPEND)
        stack->resume_ip = event->ip;
    else if (event->detail == PZ_PT_CAUSE_INTERRUPT)
        start_handler(stack, event->target, event->ip);
    else /* an abort goes back to where the transaction began, and a VM exit to the host */
        land(stack, event->to, event->target, PZ_PT_MARK_UNWOUND);
}
