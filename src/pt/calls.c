/* SPDX-License-Identifier: MIT */
/*
 * The trace has no stack pointer, so calls are matched by address. Every transfer that is not a
 * plain call or return is checked against the open calls; one that fits none closes them as
 * incomplete. A tail call nests in its caller, and one return closes the whole chain.
 */
#include "pt/calls.h"

enum {
    SYSCALL_BYTES = 2,
    TAIL_CHAIN_MAX = 32,
    SEARCH_DEPTH_MAX = 4096,
    NOT_FOUND = -1
};

void pz_pt_calls_init(pz_pt_calls *calls, pz_pt_tallies *tallies, pz_pt_spool *spool, bool has_time)
{
    *calls = (pz_pt_calls){tallies, spool, has_time, g_ptr_array_new(),
                           .unknown = {.name = "[unknown]", .owner = &calls->unknown}};
}

void pz_pt_calls_clear(pz_pt_calls *calls)
{
    for (guint i = 0; i < calls->threads->len; i++)
        g_clear_pointer(&((pz_pt_thread *)calls->threads->pdata[i])->stack, pz_pt_stack_free);
    g_ptr_array_unref(calls->threads);
}

static bool is_entry(const pz_pt_block *block)
{
    return block->function && block->function->offset == block->offset && !block->function->is_part;
}

