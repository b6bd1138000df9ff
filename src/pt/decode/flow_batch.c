/* SPDX-License-Identifier: MIT */
/* Gives a flow's events their context: their time, their thread and their code. */
#include <string.h>

#include "pt/decode/flow_state.h"

/* How far the estimated time of a thread switch may lag behind its record. */
enum {
    SWITCH_LAG_MAX_NS = 100000
};

pz_pt_flow *pz_pt_flow_new(const pz_pt_settings *settings, const pz_pt_stream *stream,
                           pz_pt_image *image)
{
    pz_pt_flow *flow = g_new0(pz_pt_flow, 1);

    flow->settings = settings;
    flow->image = image;
    flow->mode_bits = 64;
    if (stream->cpu >= 0 && settings->has_time)
        flow->turns = pz_pt_image_turns(image, stream->cpu);
    flow->batch = (pz_pt_batch){.thread = pz_pt_image_thread(image, stream->tid),
                                .cpu = stream->cpu,
                                .events = g_new(pz_pt_event, PZ_PT_BATCH_MAX + PZ_PT_BATCH_SLACK),
                                .notes = g_array_new(false, false, sizeof(struct pt_packet))};
    pz_pt_tokens_init(&flow->tokens, settings, stream);
    return flow;
}

void pz_pt_flow_free(pz_pt_flow *flow)
{
    pz_pt_packets_clear(&flow->tokens.packets);
    g_free(flow->batch.events);
    g_array_unref(flow->batch.notes);
    g_free(flow);
}

uint64_t pz_pt_flow_bytes_read(const pz_pt_flow *flow)
{
    return flow->tokens.packets.bytes_before + flow->tokens.packets.at;
}

bool pz_pt_flow_saw_cyc(const pz_pt_flow *flow)
{
    return flow->tokens.clock.has_cyc;
}

void pz_pt_flow_emit_note(pz_pt_flow *flow, uint64_t ip)
{
    pz_pt_flow_emit(flow, PZ_PT_EVENT_NOTE, ip, 0)->note = flow->batch.notes->len;
    g_array_append_val(flow->batch.notes, flow->token.packet);
    flow->has_token = false;
}

static uint64_t token_ns(const pz_pt_flow *flow)
{
    if (!flow->settings->has_time || !flow->token.tsc)
        return flow->settled_ns;
    return MAX(flow->settled_ns, pz_pt_tsc_to_ns(flow->settings, flow->token.tsc));
}

static void mark_settled(pz_pt_flow *flow)
{
    flow->settled_tsc = flow->token.tsc;
    flow->settled_cycles = flow->token.cycles;
    flow->settled = flow->batch.count;
    flow->unsettled_instructions = 0;
}

void pz_pt_flow_rebase(pz_pt_flow *flow)
{
    /* A PSB after damage is believed even if it steps back, or one wild TSC would stop time. */
    if (flow->was_lost && flow->token.kind == PZ_PT_TOKEN_SYNC && flow->token.tsc)
        flow->settled_ns = 0;
    flow->settled_ns = token_ns(flow);
    mark_settled(flow);
}

void pz_pt_flow_settle(pz_pt_flow *flow)
{
    pz_pt_event *event = flow->batch.events + flow->settled;
    pz_pt_event *last = flow->batch.events + flow->batch.count - 1;
    if (event > last)
        return;

    uint64_t ns = token_ns(flow), cycles = flow->token.cycles - flow->settled_cycles;
    uint64_t start_ns = flow->settled_ns ? flow->settled_ns : ns, given = 0;
    if (event < last) {
        /* Shares are fractions of 2^32, so that there is one division for all the events. */
        uint64_t each = UINT32_MAX / MAX(flow->unsettled_instructions, 1), share = 0;
        for (; event < last; event++) {
            share += event->block ? each * event->block->count : 0;
            uint64_t so_far = (uint64_t)((unsigned __int128)cycles * share >> 32);
            event->cycles = so_far - given;
            event->ns = start_ns + (uint64_t)((unsigned __int128)(ns - start_ns) * share >> 32);
            given = so_far;
        }
    }
    last->cycles = cycles - given;
    last->ns = flow->settled_ns = ns;
    last->is_reading = true;
    mark_settled(flow);
}

