/* SPDX-License-Identifier: MIT */
/* Losing the place in the code, and finding it again: when tracing starts, or after a loss. */
#include "pt/decode/flow_state.h"

void pz_pt_flow_lose(pz_pt_flow *flow, pz_pt_loss loss, uint64_t bytes, pz_pt_flow_state state)
{
    uint64_t ip = flow->state == PZ_PT_FLOW_ON ? flow->ip : 0;

    pz_pt_flow_emit(flow, PZ_PT_EVENT_LOSS, ip, bytes)->detail = loss;
    flow->settled = flow->batch.count;
    flow->unsettled_instructions = flow->bit_count = flow->return_count = 0;
    flow->state = state;
    flow->was_lost = true;
}

/* False if the batch has to be handed over first; the token is then still there. */
static bool take_over(pz_pt_flow *flow)
{
    pz_pt_flow_rebase(flow);
    pz_pt_flow_choose_thread(flow);
    return !flow->next_thread;
}

static void begin_at(pz_pt_flow *flow, uint64_t ip)
{
    if (!take_over(flow))
        return;
    flow->has_token = false;
    flow->mode_bits = flow->token.mode_bits;
    flow->ip = ip;
    flow->block = pz_pt_flow_find_block(flow, ip, NULL);
    if (!flow->block && flow->state == PZ_PT_FLOW_NO_CODE)
        return;

    /* A callee outside the filter has returned unseen. */
    if (flow->left_by_branch && flow->return_count && flow->returns[flow->return_top].ip == ip)
        pz_pt_flow_pop_return(flow);
    pz_pt_event *event = pz_pt_flow_emit(flow, PZ_PT_EVENT_BEGIN, 0, ip);
    event->target = flow->block;
    event->detail = flow->token.kind != PZ_PT_TOKEN_ENABLE;
    flow->settled = flow->batch.count;
    flow->state = PZ_PT_FLOW_ON;
    flow->was_lost = false;
}

static void begin_at_psb(pz_pt_flow *flow)
{
    if (flow->token.at && flow->settings->has_branches) {
        begin_at(flow, flow->token.at);
        /* A PSB can have an address though tracing is only about to start (erratum BDM70). */
        if (flow->state == PZ_PT_FLOW_ON && pz_pt_flow_peek(flow)->kind == PZ_PT_TOKEN_ENABLE) {
            flow->settled = --flow->batch.count;
            flow->state = PZ_PT_FLOW_OFF;
        }
        return;
    }
    pz_pt_flow_rebase(flow);
    flow->has_token = false;
    flow->state = PZ_PT_FLOW_OFF;
}

void pz_pt_flow_search(pz_pt_flow *flow)
{
    const pz_pt_token *token = pz_pt_flow_peek(flow);
    bool is_adrift = flow->state == PZ_PT_FLOW_ADRIFT;

    if (token->kind == PZ_PT_TOKEN_END) {
        flow->state = PZ_PT_FLOW_FINISHED;
    } else if (token->kind == PZ_PT_TOKEN_LOSS) {
        flow->has_token = false;
        pz_pt_flow_lose(flow, token->detail, token->to,
                        token->detail == PZ_PT_LOSS_OVERFLOW && !is_adrift ? PZ_PT_FLOW_OFF
                                                                           : PZ_PT_FLOW_ADRIFT);
    } else if (token->kind == PZ_PT_TOKEN_SYNC) {
        begin_at_psb(flow);
    } else if (!is_adrift && token->kind == PZ_PT_TOKEN_NOTE) {
        if (take_over(flow))
            pz_pt_flow_emit_note(flow, token->at);
    } else if (!is_adrift &&
               (token->kind == PZ_PT_TOKEN_ENABLE || token->kind == PZ_PT_TOKEN_TARGET ||
                token->kind == PZ_PT_TOKEN_INTERRUPT)) {
        begin_at(flow, token->to);
    } else {
        flow->has_token = false;
    }
}
