/* SPDX-License-Identifier: MIT */
/*
 * The walk: runs blocks, and asks the packets only where the code cannot say where it went.
 *
 * With branch outcomes in hand nothing else can have happened, since any other event makes the
 * CPU write them out first. With none in hand, the next token may fall inside the next block.
 */
#include "pt/decode/flow_state.h"

enum {
    /* Direct jumps need no packets, so a loop of them must be cut off. */
    BLOCKS_WITHOUT_PACKET_MAX = 1 << 14
};

/* Uses up the token, which tells the time of the last event. */
static inline void consume(pz_pt_flow *flow)
{
    flow->has_token = false;
    if (flow->token.cycles != flow->settled_cycles || flow->token.tsc != flow->settled_tsc)
        pz_pt_flow_settle(flow);
}

static void lose_track(pz_pt_flow *flow)
{
    bool is_at_psb = flow->has_token && flow->token.kind == PZ_PT_TOKEN_SYNC;

    pz_pt_flow_lose(flow, PZ_PT_LOSS_MISMATCH,
                    is_at_psb ? 0 : pz_pt_tokens_skip_to_psb(&flow->tokens), PZ_PT_FLOW_ADRIFT);
}

static inline pz_pt_block *follow(pz_pt_flow *flow, pz_pt_block **link, uint64_t ip)
{
    pz_pt_block *guess = *link;
    uint64_t within = ip - flow->mapping.start;

    flow->ip = ip;
    if (G_LIKELY(guess && within < flow->mapping.size &&
                 guess->offset == within + flow->mapping.offset &&
                 guess->module == flow->mapping.module && guess->mode_bits == flow->mode_bits))
        return flow->block = guess;
    return flow->block = *link = pz_pt_flow_find_block(flow, ip, guess);
}

static inline pz_pt_event *run(pz_pt_flow *flow, pz_pt_block *block, bool taken, uint64_t to)
{
    pz_pt_event *event = pz_pt_flow_emit(flow, PZ_PT_EVENT_RUN, flow->ip, to);

    event->block = block;
    event->taken = taken;
    flow->unsettled_instructions += block->count;
    return event;
}

static inline void run_to(pz_pt_flow *flow, pz_pt_block *block, bool taken, uint64_t to)
{
    pz_pt_event *event = run(flow, block, taken, to);

    event->target = follow(flow, &block->next[taken], to);
}

static inline void push_return(pz_pt_flow *flow, pz_pt_block *call, uint64_t ip)
{
    flow->return_top = (flow->return_top + 1) % PZ_PT_RETURNS_KEPT;
    flow->returns[flow->return_top] = (pz_pt_return){ip, call};
    flow->return_count += flow->return_count < PZ_PT_RETURNS_KEPT;
}

static inline bool take_bit(pz_pt_flow *flow)
{
    return flow->bits >> --flow->bit_count & 1;
}

/* The time of a TNT packet is that of its first branch. */
static inline bool load_bits(pz_pt_flow *flow)
{
    if (flow->bit_count || flow->token.kind != PZ_PT_TOKEN_BITS)
        return false;
    flow->bits = flow->token.to;
    flow->bit_count = flow->token.bit_count;
    return true;
}

/* The packets had nothing that fits a branch. */
static void miss_branch(pz_pt_flow *flow)
{
    if (flow->token.kind == PZ_PT_TOKEN_NOTE) {
        pz_pt_flow_emit_note(flow, flow->token.at);
    } else if (flow->token.kind >= PZ_PT_TOKEN_LOSS) {
        flow->state = PZ_PT_FLOW_OFF;
        flow->bit_count = 0;
    } else {
        lose_track(flow);
    }
}

static void leave_trace(pz_pt_flow *flow, pz_pt_block *block, bool taken, uint64_t to)
{
    pz_pt_event *event = run(flow, block, taken, to);

    event->detail = true;
    event->target =
        to && block->branch < PZ_X86_SYSCALL ? pz_pt_flow_find_block(flow, to, NULL) : NULL;
    consume(flow);
    pz_pt_flow_emit(flow, PZ_PT_EVENT_END, 0, to);
    pz_pt_flow_rebase(flow);
    flow->left_by_branch = block->branch < PZ_X86_SYSCALL;
    flow->state = PZ_PT_FLOW_OFF;
}

static inline bool is_disable(const pz_pt_flow *flow)
{
    return !flow->bit_count && flow->token.kind == PZ_PT_TOKEN_DISABLE;
}

