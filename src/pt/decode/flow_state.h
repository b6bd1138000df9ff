/* SPDX-License-Identifier: MIT */
/* A flow's state, shared by the walk, the search for a place to walk from, and the batches. */
#ifndef PZ_PT_DECODE_FLOW_STATE_H
#define PZ_PT_DECODE_FLOW_STATE_H

#include "pt/decode/flow.h"

enum {
    PZ_PT_BATCH_WANTED = 256, /* small enough to stay in the first-level cache */
    PZ_PT_BATCH_MAX = 16384,  /* when no reading comes for that long */
    PZ_PT_BATCH_SLACK = 8,    /* one step of the walk adds fewer events than this */
    PZ_PT_RETURNS_KEPT = 64,
    PZ_PT_MAPPINGS_KEPT = 4
};

typedef enum pz_pt_flow_state {
    PZ_PT_FLOW_OFF,     /* tracing is off */
    PZ_PT_FLOW_ON,      /* at `ip` */
    PZ_PT_FLOW_NO_CODE, /* somewhere unknown; any address in the packets helps */
    PZ_PT_FLOW_ADRIFT,  /* the packets cannot be trusted until the next PSB */
    PZ_PT_FLOW_FINISHED
} pz_pt_flow_state;

typedef struct pz_pt_return {
    uint64_t ip;
    pz_pt_block *call;
} pz_pt_return;

struct pz_pt_flow {
    const pz_pt_settings *settings;
    pz_pt_image *image;
    pz_pt_tokens tokens;
    pz_pt_token token; /* the next one, if `has_token` */
    bool has_token;

    pz_pt_flow_state state;
    uint64_t ip;
    pz_pt_block *block; /* at `ip`; NULL if its code is missing */
    uint8_t mode_bits;
    uint64_t bits;
    uint32_t bit_count;
    uint32_t blocks_without_packet;
    bool left_by_branch; /* rather than by an interrupt or a system call */
    bool was_lost;
    bool must_switch;
    pz_pt_return returns[PZ_PT_RETURNS_KEPT]; /* mirrors the CPU's, for compressed returns */
    uint32_t return_top, return_count;

    pz_pt_mapping mapping; /* a copy of the one that holds `ip`, to save a load */
    const pz_pt_mapping *recent[PZ_PT_MAPPINGS_KEPT];
    const GArray *turns;
    uint32_t turn;

    pz_pt_batch batch;
    pz_pt_thread *next_thread; /* if not NULL, the batch is over */
    const pz_pt_space *next_space;
    uint32_t settled; /* events that have their time */
    uint32_t unsettled_instructions;
    uint64_t settled_tsc, settled_ns, settled_cycles;
};

static inline pz_pt_event *pz_pt_flow_emit(pz_pt_flow *flow, pz_pt_event_kind kind, uint64_t ip,
                                           uint64_t to)
{
    pz_pt_event *event = &flow->batch.events[flow->batch.count++];

    *event = (pz_pt_event){.kind = kind, .ip = ip, .to = to, .ns = flow->settled_ns};
    return event;
}

static inline const pz_pt_token *pz_pt_flow_peek(pz_pt_flow *flow)
{
    if (!flow->has_token) {
        pz_pt_tokens_next(&flow->tokens, &flow->token);
        flow->has_token = true;
        flow->blocks_without_packet = 0;
    }
    return &flow->token;
}

static inline pz_pt_return pz_pt_flow_pop_return(pz_pt_flow *flow)
{
    pz_pt_return top = flow->returns[flow->return_top];

    if (!flow->return_count)
        return (pz_pt_return){0};
    flow->return_count--;
    flow->return_top = (flow->return_top - 1) % PZ_PT_RETURNS_KEPT;
    return top;
}

/** Uses up the token, which is a NOTE. */
void pz_pt_flow_emit_note(pz_pt_flow *flow, uint64_t ip);

void pz_pt_flow_lose(pz_pt_flow *flow, pz_pt_loss loss, uint64_t bytes, pz_pt_flow_state state);

/** Takes one token, while the place in the code is not known. */
void pz_pt_flow_search(pz_pt_flow *flow);

/** Spreads the time up to the current token over the events that wait for it. */
void pz_pt_flow_settle(pz_pt_flow *flow);

/** Leaves waiting events with no time, and moves the clock on to the current token. */
void pz_pt_flow_rebase(pz_pt_flow *flow);

/** The moment of the current token, as side records count it. */
uint64_t pz_pt_flow_when(const pz_pt_flow *flow);

/** Works out which thread runs now. If it is a new one and the batch has events, that ends it. */
void pz_pt_flow_choose_thread(pz_pt_flow *flow);

/** Starts an empty batch. */
void pz_pt_flow_start_batch(pz_pt_flow *flow);

/** The block at `ip`, or NULL. */
pz_pt_block *pz_pt_flow_find_block(pz_pt_flow *flow, uint64_t ip, pz_pt_block *guess);

#endif