static pz_pt_function *callee_at(pz_pt_calls *calls, const pz_pt_block *block)
{
    if (!block)
        return &calls->unknown;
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
    return resume_ip && (ip == resume_ip || ip == resume_ip - SYSCALL_BYTES);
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

static void start_handler(pz_pt_calls *calls, const pz_pt_block *block, uint64_t resume_ip)
{
    pz_pt_stack_push(calls->current, callee_at(calls, block), PZ_PT_MARK_HANDLER)->resume_ip =
        resume_ip;
}

static void follow_call(pz_pt_calls *calls, pz_pt_stack *stack, const pz_pt_event *event)
{
    const pz_pt_block *block = event->block, *target = event->target;
    uint64_t return_ip = event->ip + block->bytes;

    if (event->to == return_ip && block->branch == PZ_X86_CALL &&
        (!target || !is_entry(target))) /* it only reads the program counter */
        return;
    if (target && target->function && target->function == block->function && !is_entry(target))
        pz_pt_stack_top(stack)->inner_calls++;
    else
        pz_pt_stack_push(stack, callee_at(calls, target), 0)->return_ip = return_ip;
}

static void follow_tail_call(pz_pt_calls *calls, pz_pt_stack *stack, const pz_pt_event *event)
{
    uint32_t base = chain_base(stack, stack->depth - 1);

    /* Out of an address filter, never to be seen returning. */
    if (event->detail && !stack->frames[base].return_ip) {
        pz_pt_stack_close_to(stack, base, PZ_PT_MARK_UNTRACED_CALLEES);
        return;
    }

    /* Interpreters and state machines jump on for ever: such calls follow one another. */
    pz_pt_function *callee = callee_at(calls, event->target);
    uint32_t kept = base + 1;
    while (kept < stack->depth && stack->frames[kept].function != callee)
        kept++;
    /* The loader has found the function, and is no part of its call. */
    if (stack->depth > base + 2 && stack->frames[stack->depth - 2].function->binds_lazily)
        kept = MIN(kept, stack->depth - 2);
    pz_pt_stack_close_to(stack, MIN(kept, base + TAIL_CHAIN_MAX), 0);
    pz_pt_stack_push(stack, callee, PZ_PT_MARK_TAIL_CALL);
}

static void follow_jump(pz_pt_calls *calls, pz_pt_stack *stack, const pz_pt_event *event)
{
    const pz_pt_block *block = event->block, *target = event->target;
    const pz_pt_function *running = pz_pt_stack_top(stack)->function;
    const pz_pt_function *reached = target ? target->function : NULL;

    if (reached && reached->owner == running) {
        if (event->detail)
            pz_pt_stack_top(stack)->marks |= PZ_PT_MARK_UNTRACED;
    } else if (!reached || is_entry(target)) {
        if (!target || reached || block->function || block->module != target->module)
            follow_tail_call(calls, stack, event);
    } else if (!pz_x86_is_direct(block->branch) && !unwind_to(stack, target, PZ_PT_MARK_UNWOUND)) {
        /* Hand-written functions share code, so only some such jumps give up the stack. */
        if (block->module != target->module || event->detail || strstr(running->name, "longjmp") ||
            g_str_has_prefix(running->name, "_Unwind_"))
            pz_pt_stack_close_to(stack, 0, PZ_PT_MARK_UNWOUND);
    }
}

static void follow_return(pz_pt_calls *calls, pz_pt_stack *stack, const pz_pt_event *event)
{
    pz_pt_frame *top = pz_pt_stack_top(stack);
    uint32_t base = chain_base(stack, stack->depth - 1);
    uint64_t return_ip = stack->frames[base].return_ip, resume_ip = stack->frames[base].resume_ip;

    if (G_LIKELY(return_ip == event->to) && return_ip) {
        pz_pt_stack_close_to(stack, base, 0);
    } else if (top->inner_calls) {
        top->inner_calls--;
        follow_jump(calls, stack, event);
    } else if (return_ip && event->to) {
        land(stack, event->to, event->target, PZ_PT_MARK_UNWOUND);
    } else {
        pz_pt_stack_close_to(stack, base, 0);
        if (event->detail)
            stack->resume_ip = resume_ip;
        else if (resume_ip) /* a signal's handler returns to the code that calls sigreturn */
            start_handler(calls, event->target, resume_ip);
        else if (!return_ip)
            land(stack, event->to, event->target, PZ_PT_MARK_UNWOUND);
    }
}

/* The thread shows up at `ip` after time in code that was not traced. */
static void reappear(pz_pt_calls *calls, pz_pt_stack *stack, uint64_t ip, const pz_pt_block *block)
{
    uint64_t resume_ip = stack->resume_ip;

    stack->resume_ip = 0;
    if (resumes(resume_ip, ip) || end_handler(stack, ip))
        return;

    int returned = find_return(stack, ip);
    if (returned != NOT_FOUND && !(block && is_entry(block))) {
        pz_pt_stack_close_to(stack, returned, PZ_PT_MARK_UNTRACED);
        if (stack->depth)
            pz_pt_stack_top(stack)->marks |= PZ_PT_MARK_UNTRACED_CALLEES;
    } else if (block && resume_ip && stack->depth && (is_entry(block) || !block->function)) {
        start_handler(calls, block, resume_ip);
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
static void leave_kernel(pz_pt_calls *calls, pz_pt_stack *stack, const pz_pt_event *event)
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
        reappear(calls, stack, event->to, event->target);
}

static void follow_far(pz_pt_calls *calls, pz_pt_stack *stack, const pz_pt_event *event)
{
    pz_x86_branch branch = event->block->branch;
    uint64_t next_ip = event->ip + event->block->bytes;

    if (event->to == next_ip) /* only to serialise the CPU */
        return;
    if (branch == PZ_X86_SYSRET || branch == PZ_X86_INTERRUPT_RETURN) {
        if (!end_handler(stack, event->to))
            leave_kernel(calls, stack, event);
    } else if (event->detail) {
        stack->resume_ip = next_ip;
    } else if (branch == PZ_X86_FAR) {
        follow_jump(calls, stack, event);
    } else {
        start_handler(calls, event->target, next_ip);
    }
}

static void open_in_mid_call(pz_pt_stack *stack, const pz_pt_block *block)
{
    pz_pt_function *function =
        block->function ? block->function->owner : pz_pt_module_entry(block->module, block->offset);

    pz_pt_stack_push(stack, function, PZ_PT_MARK_BEGAN_UNSEEN);
}

static inline void follow_run(pz_pt_calls *calls, pz_pt_stack *stack, const pz_pt_event *event)
{
    pz_pt_block *block = event->block;

    if (G_UNLIKELY(!stack->depth))
        open_in_mid_call(stack, block);
    pz_pt_stack_visit(stack, block, event->taken, event->cycles);
    stack->instructions += block->count;
    stack->cycles += event->cycles;
    stack->time = calls->has_time ? event->ns : stack->instructions;

    if (block->branch == PZ_X86_CONDITIONAL || block->branch <= PZ_X86_JUMP) {
        if (G_UNLIKELY(!event->target || event->target->function != block->function) &&
            event->taken)
            follow_jump(calls, stack, event);
    } else if (block->branch == PZ_X86_RETURN) {
        follow_return(calls, stack, event);
    } else if (block->branch == PZ_X86_CALL || block->branch == PZ_X86_CALL_INDIRECT) {
        follow_call(calls, stack, event);
    } else if (block->branch == PZ_X86_JUMP_INDIRECT) {
        follow_jump(calls, stack, event);
    } else {
        follow_far(calls, stack, event);
    }
}

static void end_gap(pz_pt_stack *stack)
{
    if (stack->loss)
        pz_pt_spool_add(stack->spool, PZ_PT_SPOOLED_GAP, stack->time,
                        stack->time - MIN(stack->lost_time, stack->time), stack->loss);
    stack->loss = PZ_PT_LOSS_NONE;
}

static void mark_all_lost(pz_pt_stack *stack)
{
    for (uint32_t i = stack->depth; i-- && !(stack->frames[i].marks & PZ_PT_MARK_LOST);)
        stack->frames[i].marks |= PZ_PT_MARK_LOST;
}

/* Where only code is missing, the calls stay open: a return to one of them may yet be seen. */
static void follow_loss(pz_pt_calls *calls, pz_pt_stack *stack, const pz_pt_event *event)
{
    pz_pt_losses_add(&calls->losses, event->detail, event->to);
    if (event->detail != PZ_PT_LOSS_NO_CODE)
        pz_pt_stack_close_to(stack, 0, PZ_PT_MARK_LOST);
    mark_all_lost(stack);
    stack->resume_ip = 0;
    if (!stack->loss && stack->time) {
        stack->loss = event->detail;
        stack->lost_time = stack->time;
    }
}

static void follow_begin(pz_pt_calls *calls, pz_pt_stack *stack, const pz_pt_event *event)
{
    end_gap(stack);
    if (!event->detail || resumes(stack->resume_ip, event->to)) {
        reappear(calls, stack, event->to, event->target);
        return;
    }
    mark_all_lost(stack); /* the loss may have begun on another thread's turn */
    if (stack->depth && event->target && is_entry(event->target))
        pz_pt_stack_push(stack, event->target->function, PZ_PT_MARK_BEGAN_UNSEEN);
    else if (!end_handler(stack, event->to))
        land(stack, event->to, event->target, PZ_PT_MARK_LOST);
}

static void follow_interrupt(pz_pt_calls *calls, pz_pt_stack *stack, const pz_pt_event *event)
{
    if (stack->depth)
        pz_pt_stack_top(stack)->marks |= PZ_PT_MARK_INTERRUPTED;
    if (stack->visit_count > stack->first_visit)
        stack->visits[stack->visit_count - 1].cycles += event->cycles;

    if (event->kind == PZ_PT_EVENT_SUSPEND)
        stack->resume_ip = event->ip;
    else if (event->detail == PZ_PT_CAUSE_INTERRUPT)
        start_handler(calls, event->target, event->ip);
    else /* an abort goes back to where the transaction began, and a VM exit to the host */
        land(stack, event->to, event->target, PZ_PT_MARK_UNWOUND);
}

static void follow_event(pz_pt_calls *calls, const pz_pt_batch *batch, const pz_pt_event *event)
{
    pz_pt_stack *stack = calls->current;

    stack->cycles += event->cycles;
    if (calls->has_time && event->kind != PZ_PT_EVENT_LOSS)
        stack->time = MAX(stack->time, event->ns);

    if (event->kind == PZ_PT_EVENT_BEGIN) {
        follow_begin(calls, stack, event);
    } else if (event->kind == PZ_PT_EVENT_LOSS) {
        follow_loss(calls, stack, event);
    } else if (event->kind == PZ_PT_EVENT_NOTE) {
        const struct pt_packet *note = &g_array_index(batch->notes, struct pt_packet, event->note);
        if (stack->loss != PZ_PT_LOSS_NO_CODE) /* with no branches traced, nothing else ends it */
            end_gap(stack);
        if (note->type == ppt_ptw)
            pz_pt_spool_add(calls->spool, PZ_PT_SPOOLED_PTWRITE, stack->time,
                            note->payload.ptw.payload, event->ip);
    } else if (event->kind != PZ_PT_EVENT_END) {
        follow_interrupt(calls, stack, event);
    }
}

static pz_pt_stack *switch_to(pz_pt_calls *calls, pz_pt_thread *thread)
{
    if (!thread->stack) {
        thread->stack = g_new(pz_pt_stack, 1);
        *thread->stack = (pz_pt_stack){calls->tallies, calls->spool, calls->threads->len};
        pz_pt_stack_grow_visits(thread->stack);
        g_ptr_array_add(calls->threads, thread);
    }
    if (calls->current != thread->stack)
        pz_pt_stack_resume(thread->stack);
    return calls->current = thread->stack;
}

void pz_pt_calls_feed(pz_pt_calls *calls, const pz_pt_batch *batch)
{
    pz_pt_stack *stack = switch_to(calls, batch->thread);

    if (stack->space != batch->space) { /* it has run exec */
        pz_pt_stack_close_to(stack, 0, PZ_PT_MARK_UNFINISHED);
        stack->space = batch->space;
        stack->resume_ip = 0;
    }
    for (const pz_pt_event *event = batch->events; event < batch->events + batch->count; event++) {
        if (G_LIKELY(event->kind == PZ_PT_EVENT_RUN))
            follow_run(calls, stack, event);
        else
            follow_event(calls, batch, event);
    }
}

void pz_pt_calls_finish(pz_pt_calls *calls)
{
    for (guint i = 0; i < calls->threads->len; i++) {
        pz_pt_stack *stack = switch_to(calls, calls->threads->pdata[i]);
        end_gap(stack);
        pz_pt_stack_close_to(stack, 0, PZ_PT_MARK_UNFINISHED);
        calls->tallies->instructions += stack->instructions;
        calls->tallies->cycles += stack->cycles;
    }
}