static inline void run_conditional(pz_pt_flow *flow, pz_pt_block *block, uint64_t end)
{
    uint64_t target = end + block->displacement;
    bool is_first = load_bits(flow);

    if (G_LIKELY(flow->bit_count)) {
        bool taken = take_bit(flow);
        run_to(flow, block, taken, taken ? target : end);
        if (is_first)
            consume(flow);
    } else if (is_disable(flow) && (flow->token.to == target || flow->token.to == end)) {
        leave_trace(flow, block, flow->token.to == target, flow->token.to);
    } else if (is_disable(flow) && !flow->token.to) {
        leave_trace(flow, block, true, target);
    } else {
        miss_branch(flow);
    }
}

static inline void run_direct(pz_pt_flow *flow, pz_pt_block *block, uint64_t end)
{
    uint64_t target = end + block->displacement;

    /* A call to the next instruction only reads the program counter; the CPU does not keep it. */
    if (block->branch == PZ_X86_CALL && block->displacement)
        push_return(flow, block, end);
    /* Some CPUs give no address when a direct branch leaves the filter (erratum SKL014). */
    if (G_UNLIKELY(is_disable(flow)) &&
        (flow->token.to ? flow->token.to == target
                        : pz_pt_image_filters_out(flow->image, flow->batch.space, target,
                                                  pz_pt_flow_when(flow))))
        leave_trace(flow, block, true, target);
    else
        run_to(flow, block, true, target);
}

static void run_indirect(pz_pt_flow *flow, pz_pt_block *block, uint64_t end)
{
    /* The CPU may hold a target back until it has filled the TNT packet that comes before it. */
    if (load_bits(flow))
        flow->has_token = false;
    const pz_pt_token *token = pz_pt_flow_peek(flow);
    bool leaves = is_disable(flow);

    if (!leaves && token->kind != PZ_PT_TOKEN_TARGET) {
        miss_branch(flow);
        return;
    }
    if (block->branch == PZ_X86_CALL_INDIRECT)
        push_return(flow, block, end);
    else if (block->branch == PZ_X86_RETURN)
        pz_pt_flow_pop_return(flow);
    if (leaves) {
        leave_trace(flow, block, true, token->to);
        return;
    }

    pz_pt_event *event = run(flow, block, true, token->to);
    flow->mode_bits = token->mode_bits;
    consume(flow);
    if (block->branch >= PZ_X86_SYSCALL && (int64_t)token->to > 0)
        pz_pt_flow_choose_thread(flow);
    event->target = follow(flow, &block->next[true], token->to);
}

static inline void run_return(pz_pt_flow *flow, pz_pt_block *block, uint64_t end)
{
    bool is_first = flow->settings->compresses_returns && load_bits(flow);

    if (!flow->bit_count || !flow->settings->compresses_returns) {
        run_indirect(flow, block, end);
        return;
    }
    if (is_first)
        flow->has_token = false;

    pz_pt_return top = pz_pt_flow_pop_return(flow);
    if (G_UNLIKELY(!take_bit(flow))) {
        lose_track(flow);
    } else if (G_UNLIKELY(!top.call)) { /* the call was in code that could not be followed */
        pz_pt_flow_lose(flow, PZ_PT_LOSS_NO_CODE, 0, PZ_PT_FLOW_NO_CODE);
    } else {
        pz_pt_event *event = run(flow, block, true, top.ip);
        event->target = follow(flow, &top.call->next[false], top.ip);
        if (is_first)
            consume(flow);
    }
}

/* A PTWRITE's packet, or a new CR3, belongs to the instruction that made it. */
static void run_plain(pz_pt_flow *flow, pz_pt_block *block, uint64_t end)
{
    const pz_pt_token *token = &flow->token;

    if (block->branch == PZ_X86_MAKES_PACKET && is_disable(flow) && !token->to &&
        block->sizes[block->count - 1] == 3) { /* the move to CR3 left the traced process */
        leave_trace(flow, block, false, 0);
        return;
    }
    run_to(flow, block, false, end);
    if (block->branch == PZ_X86_MAKES_PACKET && flow->has_token &&
        token->kind == PZ_PT_TOKEN_NOTE && token->detail)
        pz_pt_flow_emit_note(flow, end - block->sizes[block->count - 1]);
}