uint64_t pz_pt_flow_when(const pz_pt_flow *flow)
{
    const pz_pt_piece *piece = flow->tokens.packets.piece;

    if (flow->settings->has_time)
        return token_ns(flow);
    return piece ? piece->order : 0;
}

static uint32_t find_turn(const pz_pt_flow *flow, uint64_t when)
{
    const pz_pt_turn *turns = (const pz_pt_turn *)(void *)flow->turns->data;
    uint32_t turn = flow->turn, last = flow->turns->len - 1;

    while (turn < last && turns[turn + 1].from <= when)
        turn++;
    if (flow->must_switch && turn == flow->turn && turn < last &&
        turns[turn + 1].from - when < SWITCH_LAG_MAX_NS)
        turn++;
    /* The kernel turns tracing on just before it records whose turn it is. */
    return turn < last && !turns[turn].thread ? turn + 1 : turn;
}

void pz_pt_flow_choose_thread(pz_pt_flow *flow)
{
    const pz_pt_piece *piece = flow->tokens.packets.piece;
    uint64_t when = pz_pt_flow_when(flow);
    uint32_t turn = flow->turns ? find_turn(flow, when) : 0;
    pz_pt_thread *thread = flow->turns ? g_array_index(flow->turns, pz_pt_turn, turn).thread : NULL;

    if (!thread)
        thread = pz_pt_image_thread(flow->image, piece ? piece->tid : PZ_PT_NOBODY);
    const pz_pt_space *space = pz_pt_image_space(flow->image, thread->pid, when);

    if (thread != flow->batch.thread || space != flow->batch.space || turn != flow->turn) {
        flow->next_thread = thread;
        flow->next_space = space;
        if (!flow->batch.count)
            pz_pt_flow_start_batch(flow);
    }
    flow->turn = turn;
    flow->must_switch = false;
    /* Mappings change only in the kernel, and this is called on every way back from there. */
    flow->mapping.size = 0;
    memset(flow->recent, 0, sizeof flow->recent);
}

void pz_pt_flow_start_batch(pz_pt_flow *flow)
{
    flow->batch.count = flow->settled = flow->unsettled_instructions = 0;
    g_array_set_size(flow->batch.notes, 0);
    if (flow->next_thread) {
        flow->batch.thread = g_steal_pointer(&flow->next_thread);
        flow->batch.space = flow->next_space;
    }
}

static const pz_pt_mapping *find_mapping(pz_pt_flow *flow, uint64_t ip)
{
    for (int i = 0; i < PZ_PT_MAPPINGS_KEPT && flow->recent[i]; i++) {
        if (ip - flow->recent[i]->start < flow->recent[i]->size)
            return flow->recent[i];
    }

    const pz_pt_space *space = flow->next_thread ? flow->next_space : flow->batch.space;
    const pz_pt_mapping *mapping = pz_pt_image_find(flow->image, space, ip, pz_pt_flow_when(flow));
    if (mapping) {
        memmove(flow->recent + 1, flow->recent, sizeof flow->recent - sizeof *flow->recent);
        flow->recent[0] = mapping;
    }
    return mapping;
}

pz_pt_block *pz_pt_flow_find_block(pz_pt_flow *flow, uint64_t ip, pz_pt_block *guess)
{
    if (ip - flow->mapping.start >= flow->mapping.size) {
        const pz_pt_mapping *mapping = ip ? find_mapping(flow, ip) : NULL;
        if (!mapping)
            return NULL;
        flow->mapping = *mapping;
    }

    uint64_t offset = ip - flow->mapping.start + flow->mapping.offset;
    if (guess && guess->offset == offset && guess->module == flow->mapping.module &&
        guess->mode_bits == flow->mode_bits)
        return guess;
    return pz_pt_module_block(flow->mapping.module, offset, flow->mode_bits);
}
