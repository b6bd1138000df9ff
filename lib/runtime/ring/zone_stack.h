/* SPDX-License-Identifier: MIT */
/*
 * The open zones of one thread or fiber, as the events that would open them again: each begin, with
 * its call stack and its late values, and on top any wait for a lock that has not ended.
 */
#ifndef PZ_RUNTIME_RING_ZONE_STACK_H
#define PZ_RUNTIME_RING_ZONE_STACK_H

#include "wire/events.h"

typedef struct pz_zone_stack {
    uint8_t *steps; /* aligned to 8 */
    uint32_t capacity;
    uint32_t bytes;
    uint32_t last_bytes; /* the size of the last step */
    uint32_t depth;      /* zones that did not fit are counted too */
    bool is_relative;    /* an unknown number of zones lie below the first */
} pz_zone_stack;

/** Takes the next event of the stack's thread or fiber. */
void pz_zone_stack_apply(pz_zone_stack *stack, const pz_wire_event *event);

/** Ends the zones deeper than `depth`. */
void pz_zone_stack_unwind(pz_zone_stack *stack, uint32_t depth, uint64_t ticks);

/** Nothing is known of the `depth` zones that are open. */
void pz_zone_stack_forget(pz_zone_stack *stack, uint32_t depth);

void pz_zone_stack_add_suspension(pz_zone_stack *stack, uint64_t ticks);

/** The depth that an op of PZ_OP_UNWIND or PZ_OP_GAP leaves; UINT32_MAX for any other. */
uint32_t pz_depth_left_by(const pz_wire_event *event);

/**
 * Writes the innermost zones, as far out as none is missing. Each column needs `bytes` of room.
 * False if that leaves some out.
 */
bool pz_zone_stack_encode(const pz_zone_stack *stack, pz_event_encoder *out);

#endif