/* The token happened right here, before the instruction at `ip`. */
static void meet_token(pz_pt_flow *flow)
{
    const pz_pt_token *token = &flow->token;

    if (token->kind == PZ_PT_TOKEN_NOTE) {
        pz_pt_flow_emit_note(flow, token->at);
    } else if (token->kind == PZ_PT_TOKEN_SYNC) {
        flow->has_token = false;
    } else {
        bool leaves = token->kind == PZ_PT_TOKEN_INTERRUPT_OFF;
        pz_pt_event *event = pz_pt_flow_emit(
            flow, leaves ? PZ_PT_EVENT_SUSPEND : PZ_PT_EVENT_INTERRUPT, token->at, token->to);
        event->detail = token->detail;
        flow->mode_bits = token->mode_bits;
        flow->has_token = flow->left_by_branch = false;
        pz_pt_flow_settle(flow);
        if (leaves)
            flow->state = PZ_PT_FLOW_OFF;
        else
            event->target = follow(flow, &(pz_pt_block *){NULL}, token->to);
    }
}

/* Deals with a token that is not about a branch. False if the next block runs first. */
static bool approach_token(pz_pt_flow *flow)
{
    const pz_pt_token *token = &flow->token;
    pz_pt_block *block = flow->block;

    if (token->kind == PZ_PT_TOKEN_NOTE && token->detail)
        return false;
    if (token->kind >= PZ_PT_TOKEN_LOSS) {
        flow->state = PZ_PT_FLOW_OFF;
    } else if (token->kind == PZ_PT_TOKEN_ENABLE ||
               (token->kind == PZ_PT_TOKEN_SYNC && !token->at)) {
        pz_pt_flow_lose(flow, PZ_PT_LOSS_MISMATCH, 0, PZ_PT_FLOW_OFF);
    } else if (token->at == flow->ip || !token->at) {
        meet_token(flow);
    } else if (block && token->at - flow->ip < block->bytes) {
        int count = 0;
        uint64_t ip = flow->ip;
        while (ip < token->at)
            ip += block->sizes[count++];
        if (ip == token->at)
            run_to(flow, pz_pt_block_front(block, count), false, ip);
        else
            lose_track(flow);
    } else {
        return false;
    }
    return true;
}

static inline void step(pz_pt_flow *flow)
{
    if (!flow->bit_count) {
        pz_pt_token_kind kind = pz_pt_flow_peek(flow)->kind;
        if (G_UNLIKELY(kind > PZ_PT_TOKEN_TARGET && kind != PZ_PT_TOKEN_DISABLE) &&
            approach_token(flow))
            return;
    }

    pz_pt_block *block = flow->block;
    if (G_UNLIKELY(!block)) {
        pz_pt_flow_lose(flow, PZ_PT_LOSS_NO_CODE, 0, PZ_PT_FLOW_NO_CODE);
        return;
    }
    uint64_t end = flow->ip + block->bytes;
    if (block->branch == PZ_X86_CONDITIONAL) {
        run_conditional(flow, block, end);
        return;
    }

    if (block->branch == PZ_X86_RETURN)
        run_return(flow, block, end);
    else if (block->branch > PZ_X86_RETURN)
        run_indirect(flow, block, end);
    else if (G_UNLIKELY(++flow->blocks_without_packet > BLOCKS_WITHOUT_PACKET_MAX))
        lose_track(flow);
    else if (block->branch >= PZ_X86_JUMP)
        run_direct(flow, block, end);
    else
        run_plain(flow, block, end);

    /* The thread changes after the return, which lands on the new thread's stack. */
    if (G_UNLIKELY(block->switches_threads) && flow->state == PZ_PT_FLOW_ON) {
        flow->must_switch = true;
        pz_pt_flow_choose_thread(flow);
    }
}

const pz_pt_batch *pz_pt_flow_next(pz_pt_flow *flow)
{
    pz_pt_batch *batch = &flow->batch;

    pz_pt_flow_start_batch(flow);
    while (batch->count < PZ_PT_BATCH_WANTED ||
           (flow->settled != batch->count && batch->count < PZ_PT_BATCH_MAX &&
            (flow->token.tsc || flow->token.cycles))) {
        if (G_LIKELY(flow->state == PZ_PT_FLOW_ON))
            step(flow);
        else if (flow->state != PZ_PT_FLOW_FINISHED)
            pz_pt_flow_search(flow);
        else
            break;
        if (G_UNLIKELY(flow->next_thread))
            break;
    }
    return batch->count ? batch : NULL;
}
